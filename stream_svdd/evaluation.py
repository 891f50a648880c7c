"""Verdicts against labels. Nothing that learns ever sees a label."""

from dataclasses import dataclass

import numpy as np

from stream_svdd.arrays import Floats, Mask
from stream_svdd.errors import UserError
from stream_svdd.features.cells import Cells, meaning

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
    values = [value.lower() if isinstance(value, str) else value for value in map(meaning, cells)]
    if unknown := next((value for value in values if value not in _LABELS), None):
        raise UserError(
            f"the label {name!r} holds {unknown!r}; use 1, true or yes for an outlier, else 0, false or no"
        )
    return np.array([_LABELS[value] for value in values], dtype=bool)


def evaluate(scores: Floats, labels: Mask) -> Evaluation:
    """
    >>> result = evaluate(np.array([0.5, 0.7, 2.0, 0.1, 0.9]), np.array([0, 1, 1, 0, 1], dtype=bool))
    >>> result.precision, result.episodes, result.episodes_caught, result.median_delay_events
    (1.0, 2, 1, 1.0)
    """
    from sklearn.metrics import average_precision_score  # slow to import, and most runs have no labels

    alerts = scores > 1
    edges = np.flatnonzero(np.diff(labels, prepend=False, append=False))
    starts, ends = edges[::2], edges[1::2]
    hits = np.append(np.flatnonzero(alerts & labels), len(labels))
    first_hits = hits[np.searchsorted(hits, starts)]
    delays = (first_hits - starts)[first_hits < ends]
    return Evaluation(
        precision=_share(labels[alerts]),
        recall=_share(alerts[labels]),
        average_precision=float(average_precision_score(labels, scores)) if labels.any() else None,
        false_alarm_rate=_share(alerts[~labels]),
        episodes=len(starts),
        episodes_caught=len(delays),
        median_delay_events=float(np.median(delays)) if len(delays) else None,
    )


def _share(flags: Mask) -> float | None:
    return float(flags.mean()) if len(flags) else None
