"""Counts that add up across partitions, and give back the quantiles of all the rows."""

import numpy as np

from stream_svdd.arrays import Floats, Ints
from stream_svdd.calibration import Calibration

DISTANCES = np.geomspace(0.01, 1e9, 25_000)
"""The upper edges of a histogram's bins, 0.1% apart."""

_TAIL = np.geomspace(2e-5, 0.01, 40)
_LEVELS = np.concatenate([[0], _TAIL, np.linspace(0.015, 0.985, 195), 1 - _TAIL[::-1], [1]])
_QUANTILES = 10_000


def marks(sample: Floats) -> Floats:
    """A row for each column: some of its values in order, closest together in the tails."""
    found = np.zeros((sample.shape[1], len(_LEVELS)))
    for row, column in zip(found, sample.T, strict=True):
        if len(finite := column[np.isfinite(column)]):
            row[:] = np.quantile(finite.clip(-1e300, 1e300), _LEVELS, method="nearest")
    return found


def ranks(marks: Floats, numbers: Floats) -> Ints:
    """For each column, how many of its values lie below each mark, how many up to each, and in all."""
    found = np.empty((len(marks), 2 * marks.shape[1] + 1), np.int64)
    for row, mark, column in zip(found, marks, numbers.T, strict=True):
        values = np.sort(column[np.isfinite(column)])
        row[:] = np.concatenate(
            [values.searchsorted(mark), values.searchsorted(mark, "right"), [len(values)]]
        )
    return found


def quantiles(marks: Floats, ranks: Ints) -> Floats:
    """Evenly spaced ones for each column: exact at a mark, and on a line between two."""
    found = np.full((_QUANTILES, len(marks)), np.nan)
    for column, mark, (*places, count) in zip(found.T, marks, ranks.tolist(), strict=True):
        size = min(count, _QUANTILES)
        column[:size] = np.interp((np.arange(size) + 0.5) * count / size, sorted(places), np.repeat(mark, 2))
    return found


def histogram(distances: Floats) -> Ints:
    return np.diff(np.sort(distances).clip(max=DISTANCES[-1]).searchsorted(DISTANCES, "right"), prepend=0)


def calibration(histogram: Ints, margin: float) -> Calibration:
    from_top, distances = histogram[::-1].cumsum(), margin * DISTANCES[::-1]
    count = int(from_top[-1])
    return Calibration.of_ranks(
        count, lambda ranks: distances[from_top.searchsorted(ranks.clip(0, count - 1), "right")]
    )
