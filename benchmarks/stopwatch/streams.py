"""The commands that talk to Kafka, and the Python client, on one Apache Kafka broker."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from copy import copy
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path

import numpy as np
import orjson
from confluent_kafka import Consumer, Producer
from kafka import KafkaConsumer, KafkaProducer

from benchmarks.processes import used_cpu_s
from benchmarks.speed import measure
from benchmarks.speed.peers import shuttle
from benchmarks.speed.rig import Progress, Rig
from benchmarks.stopwatch import inputs
from benchmarks.stopwatch.files import saved_model
from benchmarks.stopwatch.inputs import LONG, USUAL, WIDE
from benchmarks.stopwatch.peers import reader_of
from benchmarks.stopwatch.timing import OURS, PEER, Row, cpu_s, wall_s
from deploy.kafka.local import LocalKafka
from stream_svdd_topology.client import AlertReader, EventSender

Command = Sequence[str]

_WORKER, _FORWARD = (*OURS, "worker"), (*PEER, "forward")
_CEILING = (PEER[0], "-m", "benchmarks.speed.peers", "ceiling", "--alert-share=0")
_PARTITIONS = {1: "1 partition", 64: "64 partitions"}
_BACKLOG = 3_000_000
_ALERTS = 100_000
_CLIENT_RECORDS = 20_000
_SETTLING_S, _TRICKLE_S = 2, 6


class Site:
    """The broker starts with the first row that needs it."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self._folder, self._stack = folder, stack
        self._started, self._trickle = cache(self._start), cache(self._trickle_through)
        self._backlog, self._alert_topic = cache(self._fill_backlog), cache(self._fill_alerts)

    def rows(self) -> Iterator[Row]:
        sends = [(USUAL, "jsonl", 100), (USUAL, "jsonl", 300_000), (USUAL, "csv", 300_000)]
        for shape, extension, rows in [*sends, (WIDE, "parquet", 5000), (LONG, "csv", 5000)]:
            ours, theirs = partial(self._send, shape, extension, rows), partial(self._produce, shape, rows)
            yield Row(
                f"send {extension}, {rows:,} rows; {shape}", "s", ours, "a bare producer of JSON", theirs
            )
        for count, partitions in ((1, 1), (_ALERTS, 1), (_ALERTS, 64)):
            ours, theirs = partial(self._alerts, count, partitions), partial(self._consume, count, partitions)
            yield Row(
                f"alerts --limit {count}; {_PARTITIONS[partitions]}", "s", ours, "a bare consumer", theirs
            )
        yield Row("EventSender.send, CPU", "/s", self._client_send, "kafka-python", self._bare_send)
        yield Row("AlertReader, CPU", "/s", self._client_read, "kafka-python", self._bare_read)
        for partitions, where in _PARTITIONS.items():
            yield from self._operating(partitions, where)
            yield from self._working(partitions, where)

    def _operating(self, partitions: int, where: str) -> Iterator[Row]:
        for words in ("status", "models list", "models publish MODEL", "feedback list", "feedback normal ID"):
            ours = partial(self._operate, words, partitions)
            yield Row(
                f"{words}; {where}",
                "s",
                ours,
                "listing topics",
                lambda: wall_s(*PEER, "connect", self._brokers),
            )

    def _working(self, partitions: int, where: str) -> Iterator[Row]:
        measures: list[tuple[str, str, Callable[[Command], float]]] = [
            (
                "from a cold start to its first alert",
                "s",
                lambda command: self._started(command, partitions)[0],
            ),
            ("one event a second, median delay", "ms", lambda command: self._trickle(command, partitions)[0]),
            ("one event a second, CPU", "%", lambda command: self._trickle(command, partitions)[1]),
        ]
        for name, unit, cost in measures:
            ours, theirs = partial(cost, _WORKER), partial(cost, _FORWARD)
            yield Row(f"worker, {name}; {where}", unit, ours, "consume and produce", theirs)
        ours, theirs = partial(self._drain, _WORKER, partitions), partial(self._drain, _CEILING, partitions)
        yield Row(f"worker, a backlog of Shuttle; {where}", "/s", ours, "librdkafka + orjson", theirs)

    @cached_property
    def _brokers(self) -> str:
        return self._stack.enter_context(LocalKafka()).brokers

    @cached_property
    def _one_rig(self) -> Rig:
        return Rig(self._brokers, self._folder)

    def _rig(self, partitions: int) -> Rig:
        rig = copy(self._one_rig)  # they share the counter that keeps topics' names apart
        rig.partitions = partitions
        return rig

    @cached_property
    def _sink(self) -> str:
        return self._rig(1).new_topic("sink")

    def _send(self, shape: str, extension: str, rows: int) -> float:
        file = inputs.file(self._folder, shape, extension, rows)
        return wall_s(*OURS, "send", file, "--brokers", self._brokers, "--input", self._sink)

    def _produce(self, shape: str, rows: int) -> float:
        return wall_s(
            *PEER, "produce", self._brokers, self._sink, inputs.file(self._folder, shape, "jsonl", rows)
        )

    def _fill_alerts(self, partitions: int) -> str:
        alert = self._started(_WORKER, partitions)[2]
        values = [orjson.dumps(alert | {"id": f"{alert['id']}{number}"}) for number in range(_ALERTS)]
        return self._rig(partitions).filled_topic(values, _ALERTS)

    def _alerts(self, count: int, partitions: int) -> float:
        flags = "--brokers", self._brokers, "--output", self._alert_topic(partitions)
        return wall_s(*OURS, "alerts", "--limit", count, *flags)

    def _consume(self, count: int, partitions: int) -> float:
        return wall_s(*PEER, "consume", self._brokers, self._alert_topic(partitions), count)

    def _client_send(self) -> float:
        with EventSender(self._brokers, self._sink) as sender:
            return _sending_s(sender.send, sender.flush)

    def _bare_send(self) -> float:
        with closing(KafkaProducer(bootstrap_servers=self._brokers)) as producer:
            return _sending_s(lambda event: producer.send(self._sink, orjson.dumps(event)), producer.flush)

    def _client_read(self) -> float:
        with AlertReader(self._brokers, self._alert_topic(1), from_start=True) as alerts:
            return _reading_s(alerts)

    def _bare_read(self) -> float:
        options = {"bootstrap_servers": self._brokers, "auto_offset_reset": "earliest"}
        with closing(KafkaConsumer(self._alert_topic(1), **options)) as records:
            return _reading_s(orjson.loads(record.value) for record in records)

    def _operate(self, words: str, partitions: int) -> float:
        _, flags, alert = self._started(_WORKER, partitions)
        given = {"MODEL": saved_model(self._folder, USUAL), "ID": alert["id"]}
        return wall_s(*OURS, *(given.get(word, word) for word in words.split()), *flags)

    def _start(self, command: Command, partitions: int) -> tuple[float, list[str], inputs.Event]:
        """The time to a contender's first record, the flags that name its topics, and that record."""
        rig = self._rig(partitions)
        topic = rig.filled_topic(inputs.values(USUAL), 20_000)
        with rig.run(command, topic) as contender:
            started_s = time.monotonic()
            with closing(reader_of(rig.brokers, contender.output)) as output:
                first = _next_value(output)
                elapsed_s = time.monotonic() - started_s
            contender.process.terminate()
            contender.process.wait()
        names = {
            "brokers": rig.brokers,
            "name": contender.log.stem,
            "input": topic,
            "output": contender.output,
        }
        return elapsed_s, [f"--{flag}={name}" for flag, name in names.items()], orjson.loads(first)

    def _trickle_through(self, command: Command, partitions: int) -> tuple[float, float]:
        """Send an outlier each second. Return their median delay, and the share of a core that was used."""
        rig, delays_s = self._rig(partitions), []
        topic, outlier = rig.new_topic("trickle"), inputs.values(USUAL)[500]
        producer = Producer({"bootstrap.servers": rig.brokers, "linger.ms": 0})
        with (
            rig.run([*command, f"--model-file={saved_model(self._folder, USUAL)}"], topic) as contender,
            closing(reader_of(rig.brokers, contender.output)) as output,
        ):
            used_s = []
            for _ in range(_SETTLING_S + _TRICKLE_S):
                started_s = time.monotonic()
                producer.produce(topic, outlier)
                producer.poll(0)
                _next_value(output)
                delays_s.append(time.monotonic() - started_s)
                time.sleep(max(1 - delays_s[-1], 0))
                used_s.append(used_cpu_s(contender.process.pid))
        producer.flush()
        return float(np.median(delays_s[_SETTLING_S:])), (used_s[-1] - used_s[_SETTLING_S - 1]) / _TRICKLE_S

    def _fill_backlog(self, partitions: int) -> str:
        return self._rig(partitions).filled_topic(list(map(orjson.dumps, shuttle())), _BACKLOG)

    def _drain(self, command: Command, partitions: int) -> float:
        with self._rig(partitions).run(command, self._backlog(partitions)) as contender:
            return 1 / measure.throughput(contender, _BACKLOG, Progress(seconds=3)).rate


def _sending_s(send: Callable[[inputs.Event], object], flush: Callable[[], object]) -> float:
    events = inputs.events(USUAL)[:_CLIENT_RECORDS]
    return cpu_s(lambda: (list(map(send, events)), flush()), len(events))


def _reading_s(records: Iterator[object]) -> float:
    next(records)
    started_s = time.process_time()
    deque(islice(records, _CLIENT_RECORDS), 0)
    return (time.process_time() - started_s) / _CLIENT_RECORDS


def _next_value(consumer: Consumer) -> bytes:
    if (message := consumer.poll(measure.PATIENCE_S)) is None:
        raise SystemExit("A contender has sent nothing.")
    return message.value() or b""
