"""The real worker, as its own process, on librdkafka's embedded broker, and the console."""

import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import count, cycle, islice

import click
import msgspec
from confluent_kafka import OFFSET_BEGINNING, Producer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families
from river.datasets import Shuttle

from stream_svdd.errors import UserError
from stream_svdd_topology import wiring
from stream_svdd_topology.broker import clients
from stream_svdd_topology.broker.topics import Topics
from stream_svdd_topology.console import server
from stream_svdd_topology.display import spell
from stream_svdd_topology.settings import Settings

_PARTITIONS = 4  # what the embedded broker gives every topic
_STEP = 4000  # events between the first models
_SWAPS_AWAITED = 3
_IN_FLIGHT = 30_000  # the embedded broker forgets all but a partition's last 5 MiB
_PATIENCE_S = 120
# A steady flow is slow enough to watch, and for an alert to outlast a look at it in that broker.
_STEADY_RATE, _SENDS_A_SECOND = 2000, 10
_FIRST_BURST_S, _BURST_EVERY_S, _BURST_S = 30, 180, 4

Row = tuple[bytes, int]
"""An event and its label."""


def run(settings: Settings, events: int | None) -> dict[str, object]:
    wiring.training(settings)  # a missing extra is better said now
    rows = [(msgspec.json.encode(fields | {"label": int(label)}), int(label)) for fields, label in Shuttle()]
    broker = Producer({"test.mock.num.brokers": 1, "log_level": 3, "linger.ms": 20})
    node = next(iter(broker.list_topics(timeout=clients.TIMEOUT_S).brokers.values()))
    settings = replace(settings, brokers=f"{node.host}:{node.port}")
    for topic in Topics.of(settings).configs():
        broker.list_topics(topic, clients.TIMEOUT_S)  # its only way to create one
    click.echo(
        f"Starting a worker with --model {settings.model}. The labels are only used to judge it.", err=True
    )
    share = sum(label for _, label in rows) / len(rows)
    click.echo(f"{share:.0%} of the events are true outliers, so expect about as many to alert.", err=True)
    with (
        _endings() as endings,
        _worker(settings, "0s" if events else "15s") as (process, address),
        _console(settings) as url,
    ):
        click.echo(f"The console is at {url}", err=True)
        run = _Run(settings, broker, process, address)
        for batch in _at_once(rows, events) if events else _steadily(rows):
            if endings:
                break
            run.send(batch)
        summary = run.finish()
    if not events:
        del summary["events_per_second_while_scoring"]  # a slow flow's small batches say nothing of it
    return summary


def _at_once(rows: list[Row], events: int) -> Iterator[list[Row]]:
    stream = islice(cycle(rows), events)
    while batch := list(islice(stream, _STEP)):
        yield batch


