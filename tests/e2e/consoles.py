"""A console in this process, the requests that its page makes, and alerts to fill a topic with."""

import json
import urllib.error
import urllib.request

from confluent_kafka import Producer

from stream_svdd_topology.console.guard import HEADER
from stream_svdd_topology.console.server import serving
from stream_svdd_topology.settings import Settings
from tests.e2e.harness import SPIKE, wait_until

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def console(site, **settings):
    own = {"name": site.name, "input": site.input, "output": site.output, "console_http": "127.0.0.1:0"}
    return serving(Settings(**{"brokers": site.client["bootstrap_servers"]} | own | settings))


def request(url, body=None, **headers):
    """The status, the text and the headers."""
    try:
        with _DIRECT.open(urllib.request.Request(url, body, headers), timeout=120) as response:
            return response.status, response.read().decode(), response.headers
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode(), error.headers


def ask(url, path, **body):
    status, text, _ = request(f"{url}/api/{path}", json.dumps(body).encode(), **{HEADER: "1"})
    assert status == 200, text
    return json.loads(text)


def wait_state(url, condition=lambda state: True):
    def reached():
        state = ask(url, "state")
        return state["fleet"] and condition(state) and state

    return wait_until(reached, condition)


def alert(site, number, **changes):
    """On an event of 2020, a second after the one before it."""
    day, hour, minute, second = 1 + number // 86_400, number // 3600 % 24, number // 60 % 60, number % 60
    return {
        "id": f"{site.name}:{site.input}:0:{number}:0",
        "time": f"2020-01-{day:02}T{hour:02}:{minute:02}:{second:02}.000Z",
        "score": 9.0,
        "p_value": 1e-9,
        "source": {"partition": 0, "offset": number},
        "entity": f"host-{number % 1000}",
        "incident": None,
        "model": {"kind": "elt", "version": 1},
        "reasons": [{"field": "latency", "value": 500, "expected": 100, "share": 1}],
        "event": SPIKE,
    } | changes


def write(site, alerts, partitions=1):
    producer = Producer(
        {"bootstrap.servers": site.client["bootstrap_servers"], "queue.buffering.max.messages": 0}
    )
    for number, record in enumerate(alerts):
        producer.produce(site.output, json.dumps(record), partition=number % partitions)
    assert producer.flush(120) == 0
