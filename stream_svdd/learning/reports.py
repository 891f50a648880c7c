"""What a scorer tells the trainer: counts for every event, and the fields of a sample of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stream_svdd.arrays import Floats, Ints, Mask
from stream_svdd.features.cells import Cells
from stream_svdd.features.table import Table

_NEIGHBOURS = 4
SCORE_EDGES = 2.0 ** np.arange(-4, 6.5, 0.5)
"""A histogram's bin ``i`` counts the scores above edge ``i - 1``, up to edge ``i``."""


@dataclass(frozen=True)
class Sample:
    """Events with their field values, unencoded, so that any later model can read them."""

    table: Table
    partitions: Ints
    offsets: Ints
    times_ms: Floats
    """NaN without a clock."""
    entities: Cells
    weights: Floats
    """How many events each row stands for."""
    scores: Floats
    """NaN before the first model."""

    @classmethod
    def concat(cls, samples: Sequence["Sample"]) -> Self:
        arrays = zip(*(sample._arrays() for sample in samples), strict=True)
        return cls(Table.concat([sample.table for sample in samples]), *map(np.concatenate, arrays))

    @classmethod
    def empty(cls) -> Self:
        ints, floats = np.empty(0, np.int64), np.empty(0)
        return cls(Table({}, 0), ints, ints, floats, floats, floats, floats)

    def __len__(self) -> int:
        return self.table.rows

    def take(self, rows: Ints | Mask | slice) -> Self:
        return type(self)(self.table.take(rows), *(array[rows] for array in self._arrays()))

    def in_time_order(self) -> Self:
        """A row whose time is missing, or far from those of its neighbours, stays where it arrived."""
        if len(self) == 0:
            return self
        padded = np.pad(self.times_ms, _NEIGHBOURS, mode="edge")
        around = np.lib.stride_tricks.sliding_window_view(padded, 2 * _NEIGHBOURS + 1)
        return self.take(np.lexsort((self.offsets, np.sort(around, axis=1)[:, _NEIGHBOURS])))

    def _arrays(self) -> tuple[Cells, ...]:
        return self.partitions, self.offsets, self.times_ms, self.entities, self.weights, self.scores


@dataclass(frozen=True, kw_only=True)
class Report:
    """A stretch of one partition, scored by one model."""

    partition: int
    first: int
    last: int
    events: int
    version: int | None
    """``None`` during the warm-up, when nothing is scored."""
    sent_ms: float
    """Wall time."""
    histogram: Ints
    alert_offsets: Ints
    alert_times_ms: Floats
    sample: Sample

    def __post_init__(self) -> None:
        """A report comes from a topic, and a damaged one would stop each trainer that replays it."""
        sample, alerts = self.sample, (self.alert_offsets, self.alert_times_ms)
        times = sample.times_ms, sample.weights, sample.scores, self.alert_times_ms
        if (
            {len(array) for array in (*sample._arrays(), *sample.table.columns.values())} != {len(sample)}
            or len(set(map(len, alerts))) > 1
            or any(array.dtype.kind != "i" for array in (sample.partitions, sample.offsets, alerts[0]))
            or any(array.dtype.kind != "f" for array in times if len(array))
            or not all(0 <= count < 2**48 for count in (self.partition, self.first, self.last, self.events))
        ):
            raise ValueError("its parts do not agree")

    def halves(self) -> Iterator["Report"]:
        """Split by offset, to fit in a record. The first half keeps the histogram."""
        middle = (self.first + self.last) // 2
        early = self.events * (middle - self.first + 1) // (self.last - self.first + 1)
        for first, last, events in (
            (self.first, middle, early),
            (middle + 1, self.last, self.events - early),
        ):
            alerts = (self.alert_offsets >= first) & (self.alert_offsets <= last)
            yield replace(
                self,
                first=first,
                last=last,
                events=events,
                histogram=self.histogram * (first == self.first),
                alert_offsets=self.alert_offsets[alerts],
                alert_times_ms=self.alert_times_ms[alerts],
                sample=self.sample.take((self.sample.offsets >= first) & (self.sample.offsets <= last)),
            )
