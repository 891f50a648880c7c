"""The scorer's half of the learning loop."""

import math
from collections.abc import Iterator

import numpy as np

from stream_svdd.arrays import Floats, Ints
from stream_svdd.batch import Batch
from stream_svdd.features.table import Table
from stream_svdd.learning.reports import SCORE_EDGES, Report, Sample

_ROWS_PER_INTERVAL = 10_000
_REPORT_EVENTS = 50_000  # a flood's alert offsets and times then fit in a Kafka record
_WALL_S = 3.0  # a backlog passes many intervals a second, and sampling it all would set the pace
_CELLS_PER_WALL = 300_000  # and so would fewer rows, if they are wide


class Sampler:
    """Picks rows by a hash of their place, whatever their verdict, so that a replay picks the same."""

    def __init__(self, interval_s: float) -> None:
        self._interval_s = interval_s
        self._in_interval = self._in_wall_time = self._wall_s = 0.0
        self._width = 1
        self._clocks: dict[int, float] = {}
        self._counted: list[tuple[Ints, Ints, Floats, Floats]] = []
        self._samples: list[Sample] = []

    def pick(self, batch: Batch, scores: Floats | None, wall_s: float | None) -> tuple[Ints, float]:
        """Count a batch, and return the rows to ``keep`` and their share. The warm-up is kept whole."""
        count = len(batch.offsets)
        if count == 0:
            return batch.offsets, 1.0
        share = 1.0 if scores is None else self._share(batch, wall_s)
        scores = np.full(count, np.nan) if scores is None else scores
        times = np.empty(count)
        if len(alerts := np.flatnonzero(scores > 1)):
            times[alerts] = batch.times_ms(alerts)
        self._counted.append((batch.partitions, batch.offsets, scores, times))
        if share == 1:
            return np.arange(count), share
        return np.flatnonzero(_lottery(batch.partitions, batch.offsets) < share), share

    def keep(self, batch: Batch, rows: Ints, fields: Table, share: float, scores: Floats | None) -> None:
        place = batch.partitions[rows], batch.offsets[rows], batch.times_ms(rows), batch.entities(rows)
        verdicts = np.full(len(rows), np.nan) if scores is None else scores[rows]
        self._width = max(len(fields.columns), 1)
        self._samples.append(Sample(fields.compact(), *place, np.full(len(rows), 1 / share), verdicts))

    def drain(self, version: int | None, sent_ms: float = 0) -> Iterator[Report]:
        """Report on all that was added since the last call, which ``version`` must have scored."""
        if not self._counted:
            return
        partitions, offsets, scores, times = map(np.concatenate, zip(*self._counted, strict=True))
        sample = Sample.concat(self._samples or [Sample.empty()])
        self._counted, self._samples = [], []
        for partition in np.flatnonzero(np.bincount(partitions)).tolist():
            mine = np.flatnonzero(partitions == partition)
            for rows in np.array_split(mine, math.ceil(len(mine) / _REPORT_EVENTS)):
                first, last, alerts = int(offsets[rows[0]]), int(offsets[rows[-1]]), rows[scores[rows] > 1]
                sampled = (
                    (sample.partitions == partition) & (sample.offsets >= first) & (sample.offsets <= last)
                )
                yield Report(
                    partition=partition,
                    first=first,
                    last=last,
                    events=len(rows),
                    version=version,
                    sent_ms=sent_ms,
                    histogram=_histogram(scores[rows]),
                    alert_offsets=offsets[alerts],
                    alert_times_ms=times[alerts],
                    sample=sample.take(sampled),
                )

    def _share(self, batch: Batch, wall_s: float | None) -> float:
        """Aim at a steady number of rows an interval. Fading counts stand in for the event rate."""
        count, partition = len(batch.offsets), int(batch.partitions[-1])
        now_s = float(batch.times_ms(np.array([count - 1]))[0]) / 1000
        elapsed_s, self._clocks[partition] = now_s - self._clocks.get(partition, now_s), now_s
        if self._interval_s > 0 and not math.isnan(elapsed_s):
            self._in_interval = self._in_interval * math.exp(-max(elapsed_s, 0) / self._interval_s) + count
        if wall_s is not None:
            self._in_wall_time = self._in_wall_time * math.exp((self._wall_s - wall_s) / _WALL_S) + count
            self._wall_s = wall_s
        in_wall_rows = self._in_wall_time * max(self._width * _ROWS_PER_INTERVAL / _CELLS_PER_WALL, 1)
        return _ROWS_PER_INTERVAL / max(self._in_interval, in_wall_rows, _ROWS_PER_INTERVAL)


def _lottery(partitions: Ints, offsets: Ints) -> Floats:
    """A fixed, evenly spread number in [0, 1) for each place."""
    mixed = ((partitions << 48) + offsets + 1).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    tickets: Floats = (mixed >> np.uint64(11)).view(np.int64) * 2.0**-53
    return tickets


def _histogram(scores: Floats) -> Ints:
    # The edges are powers of the root of two, so a logarithm finds the bin faster than a search.
    inside = np.clip(scores[~np.isnan(scores)], SCORE_EDGES[0], 1.2 * SCORE_EDGES[-1])
    return np.bincount(
        np.ceil(2 * np.log2(inside / SCORE_EDGES[0])).astype(np.int64), minlength=len(SCORE_EDGES) + 1
    )
