"""What the whole fleet agrees on, read from our small topics: models, the operator's orders, incidents."""

import logging
import time
from collections.abc import Collection, Iterable
from contextlib import suppress

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from stream_svdd import wire
from stream_svdd.detector import Detector
from stream_svdd.errors import UserError
from stream_svdd.learning.marks import Mark
from stream_svdd_topology.broker import clients
from stream_svdd_topology.broker.catalog import Catalog, Manifest
from stream_svdd_topology.broker.records import FREEZE, MARK, PIN, TRAINER, Checkpoint, Notice
from stream_svdd_topology.broker.topics import Topics
from stream_svdd_topology.settings import Settings

log = logging.getLogger(__name__)

_KEPT_INCIDENTS = 200
_PATIENCE_S = 4
_EARLIEST, _LATEST = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]


class Ledger:
    """Every reader reads these topics whole, with no consumer group."""

    def __init__(self, settings: Settings, admin: AdminClient, *, with_state: bool) -> None:
        self._admin, self._group = admin, settings.name
        self.catalog = Catalog()
        self.pinned: str | None = None
        self.frozen = False
        self.marks: dict[str, Mark] = {}
        self.incidents: dict[str, Notice] = {}
        """The last word on each recent incident, oldest first."""
        self.checkpoints: dict[int, Checkpoint] = {}
        """By epoch, so that a replaced trainer cannot overwrite its successor's."""
        self.revision = 0
        """Rises whenever a model, an order or an incident does."""
        self.topics = topics = Topics.of(settings)
        names = [topics.models, topics.control, topics.incidents, *([topics.state] if with_state else [])]
        # Left to find its start, a consumer that does not know the leaders yet would wait half a second.
        self._read_to = self._patiently(names, _EARLIEST)
        self._consumer = clients.reader(settings, {"fetch.wait.max.ms": 200})
        self._consumer.assign([TopicPartition(name, 0, start) for name, start in self._read_to.items()])

    @property
    def active(self) -> tuple[Manifest, Detector] | None:
        return self.catalog.choose(self.pinned)

    @property
    def checkpoint(self) -> Checkpoint | None:
        return self.checkpoints.get(max(self.checkpoints, default=0))

    def poll(self, timeout_s: float = 0) -> None:
        for message in self._consumer.consume(500, timeout_s):
            topic, offset, error = message.topic() or "", message.offset() or 0, message.error()
            if error is None:
                self._read_to[topic] = offset + 1
                try:
                    self._apply(topic, message)
                except ValueError as fault:
                    log.error(
                        "skipped a record", extra={"topic": topic, "offset": offset, "reason": str(fault)}
                    )
            elif error.code() == KafkaError._PARTITION_EOF:
                self._read_to[topic] = offset
            elif error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                raise clients.describe(f"use group {self._group!r}", error)
            elif "AUTHORIZATION" in error.name():
                raise clients.describe(f"read topic {topic!r}", error)

    def ends(self) -> dict[str, int]:
        """Ask the brokers where the topics end now. This blocks."""
        return self._offsets(self._read_to, _LATEST)

    def has_read(self, ends: dict[str, int]) -> bool:
        return all(self._read_to[name] >= end for name, end in ends.items())

    def catch_up(self) -> None:
        ends, deadline = self._patiently(self._read_to, _LATEST), time.monotonic() + 6 * clients.TIMEOUT_S
        while not self.has_read(ends):
            if time.monotonic() > deadline:
                raise UserError(f"timed out reading the topics {', '.join(ends)}")
            self.poll(0.01)

    def stale_checkpoints(self) -> Iterable[str]:
        return (f"{TRAINER}{epoch}" for epoch in sorted(self.checkpoints)[:-1])

    def close(self) -> None:
        self._consumer.close()

    def _offsets(self, names: Iterable[str], which: OffsetSpec) -> dict[str, int]:
        # The consumer's own connection is no good for this: a request there waits behind its long poll.
        wanted = {TopicPartition(name, 0): which for name in names}
        self._admin.poll(0)
        offsets = {}
        for place, answer in self._admin.list_offsets(wanted, request_timeout=_PATIENCE_S).items():
            if answer.exception():
                # Left alone, the client would go on asking a former leader for minutes.
                with suppress(KafkaException):
                    self._admin.list_topics(place.topic, 1)
            with clients.explained(f"read topic {place.topic!r}"):
                offsets[place.topic] = answer.result().offset
        return offsets

    def _patiently(self, names: Collection[str], which: OffsetSpec) -> dict[str, int]:
        """A topic has no leader for a moment after it is made, or after its broker dies."""
        deadline = time.monotonic() + clients.TIMEOUT_S
        while True:
            try:
                return self._offsets(names, which)
            except UserError as error:
                if clients.ACL_HINT in str(error) or time.monotonic() > deadline:
                    raise
            time.sleep(0.1)

    def _apply(self, topic: str, message: Message) -> None:
        key, value = (message.key() or b"").decode(), message.value()
        if topic == self.topics.state:
            if key.startswith(TRAINER):
                epoch = int(key.removeprefix(TRAINER))
                self.checkpoints.pop(epoch, None)
                if value is not None:
                    self.checkpoints[epoch] = wire.unpack(value, Checkpoint)
            return
        self.revision += 1
        if topic == self.topics.models:
            self.catalog.apply(key, value, message.offset() or 0)
        elif topic == self.topics.incidents:
            self._note(msgspec.json.decode(value or b"", type=Notice))
        elif key == PIN:
            self.pinned = None if value is None else wire.unpack(value, str)
        elif key == FREEZE:
            self.frozen = value is not None
        elif key.startswith(MARK):
            self.marks.pop(key.removeprefix(MARK), None)
            if value is not None:
                self.marks[key.removeprefix(MARK)] = wire.unpack(value, Mark)

    def _note(self, notice: Notice) -> None:
        if notice.epoch >= max((known.epoch for known in self.incidents.values()), default=0):
            self.incidents[notice.id] = notice
            if len(self.incidents) > _KEPT_INCIDENTS:
                del self.incidents[next(iter(self.incidents))]
