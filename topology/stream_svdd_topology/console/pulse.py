"""The last hour's counts and scores, second by second, from the scorers' reports."""

import math
import time

import msgspec
import numpy as np

from stream_svdd import wire
from stream_svdd.arrays import Floats, Ints
from stream_svdd.errors import UserError
from stream_svdd.learning.reports import SCORE_EDGES
from stream_svdd_topology.broker.stretches import Reader, size

WINDOWS_S = (300, 900, 3600)
_LEAST_POINTS, _POINTS = 15, 150
_KEPT_S = max(WINDOWS_S) + 60
_BINS = len(SCORE_EDGES) + 1
_SETTLED_S = 1.5  # by then, a second's reports have arrived
_READ_S = 0.4
_RATE_S = 10
_RECENT_REPORTS = 500


class _Counts(msgspec.Struct):
    """The part of a ``Report`` that is quick to read."""

    sent_ms: float
    histogram: Ints


class Pulse:
    def __init__(self) -> None:
        self._histograms: dict[int, Ints] = {}
        self._lags: dict[int, int] = {}
        self._next: int | None = None

    def follow(self, samples: Reader, lag: int) -> None:
        now_s, held = time.time(), samples.extent.now()[0]
        self._lags[int(now_s)] = lag
        if self._next is None or self._next > held.stop:
            self._next = samples.extent.first_since(int(now_s - _KEPT_S) * 1000)[0]
            if self._next < 0:
                self._next = held.stop - _RECENT_REPORTS
        for message in samples.read({0: range(max(self._next, held.start), held.stop)}, _READ_S):
            self._count(message.value() or b"", now_s)
        self._next = held.stop - size(samples.unread)
        for seconds in (self._histograms, self._lags):
            for second in [second for second in seconds if second < now_s - _KEPT_S]:
                del seconds[second]

    def rates(self) -> dict[str, float | None]:
        """Over the last few seconds."""
        end = int(time.time() - _SETTLED_S)
        step = int(np.clip(end - min(self._histograms, default=0), 1, _RATE_S))
        (histogram,) = self._sums(end - step, step, 1)
        events, alerts = int(histogram.sum()), int(_alerts(histogram))
        return {
            "events": events / step,
            "alerts": alerts / step,
            "share": alerts / events if events else None,
        }

    def series(self, window_s: int) -> dict[str, list[float]]:
        """Columns for the charts, from the first second of which anything is known. NaN is a gap."""
        step = window_s // _POINTS
        end = int(time.time() - _SETTLED_S) // step * step
        first = min(self._histograms.keys() | self._lags.keys(), default=end)
        points = int(np.clip(math.ceil((end - first) / step), _LEAST_POINTS, _POINTS))
        start = end - points * step
        histograms, lags = self._sums(start, step, points), np.full(points, np.nan)
        for second, lag in self._lags.items():
            if start <= second < end:
                lags[(second - start) // step] = lag
        events = histograms.sum(axis=1)
        ends = start + step * np.arange(1, points + 1)
        columns = {
            "times": 1000.0 * ends,
            "events": np.where(ends > first, events / step, np.nan),
            "lag": lags,
            "share": _alerts(histograms) / np.where(events, events, np.nan),
            **{name: quantile(histograms, q) for name, q in (("p50", 0.5), ("p90", 0.9), ("p999", 0.999))},
        }
        return {name: column.tolist() for name, column in columns.items()}

    def _count(self, value: bytes, now_s: float) -> None:
        try:
            counts = wire.unpack(value, _Counts)
        except UserError:
            return  # the trainer logs it
        if counts.histogram.shape == (_BINS,) and counts.sent_ms / 1000 > now_s - _KEPT_S:
            second = int(min(counts.sent_ms / 1000, now_s + 1))
            self._histograms[second] = self._histograms.get(second, 0) + counts.histogram.astype(np.int64)

    def _sums(self, start: int, step: int, points: int) -> Ints:
        sums = np.zeros((points, _BINS), np.int64)
        for second, histogram in self._histograms.items():
            if 0 <= (point := (second - start) // step) < points:
                sums[point] += histogram
        return sums


def _alerts(histograms: Ints) -> Ints:
    counts: Ints = histograms[..., np.searchsorted(SCORE_EDGES, 1) + 1 :].sum(axis=-1)
    return counts


def quantile(histograms: Ints, share: float) -> Floats:
    """Of each row's scores, to within a bin. Those beyond the edges count as on them.

    >>> quantile(np.eye(_BINS, dtype=int)[[0, 9, 21]] * [[0], [10], [10]], 0.5).round(2)
    array([  nan,  1.19, 64.  ])
    """
    below, rows = histograms.cumsum(axis=1), np.arange(len(histograms))
    ranks = share * below[:, -1]
    bins = (below >= ranks[:, None]).argmax(axis=1)
    counts = histograms[rows, bins]
    places = bins - (below[rows, bins] - ranks) / np.where(counts, counts, np.nan)
    scores: Floats = np.exp(np.interp(places, np.arange(len(SCORE_EDGES)), np.log(SCORE_EDGES)))
    return scores
