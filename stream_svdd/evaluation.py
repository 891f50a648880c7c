"""Verdicts against labels. Nothing that learns ever sees a label."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from stream_svdd.arrays import Floats, Ints, Mask
from stream_svdd.bins import Bins
from stream_svdd.errors import UserError
from stream_svdd.features.cells import Cells, meaning

_MOST_SCORES = 2**17
_LABELS: dict[object, bool] = {
    1.0: True,
    "true": True,
    "yes": True,
    0.0: False,
    "false": False,
    "no": False,
    None: False,
}


@dataclass(frozen=True)
class Evaluation:
    """A figure that has no meaning, such as recall with no outliers, is ``None``."""

    precision: float | None
    recall: float | None
    average_precision: float | None
    false_alarm_rate: float | None
    episodes: int
    """Unbroken runs of labelled outliers."""
    episodes_caught: int
    median_delay_events: float | None
    """From the start of an episode that was caught to its first alert."""


def read_labels(name: str, cells: Cells) -> Mask:
    if cells.dtype != object and np.isin(np.nan_to_num(cells), (0, 1)).all():
        return np.asarray(cells == 1)
    values = [value.lower() if isinstance(value, str) else value for value in map(meaning, cells)]
    if unknown := next((value for value in values if value not in _LABELS), None):
        raise UserError(
            f"the label {name!r} holds {unknown!r}; use 1, true or yes for an outlier, else 0, false or no"
        )
    return np.array([_LABELS[value] for value in values], dtype=bool)


class Evaluator:
    """Takes a stream's rows in order, and in bounded memory.

    All is exact, except that past 131,072 different scores the curve treats the nearest ones as ties.
    """

    def __init__(self) -> None:
        self._by_score = Bins(_MOST_SCORES, {"rows": np.add, "outliers": np.add})
        self._rows = self._alerts = self._outliers = self._hits = self._episodes = 0
        self._delays: Counter[int] = Counter()
        self._running: int | None = None
        """Where the episode that the last row is part of began."""
        self._last_caught = -1

    def add(self, scores: Floats, labels: Mask) -> None:
        self._by_score.add(_in_order(scores), rows=np.ones(len(scores)), outliers=labels.astype(np.float64))
        before = [] if self._running is None else [self._running]
        begun = self._rows + np.flatnonzero(labels & np.diff(labels, prepend=bool(before)))
        starts = np.array([*before, *begun.tolist()], dtype=np.int64)
        hits = self._rows + np.flatnonzero(labels & (scores > 1))
        caught, firsts = np.unique(starts[np.searchsorted(starts, hits, "right") - 1], return_index=True)
        self._delays.update((hits[firsts] - caught)[caught > self._last_caught].tolist())
        self._last_caught = int(caught.max(initial=self._last_caught))
        self._running = int(starts[-1]) if labels[-1] else None
        self._rows += len(scores)
        self._alerts += int((scores > 1).sum())
        self._outliers += int(labels.sum())
        self._hits += len(hits)
        self._episodes += len(begun)

    def curve(self) -> tuple[Floats, Floats]:
        """Recall and precision at each threshold, from the highest down. There must be an outlier."""
        totals = self._by_score.read()[1]
        hits, alerts = totals["outliers"][::-1].cumsum(), totals["rows"][::-1].cumsum()
        return hits / self._outliers, hits / alerts

    def result(self) -> Evaluation:
        return Evaluation(
            precision=_share(self._hits, self._alerts),
            recall=_share(self._hits, self._outliers),
            average_precision=_area(*self.curve()) if self._outliers else None,
            false_alarm_rate=_share(self._alerts - self._hits, self._rows - self._outliers),
            episodes=self._episodes,
            episodes_caught=self._delays.total(),
            median_delay_events=_median(self._delays) if self._delays else None,
        )


def evaluate(scores: Floats, labels: Mask) -> Evaluation:
    """
    >>> result = evaluate(np.array([0.5, 0.7, 2.0, 0.1, 0.9]), np.array([0, 1, 1, 0, 1], dtype=bool))
    >>> result.precision, result.episodes, result.episodes_caught, result.median_delay_events
    (1.0, 2, 1, 1.0)
    """
    evaluator = Evaluator()
    evaluator.add(scores, labels)
    return evaluator.result()


def _in_order(scores: Floats) -> Ints:
    """Integers that sort as the scores do. Dropping their low bits rounds the scores."""
    bits = np.abs(scores, dtype=np.float64).view(np.int64)
    return np.where(scores < 0, -bits, bits)


def _area(recall: Floats, precision: Floats) -> float:
    return float(np.diff(recall, prepend=0) @ precision)


def _median(counts: Counter[int]) -> float:
    values, repeats = np.array(sorted(counts.items())).T
    middle = [(counts.total() - 1) // 2, counts.total() // 2]
    return float(values[np.searchsorted(repeats.cumsum(), middle, "right")].mean())


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
