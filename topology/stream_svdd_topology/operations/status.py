"""What a detector is doing, read from Kafka alone."""

import time
from concurrent.futures import Future, wait
from typing import Any

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, TopicPartition
from confluent_kafka.admin import AdminClient

from stream_svdd.errors import UserError
from stream_svdd_topology.broker import clients
from stream_svdd_topology.broker.ledger import Ledger
from stream_svdd_topology.broker.records import Serving
from stream_svdd_topology.operations.orders import Operator

_STALE_S = 10
# librdkafka 2.16 aborts the process if a group's coordinator comes back just after a request has timed out.
_NEVER_S = 3600


def report(operator: Operator) -> dict[str, Any]:
    ledger, name, now_s = operator.ledger, operator.settings.name, time.time()
    active, saved = ledger.active, ledger.checkpoint
    live = saved if saved and now_s - saved.saved_ms / 1000 < _STALE_S else None
    trainers = _members(operator.admin, f"{name}.trainer")
    serving = _serving(ledger)
    return {
        "name": name,
        "scorers": _members(operator.admin, name),
        "trainers": trainers,
        "lag": _lag(operator),
        "events_per_second": round(live.events_per_s, 1) if live else 0,
        "alerts_per_second": round(live.alerts_per_s, 1) if live else 0,
        "model": serving and serving.kind,
        "model_version": serving and serving.version,
        "model_source": serving and ("published" if active else "--model-file"),
        "model_age_seconds": active and round(now_s - active[0].published_ms / 1000),
        "false_alarm_rate": serving and serving.false_alarm_rate,
        "training": "no trainer is running" if trainers == 0 else _training(ledger, serving),
        "window_rows": saved and saved.window_rows,
        "open_incident": next((n.id for n in reversed(ledger.incidents.values()) if n.state == "open"), None),
        "models_refused": saved.memory.refusals if saved else 0,
        "last_refusal": saved and saved.memory.last_refusal,
        "marks": len(ledger.marks),
    }


def _serving(ledger: Ledger) -> Serving | None:
    """Only the trainer knows of a ``--model-file``, or of a false-alarm rate that overrides a model's."""
    told = ledger.checkpoint.serving if ledger.checkpoint else None
    if not (active := ledger.active):
        return told
    manifest, detector = active
    same = told and told.version == manifest.version and told.kind
    return told if same else Serving(manifest.version, manifest.kind, detector.false_alarm_rate)


def _training(ledger: Ledger, serving: Serving | None) -> str:
    saved = ledger.checkpoint
    if ledger.pinned:
        return "off: a model is pinned"
    if ledger.frozen and serving:
        return "off: see `models retraining`"
    if saved is None:
        return "starting"
    if not saved.retrain and serving:
        return "off: the trainer runs with --no-retrain"
    if saved.memory.holding:
        return f"holding: {saved.memory.holding}"
    if saved.fitting:
        return "fitting"
    if not serving and not saved.memory.watch.lanes:  # a partition has a lane once it is scored
        return f"warming up: {saved.warm_rows:,} of {saved.warmup:,} events"
    return f"waiting: {saved.memory.fresh_events:,} new events since the last fit"


def _await(answers: dict[str, Future[Any]], group: str) -> Future[Any]:
    if wait([answers[group]], clients.TIMEOUT_S).not_done:
        raise UserError(f"the coordinator of group {group!r} does not answer")
    return answers[group]


def _members(admin: AdminClient, group: str) -> int | None:
    answer = _await(admin.describe_consumer_groups([group], request_timeout=_NEVER_S), group)
    code = failure.args[0].code() if (failure := answer.exception()) else None
    if code == KafkaError._UNSUPPORTED_FEATURE:  # the demo's embedded broker
        return None
    if code == KafkaError.GROUP_ID_NOT_FOUND:
        return 0
    with clients.explained(f"describe group {group!r}"):
        return len(answer.result().members)


def _lag(operator: Operator) -> int:
    topic, group, held = operator.settings.input, operator.settings.name, operator.input.now()
    request = ConsumerGroupTopicPartitions(group, [TopicPartition(topic, number) for number in held])
    with clients.explained(f"read the lag on topic {topic!r}"):
        answers = operator.admin.list_consumer_group_offsets([request], request_timeout=_NEVER_S)
        committed = _await(answers, group).result().topic_partitions
    return sum(
        len(range(max(at.offset, held[at.partition].start), held[at.partition].stop)) for at in committed
    )
