"""What one value of a field means, whichever way the producer spelled it."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from stream_svdd.arrays import Floats

T = TypeVar("T")
Cells: TypeAlias = NDArray[Any]
"""One field over many rows: float64 with NaN for missing, or JSON values as objects."""

MAX_TEXT = 200
"""Only this many characters of a text tell categories apart."""

# Wider than what float() takes. It spares most text an exception, whose message would quote it whole.
_LIKE_NUMBER = re.compile(r"\s*+[-+]?(?:[\d._]++(?:e[-+]?[\d_]++)?|inf(?:inity)?|nan)\s*+", re.IGNORECASE)


def meaning(cell: object) -> float | str | None:
    """Read a cell as a number, a category's name, or nothing.

    >>> [meaning(cell) for cell in (3, "3.5", "eu", True, "", math.nan, [1])]
    [3.0, 3.5, 'eu', 'true', None, None, None]
    """
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if not isinstance(cell, str | int | float) or cell == "":
        return None
    if isinstance(cell, str) and not _LIKE_NUMBER.fullmatch(cell):
        return str(cell)[:MAX_TEXT]
    try:
        number = float(cell)
    except ValueError:
        return str(cell)[:MAX_TEXT]
    except OverflowError:
        return math.inf if int(cell) > 0 else -math.inf
    return None if math.isnan(number) else number


def read_each(read: Callable[[Any], T], cells: Cells) -> list[T]:
    """Apply ``read`` to a column, once for each different cell.

    >>> read_each(meaning, objects(["eu", True, 1, "eu"]))
    ['eu', 'true', 1.0, 'eu']
    """
    try:
        return list(map(lru_cache(None, typed=True)(read), cells.tolist()))
    except TypeError:  # a list or an object cannot be a key
        return list(map(read, cells))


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
    if cells.dtype != object or {int, float, type(None)}.issuperset(map(type, cells)):
        return to_numbers(cells)[0]
    return cells


def compact(cells: Cells) -> Cells:
    """Keep a column's meaning in as little memory as it needs, since windows hold many of them."""
    if (cells := plain(cells)).dtype != object:
        return cells
    return objects(read_each(_compact, cells))


def _compact(cell: object) -> float | str | None:
    return cell if isinstance(cell, bool) else meaning(cell)


def present(cells: Cells) -> Cells:
    """The cells that are not missing."""
    values: Cells = cells[(cells == cells) & np.not_equal(cells, np.array(None))]
    return values


def objects(values: list[Any] | tuple[Any, ...]) -> Cells:
    """A column of exactly these values; ``np.array`` would unpack the lists among them."""
    return np.fromiter(values, dtype=object, count=len(values))
