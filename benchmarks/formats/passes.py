"""Passes over records that are already in memory, timed in CPU seconds."""

import time
from collections import deque
from collections.abc import Callable
from unittest.mock import patch

from confluent_kafka import Message

from stream_svdd_topology.formats.registry import Registry
from stream_svdd_topology.worker.judge import Judge


def as_messages(values: list[bytes]) -> list[Message]:
    return [
        Message(partition=0, offset=offset, value=value, timestamp=(1, 1_800_000_000_000))
        for offset, value in enumerate(values)
    ]


def with_schemas(registry: Registry | None, batch: list[Message]) -> list[Message]:
    if registry and (headers := registry.lacks(map(Message.value, batch))):
        registry.fetch(headers)
    return batch


def scoring_s(
    judge: Judge, messages: list[Message], seconds: float, registry: Registry | None = None
) -> tuple[float, int]:
    """The time of a scorer's best pass, and how many events alert in one."""

    def score() -> int:
        alerts = 0
        for start in range(0, len(messages), judge.batch_events):
            batch = judge.decode(with_schemas(registry, messages[start : start + judge.batch_events]))
            alerts += len(list(judge.alerts(batch, [])))
        deque(judge.reports(), 0)
        return alerts

    # The sampler takes so many rows a second, which would be a larger share of the work on a busy machine.
    with patch("time.monotonic", time.thread_time):
        return least_s(score, seconds), score()


def least_s(work: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    while sum(times) < seconds:
        started_s = time.thread_time()
        work()
        times.append(time.thread_time() - started_s)
    return min(times)
