"""The real worker, as its own process, on librdkafka's embedded broker."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import click
import msgspec
from confluent_kafka import OFFSET_BEGINNING, Producer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families
from river.datasets import Shuttle

from stream_svdd.errors import UserError
from stream_svdd_topology import wiring
from stream_svdd_topology.broker import clients
from stream_svdd_topology.broker.topics import Topics
from stream_svdd_topology.cli.display import spell
from stream_svdd_topology.settings import Settings

_PARTITIONS = 4  # what the embedded broker gives every topic
_STEP = 4000  # events between the first models
_SWAPS_AWAITED = 3
_IN_FLIGHT = 30_000  # the embedded broker forgets all but a partition's last 5 MiB
_PATIENCE_S = 120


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
    with _worker(settings) as (process, address):
        run = _Run(settings, broker, process, address)
        with suppress(KeyboardInterrupt):
            while events is None or run.sent < events:
                batch = range(run.sent, min(run.sent + _STEP, events or run.sent + _STEP))
                run.send([rows[number % len(rows)] for number in batch])
        return run.finish()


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

    def send(self, rows: list[tuple[bytes, int]]) -> None:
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
            now_s - self._shown[0] > 2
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
def _worker(settings: Settings) -> Iterator[tuple[subprocess.Popen[bytes], str]]:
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
        "--retrain-interval": "0s",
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
