"""LT-SVDD: one sphere, whose centre has a pre-image in the input space."""

from dataclasses import asdict, dataclass
from typing import ClassVar, Self

import numpy as np

from stream_svdd.arrays import Arrays, Floats, Points, blockwise
from stream_svdd.models.spsa import Clusters, fit_spheres
from stream_svdd.models.stored import check_arrays


@dataclass(frozen=True, eq=False)
class LTModel:
    """``distance = ‖x - x̂‖ / r``, so the paper's rule ``K(x, x̂) >= β`` is ``distance <= 1``."""

    kind: ClassVar[str] = "lt"

    centre: Points
    radius: Points

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        check_arrays(arrays, {"centre": "d", "radius": "1"}, positive=["radius"])
        return cls(**arrays)

    def distance(self, points: Points) -> Floats:
        return np.asarray(
            np.sqrt(blockwise(self._squared_gaps, points, 2048), dtype=np.float64) / self.radius
        )

    def nearest(self, points: Points) -> Points:
        stretch = np.maximum(self.distance(points), 1).astype(np.float32)
        return self.centre + (points - self.centre) / stretch[:, None]

    def arrays(self) -> Arrays:
        return asdict(self)

    def _squared_gaps(self, block: Points) -> Points:
        gaps = block - self.centre
        return np.asarray(np.einsum("nd,nd->n", gaps, gaps))


@dataclass(frozen=True, kw_only=True)
class LTRecipe:
    """Train LT-SVDD by ``steps`` of SPSA. Between ``nu / 2`` and ``nu`` of the rows end up outside.

    >>> points = np.random.default_rng(0).normal(size=(500, 2)).astype(np.float32)
    >>> model = LTRecipe().fit(points, seed=0)
    >>> model.distance(np.float32([[0, 1], [0, 9]])) > 1
    array([False,  True])
    """

    kind: ClassVar[str] = "lt"

    nu: float = 0.1
    kernel_width: float = 2.0
    steps: int = 300

    def fit(self, points: Points, *, seed: int) -> LTModel:
        everything = Clusters.group(points, np.zeros(len(points), np.int64))
        sphere = fit_spheres(
            everything, nu=self.nu, kernel_width=self.kernel_width, steps=self.steps, seed=seed
        )
        return LTModel(sphere.centres[0].astype(np.float32), sphere.radii.astype(np.float32))
