"""From a model's distance to the chance that a normal event lies as far out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from stream_svdd.arrays import Floats

_LEAST_DISTANCE = 1e-3
_LEAST_P_VALUE = 1e-300
_MARGIN = 1.001  # rows that tie at the threshold must not cross it by rounding


@dataclass(frozen=True)
class Calibration:
    """The survival curve of normal distances, as knots joined by lines on log-log axes."""

    log_distances: Floats
    """Strictly rising."""
    log_p_values: Floats
    """Strictly falling."""

    @classmethod
    def fit(cls, distances: Floats) -> Self:
        """Fit to the distances of normal rows that the model was not trained on."""
        ranked = np.sort(distances)[::-1]
        return cls.of_ranks(len(ranked), lambda ranks: np.interp(ranks, np.arange(len(ranked)), ranked))

    @classmethod
    def of_ranks(cls, count: int, at: Callable[[Floats], Floats]) -> Self:
        """Fit to ``count`` distances, given the distance ``at`` each rank. Rank 0 is the largest.

        The bulk is read off their quantiles. The few largest are too noisy for that, and small rates lie
        beyond them all, so a generalised Pareto law carries the curve on from there.
        """
        in_tail = min(int(2 * np.sqrt(count)), count - 1)
        ranked = at(np.arange(in_tail + 1.0))
        join = (in_tail + 1) / (count + 1)
        bulk_p = np.geomspace(1, join, 40)
        tail_p = join * np.geomspace(1, 1e-9, 61)[1:]
        shape, scale = _fit_pareto(ranked[:in_tail] - ranked[in_tail])
        bulk = at(bulk_p * (count + 1) - 1)
        tail = ranked[in_tail] + scale * np.expm1(shape * np.log(join / tail_p)) / shape
        knots = np.log(np.maximum(np.concatenate([bulk, tail]), _LEAST_DISTANCE) * _MARGIN)
        steps = 1e-6 * np.arange(len(knots))  # keeps tied knots in order
        return cls(knots + steps, np.log(np.concatenate([bulk_p, tail_p])) - steps)

    def threshold(self, rate: float) -> float:
        """The distance that a share ``rate`` of normal events exceed."""
        return float(np.exp(np.interp(-np.log(rate), -self.log_p_values, self.log_distances)))

    def p_values(self, distances: Floats) -> Floats:
        logs = np.log(np.maximum(distances, _LEAST_DISTANCE))
        # Past the last knot the curve keeps falling, so that p-values still rank gross outliers.
        beyond = np.maximum(logs - self.log_distances[-1], 0)
        p_values: Floats = np.exp(np.interp(logs, self.log_distances, self.log_p_values) - 10 * beyond)
        return np.maximum(p_values, _LEAST_P_VALUE)


def _fit_pareto(excesses: Floats) -> tuple[float, float]:
    """Shape and scale by probability-weighted moments (Hosking and Wallis, 1987), largest excess first."""
    count = len(excesses)
    mean = float(excesses.mean()) if count else 0.0
    if mean == 0:
        return 1.0, 0.0
    weighted = float(np.mean(excesses * (np.arange(count) + 0.35) / count))
    shape = 2 - mean / max(mean - 2 * weighted, 1e-12)
    # A short tail says little about its shape, so lean towards the exponential, and never to a hard end.
    shape = float(np.clip(shape * count / (count + 30), 1e-6, 0.7))
    return shape, mean * (1 - shape)
