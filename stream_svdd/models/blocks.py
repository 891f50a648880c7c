"""Scoring a long batch a block at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def blockwise(function: Callable[[Any], NDArray[Any]], points: NDArray[Any], rows: int) -> NDArray[Any]:
    """Apply a row-by-row ``function`` to ``rows`` points at a time, so that its arrays stay in the cache."""
    if len(points) <= rows:
        return function(points)
    return np.concatenate([function(points[at : at + rows]) for at in range(0, len(points), rows)])
