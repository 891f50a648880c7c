"""librdkafka clients with our settings, and its errors in plain words."""

import logging
import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from stream_svdd.errors import UserError
from stream_svdd_topology.secret_files import read_secret
from stream_svdd_topology.settings import Settings

TIMEOUT_S = 10.0
ACL_HINT = "docs/security.md lists the ACLs needed"

CONSUMER: dict[str, Any] = {
    "auto.offset.reset": "earliest",
    "isolation.level": "read_committed",
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 5,  # the default of 1,000 starves a consumer that outruns its queue
    "queued.min.messages": 30_000,
    "queued.max.messages.kbytes": 32_000,
    "topic.metadata.refresh.interval.ms": 15_000,  # how soon new partitions are noticed
}
PRODUCER: dict[str, Any] = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",  # as Java and kafka-python
    "linger.ms": 2,
    "queue.buffering.max.messages": 0,  # the callers bound these, by waiting for acknowledgements
    "queue.buffering.max.kbytes": 2**31 - 1,
}
_CLASSIC_GROUP = {
    "partition.assignment.strategy": "cooperative-sticky",
    "session.timeout.ms": 10_000,  # how long a killed worker's partitions wait
    "heartbeat.interval.ms": 1000,
}
_COMMON = {"client.id": "stream-svdd", "reconnect.backoff.max.ms": 2000, "log_level": 4}
_ID_WAIT_S = 0.5
_NO_ANSWER = "no answer; check the address, and whether it needs -X security.protocol=SSL or SASL_SSL"


class _Hush(logging.Filter):
    _failed_s = -math.inf

    def filter(self, record: logging.LogRecord) -> bool:
        facility = record.getMessage().partition(" ")[0]
        if facility == "FAIL":  # in an outage, every client reports every attempt to connect
            if time.monotonic() - self._failed_s < TIMEOUT_S:
                return False
            self._failed_s = time.monotonic()
        # One set of -X properties goes to every client, and each would remark on those meant for the others.
        return facility != "CONFWARN"


_log = logging.getLogger("librdkafka")
_log.addFilter(_Hush())
_log.setLevel(logging.DEBUG)  # the property log_level decides


def has_classic_groups(settings: Settings) -> bool:
    return _given(settings).get("group.protocol") != "consumer"


def consumer(settings: Settings, group: str, fixed: dict[str, Any]) -> Consumer:
    """``fixed`` holds the properties that a guarantee rests on, which ``-X`` cannot change."""
    classic = _CLASSIC_GROUP if has_classic_groups(settings) else {}
    with explained("set up a consumer"):
        return Consumer(_config(settings, CONSUMER | classic, {"group.id": group} | fixed))


def reader(settings: Settings, tuned: dict[str, Any] | None = None) -> Consumer:
    """A consumer that joins no group, commits nothing, and says where each partition ends."""
    fixed = {"enable.auto.commit": False, "enable.partition.eof": True, "auto.offset.reset": "earliest"}
    return consumer(settings, settings.name, fixed | (tuned or {}))


def producer(settings: Settings, fixed: dict[str, Any]) -> Producer:
    with explained("set up a producer"):
        client = Producer(_config(settings, PRODUCER, {"acks": "all"} | fixed))
    # It asks for its producer id on an answer from a numbered broker, or else only after half a second.
    with suppress(KafkaException):
        if client.list_topics(timeout=_ID_WAIT_S).orig_broker_id < 0:
            client.list_topics(timeout=_ID_WAIT_S)
    return client


def admin(settings: Settings) -> AdminClient:
    """Connect, or say within seconds why that cannot be done."""
    errors: list[KafkaError] = []
    with explained("set up a client"):
        client = AdminClient(_config(settings, {"log_level": 0}, {"error_cb": errors.append}))
    started_s, advertised = time.monotonic(), ""
    while True:
        with suppress(KafkaException):
            cluster = client.list_topics(timeout=1)
            # The first answer comes from the bootstrap address, and all later ones from those that it names.
            if cluster.orig_broker_id >= 0:
                errors.clear()
                return client
            advertised = ", ".join(f"{broker.host}:{broker.port}" for broker in cluster.brokers.values())
        client.poll(0)
        causes = [error for error in errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
        refused = [error for error in causes if error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL)]
        if refused or time.monotonic() - started_s > (TIMEOUT_S / 2 if errors else TIMEOUT_S):
            cause = (refused or causes)[-1].str() if causes else _NO_ANSWER
            # librdkafka may drop the bootstrap connection before it answers. A numbered broker came from it.
            if not advertised and (numbered := re.match(r"(?:\w+://)?(\S+)/\d+:", cause)):
                advertised = numbered[1]
            where = settings.brokers + (f", which advertises {advertised}" if advertised else "")
            raise UserError(f"cannot connect to Kafka at {where}: {cause}")


@contextmanager
def explained(action: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as failure:
        raise describe(action, failure.args[0]) from failure


def describe(action: str, error: KafkaError) -> UserError:
    hint = f"; {ACL_HINT}" if "AUTHORIZATION" in error.name() else ""
    return UserError(f"cannot {action}: {error.str().rstrip('.')}{hint}")


def _config(settings: Settings, defaults: dict[str, Any], fixed: dict[str, Any]) -> dict[str, Any]:
    return (
        {"bootstrap.servers": settings.brokers, "logger": _log}
        | _COMMON
        | defaults
        | _given(settings)
        | fixed
    )


def _given(settings: Settings) -> dict[str, Any]:
    given = dict(pair.split("=", 1) for pair in settings.kafka)
    for key, path in (pair.split("=", 1) for pair in settings.kafka_file):
        given[key] = read_secret(path, f"--kafka-file for {key}").rstrip("\r\n")
    return given
