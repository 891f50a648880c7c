"""The array types used throughout, and the way through a long array."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Points: TypeAlias = NDArray[np.float32]
"""Encoded rows, ``(n, d)``: what a model sees."""
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Arrays: TypeAlias = dict[str, NDArray[Any]]
"""The stored form of a fitted object: numeric arrays only."""


def blockwise(function: Callable[[Any], NDArray[Any]], points: NDArray[Any], rows: int) -> NDArray[Any]:
    """Apply a row-by-row ``function`` to ``rows`` points at a time, so that its arrays stay in the cache."""
    if len(points) <= rows:
        return function(points)
    return np.concatenate([function(points[at : at + rows]) for at in range(0, len(points), rows)])
