"""The console's response times and memory in a flood of alerts, on a local Apache Kafka. Linux only."""

import argparse
import json
import multiprocessing
import subprocess
import time
import urllib.request
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from typing import Any

import numpy as np
from confluent_kafka import Producer

from benchmarks.chaos.probes import COMMAND, wait_until
from benchmarks.processes import peak_bytes, used_cpu_s
from deploy.kafka.local import LocalKafka
from stream_svdd_topology.broker import clients, topics
from stream_svdd_topology.console.guard import HEADER
from stream_svdd_topology.display import show
from stream_svdd_topology.settings import Settings

PARTITIONS, STEP = 6, 1000
ALERT = (
    b'{"schema":1,"id":"stream-svdd:events:0:%d:0","time":"%s","score":3.4,"p_value":2e-7,'
    b'"source":{"topic":"events","partition":0,"offset":%d},"entity":"host-7","incident":null,'
    b'"model":{"kind":"elt","version":7},"reasons":[{"field":"latency","value":300,"expected":101.2,'
    b'"share":0.93}],"event":{"latency":300,"bytes":2011,"region":"eu"}}'
)


def event_time(number: int) -> str:
    """A second passes with each step, so that the topic spans hours."""
    return f"{datetime.fromtimestamp(1_600_000_000 + number // STEP, UTC):%FT%T}.000Z"


def produce(brokers: str, numbers: range, rate: float) -> None:
    producer = Producer({"bootstrap.servers": brokers, "queue.buffering.max.messages": 0})
    started_s = time.monotonic()
    for first in numbers[::STEP]:
        time.sleep(max(started_s + (first - numbers.start) / rate - time.monotonic(), 0))
        spelled = event_time(first).encode()
        for number in range(first, first + STEP):
            producer.produce("outliers", ALERT % (number, spelled, number), partition=number % PARTITIONS)
        while len(producer) > 100 * STEP:
            producer.poll(0.001)
        producer.poll(0)
    producer.flush()


def ask(url: str, path: str, **body: object) -> tuple[float, Any]:
    """The milliseconds that it took, and the answer."""
    request = urllib.request.Request(f"{url}/api/{path}", json.dumps(body).encode(), {HEADER: "1"})
    started_s = time.monotonic()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        answer = json.load(response)
    return 1000 * (time.monotonic() - started_s), answer


def watch(url: str, pid: int, seconds: float) -> dict[str, object]:
    used_s, started_s, times_ms, ages_ms = used_cpu_s(pid), time.monotonic(), [], []
    while time.monotonic() - started_s < seconds:
        took_ms, state = ask(url, "state")
        times_ms.append(took_ms)
        ages_ms.append(1000 * time.time() - state["alerts"]["rows"][0]["written_ms"])
        time.sleep(0.1)
    return {
        "refresh_median_ms": float(np.median(times_ms)),
        "refresh_slowest_ms": max(times_ms),
        "newest_alert_oldest_ms": max(ages_ms),
        "share_of_a_core": (used_cpu_s(pid) - used_s) / (time.monotonic() - started_s),
    }


def act(url: str, brokers: str, stored: int) -> dict[str, object]:
    wanted = {"until": event_time(stored // 3)}
    search_ms, found = ask(url, "search", filter=wanted)
    while found["rest"] and not found["rows"]:  # as the page does
        more_ms, found = ask(url, "search", filter=wanted, rest=found["rest"])
        search_ms += more_ms
    row = found["rows"][0]
    assert row["time"] == event_time(stored // 3)
    alert = {"id": row["id"], "place": (row["partition"], row["offset"])}
    ranges = [{"topic": "events", "partition": 0, "first": 0, "last": stored}]
    incident = {"id": "stream-svdd:incident:0:0:0", "state": "closed", "events": stored, "alerts": stored}
    period = {"start": event_time(0), "end": event_time(stored), "ranges": ranges, "epoch": 1}
    producer = Producer({"bootstrap.servers": brokers})
    producer.produce("stream-svdd.incidents", json.dumps(incident | period))
    producer.flush()
    return {
        "find_an_old_period_ms": search_ms,
        "open_an_alert_ms": ask(url, "event", **alert)[0],
        "mark_an_alert_ms": ask(url, "order", action="normal", **alert)[0],
        "mark_an_incident_ms": ask(url, "order", action="normal", id=incident["id"])[0],
        "records_in_one_fruitless_search": ask(url, "search", filter={"entity": "absent"})[1]["looked_at"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stored", type=int, default=2_000_000, help="alerts in the topic beforehand")
    parser.add_argument("--rate", type=int, default=200_000, help="alerts a second")
    parser.add_argument("--seconds", type=int, default=20)
    given = parser.parse_args()
    spawn = multiprocessing.get_context("spawn")
    with LocalKafka({"num.partitions": PARTITIONS}) as broker, ProcessPoolExecutor(1, spawn) as sender:
        settings = Settings(brokers=broker.brokers)
        topics.prepare(clients.admin(settings), settings)
        sender.submit(produce, broker.brokers, range(given.stored), np.inf).result()
        command = [*COMMAND, "console", "--brokers", broker.brokers, "--http", "127.0.0.1:0"]
        started_s = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as console:
            try:
                assert console.stdout
                url = console.stdout.readline().split()[-1]
                wait_until(lambda: ask(url, "state")[1]["alerts"]["rows"])
                facts: dict[str, object] = {"launch_to_first_alerts_s": time.monotonic() - started_s}
                numbers = range(given.stored, given.stored + given.rate * given.seconds)
                started_s, flood = (
                    time.monotonic(),
                    sender.submit(produce, broker.brokers, numbers, given.rate),
                )
                wait_until(lambda: ask(url, "state")[1]["alerts"]["rows"][0]["source"]["offset"] in numbers)
                facts |= watch(url, console.pid, given.seconds / 2) | act(url, broker.brokers, given.stored)
                assert not flood.done(), "the flood ended before the measurements did"
                flood.result()
                facts["alerts_a_second_reached"] = len(numbers) / (time.monotonic() - started_s)
                show(facts | {"peak_memory_mib": peak_bytes(console.pid) / 2**20})
            finally:
                console.terminate()


if __name__ == "__main__":
    main()
