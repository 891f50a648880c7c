"""The paper's third algorithm: cluster, hand the clusters out, and combine their spheres."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from scipy.sparse import csr_array

from stream_svdd.arrays import Floats, Ints, Points
from stream_svdd.models import ELTRecipe
from stream_svdd.models.clustering import Outline
from stream_svdd.models.elt import ELTModel
from stream_svdd.models.spsa import Spheres
from stream_svdd.spark import blocks
from stream_svdd.spark.passes import Batches, Summary, fold, task, task_rng

_ROUNDS = 3  # of k-means over all rows, after those over a sample
_PARCEL_CELLS = 1_000_000
_LEAST_PARCEL_ROWS = 5000


@dataclass(frozen=True)
class Parcels:
    """The clusters laid end to end, and cut into equal lengths.

    The paper gives each cluster to one node. Here a large one is dealt at random over several parcels, so
    that no executor gets more than another, or more than it can hold.

    >>> parcels, labels = Parcels(np.array([10, 7980, 10]), 4), np.repeat([0, 1, 2], [10, 7980, 10])
    >>> np.bincount(parcels.deal(labels, np.random.default_rng(0))).round(-3)
    array([2000, 2000, 2000, 2000])
    """

    sizes: Ints
    count: int

    def deal(self, labels: Ints, rng: np.random.Generator) -> Ints:
        length = self.sizes.sum() / self.count
        # A small cluster stays whole, since a few rows would understate its radius.
        within = np.where(self.sizes[labels] > length / 8, rng.random(len(labels)), 0.5)
        parcels: Ints = ((self.sizes.cumsum()[labels] - within * self.sizes[labels]) // length).astype(
            np.int64
        )
        return parcels.clip(0, self.count - 1)


def fit_spheres(
    frame: DataFrame, outline: Outline, outlined_rows: int, recipe: ELTRecipe, seed: int
) -> ELTModel:
    """``frame`` has the points in its ``cells``. The ``outline`` was drawn from a sample of them."""
    for _ in range(_ROUNDS):
        nearest = ELTModel(outline.means.astype(np.float32), np.ones(len(outline.means), np.float32))
        tasks, sizes, sums = fold(frame, partial(_sum_clusters, nearest), lambda *parts: parts)
        means = np.where(sizes[:, None] > 0, sums / np.maximum(sizes, 1)[:, None], outline.means)
        outline = replace(outline, means=means)

    rows = int(sizes.sum())
    count = max(
        math.ceil(rows * means.shape[1] / _PARCEL_CELLS), min(8 * tasks, rows // _LEAST_PARCEL_ROWS), 1
    )
    dealt = frame.mapInArrow(
        partial(_deal, nearest, Parcels(sizes, count), seed), "parcel long, origin long, cells binary"
    )
    # A borrowed row stands for as many as each row of the outline's sample does.
    solve = partial(_solve, outline, rows / outlined_rows / np.maximum(sizes, 1), recipe, seed)
    parcels = dealt.repartition(min(count, 8 * tasks), "parcel").sortWithinPartitions("parcel", "origin")
    return fold(parcels, solve, partial(_combine, recipe))


def _sum_clusters(nearest: ELTModel, batches: Batches) -> Iterator[Summary]:
    count, width = nearest.centres.shape
    for number, points in enumerate(_points(batches, width)):
        labels = nearest.owners(points)
        members = csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)), (len(labels), count))
        yield int(number == 0), np.bincount(labels, minlength=count), members.T @ points


def _deal(nearest: ELTModel, parcels: Parcels, seed: int, batches: Batches) -> Batches:
    rng, origin = task_rng(seed, 3), task() << 36
    for points in _points(batches, nearest.centres.shape[1]):
        labels = nearest.owners(points)
        dealt = parcels.deal(labels, rng)
        order = dealt.argsort(kind="stable")
        keys, cells = blocks.pack(np.column_stack([points, labels.astype(np.float32)])[order], dealt[order])
        yield pa.record_batch({"parcel": keys, "origin": origin + np.arange(len(keys)), "cells": cells})
        origin += len(keys)


def _solve(
    outline: Outline, loans: Floats, recipe: ELTRecipe, seed: int, batches: Batches
) -> Iterator[Summary]:
    """Each parcel's spheres, times the rows that they describe."""
    count, width = outline.means.shape
    runs = (
        (parcel, batch["cells"].filter(batch["parcel"].to_numpy() == parcel))
        for batch in batches
        for parcel in np.unique(batch["parcel"]).tolist()
    )
    for parcel, run in groupby(runs, lambda run: run[0]):
        rows = blocks.unpack(pa.chunked_array([cells for _, cells in run]), width + 1)
        labels = rows[:, -1].astype(np.int64)
        sizes = np.bincount(labels, minlength=count)
        clusters = outline.fill(rows[:, :-1], labels, anchor=recipe.anchor, loans=loans * sizes)
        spheres, sums = recipe.describe(clusters, seed + parcel), np.zeros((count, width + 1))
        sums[sizes > 0] = np.column_stack([spheres.centres, spheres.radii]) * sizes[sizes > 0, None]
        yield sizes, sums


def _combine(recipe: ELTRecipe, sizes: Ints, sums: Floats) -> ELTModel:
    """The pieces of a cluster are random samples of it, so the mean of their spheres is its own."""
    means = sums[sizes > 0] / sizes[sizes > 0, None]
    return recipe.combine(Spheres(means[:, :-1], means[:, -1]))


def _points(batches: Batches, width: int) -> Iterator[Points]:
    return (blocks.unpack(batch["cells"], width) for batch in batches if len(batch))
