"""What one value of a field means, whichever way the producer spelled it."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stream_svdd.arrays import Floats

Cells: TypeAlias = NDArray[Any]
"""One field over many rows: float64 with NaN for missing, or JSON values as objects."""

MAX_TEXT = 200
"""Only this many characters of a text tell categories apart."""


def meaning(cell: object) -> float | str | None:
    """Read a cell as a number, a category's name, or nothing.

    >>> [meaning(cell) for cell in (3, "3.5", "eu", True, "", math.nan, [1])]
    [3.0, 3.5, 'eu', 'true', None, None, None]
    """
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if not isinstance(cell, str | int | float) or cell == "":
        return None
    try:
        number = float(cell)
    except ValueError:
        return str(cell)[:MAX_TEXT]
    except OverflowError:
        return math.inf if int(cell) > 0 else -math.inf
    return None if math.isnan(number) else number


def to_numbers(cells: Cells) -> tuple[Floats, int]:
    """Read a number field. Values of another type become NaN, and are counted."""
    try:
        return np.asarray(cells, dtype=np.float64), 0
    except (ValueError, TypeError, OverflowError):
        read = [float(cell) if isinstance(cell, bool) else meaning(cell) for cell in cells]
    wrong = sum(isinstance(value, str) for value in read) + sum(isinstance(c, list | dict) for c in cells)
    return np.array([None if isinstance(value, str) else value for value in read], dtype=np.float64), wrong


def plain(cells: Cells) -> Cells:
    """The column as floats if it has nothing but numbers and nulls, and otherwise as it is."""
    if cells.dtype != object or set(map(type, cells)) <= {int, float, type(None)}:
        return to_numbers(cells)[0]
    return cells


def compact(cells: Cells) -> Cells:
    """Keep a column's meaning in as little memory as it needs, since windows hold many of them."""
    if (cells := plain(cells)).dtype != object:
        return cells
    return objects([cell if isinstance(cell, bool) else meaning(cell) for cell in cells])


def present(cells: Cells) -> Cells:
    """The cells that are not missing."""
    values: Cells = cells[(cells == cells) & np.not_equal(cells, np.array(None))]
    return values


def objects(values: list[Any] | tuple[Any, ...]) -> Cells:
    """A column of exactly these values; ``np.array`` would unpack the lists among them."""
    return np.fromiter(values, dtype=object, count=len(values))
