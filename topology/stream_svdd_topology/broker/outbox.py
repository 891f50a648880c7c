"""Producers that know whether everything has been acknowledged, and that commit offsets only then."""

import uuid
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from stream_svdd_topology.broker import clients
from stream_svdd_topology.broker.topics import RECORD_BYTES
from stream_svdd_topology.settings import Settings


class AbortedError(Exception):
    """A transaction failed. All that was read since the last commit has to be read again."""


class Outbox:
    """At least once. With ``patient``, it waits out a broker's outage however long that lasts."""

    commit_every_s = 1.0

    def __init__(self, settings: Settings, record_bytes: int = RECORD_BYTES, *, patient: bool = True) -> None:
        self.room = record_bytes - 200
        """For one record's key and value; the rest is Kafka's framing."""
        self._failures: list[tuple[str | None, KafkaError]] = []
        self._producer = clients.producer(
            settings,
            {
                "message.max.bytes": record_bytes,
                "message.timeout.ms": 0 if patient else 30_000,
                "delivery.report.only.error": True,  # no Python call for each record
                "on_delivery": self._note,
                **self._properties(settings),
            },
        )
        self.send = self._producer.produce

    @property
    def backlog(self) -> int:
        return len(self._producer)

    def write(self, topic: str, key: str, value: bytes | None) -> None:
        """Send to one of our own topics, whose order matters."""
        self.send(topic, value, key, partition=0)

    def flush(self) -> None:
        """Block until every record is acknowledged, or raise."""
        while self._producer.flush(0.5):
            pass
        if self._failures:
            topic, error = self._failures[0]
            raise clients.describe(f"write to topic {topic!r}", error)

    def commit(self, consumer: Consumer, offsets: list[TopicPartition]) -> None:
        self.flush()
        if offsets:
            consumer.store_offsets(offsets=offsets)

    def _note(self, error: KafkaError | None, message: Message) -> None:
        if error and not self._failures:
            self._failures.append((message.topic(), error))

    def _properties(self, settings: Settings) -> dict[str, Any]:
        return {}


class TransactionalOutbox(Outbox):
    """Exactly once: records and offsets become visible together, or not at all."""

    commit_every_s = 0.2  # an alert is not visible before its commit

    def __init__(self, settings: Settings, record_bytes: int) -> None:
        super().__init__(settings, record_bytes)
        while not self._try(self._producer.init_transactions, 2 * clients.TIMEOUT_S):
            pass
        self._producer.begin_transaction()

    def commit(self, consumer: Consumer, offsets: list[TopicPartition]) -> None:
        # The group's generation fences out a worker that has lost its partitions without knowing.
        group = consumer.consumer_group_metadata()
        while offsets and not self._try(
            self._producer.send_offsets_to_transaction, offsets, group, clients.TIMEOUT_S
        ):
            pass
        while not self._try(self._producer.commit_transaction, clients.TIMEOUT_S):
            pass
        self._producer.begin_transaction()

    def _try(self, step: Any, *arguments: Any) -> bool:
        try:
            step(*arguments)
        except KafkaException as failure:
            error = failure.args[0]
            if "AUTHORIZATION" in error.name():
                raise clients.describe("use a transaction", error) from failure
            if not error.retriable():
                raise AbortedError(error.str()) from failure
            return False
        return True

    def _properties(self, settings: Settings) -> dict[str, Any]:
        # A killed worker's open transaction holds readers back until it times out.
        identity = {"transactional.id": f"{settings.name}-{_PROCESS}"}
        return identity | {"transaction.timeout.ms": 10_000, "message.timeout.ms": 10_000}


_PROCESS = uuid.uuid4().hex[:12]
