"""Producers that know whether everything has been acknowledged, and that commit offsets only then."""

import threading
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, cast

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from stream_svdd_topology.broker import clients
from stream_svdd_topology.broker.topics import RECORD_BYTES
from stream_svdd_topology.settings import Settings

_PROCESS = uuid.uuid4().hex[:12]
_TRANSACTION_S = 10  # a killed worker's open transaction holds readers back until it times out
# The client raises a fatal error and then goes on with its callbacks, which wraps it in SystemErrors.
_RAISED = KafkaException, SystemError
# No second try can get past these.
_PERMANENT = {
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.INVALID_RECORD,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_PARTITION,
}


class Outbox:
    """At least once. With ``patient``, it waits out a broker's outage however long that lasts."""

    commit_every_s = 1.0

    def __init__(self, settings: Settings, record_bytes: int = RECORD_BYTES, *, patient: bool = True) -> None:
        self.room = record_bytes - 200
        """For one record's key and value; the rest is Kafka's framing."""
        self.aborted: str | None = None
        """Why a transaction failed. All since the last commit then has to be read again, for a new outbox."""
        # The callback must not hold ``self``: a cycle would keep a discarded producer connected.
        self._failures = failures = dict[str | None, KafkaError]()
        self._producer = clients.producer(
            settings,
            {
                "message.max.bytes": record_bytes,
                "message.timeout.ms": 0 if patient else 30_000,
                "delivery.report.only.error": True,  # no Python call for each record
                "on_delivery": lambda error, message: failures.setdefault(message.topic(), error),
                **self._properties(settings),
            },
        )
        self.send = self._producer.produce

    @property
    def backlog(self) -> int:
        return len(self._producer)

    def send_all(self, topic: str, records: Iterable[tuple[bytes, bytes | None]]) -> None:
        """Send values with their keys."""
        send = self.send
        try:
            for value, key in records:
                send(topic, value, key)
        except KafkaException as failure:
            self._fail(f"write to topic {topic!r}", failure.args[0])

    def write(self, topic: str, key: str, value: bytes | None) -> None:
        """Send to one of our own topics, whose order matters."""
        try:
            self.send(topic, value, key, partition=0)
        except KafkaException as failure:
            self._fail(f"write to topic {topic!r}", failure.args[0])

    def flush(self) -> None:
        """Block until every record is acknowledged, or one has failed."""
        try:
            while self._producer.flush(0.5):
                pass
        except _RAISED as failure:
            self._fail("write to Kafka", _error_of(failure))
        for topic, error in list(self._failures.items()):
            self._fail(f"write to topic {topic!r}", error)

    def commit(self, consumer: Consumer, offsets: list[TopicPartition]) -> None:
        self.flush()
        if offsets:
            consumer.store_offsets(offsets=offsets)

    def abort(self, reason: str) -> None:
        """Take back all that was sent since the last commit. Without a transaction, it stays as a repeat."""

    def _fail(self, action: str, error: KafkaError) -> None:
        raise clients.describe(action, error)

    def _properties(self, settings: Settings) -> dict[str, Any]:
        return {}


class TransactionalOutbox(Outbox):
    """Exactly once: records and offsets become visible together, or not at all."""

    commit_every_s = 0.2  # an alert is not visible before its commit

    def __init__(self, settings: Settings, record_bytes: int) -> None:
        super().__init__(settings, record_bytes)
        try:  # this also settles the transaction that this process's last producer left
            self._producer.init_transactions(_TRANSACTION_S)
        except KafkaException as failure:
            if not failure.args[0].retriable():
                raise clients.describe("use a transaction", failure.args[0]) from failure
            self.abort(failure.args[0].str())
        self._step(self._producer.begin_transaction)

    def commit(self, consumer: Consumer, offsets: list[TopicPartition]) -> None:
        if offsets:
            # The group's generation fences out a worker that has lost its partitions without knowing.
            # Brokers skip that check for one that knows, and so has dropped its generation and its id.
            group = consumer.consumer_group_metadata()
            if not consumer.memberid():
                self.abort("this worker is no longer in the group")
            self._step(_bounded, self._producer.send_offsets_to_transaction, offsets, group, _TRANSACTION_S)
        self._step(self._producer.commit_transaction, _TRANSACTION_S)
        self._step(self._producer.begin_transaction)

    def abort(self, reason: str) -> None:
        self.aborted = self.aborted or reason

    def _step(self, call: Callable[..., object], *arguments: object) -> None:
        """One try each, since by then the transaction has timed out too."""
        try:
            if not self.aborted:
                call(*arguments)
        except _RAISED as failure:
            self._fail("use a transaction", _error_of(failure))
        except TimeoutError:
            self.abort("the group's coordinator did not answer")

    def _fail(self, action: str, error: KafkaError) -> None:
        with suppress(*_RAISED):
            self._producer.poll(0)  # a record's own report says more than the transaction's
        reports = [(f"write to topic {topic!r}", cause) for topic, cause in self._failures.items()]
        for attempt, cause in [*reports, (action, error)]:
            if cause.code() in _PERMANENT:
                raise clients.describe(attempt, cause)
        self.abort(error.str())

    def _properties(self, settings: Settings) -> dict[str, Any]:
        timeouts = dict.fromkeys(["transaction.timeout.ms", "message.timeout.ms"], 1000 * _TRANSACTION_S)
        return {"transactional.id": f"{settings.name}-{_PROCESS}", **timeouts}


def _bounded(call: Callable[..., object], *arguments: object) -> None:
    """librdkafka 2.16 can ignore its time-out for good if the group's coordinator dies.

    The call is then left behind in its thread, and the next producer fences out its transaction.
    """
    outcome = Future[object]()

    def run() -> None:
        try:
            outcome.set_result(call(*arguments))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    outcome.result(_TRANSACTION_S + 1)


def _error_of(failure: BaseException) -> KafkaError:
    while failure.__cause__:
        failure = failure.__cause__
    return cast(KafkaError, failure.args[0])
