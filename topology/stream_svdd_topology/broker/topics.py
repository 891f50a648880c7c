"""The topics of one detector, and how each is kept."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AclOperation,
    AdminClient,
    ClusterMetadata,
    ConfigResource,
    NewTopic,
    ResourceType,
)

from stream_svdd.errors import UserError
from stream_svdd_topology.broker.clients import ACL_HINT, TIMEOUT_S, explained
from stream_svdd_topology.settings import Settings

log = logging.getLogger(__name__)

RECORD_BYTES = 1_000_000
"""The largest record that we write, just under a stock broker's limit."""

T = TypeVar("T")
Configs = dict[str, dict[str, object]]
"""Settings by topic."""

_MIB, _DAY_MS = 2**20, 86_400_000
# Kafka cleans only closed segments, so small ones are what keeps a topic small.
_COMPACTED = {"cleanup.policy": "compact", "segment.bytes": 16 * _MIB, "segment.ms": _DAY_MS // 24}


def _bounded(mebibytes: int, days: int) -> dict[str, object]:
    retention = {"retention.bytes": mebibytes * _MIB, "retention.ms": days * _DAY_MS}
    return {"cleanup.policy": "delete", "segment.bytes": 16 * _MIB, **retention}


@dataclass(frozen=True)
class Topics:
    input: str
    output: str
    rejected: str
    incidents: str
    samples: str
    models: str
    control: str
    state: str
    entities: str

    @classmethod
    def of(cls, settings: Settings) -> Self:
        own = ("rejected", "incidents", "samples", "models", "control", "state", "entities")
        return cls(settings.input, settings.output, *(f"{settings.name}.{suffix}" for suffix in own))

    def configs(self) -> Configs:
        """Our own topics have one partition. The two public ones take the broker's defaults."""
        return {
            self.input: {},
            self.output: {},
            self.rejected: _bounded(1024, 14),
            self.incidents: _bounded(32, 90),
            self.samples: _bounded(256, 90),
            self.models: _COMPACTED,
            self.control: _COMPACTED,
            self.state: _COMPACTED,
            self.entities: _COMPACTED,
        }


def prepare(admin: AdminClient, settings: Settings) -> int:
    """``ensure`` a worker's topics, and check its rights now: some are first used weeks later."""
    topics = Topics.of(settings)
    configs = topics.configs()
    _create_missing(admin, configs)
    own = topics.samples, topics.models, topics.state, topics.incidents, topics.entities
    read, write = (topics.input, topics.control, *own), (topics.output, topics.rejected, *own)
    _despite_lag(lambda: check_rights(admin, read=read, write=write))
    del configs[topics.input]
    return _despite_lag(lambda: _check(admin, configs | {topics.output: {"cleanup.policy": "delete"}}))


def check_rights(admin: AdminClient, *, read: Sequence[str] = (), write: Sequence[str] = ()) -> None:
    """Name every right that is lacking, before anything is half done."""
    if not _answers_admin_calls(admin):
        return
    needed = [(AclOperation.READ, name) for name in read] + [(AclOperation.WRITE, name) for name in write]
    with explained("describe topics"):
        answers = admin.describe_topics(
            TopicCollection([*{*read, *write}]), include_authorized_operations=True, request_timeout=TIMEOUT_S
        )
        lacking = [
            f"{right.name.title()} on topic {name!r}"
            for right, name in needed
            if right not in (answers[name].result().authorized_operations or [right])  # not every broker says
        ]
    if lacking:
        raise UserError(f"authorization failed: this client lacks {', '.join(lacking)}; {ACL_HINT}")


def ensure(admin: AdminClient, configs: Configs) -> int:
    """Create the topics that are missing, and return the size of the largest record that all of them take."""
    _create_missing(admin, configs)
    return _despite_lag(lambda: _check(admin, configs))


def require(admin: AdminClient, names: Iterable[str]) -> None:
    if missing := _missing(admin, names):
        raise UserError(
            f"there is no topic {missing[0]!r} that this client may see: check the name and the ACLs, "
            "or start a worker first"
        )


def listing(admin: AdminClient) -> ClusterMetadata:
    # Asking for a topic by name could make the broker create it, with the wrong settings.
    with explained("list topics"):
        return admin.list_topics(timeout=TIMEOUT_S)


def _missing(admin: AdminClient, names: Iterable[str]) -> list[str]:
    present = listing(admin).topics
    return [name for name in names if name not in present]


def _answers_admin_calls(admin: AdminClient) -> bool:
    """The demo's embedded broker has no controller, and each such call would wait out its time."""
    cluster = listing(admin)
    return cluster.controller_id in cluster.brokers


def _create_missing(admin: AdminClient, wanted: Configs) -> None:
    configs = {name: wanted[name] for name in _missing(admin, wanted)}
    if not configs:
        return None
    requests = [
        NewTopic(name, 1 if config else -1, config={key: str(value) for key, value in config.items()})
        for name, config in configs.items()
    ]
    failures = {}
    for name, future in admin.create_topics(requests, request_timeout=TIMEOUT_S).items():
        try:
            future.result()
            log.info("created a topic", extra={"topic": name})
        except KafkaException as failure:
            if failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                failures[name] = failure.args[0].str().rstrip(".")
    if failures:
        recipes = "; ".join(_recipe(name, configs[name]) for name in failures)
        raise UserError(
            f"cannot create topics ({next(iter(failures.values()))}). Create, and allow access to: {recipes}"
        )
    # The brokers hear of a new topic a moment after the controller does.
    deadline = time.monotonic() + TIMEOUT_S
    while _missing(admin, configs):
        if time.monotonic() > deadline:
            return require(admin, configs)
        time.sleep(0.05)
    return None


def _despite_lag(ask: Callable[[], T]) -> T:
    """Each question may go to another broker, and that one may not have heard of a new topic yet."""
    deadline = time.monotonic() + TIMEOUT_S
    while True:
        try:
            return ask()
        except UserError as error:
            cause = error.__cause__
            lags = (
                isinstance(cause, KafkaException) and cause.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART
            )
            if not lags or time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def _recipe(name: str, config: dict[str, object]) -> str:
    details = ", ".join(f"{key}={value}" for key, value in config.items())
    return f"{name} (1 partition, {details})" if config else name


def _check(admin: AdminClient, configs: Configs) -> int:
    largest = RECORD_BYTES
    if not _answers_admin_calls(admin):
        return largest
    resources = [ConfigResource(ResourceType.TOPIC, name) for name in configs]
    for resource, future in admin.describe_configs(resources, request_timeout=TIMEOUT_S).items():
        with explained(f"read the settings of topic {resource.name!r}"):
            if (failure := future.exception()) and "AUTHORIZATION" in failure.args[0].name():
                continue  # a permission that we can do without
            actual = {key: entry.value for key, entry in future.result().items()}
        wanted = configs[resource.name].get("cleanup.policy")
        if wanted and actual.get("cleanup.policy", wanted) != wanted:
            raise UserError(
                f"topic {resource.name!r} has cleanup.policy={actual['cleanup.policy']}, "
                f"which would lose records that are still needed: set it to {wanted}"
            )
        largest = min(largest, int(actual.get("max.message.bytes", largest)))
    return largest
