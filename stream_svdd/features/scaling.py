"""Numbers in the user's units to comparable model units, and back."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from stream_svdd.arrays import Arrays, Floats, Points

LIMIT = 1e8
"""Scaled values stop here, so that their squares stay finite in float32."""


@dataclass(frozen=True)
class Scaler:
    """A rising, invertible map for each column. NaN means missing, and passes through."""

    centre: Floats
    spread: Floats

    @classmethod
    def fit(cls, numbers: Floats) -> Self:
        """Fit to ``(n, m)`` numbers. Each column has at least one finite value."""
        numbers = np.where(np.isfinite(numbers), numbers, np.nan)
        centre = np.nanmedian(numbers, axis=0)
        low, high = np.nanquantile(numbers, [0.001, 0.999], axis=0, method="nearest").reshape(2, -1)
        spread = np.nanstd(np.clip(numbers, low, high), axis=0)
        return cls(centre, np.where(spread > 0, spread, 0.01 * np.maximum(np.abs(centre), 1)))

    def transform(self, numbers: Floats) -> Points:
        with np.errstate(over="ignore"):
            return np.clip((numbers - self.centre) / self.spread, -LIMIT, LIMIT).astype(np.float32)

    def inverse(self, points: Points) -> Floats:
        return points * self.spread + self.centre

    def arrays(self) -> Arrays:
        """The keyword arguments that rebuild this scaler."""
        return asdict(self)
