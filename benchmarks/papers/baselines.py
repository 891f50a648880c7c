"""The two methods that LT-SVDD is compared with. Like our models, both put their boundary at distance 1."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import OneClassSVM

from stream_svdd.arrays import Floats, Points
from stream_svdd.models.lt import LTModel

CACHE_MB = 4000  # holds the kernel rows of all the support vectors of 100,000 points


@dataclass(frozen=True)
class ClassicalSVDD:
    """SVDD (Tax and Duin): a sphere of radius ``R`` around ``a = Σ α_i φ(x_i)``.

    With a Gaussian kernel its dual is that of the one-class SVM, so LIBSVM solves it. A point is inside
    when ``Σ α_i K(x, x_i) >= level``, where ``level = (1 + ‖a‖² - R²) / 2``.
    """

    support: Floats
    alpha: Floats
    level: float
    gamma: float

    @classmethod
    def fit(cls, points: Points, *, nu: float, kernel_width: float) -> Self:
        """``C = 1 / νN``, and σ is ``kernel_width`` times the rows' spread, both as in LT-SVDD."""
        gamma = 0.5 / (kernel_width**2 * float(points.var(axis=0).sum()))
        svm = OneClassSVM(nu=nu, gamma=gamma, cache_size=CACHE_MB).fit(points)
        total = svm.dual_coef_.sum()
        return cls(svm.support_vectors_, svm.dual_coef_[0] / total, svm.offset_[0] / total, gamma)

    def distance(self, points: Points) -> Floats:
        """In the kernel's space: ``‖φ(x) - a‖ / R``."""
        constant = 1 + self.alpha @ self._overlap(self.support)
        return np.sqrt((constant - 2 * self._overlap(points)) / (constant - 2 * self.level))

    def fast(self) -> LTModel:
        """F-SVDD (Liu, Liu and Chen): take ``‖a‖ φ(x̃)`` for the centre, and keep ``R``.

        A point is then inside when ``K(x, x̃) >= level / ‖a‖``, which is a ball in the input space.
        """
        weights = self.alpha * self._overlap(self.support)
        centre = np.average(self.support, axis=0, weights=weights)
        radius = np.sqrt(-np.log(self.level / np.sqrt(weights.sum())) / self.gamma)
        return LTModel(centre.astype(np.float32), np.full(1, radius, np.float32))

    def _overlap(self, points: Points | Floats) -> Floats:
        """``⟨φ(x), a⟩`` for each row."""
        return np.asarray(rbf_kernel(points, self.support, gamma=self.gamma) @ self.alpha)
