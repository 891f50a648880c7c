"""Users' names and values, in a form that JSON can carry and at a length that a page can show."""

import math

_MOST_CHARACTERS = 100


def short(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else text[: _MOST_CHARACTERS - 1] + "…"


def shown(cell: object) -> object:
    """A list or an object is not shown whole: its leaves are fields of their own, and some may be private.

    >>> [shown(cell) for cell in (3.0, 2**60, math.nan, -math.inf, True, {"card": 1})]
    [3, '1152921504606846976', None, '-inf', True, None]
    """
    if isinstance(cell, float):
        if not math.isfinite(cell):
            return None if math.isnan(cell) else str(cell)
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else float(cell)
    if isinstance(cell, int):
        return cell if abs(cell) < 2**53 else short(str(cell))  # JavaScript would round it
    return short(cell) if isinstance(cell, str) else None
