"""One pass over a data frame, of which only a summary reaches the driver."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import TaskContext, cloudpickle
from pyspark.sql import DataFrame, functions

from stream_svdd.errors import UserError

Batches: TypeAlias = Iterator[pa.RecordBatch]
Summary: TypeAlias = tuple[Any, ...]
"""Of some rows. Those of more rows come from adding each part: counts, arrays and lists."""
T = TypeVar("T")

_FAN_IN = 64
_SCHEMA = "task long, summary binary"


def fold(frame: DataFrame, summarise: Callable[[Batches], Iterable[Summary]], finish: Callable[..., T]) -> T:
    """Add up what ``summarise`` yields for each partition, and hand its parts to ``finish``, on executors.

    The sums are always taken in the same order, so a task that is run again changes nothing.
    """

    def last(batches: Batches) -> Iterator[Summary]:
        try:
            yield from ((finish(*total),) for total in _total(_unpacked(batches)))
        except UserError as error:  # Spark would try again, and then bury it in a stack trace
            yield (error,)

    partial = frame.mapInArrow(_adding(summarise), _SCHEMA)
    near = partial.repartition(functions.floor(partial.task / _FAN_IN)).sortWithinPartitions("task")
    merged = near.mapInArrow(_adding(_unpacked), _SCHEMA).repartition(1).sortWithinPartitions("task")
    rows = merged.mapInArrow(_adding(last), _SCHEMA).collect()
    if not rows:
        raise UserError("there are no rows to learn from")
    outcome: T | UserError = cloudpickle.loads(rows[0].summary)[0]
    if isinstance(outcome, UserError):
        raise outcome
    return outcome


def task() -> int:
    """The number of the partition that this executor is working on."""
    context = TaskContext.get()
    return context.partitionId() if context else 0


def task_rng(*seed: int) -> np.random.Generator:
    return np.random.default_rng([*seed, task()])


def _adding(summarise: Callable[[Batches], Iterable[Summary]]) -> Callable[[Batches], Batches]:
    def add(batches: Batches) -> Batches:
        for total in _total(summarise(batches)):
            # As Spark moves any Python object between a job's own processes.
            yield pa.record_batch({"task": [task()], "summary": [cloudpickle.dumps(total)]})  # type: ignore[no-untyped-call]

    return add


def _unpacked(batches: Batches) -> Iterator[Summary]:
    return (cloudpickle.loads(cell.as_py()) for batch in batches for cell in batch["summary"])


def _total(summaries: Iterable[Summary]) -> Iterator[Summary]:
    """Their sum, or nothing if there are none."""
    rest = iter(summaries)
    for first in rest:
        yield reduce(lambda a, b: tuple(x + y for x, y in zip(a, b, strict=True)), rest, first)
