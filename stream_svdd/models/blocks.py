"""Scoring a long batch a block at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_svdd.arrays import Points


def blockwise(function: Callable[[Points], NDArray[Any]], points: Points, rows: int) -> NDArray[Any]:
    """Apply a row-by-row ``function`` to ``rows`` points at a time, so that its arrays stay in the cache."""
    return np.concatenate([function(points[at : at + rows]) for at in range(0, max(len(points), 1), rows)])
