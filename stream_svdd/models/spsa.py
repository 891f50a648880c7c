"""The primal LT-SVDD problem, solved by SPSA for many clusters at once.

Rekha, Abdulla and Asharaf put the centre of the kernel sphere at ``β φ(x̂)``, for a point ``x̂`` of the
input space and ``β = sqrt(1 - R²)``. With a Gaussian kernel ``K`` and ``N`` rows, SVDD becomes

    minimise  1 - β² + 2β / (νN) · Σ max(0, β - K(x_i, x̂)).

A row is inside when ``K(x, x̂) >= β``, which is a ball around ``x̂`` of radius ``r``, ``β = exp(-r² / 2σ²)``.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from stream_svdd.arrays import Floats, Ints, Points

MIN_SPREAD = 1e-3
"""Stands in for the spread of a cluster of identical rows."""
FIRST_STEP, LAST_STEP = 0.1, 0.002
"""Lengths of a typical step, in units of σ."""


@dataclass(frozen=True)
class Spheres:
    """One ball in the input space for each cluster: ``(k, d)`` centres and ``(k,)`` radii."""

    centres: Floats
    radii: Floats


@dataclass(frozen=True)
class Clusters:
    """Rows sorted by cluster, so that a sum over each cluster is one array operation."""

    points: Floats
    sizes: Ints
    shares: Floats
    """Each row's part of its cluster's weight."""

    @classmethod
    def group(cls, points: Points | Floats, labels: Ints, weights: Floats | None = None) -> Self:
        weights = np.ones(len(labels)) if weights is None else weights
        order, shares = np.argsort(labels, kind="stable"), weights / np.bincount(labels, weights)[labels]
        return cls(points[order].astype(np.float64), np.unique(labels, return_counts=True)[1], shares[order])

    def mean(self, values: Floats) -> Floats:
        """From a value for each row to its mean over each cluster."""
        return np.asarray(np.add.reduceat((values.T * self.shares).T, np.cumsum(self.sizes) - self.sizes))

    def for_rows(self, values: Floats) -> Floats:
        """From a value for each cluster to that value for each of its rows."""
        return np.repeat(values, self.sizes, axis=0)

    def squared_gaps(self, centres: Floats) -> Floats:
        """``‖x - c‖²`` from each row to its own cluster's centre, expanded around the cluster's mean."""
        means, squares, dot = self._centred
        moves = centres - means
        return np.asarray(squares - 2 * (dot @ moves.ravel()) + self.for_rows((moves**2).sum(axis=1)))

    def moments(self) -> Spheres:
        """Each cluster's mean, and its root mean square distance from that mean."""
        means, squares, _ = self._centred
        return Spheres(means, np.maximum(np.sqrt(self.mean(squares)), MIN_SPREAD))

    @cached_property
    def _centred(self) -> tuple[Floats, Floats, Any]:
        """The means, the rows' squared gaps from them, and those gaps as one block-diagonal matrix."""
        from scipy.sparse import bsr_array

        means = self.mean(self.points)
        gaps = self.points - self.for_rows(means)
        owners = np.repeat(np.arange(len(means)), self.sizes)
        blocks = bsr_array((gaps[:, None], owners, np.arange(len(gaps) + 1)), shape=(len(gaps), means.size))
        return means, (gaps**2).sum(axis=1), blocks


def objective(clusters: Clusters, spheres: Spheres, *, sigma: Floats, nu: float) -> Floats:
    """The primal objective of each cluster."""
    beta = np.exp(-0.5 * (spheres.radii / sigma) ** 2)
    kernel = np.exp(clusters.squared_gaps(spheres.centres) * clusters.for_rows(-0.5 / sigma**2))
    slack = np.maximum(clusters.for_rows(beta) - kernel, 0)
    return np.asarray(1 - beta**2 + 2 * beta / nu * clusters.mean(slack))


def minimise(
    clusters: Clusters, start: Spheres, *, sigma: Floats, nu: float, steps: int, rng: np.random.Generator
) -> Spheres:
    """Lower each cluster's objective from ``start`` by simultaneous perturbation (Spall's SPSA).

    A step nudges every coordinate of a centre, and its radius, by a random sign, and takes the slope from
    two evaluations. Slopes are divided by their running size, so one schedule suits every cluster.
    """

    def loss(state: Floats) -> Floats:
        return objective(clusters, Spheres(state[:, :-1], state[:, -1]), sigma=sigma, nu=nu)

    first = state = np.column_stack([start.centres, start.radii])
    unit = sigma[:, None] / np.sqrt(state.shape[1])
    power = np.zeros_like(sigma)
    for step, length in enumerate(np.geomspace(FIRST_STEP, LAST_STEP, steps)):
        nudge = length * unit * np.where(rng.random(state.shape) < 0.5, -1, 1)
        slope = (loss(state + nudge) - loss(state - nudge)) / length
        power += (slope**2 - power) * max(0.1, 1 / (step + 1))
        state = state - nudge * (slope / np.sqrt(power + 1e-18))[:, None]
    state = np.where((loss(state) <= loss(first))[:, None], state, first)
    return Spheres(state[:, :-1], np.maximum(np.abs(state[:, -1]), MIN_SPREAD))


def fit_spheres(clusters: Clusters, *, nu: float, kernel_width: float, steps: int, seed: int) -> Spheres:
    """Solve LT-SVDD in each cluster, from its mean.

    σ is ``kernel_width`` times the cluster's own spread. Well under 1, β goes to 0 and the objective is flat.
    """
    start = clusters.moments()
    rng = np.random.default_rng(seed)
    return minimise(clusters, start, sigma=kernel_width * start.radii, nu=nu, steps=steps, rng=rng)
