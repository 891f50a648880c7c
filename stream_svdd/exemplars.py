"""The neighbourhoods of events that an operator has judged."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stream_svdd.arrays import Floats, blockwise

_BLOCK_ROWS = 1024


@dataclass(frozen=True)
class Exemplars:
    """A ball around each event. A model would ignore a lone row, so a mark is not left to training."""

    centres: Floats
    radii: Floats

    @classmethod
    def around(cls, points: Floats, nearest_normal: Floats) -> Self:
        """Make each ball a little wider than normal traffic, but reach at most half way back to it."""
        gaps = np.linalg.norm(points - nearest_normal, axis=1)
        return cls(points, np.clip(gaps / 2, 1e-3, np.sqrt(points.shape[1]) + 2.5 + gaps / 20))

    def distance(self, points: Floats) -> Floats:
        """The distance to the nearest centre, in radii: below 1 means inside a ball."""
        return blockwise(self._distance, points, _BLOCK_ROWS)

    def _distance(self, block: Floats) -> Floats:
        centres = self.centres
        squares = (block**2).sum(axis=1, keepdims=True) - 2 * block @ centres.T + (centres**2).sum(axis=1)
        return np.asarray(np.sqrt(np.maximum(squares / self.radii**2, 0).min(axis=1)))
