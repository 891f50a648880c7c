"""Send events to a detector and read its alerts, with kafka-python.

This module is for applications, so it imports none of Faust, numpy and confluent-kafka.
"""

import contextlib
import logging
import math
import time
from collections import deque
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, Self

import msgspec
import orjson
from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.errors import CommitFailedError, KafkaError

from stream_svdd.errors import UserError
from stream_svdd_topology.repeats import REMEMBERED, RecentIds

log = logging.getLogger(__name__)

MAX_UNACKNOWLEDGED = 10_000  # kafka-python's own send buffer has no bound
CONNECT_TIMEOUT_MS = 10_000
POLL_MS = 100
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class Source(msgspec.Struct, frozen=True):
    topic: str
    partition: int
    offset: int


class Model(msgspec.Struct, frozen=True):
    kind: str
    version: int


class Reason(msgspec.Struct, frozen=True):
    field: str
    value: Any  # whatever the event held
    expected: bool | int | float | str | None
    share: float


class Alert(msgspec.Struct, frozen=True, kw_only=True):
    """One record of the output topic. Keys that this release does not know are ignored."""

    schema: int
    id: str
    time: datetime | None
    score: float
    p_value: float
    source: Source
    model: Model
    reasons: tuple[Reason, ...]
    entity: str | None = None
    incident: str | None = None
    event: dict[str, Any] | None = None
    event_omitted: bool = False


class DeliveryError(RuntimeError):
    """Kafka did not acknowledge an event. kafka-python's own error is the ``__cause__``."""


class EventSender:
    """Sends events in the background. ``options`` go to ``KafkaProducer``.

    A failed delivery raises ``DeliveryError`` from ``send``, ``flush`` or the end of the ``with`` block.
    """

    def __init__(self, brokers: str = "localhost:9092", topic: str = "events", **options: Any) -> None:
        self._topic = topic
        self._sent: deque[Any] = deque()
        defaults = {"bootstrap_timeout_ms": CONNECT_TIMEOUT_MS, "max_block_ms": CONNECT_TIMEOUT_MS}
        with _opening(brokers, topic) as undo:
            self._producer = KafkaProducer(bootstrap_servers=brokers.split(","), **defaults | options)
            undo.callback(self._producer.close)
            self._producer.partitions_for(topic)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(
        self, event: Mapping[str, Any], *, key: str | bytes | None = None, timestamp_ms: int | None = None
    ) -> None:
        """Queue one event as JSON, where NaN becomes null. Blocks while too many are unacknowledged."""
        value = orjson.dumps(dict(event), option=orjson.OPT_SERIALIZE_NUMPY)
        key = key.encode() if isinstance(key, str) else key
        with self._delivering():
            self._sent.append(self._producer.send(self._topic, value, key, timestamp_ms=timestamp_ms))
            while self._sent and (self._sent[0].is_done or len(self._sent) > MAX_UNACKNOWLEDGED):
                self._sent.popleft().get()

    def flush(self) -> None:
        """Wait until Kafka has acknowledged every event sent so far."""
        with self._delivering():
            self._producer.flush()
            while self._sent:
                self._sent.popleft().get()

    def close(self) -> None:
        try:
            self.flush()
        finally:
            self._producer.close()

    @contextlib.contextmanager
    def _delivering(self) -> Iterator[None]:
        try:
            yield
        except KafkaError as error:
            raise DeliveryError(f"an event was not delivered to topic {self._topic!r}: {error}") from error


