"""The overlapping clusters that ELT-SVDD describes."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from stream_svdd.arrays import Floats, Ints, Points
from stream_svdd.models.spsa import Clusters

_ROUNDS = 6


@dataclass(frozen=True)
class Outline:
    """Where the clusters lie, and the rows that the small ones borrow.

    One or two rows have no shape to describe, so each cluster also takes in the rows nearest to its mean.
    Those pull its sphere towards the bulk.
    """

    means: Floats
    borrowed: Points
    borrowers: Ints

    @classmethod
    def draw(cls, points: Points, count: int, *, neighbours: int, seed: int) -> tuple[Self, Ints]:
        """Split ``points`` by k-means into at most ``count`` clusters. Also return each row's cluster."""
        from sklearn.neighbors import NearestNeighbors

        # In float32, k-means cannot tell rows apart in a tight cluster far from the origin.
        means, labels = _k_means(points.astype(np.float64), count, seed)
        search = NearestNeighbors(n_neighbors=min(neighbours, len(points)), algorithm="brute").fit(points)
        nearest = search.kneighbors(means, return_distance=False)
        borrowers, ranks = np.nonzero(labels[nearest] != np.arange(len(means))[:, None])
        return cls(means, points[nearest[borrowers, ranks]], borrowers), labels

    def fill(self, points: Points, labels: Ints, *, anchor: float, loans: Floats | float = 1.0) -> Clusters:
        """The clusters that these rows are in. ``loans`` is the weight of a borrowed row, by cluster.

        The mean joins each with ``anchor`` times its weight, so borrowed rows cannot pull it all the way.
        """
        present = np.unique(labels)
        lent = np.isin(self.borrowers, present)
        owners = np.concatenate([labels, self.borrowers[lent]])
        weights = np.append(np.ones(len(labels)), np.full(len(self.means), loans)[self.borrowers[lent]])
        return Clusters.group(
            np.vstack([points, self.borrowed[lent], self.means[present]]),
            np.append(owners, present),
            np.append(weights, anchor * np.bincount(owners, weights)[present]),
        )


def _k_means(points: Floats, count: int, seed: int) -> tuple[Floats, Ints]:
    from sklearn.cluster import KMeans, kmeans_plusplus
    from threadpoolctl import threadpool_limits

    distinct, labels = np.unique(points, axis=0, return_inverse=True)
    if len(distinct) <= count:
        return distinct, labels.ravel()
    # Threads would add up their sums in any order. A warning would only say that some means coincide.
    with threadpool_limits(1, "openmp"), warnings.catch_warnings(action="ignore"):
        start = kmeans_plusplus(points, count, n_local_trials=1, random_state=seed)[0]
        fitted = KMeans(count, init=start, max_iter=_ROUNDS).fit(points)
    return fitted.cluster_centers_, fitted.labels_
