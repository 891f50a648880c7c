"""Read chosen offsets of a topic, at a cost that does not depend on how much else it holds."""

import math
import time
from collections.abc import Iterator
from typing import Any

from confluent_kafka import IsolationLevel, KafkaError, Message, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from stream_svdd.errors import UserError
from stream_svdd_topology.broker import clients, topics
from stream_svdd_topology.settings import Settings

Stretches = dict[int, range]
"""Offsets, by partition."""

_RELIST_S = 15
_SPECS: Any = OffsetSpec


def size(stretches: Stretches) -> int:
    return sum(map(len, stretches.values()))


class Extent:
    """Where a topic's partitions start and end."""

    def __init__(self, admin: AdminClient, topic: str) -> None:
        self.topic, self._admin = topic, admin
        self._partitions: list[int] = []
        self._listed_s = -math.inf

    def now(self) -> Stretches:
        """The committed records."""
        starts, ends = self._ask(_SPECS.earliest()), self._ask(_SPECS.latest())
        return {number: range(starts.get(number, 0), end) for number, end in ends.items()}

    def first_since(self, time_ms: int) -> dict[int, int]:
        """Negative where there is no such record, and always on the demo's embedded broker."""
        return self._ask(_SPECS.for_timestamp(time_ms))

    def _ask(self, spec: OffsetSpec) -> dict[int, int]:
        if time.monotonic() - self._listed_s > _RELIST_S:  # a listing has every topic of the cluster
            topics.require(self._admin, [self.topic])
            self._partitions = list(topics.listing(self._admin).topics[self.topic].partitions)
            self._listed_s = time.monotonic()
        wanted = {TopicPartition(self.topic, number): spec for number in self._partitions}
        with clients.explained(f"read the offsets of topic {self.topic!r}"):
            answers = self._admin.list_offsets(
                wanted, isolation_level=IsolationLevel.READ_COMMITTED, request_timeout=clients.TIMEOUT_S
            )
            return {place.partition: answer.result().offset for place, answer in answers.items()}


class Reader:
    """It joins no group, and fetches nothing once a read is over. It is for one read at a time."""

    def __init__(self, settings: Settings, admin: AdminClient, topic: str) -> None:
        self.extent, self._topic = Extent(admin, topic), topic
        self.unread: Stretches = {}
        """What the last read had no time for."""
        tuned = {
            "fetch.wait.max.ms": 5,  # each read waits behind the last one's fetch
            "fetch.queue.backoff.ms": 1,
            "max.partition.fetch.bytes": 2**19,  # what is fetched beyond a stretch is wasted
            "fetch.max.bytes": 2**23,
            "queued.max.messages.kbytes": 8000,
            "queued.min.messages": 2000,
        }
        self._consumer = clients.reader(settings, tuned)

    def read(self, stretches: Stretches, for_s: float = math.inf) -> Iterator[Message]:
        """In order within each partition. It breaks off ``for_s`` after its first record."""
        consumer, topic, deadline = self._consumer, self._topic, None
        self.unread = unread = {number: stretch for number, stretch in stretches.items() if stretch}
        consumer.assign([TopicPartition(topic, number, stretch.start) for number, stretch in unread.items()])
        while unread and (deadline is None or time.monotonic() < deadline):
            if (first := consumer.poll(clients.TIMEOUT_S)) is None:
                raise UserError(f"timed out reading topic {topic!r}")
            deadline = deadline or time.monotonic() + for_s
            for message in (first, *consumer.consume(200, 0)):
                number, offset, error = message.partition() or 0, message.offset() or 0, message.error()
                if error and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                    continue  # for a group that we never join
                if error and error.code() != KafkaError._PARTITION_EOF:
                    raise clients.describe(f"read topic {topic!r}", error)
                if number not in unread:
                    continue
                if not error and offset in unread[number]:
                    yield message
                unread[number] = range(offset + 1, unread[number].stop)
                if error or not unread[number]:
                    del unread[number]
                    consumer.incremental_unassign([TopicPartition(topic, number)])

    def close(self) -> None:
        self._consumer.close()
