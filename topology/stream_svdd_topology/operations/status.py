"""What a detector is doing, read from Kafka alone."""

import time

from confluent_kafka import KafkaError, TopicPartition
from confluent_kafka.admin import AdminClient

from stream_svdd_topology.broker import clients, topics
from stream_svdd_topology.broker.ledger import Ledger
from stream_svdd_topology.operations.orders import Operator

_STALE_S = 10


def report(operator: Operator) -> dict[str, object]:
    ledger, name, now_s = operator.ledger, operator.settings.name, time.time()
    active, saved = ledger.active, ledger.checkpoint
    live = saved if saved and now_s - saved.saved_ms / 1000 < _STALE_S else None
    trainers = _members(operator.admin, f"{name}.trainer")
    return {
        "name": name,
        "scorers": _members(operator.admin, name),
        "trainers": trainers,
        "lag": _lag(operator),
        "events_per_second": round(live.events_per_s, 1) if live else 0,
        "alerts_per_second": round(live.alerts_per_s, 1) if live else 0,
        "model": active and active[0].kind,
        "model_version": active and active[0].version,
        "model_age_seconds": active and round(now_s - active[0].published_ms / 1000),
        "false_alarm_rate": active and active[1].false_alarm_rate,
        "training": _training(ledger) if trainers else "no trainer is running",
        "window_rows": saved and saved.window_rows,
        "open_incident": next((n.id for n in reversed(ledger.incidents.values()) if n.state == "open"), None),
        "models_refused": saved.memory.refusals if saved else 0,
        "last_refusal": saved and saved.memory.last_refusal,
        "marks": len(ledger.marks),
    }


def _training(ledger: Ledger) -> str:
    saved = ledger.checkpoint
    if ledger.pinned:
        return "off: a model is pinned"
    if ledger.frozen and ledger.active:
        return "off: see `models retraining`"
    if saved is None:
        return "starting"
    if saved.memory.holding:
        return f"holding: {saved.memory.holding}"
    if saved.fitting:
        return "fitting"
    if not ledger.active and not saved.memory.watch.lanes:  # a partition has a lane once it is scored
        return f"warming up: {saved.warm_rows:,} of {saved.warmup:,} events"
    return f"waiting: {saved.memory.fresh_events:,} new events since the last fit"


def _members(admin: AdminClient, group: str) -> int:
    answer = admin.describe_consumer_groups([group], request_timeout=clients.TIMEOUT_S)[group]
    if (failure := answer.exception()) and failure.args[0].code() == KafkaError.GROUP_ID_NOT_FOUND:
        return 0
    with clients.explained(f"describe group {group!r}"):
        return len(answer.result().members)


def _lag(operator: Operator) -> int:
    settings = operator.settings
    topics.require(operator.admin, [settings.input])
    numbers = topics.listing(operator.admin).topics[settings.input].partitions
    consumer = clients.consumer(settings, settings.name, {"enable.auto.commit": False})
    try:
        with clients.explained(f"read the lag on topic {settings.input!r}"):
            lag = 0
            for place in consumer.committed(
                [TopicPartition(settings.input, number) for number in numbers], clients.TIMEOUT_S
            ):
                low, high = consumer.get_watermark_offsets(place, clients.TIMEOUT_S)
                lag += max(high - max(place.offset, low), 0)
            return lag
    finally:
        consumer.close()
