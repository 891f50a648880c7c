"""The overlapping clusters that ELT-SVDD describes."""

import warnings

import numpy as np

from stream_svdd.arrays import Floats, Ints, Points
from stream_svdd.models.spsa import Clusters

_ROUNDS = 6


def cluster(points: Points, count: int, *, neighbours: int, anchor: float, seed: int) -> Clusters:
    """Split ``points`` by k-means into at most ``count`` clusters, and widen the small ones.

    One or two rows have no shape to describe, so each cluster also takes in the ``neighbours`` rows nearest
    to its mean. Those pull its sphere towards the bulk. Copies of the mean, ``anchor`` for each row, keep
    the sphere from going all the way.
    """
    from sklearn.neighbors import NearestNeighbors

    # In float32, k-means cannot tell rows apart in a tight cluster far from the origin.
    means, labels = _k_means(points.astype(np.float64), count, seed)
    members = np.arange(len(means))[:, None] == labels
    search = NearestNeighbors(n_neighbors=min(neighbours, len(points)), algorithm="brute").fit(points)
    np.put_along_axis(members, search.kneighbors(means, return_distance=False), True, axis=1)
    owners, rows = np.nonzero(members)
    anchors = np.repeat(np.arange(len(means)), np.rint(anchor * members.sum(axis=1)).astype(np.int64))
    return Clusters.group(np.vstack([points[rows], means[anchors]]), np.concatenate([owners, anchors]))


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
