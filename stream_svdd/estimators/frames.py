"""The columns of an array or a data frame, as fields."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_svdd.estimators.values import SCALARS, plain
from stream_svdd.features.cells import Cells, objects
from stream_svdd.features.fields import Fields, find_fields
from stream_svdd.features.table import Table


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and hasattr(data, "dtypes")


def to_table(data: Any, names: list[str]) -> Table:
    """Name the columns of a frame or a two-dimensional array, by position."""
    return Table(dict(zip(names, _columns(data), strict=True)), len(data))


def choose_fields(data: Any, table: Table) -> Fields:
    """Use every column whose type is a number or a category, whatever its name or order.

    The caller picked these columns, so only text is judged as the worker judges it.
    """
    dtypes = data.dtypes if is_frame(data) else [data.dtype] * len(table.columns)
    categories, numbers, texts = [], [], {}
    for (name, cells), dtype in zip(table.compact().columns.items(), dtypes, strict=True):
        if cells.dtype != object and not np.isfinite(cells).any():
            texts[name] = cells  # which gives the reason to leave it out
        elif str(dtype).lower().startswith("categor"):
            categories.append(name)
        elif cells.dtype != object:
            numbers.append(name)
        else:
            texts[name] = cells
    found = find_fields(Table(texts, table.rows))
    return Fields(numbers + found.numbers, categories + found.categories, found.left_out)


def _columns(data: Any) -> Iterator[Cells]:
    if not is_frame(data):
        return iter(np.asarray(data, np.float64).T) if data.dtype.kind in "biuf" else map(_cells, data.T)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(data.dtypes)):
        return iter(np.asarray(data, np.float64).T)  # pandas is slow to hand out each column
    return (_cells(np.asarray(data[name])) for name in data.columns)


def _cells(column: NDArray[Any]) -> Cells:
    if column.dtype.kind in "iuf":
        return np.asarray(column, np.float64)
    if column.dtype.kind == "m":
        return _cells(column / np.timedelta64(1, "s"))
    cells = (column.astype(str) if column.dtype.kind == "M" else column).astype(object, copy=False)
    return cells if SCALARS.issuperset(map(type, cells)) else objects([plain(cell) for cell in cells])
