"""Rows of floats as small binary cells, so that Spark stores and moves them without looking at each."""

import numpy as np
import pyarrow as pa

from stream_svdd.arrays import Ints, Points

_CELL_BYTES = 2048  # Spark holds ten thousand cells in memory at a time


def pack(rows: Points, keys: Ints) -> tuple[Ints, pa.Array]:
    """Cut rows that are sorted by key into cells of one key each. Return each cell's key, and the cells."""
    row_bytes = 4 * rows.shape[1]
    cuts = np.diff(keys, prepend=-1) != 0
    cuts[:: max(_CELL_BYTES // row_bytes, 1)] = True
    starts = np.flatnonzero(cuts)
    offsets = (np.append(starts, len(rows)) * row_bytes).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(np.ascontiguousarray(rows, np.float32))]
    return keys[starts], pa.Array.from_buffers(pa.binary(), len(starts), buffers)


def unpack(cells: pa.Array | pa.ChunkedArray, width: int) -> Points:
    """
    >>> keys, cells = pack(np.float32([[1, 2], [3, 4], [5, 6]]), np.array([0, 0, 7]))
    >>> keys.tolist(), unpack(cells[1:], 2).tolist()
    ([0, 7], [[5.0, 6.0]])
    """
    return np.frombuffer(b"".join(cells.to_pylist()), np.float32).reshape(-1, width)