def _steadily(rows: list[Row]) -> Iterator[list[Row]]:
    stream, outliers = cycle(rows), cycle([row for row in rows if row[1]])
    yield list(islice(stream, _STEP))
    click.echo(
        f"Sending {_STEADY_RATE:,} events a second until Ctrl-C. `--events N` goes at full speed.", err=True
    )
    due_s = time.monotonic()
    for sends in count():
        into_burst_s = (sends / _SENDS_A_SECOND - _FIRST_BURST_S) % _BURST_EVERY_S
        if into_burst_s == 0:
            click.echo(
                f"Sending only the data's outliers for {_BURST_S} seconds, to show an incident.", err=True
            )
        yield list(islice(outliers if into_burst_s < _BURST_S else stream, _STEADY_RATE // _SENDS_A_SECOND))
        due_s = max(due_s + 1 / _SENDS_A_SECOND, time.monotonic() - 1)
        time.sleep(max(due_s - time.monotonic(), 0))


class _Run:
    def __init__(
        self, settings: Settings, broker: Producer, process: subprocess.Popen[bytes], address: str
    ) -> None:
        self.sent = self._outliers = self._alerts = self._caught = self._version = 0
        self._settings, self._broker, self._process, self._address = settings, broker, process, address
        self._metrics: dict[str, float] = {}
        self._shown = time.monotonic(), 0.0
        self._reader = clients.consumer(
            settings, "demo", {"enable.auto.commit": False, "fetch.wait.max.ms": 5}
        )
        self._reader.assign(
            [TopicPartition(settings.output, number, OFFSET_BEGINNING) for number in range(_PARTITIONS)]
        )

    def send(self, rows: list[Row]) -> None:
        """Wait for each of the first models, or a short run would be over before its first swap."""
        for number, (value, _) in enumerate(rows):
            self._broker.produce(self._settings.input, value, partition=number % _PARTITIONS)
        self.sent, self._outliers = self.sent + len(rows), self._outliers + sum(label for _, label in rows)
        self._broker.poll(0)
        if len(rows) == _STEP and self.sent <= (_SWAPS_AWAITED + 1) * _STEP:
            self._wait_for("fits_total", self.sent // _STEP)
        self._wait_for("events_scored_total", self.sent - _IN_FLIGHT)

    def finish(self) -> dict[str, object]:
        self._wait_for("events_scored_total", self.sent)
        deadline = time.monotonic() + _PATIENCE_S
        while self._alerts < self._metrics["alerts_total"] and time.monotonic() < deadline:
            self._look(0.05)
        self._reader.close()
        return {
            "events": int(self._metrics["events_scored_total"]),
            "events_per_second_while_scoring": self._metrics["events_scored_total"]
            / self._metrics["batch_seconds_sum"],
            "alerts": self._alerts,
            "swaps": int(self._metrics["model_swaps_total"]),
            "precision": self._caught / max(self._alerts, 1),
            "recall": self._caught / max(self._outliers, 1),
        }

    def _wait_for(self, metric: str, least: int) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        self._look(0)
        while self._metrics.get(metric, 0) < least:
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise UserError("the worker stopped or stalled")
            self._look(0.02)

    def _look(self, wait_s: float) -> None:
        for message in self._reader.consume(100_000, wait_s):
            alert = msgspec.json.decode(message.value() or b"")
            self._alerts, self._caught = self._alerts + 1, self._caught + alert["event"]["label"]
            if alert["model"]["version"] > self._version:
                self._version, why = alert["model"]["version"], alert["reasons"][0]
                told = f"{why['field']} is {spell(why['value'])}, expected about {spell(why['expected'])}"
                click.echo(
                    f"model {self._version} is serving; its first alert: score {alert['score']:.1f}, {told}",
                    err=True,
                )
        with (
            suppress(OSError),
            _LOOPBACK.open(f"http://{self._address}/metrics", timeout=5) as page,
        ):  # not up yet
            samples = (
                s for family in text_string_to_metric_families(page.read().decode()) for s in family.samples
            )
            self._metrics = {sample.name.removeprefix("stream_svdd_"): sample.value for sample in samples}
        now_s, scored = time.monotonic(), self._metrics.get("events_scored_total", 0)
        if (
            now_s - self._shown[0] > 5
            and scored > self._shown[1]
            and self._alerts > 0.9 * self._metrics["alerts_total"]
        ):
            rate, self._shown = (scored - self._shown[1]) / (now_s - self._shown[0]), (now_s, scored)
            recall = self._caught / max(self._outliers * scored / self.sent, 1)
            click.echo(
                f"{scored:,.0f} events, {rate:,.0f} a second, {self._alerts:,} alerts, "
                f"precision {self._caught / max(self._alerts, 1):.2f}, recall about {min(recall, 1):.2f}",
                err=True,
            )


_LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def _endings() -> Iterator[list[int]]:
    """Collect the first signal to end, and let a second interrupt.

    Interrupted, the demo could drop alerts that it had read, and then wait for them. Killed, it would
    leave its worker running.
    """
    endings: list[int] = []

    def note(number: int, _: object) -> None:
        if endings:
            raise KeyboardInterrupt
        endings.append(number)

    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                stack.callback(signal.signal, number, signal.signal(number, note))
        yield endings


@contextmanager
def _console(settings: Settings) -> Iterator[str]:
    with ExitStack() as stack:
        try:
            url = stack.enter_context(server.serving(settings))
        except UserError:  # its usual port is taken
            url = stack.enter_context(server.serving(replace(settings, console_http="127.0.0.1:0")))
        yield url


@contextmanager
def _worker(settings: Settings, retrain_interval: str) -> Iterator[tuple[subprocess.Popen[bytes], str]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = {
        "--brokers": settings.brokers,
        "--http": address,
        "--model": settings.model,
        "--seed": settings.seed,
        "--false-alarm-rate": wiring.training(settings).false_alarm_rate,
        "--label": "label",
        "--retrain-events": _STEP - 1000,
        "--retrain-interval": retrain_interval,
        "--log-level": "warning",
    }
    # This broker is slow to rebalance a classic group, and always waits out the time that a fetch allows.
    properties = ["-X", "group.protocol=consumer", "-X", "fetch.wait.max.ms=5"]
    command = [
        sys.executable,
        "-m",
        "stream_svdd_topology",
        "worker",
        *(str(x) for flag in flags.items() for x in flag),
    ]
    # The user's own settings are for a real cluster.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("STREAM_SVDD_")}
    # In its own group the worker is spared Ctrl-C, and can finish the events that are in flight.
    with subprocess.Popen(command + properties, env=environment, process_group=0) as process:
        try:
            yield process, address
        finally:
            process.terminate()
