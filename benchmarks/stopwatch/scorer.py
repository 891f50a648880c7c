"""All that a scorer does between polling and producing, in CPU time and with no broker."""

from collections import deque
from collections.abc import Iterator
from functools import cache, partial

import orjson
from confluent_kafka import Message

from benchmarks.formats.passes import as_messages, scoring_s
from benchmarks.stopwatch import inputs
from benchmarks.stopwatch.timing import Row, cpu_s
from stream_svdd_topology.broker.topics import RECORD_BYTES
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker.judge import Judge

_ALONE = 200


def rows() -> Iterator[Row]:
    for shape in inputs.SHAPES:
        yield Row(
            f"a backlog; {shape}", "/s", partial(_backlog, shape), "orjson", partial(_decode, shape, 100)
        )
    for shape in inputs.SHAPES:
        name = f"a batch of one, sampled; {shape}"
        yield Row(name, "µs", partial(_alone, shape), "orjson", partial(_decode, shape, 1))


@cache
def _messages(shape: str) -> list[Message]:
    return as_messages(inputs.values(shape))


def _judge(shape: str) -> Judge:
    judge = Judge(Settings(), RECORD_BYTES)
    judge.adopt(inputs.detector(shape))
    return judge


def _backlog(shape: str) -> float:
    return scoring_s(_judge(shape), _messages(shape), seconds=1)[0] / len(_messages(shape))


def _alone(shape: str) -> float:
    judge = _judge(shape)

    def work() -> None:
        for message in _messages(shape)[:_ALONE]:
            deque(judge.alerts(judge.decode([message]), []), 0)
        deque(judge.reports(), 0)

    return cpu_s(work, _ALONE)


def _decode(shape: str, size: int) -> float:
    values = inputs.values(shape)[:5000]

    def work() -> None:
        for start in range(0, len(values), size):
            orjson.loads(b"[" + b",".join(values[start : start + size]) + b"]")

    return cpu_s(work, len(values))
