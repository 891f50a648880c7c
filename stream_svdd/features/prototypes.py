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
        factors = _factors(zeroed, unknown)
        for _ in range(_ROUNDS):
            nearest = (_terms(centres) @ factors).argmin(axis=0)
            members = np.eye(len(centres), dtype=np.float32)[nearest]
            counts = members.T @ known
            centres = np.where(counts > 0, members.T @ zeroed / np.maximum(counts, 1), centres)
        variance = np.sum(known * (zeroed - members @ centres) ** 2) / max(known.sum(), 1)
        used = members.any(axis=0)
        return cls(
            centres[used], members.mean(axis=0)[used], np.array([max(variance, 1e-6)], dtype=np.float32)
        )

    def fill(self, points: Points, unknown: Mask) -> Points:
        """Take unknown values from the nearest centre; a mean could fall between two clusters."""
        nearest = (self._terms @ _factors(points, unknown)).argmin(axis=0)
        return np.where(unknown, self.centres[nearest], points)

    def weights(self, points: Points, unknown: Mask) -> Points:
        """How likely each centre is to be each row's own, up to a factor for each row."""
        weights = self._terms @ _factors(points, unknown)
        weights -= weights.min(axis=0)
        weights *= -0.5 / self.variance
        np.exp(weights.clip(-60, 0, out=weights), out=weights)
        weights *= self.shares[:, None]
        return np.ascontiguousarray(weights.T)

    def median(self, weights: Points, column: int) -> Ints:
        """The centre that holds a column's weighted median, for each row of ``weights``."""
        order = self._orders[column]
        # One product gives the weight up to each place less that beyond it, far sooner than a running sum.
        medians: Ints = order[(weights @ self._sides[order.argsort()] >= 0).argmax(axis=1)]
        return medians

    @cached_property
    def _orders(self) -> Ints:
        return self.centres.T.argsort(axis=1)

    @cached_property
    def _sides(self) -> Points:
        return np.ascontiguousarray(2 * np.tri(len(self.centres), dtype=np.float32).T - 1)

    @cached_property
    def _terms(self) -> Points:
        return _terms(self.centres)


def _terms(centres: Points) -> Points:
    return np.hstack([-2 * centres, centres**2])


def _factors(points: Points, unknown: Mask) -> Points:
    """``_terms`` times this is the squared distance over known columns, less a constant for each point."""
    return np.concatenate([np.where(unknown, 0, points), ~unknown], 1, dtype=np.float32).T