class AlertReader:
    """An iterator of alerts that drops repeats among the last ``remember`` ids.

    It starts with the alerts written after it was made, or with the oldest if ``from_start``. A ``group``
    that has read before resumes instead. An alert counts as handled, and may be committed for the group,
    only once the next is asked for. Iteration ends after ``idle_timeout_s`` without a record, and can then
    be taken up again. ``options`` go to ``KafkaConsumer``.
    """

    def __init__(
        self,
        brokers: str = "localhost:9092",
        topic: str = "outliers",
        *,
        group: str | None = None,
        from_start: bool = False,
        idle_timeout_s: float | None = None,
        remember: int = REMEMBERED,
        **options: Any,
    ) -> None:
        self.skipped = 0  # records that were not alerts
        self._group = group
        self._idle_timeout_s = math.inf if idle_timeout_s is None else idle_timeout_s
        self._recent = RecentIds(remember)
        self._fetched: deque[Any] = deque()
        self._current: Any = None
        self._handled: dict[TopicPartition, OffsetAndMetadata] = {}
        defaults = {"bootstrap_timeout_ms": CONNECT_TIMEOUT_MS, "isolation_level": "read_committed"}
        with _opening(brokers, topic) as undo:
            self._consumer = KafkaConsumer(
                bootstrap_servers=brokers.split(","),
                group_id=group,
                enable_auto_commit=False,
                auto_offset_reset="earliest",  # a partition that is added later is read whole
                **defaults | options,
            )
            undo.callback(self._consumer.close)
            self._subscribe(topic, from_start)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Alert:
        while True:
            if done := self._current:
                self._handled[TopicPartition(done.topic, done.partition)] = OffsetAndMetadata(done.offset + 1)
            self._current = None
            if not self._fetched and not self._wait_for_records():
                raise StopIteration
            self._current = self._fetched.popleft()
            alert = self._decode(self._current)
            if alert and self._recent.is_new(alert.id):
                return alert

    def close(self) -> None:
        try:
            self._commit()
        finally:
            self._consumer.close()

    def _subscribe(self, topic: str, from_start: bool) -> None:
        consumer = self._consumer
        partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
        if not partitions:
            raise UserError(f"there is no topic {topic!r}: check the name, or start the worker first")
        starts = consumer.beginning_offsets(partitions) if from_start else consumer.end_offsets(partitions)
        if self._group and all(consumer.committed(partition) is None for partition in partitions):
            # A new group records its start, or it would miss what arrives between two of its runs.
            self._handled = {partition: OffsetAndMetadata(start) for partition, start in starts.items()}
            self._commit()
        consumer.subscribe([topic])
        # Joining takes seconds, which must not count as idle. A member may join and get no partition.
        while not consumer.assignment() and consumer.group_metadata().generation_id < 0:
            self._poll()
        if not self._group:
            self._fetched.clear()
            for partition in partitions:
                consumer.seek(partition, starts[partition])

    def _wait_for_records(self) -> bool:
        self._commit()
        deadline = time.monotonic() + self._idle_timeout_s
        self._poll()
        while not self._fetched and time.monotonic() < deadline:
            self._poll()
        return bool(self._fetched)

    def _poll(self) -> None:
        for records in self._consumer.poll(timeout_ms=POLL_MS).values():
            self._fetched.extend(records)

    def _commit(self) -> None:
        if self._group and self._handled:
            # The group has moved on: a partition's next owner reads these alerts again.
            with contextlib.suppress(CommitFailedError):
                self._consumer.commit(self._handled)
        self._handled = {}

    def _decode(self, record: Any) -> Alert | None:
        try:
            return _parse(record.value or b"")
        except _UNREADABLE as error:
            self.skipped += 1
            place = f"{record.topic}:{record.partition}:{record.offset}"
            log.warning("Skipped %s, which is not an alert: %s", place, error)
            return None


def _parse(value: bytes) -> Alert:
    try:
        return msgspec.json.decode(value, type=Alert)
    except _UNREADABLE:
        # The event is the producer's own bytes. One that Python cannot hold must not cost the alert.
        members = msgspec.json.decode(value, type=dict[str, msgspec.Raw])
        return msgspec.json.decode(
            msgspec.json.encode(members | {"event": None, "event_omitted": True}), type=Alert
        )


@contextlib.contextmanager
def _opening(brokers: str, topic: str) -> Iterator[contextlib.ExitStack]:
    """Name the brokers and topic in any failure, and run the stack's callbacks only on a failure."""
    with contextlib.ExitStack() as undo:
        try:
            yield undo
        except KafkaError as error:
            raise UserError(f"cannot open topic {topic!r} at {brokers}: {error}") from error
        undo.pop_all()
