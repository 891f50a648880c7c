"""A few typical points, which say what a row's unknown columns would usually hold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stream_svdd.arrays import Ints, Mask, Points

_COUNT = 64
_ROUNDS = 8


@dataclass(frozen=True)
class Prototypes:
    """The centres of a k-means that skips missing values, read as a mixture of round Gaussians."""

    centres: Points
    shares: Points
    variance: Points
    """One number: a column's mean squared distance from the nearest centre."""

    @classmethod
    def fit(cls, points: Points, rng: np.random.Generator) -> Self:
        unknown = np.isnan(points)
        known, zeroed = (~unknown).astype(np.float32), np.nan_to_num(points)
        centres = zeroed[rng.permutation(len(points))[:_COUNT]]
        for _ in range(_ROUNDS):
            members = np.eye(len(centres), dtype=np.float32)[_gaps(centres, zeroed, unknown).argmin(axis=1)]
            counts = members.T @ known
            centres = np.where(counts > 0, members.T @ zeroed / np.maximum(counts, 1), centres)
        variance = np.sum(known * (zeroed - members @ centres) ** 2) / max(known.sum(), 1)
        used = members.any(axis=0)
        return cls(
            centres[used], members.mean(axis=0)[used], np.array([max(variance, 1e-6)], dtype=np.float32)
        )

    def fill(self, points: Points, unknown: Mask) -> Points:
        """Take unknown values from the nearest centre; a mean could fall between two clusters."""
        nearest = _gaps(self.centres, points, unknown).argmin(axis=1)
        return np.where(unknown, self.centres[nearest], points)

    def weights(self, points: Points, unknown: Mask) -> Points:
        """How likely each centre is to be each row's own, up to a factor for each row."""
        gaps = _gaps(self.centres, points, unknown)
        gaps -= gaps.min(axis=1, keepdims=True)
        weights: Points = np.exp(np.maximum(gaps * (-0.5 / self.variance), -60)) * self.shares
        return weights

    def median(self, weights: Points, column: int) -> Ints:
        """The centre that holds a column's weighted median, for each row of ``weights``."""
        order = self._orders[column]
        total = weights[:, order].cumsum(axis=1)
        medians: Ints = order[(total >= total[:, -1:] / 2).argmax(axis=1)]
        return medians

    @cached_property
    def _orders(self) -> Ints:
        return self.centres.T.argsort(axis=1)


def _gaps(centres: Points, points: Points, unknown: Mask) -> Points:
    """Squared distances over the known columns, less a constant for each row."""
    terms = np.hstack([np.where(unknown, 0, points), ~unknown], dtype=np.float32)
    gaps: Points = terms @ np.hstack([-2 * centres, centres**2]).T
    return gaps
