"""ELT-SVDD: cluster the rows, and describe each cluster by its own LT-SVDD sphere."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from stream_svdd.arrays import Arrays, Floats, Ints, Points, blockwise
from stream_svdd.models.clustering import Outline
from stream_svdd.models.spsa import Clusters, Spheres, fit_spheres
from stream_svdd.models.stored import check_arrays

_FLOOR = 0.05  # gaps smaller than this mean nothing, so repeated and discrete rows give no wild ratios
_SPARSENESS = 0.2
_GRID = 128
_BLOCK_ROWS = 192  # few enough for BLAS to use its kernel for small matrices


@dataclass(frozen=True, eq=False)
class ELTModel:
    """Spheres with ``(k, d)`` centres ``x̂`` and ``(k,)`` radii ``r``, whose typical radius is ``t``.

    A point belongs to the sphere with the least ``g = ‖x - x̂‖² + 0.2 r²``, which is the largest term of
    the paper's ``Σ w_k K(x, x̂_k)`` when wide spheres weigh less. Then

        distance = sqrt(g · max(2t / (r + t), 1/2)) + 0.05,

    so a gap counts for more beside a tight cluster than beside a loose one.
    """

    kind: ClassVar[str] = "elt"

    centres: Points
    radii: Points

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        check_arrays(arrays, {"centres": "kd", "radii": "k"}, positive=["radii"])
        return cls(**arrays)

    def distance(self, points: Points) -> Floats:
        return blockwise(self._distance, points, 4096)

    def nearest(self, points: Points) -> Points:
        return self.centres.take(self.owners(points), axis=0)

    def owners(self, points: Points) -> Ints:
        """The sphere that each point belongs to."""
        # How BLAS rounds depends on a row's place in the batch. Whole numbers need no rounding, so on a
        # fine grid a near tie goes the same way in every batch.
        grid = np.ones((len(points), points.shape[1] + 1), self._linear_g.dtype)
        grid[:, :-1] = np.rint(points * _GRID)
        return blockwise(lambda block: (block @ self._linear_g).argmin(axis=1), grid, _BLOCK_ROWS)

    def arrays(self) -> Arrays:
        return asdict(self)

    def _distance(self, points: Points) -> Floats:
        spheres = self.owners(points)
        gaps = points - self.centres.take(spheres, axis=0)
        squares = np.einsum("nd,nd->n", gaps, gaps) + self._offsets[spheres]
        return np.asarray(np.sqrt(squares * self._weights[spheres]) + _FLOOR)

    @cached_property
    def _linear_g(self) -> Points | Floats:
        """``g - ‖x‖²`` on the grid, as a matrix that multiplies ``(x, 1)``."""
        centres = np.rint(self.centres.astype(np.float64) * _GRID)
        constant = (centres**2).sum(axis=1) + np.rint(self._offsets * _GRID**2)
        # float32 holds whole numbers up to 2²⁴, and a point among the spheres must stay below that.
        exact: Any = np.float32 if 4 * constant.max() < 2**24 else np.float64
        return np.ascontiguousarray(np.vstack([-2 * centres.T, constant]), exact)

    @cached_property
    def _offsets(self) -> Floats:
        return _SPARSENESS * self.radii.astype(np.float64) ** 2

    @cached_property
    def _weights(self) -> Floats:
        typical = np.float64(np.median(self.radii)) + _FLOOR
        return np.maximum(2 * typical / (self.radii + typical), 0.5)


@dataclass(frozen=True, kw_only=True)
class ELTRecipe:
    """Train ELT-SVDD. ``clustering.Outline`` explains ``neighbours`` and ``anchor``; ``spsa``, the rest.

    A stray row makes a sphere that has to reach all the way to its neighbours. So a sphere is dropped when
    it is over ``widest`` times as wide as nine in ten of them.

    >>> points = np.random.default_rng(0).normal(size=(500, 2)).astype(np.float32)
    >>> model = ELTRecipe().fit(np.vstack([points - 5, points + 5]), seed=0)
    >>> model.distance(np.float32([[-5, -5], [0, 0], [5, 5]])) > 1
    array([False,  True, False])
    """

    kind: ClassVar[str] = "elt"

    clusters: int = 512
    neighbours: int = 10
    anchor: float = 1.0
    nu: float = 0.3
    kernel_width: float = 1.0
    steps: int = 60
    widest: float = 4.0

    def fit(self, points: Points, *, seed: int) -> ELTModel:
        outline, labels = self.outline(points, seed)
        return self.combine(self.describe(outline.fill(points, labels, anchor=self.anchor), seed))

    def outline(self, points: Points, seed: int) -> tuple[Outline, Ints]:
        return Outline.draw(points, self.clusters, neighbours=self.neighbours, seed=seed)

    def describe(self, clusters: Clusters, seed: int) -> Spheres:
        return fit_spheres(clusters, nu=self.nu, kernel_width=self.kernel_width, steps=self.steps, seed=seed)

    def combine(self, spheres: Spheres) -> ELTModel:
        kept = spheres.radii <= self.widest * (np.quantile(spheres.radii, 0.9, method="lower") + _FLOOR)
        return ELTModel(spheres.centres[kept].astype(np.float32), spheres.radii[kept].astype(np.float32))
