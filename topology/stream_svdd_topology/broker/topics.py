"""The topics of one detector, and how each is kept."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic, ResourceType  # type: ignore[attr-defined]

from stream_svdd.errors import UserError
from stream_svdd_topology.broker.clients import TIMEOUT_S, explained
from stream_svdd_topology.settings import Settings

log = logging.getLogger(__name__)

RECORD_BYTES = 1_000_000
"""The largest record that we write, just under a stock broker's limit."""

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

    @classmethod
    def of(cls, settings: Settings) -> Self:
        own = ("rejected", "incidents", "samples", "models", "control", "state")
        return cls(settings.input, settings.output, *(f"{settings.name}.{suffix}" for suffix in own))

    def configs(self) -> dict[str, dict[str, object]]:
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
        }


def ensure(admin: AdminClient, configs: dict[str, dict[str, object]]) -> int:
    """Create the topics that are missing, and return the size of the largest record that all of them take."""
    missing = _missing(admin, configs)
    requests = [
        NewTopic(name, 1 if configs[name] else -1, config={k: str(v) for k, v in configs[name].items()})
        for name in missing
    ]
    failures = {}
    for name, future in (
        admin.create_topics(requests, request_timeout=TIMEOUT_S) if requests else {}
    ).items():
        try:
            future.result()
            log.info("created a topic", extra={"topic": name})
        except KafkaException as failure:
            if failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                failures[name] = failure.args[0].str()
    if failures:
        wanted = "; ".join(_recipe(name, configs[name]) for name in failures)
        raise UserError(
            f"cannot create topics ({next(iter(failures.values()))}). Create, and allow access to: {wanted}"
        )
    return _check(admin, configs)


def require(admin: AdminClient, names: Iterable[str]) -> None:
    if missing := _missing(admin, names):
        raise UserError(
            f"there is no topic {missing[0]!r} that this client may see: check --name and the ACLs, "
            "or start a worker first"
        )


def _missing(admin: AdminClient, names: Iterable[str]) -> list[str]:
    # Asking for a topic by name could make the broker create it, with the wrong settings.
    with explained("list topics"):
        present = admin.list_topics(timeout=TIMEOUT_S).topics
    return [name for name in names if name not in present]


def _recipe(name: str, config: dict[str, object]) -> str:
    details = ", ".join(f"{key}={value}" for key, value in config.items())
    return f"{name} (1 partition, {details})" if config else name


def _check(admin: AdminClient, configs: dict[str, dict[str, object]]) -> int:
    largest = RECORD_BYTES
    resources = [ConfigResource(ResourceType.TOPIC, name) for name in configs]
    for resource, future in admin.describe_configs(resources, request_timeout=2).items():
        with suppress(KafkaException):  # reading a topic's settings is a permission that we can do without
            actual = {key: entry.value for key, entry in future.result().items()}
            wanted = configs[resource.name].get("cleanup.policy")
            if wanted and actual["cleanup.policy"] != wanted:
                raise UserError(
                    f"topic {resource.name!r} has cleanup.policy={actual['cleanup.policy']}, "
                    f"which would lose records that are still needed: set it to {wanted}"
                )
            largest = min(largest, int(actual["max.message.bytes"]))
    return largest
