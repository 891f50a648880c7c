"""Scoring in blocks of one fixed shape."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_svdd.arrays import Points

ROWS = 256


def blockwise(function: Callable[[Points], NDArray[Any]], points: Points) -> NDArray[Any]:
    """Apply a row-by-row ``function`` to ``ROWS`` points at a time, padding the last block.

    Intermediate arrays then stay in the cache however long the batch is. And BLAS, whose rounding follows
    the shape of a product, sees one shape only, so a row's result does not depend on its batch.
    """
    whole = len(points) // ROWS * ROWS
    results = [function(points[start : start + ROWS]) for start in range(0, whole, ROWS)]
    rest = points[whole:]
    if len(rest) or not results:
        padded = np.zeros((ROWS, points.shape[1]), np.float32)
        padded[: len(rest)] = rest
        results.append(function(padded)[: len(rest)])
    return np.concatenate(results)
