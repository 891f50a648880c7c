"""ELT-SVDD: cluster the rows, and describe each cluster by LT-SVDD."""

import warnings
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from stream_svdd.arrays import Arrays, Floats, Ints, Points
from stream_svdd.models.blocks import blockwise
from stream_svdd.models.spsa import Clusters, fit_spheres
from stream_svdd.models.stored import check_arrays


@dataclass(frozen=True, eq=False)
class ELTModel:
    kind: ClassVar[str] = "elt"

    centres: Points
    floors: Points

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        check_arrays(arrays, {"centres": "kd", "floors": "k"}, positive=["floors"])
        return cls(**arrays)

    def distance(self, points: Points) -> Floats:
        best = blockwise(self._best, points)
        gaps = points - self.centres[best]
        return np.asarray(np.sqrt(np.einsum("nd,nd->n", gaps, gaps) + self.floors[best], dtype=np.float64))

    def nearest(self, points: Points) -> Points:
        return np.asarray(self.centres[blockwise(self._best, points)])

    def arrays(self) -> Arrays:
        return asdict(self)

    @cached_property
    def _linear(self) -> tuple[Points, Points]:
        return -2 * self.centres.T.copy(), (self.centres**2).sum(axis=1) + self.floors

    def _best(self, block: Points) -> Ints:
        weights, offsets = self._linear
        ranks = block @ weights
        ranks += offsets
        return np.asarray(ranks.argmin(axis=1))


@dataclass(frozen=True, kw_only=True)
class ELTRecipe:
    kind: ClassVar[str] = "elt"

    clusters: int = 256
    nu: float = 0.9
    steps: int = 60

    def fit(self, points: Points, *, seed: int) -> ELTModel:
        from sklearn.cluster import KMeans

        count = max(1, min(self.clusters, len(points) // 4))
        with warnings.catch_warnings(action="ignore"):
            labels = KMeans(count, max_iter=15, random_state=seed).fit_predict(points)
        keep = np.bincount(labels)[labels] >= min(3, len(points))
        spheres = fit_spheres(
            Clusters.group(points[keep], labels[keep]), nu=self.nu, steps=self.steps, seed=seed
        )
        floors = np.full(len(spheres.radii), 0.01 + 0.25 * np.median(spheres.radii) ** 2)
        return ELTModel(spheres.centres.astype(np.float32), floors.astype(np.float32))
