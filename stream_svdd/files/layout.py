"""Work out from the top of a CSV file what separates its cells, and where its names and rows are."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from stream_svdd.errors import UserError
from stream_svdd.files.spelling import MISSING

# On a tie the earlier wins, since "1,5;2,5" holds decimal commas.
_DELIMITERS = "\t;|,"
_NUMBER = re.compile(r"\W*\d[\d.,' ]*([eE][-+]?\d+)?\W*")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str] | None
    """As the file spells it."""
    names: list[str]
    lines_above: int
    """How many lines come before the first row."""


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    first_line: int
    last_line: int


def find_layout(lines: list[str]) -> Layout | None:
    """``None`` if the lines are blank.

    >>> find_layout(["Daily report", "", "load;zone", "0,5;eu"])
    Layout(delimiter=';', header=['load', 'zone'], names=['load', 'zone'], lines_above=3)
    """
    splits = {delimiter: _split(lines, delimiter) for delimiter in _DELIMITERS}
    if not all(splits.values()):
        return None
    delimiter = max(splits, key=lambda delimiter: _agreement(splits[delimiter]))
    if _agreement(splits[delimiter]) == 0:
        delimiter = ","
    rows = splits[delimiter]
    width = _commonest_width(rows)[0]
    used = (
        max(index for row in rows for index, cell in enumerate(row.cells[:width]) if cell or index == 0) + 1
    )
    top = next((index for index, row in enumerate(rows) if _spans(row, width, used)), 0)
    first, below = rows[top], [row for row in rows[top + 1 :] if len(row.cells) == width]
    if _is_header(first, below):
        last = below[0] if below and _holds_units(below[0], below[1:]) else first
        return Layout(delimiter, first.cells, _unique(first.cells), last.last_line)
    if top > 0:
        above = rows[top - 1]
        raise UserError(
            f"line {above.first_line} names {sum(map(bool, above.cells))} of the {width} columns "
            f"that {delimiter!r} makes of line {first.first_line}; give each column a name"
        )
    return Layout(delimiter, None, _unique([""] * width), first.first_line - 1)


def _split(lines: list[str], delimiter: str) -> list[_Row]:
    reader = csv.reader(lines, delimiter=delimiter)
    rows, seen = [], 0
    with suppress(csv.Error):  # a cell too long for this reader; the rows above it will do
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                rows.append(_Row(stripped, seen + 1, reader.line_num))
            seen = reader.line_num
    return rows


def _commonest_width(rows: list[_Row]) -> tuple[int, int]:
    """And how many rows have it."""
    return max(Counter(len(row.cells) for row in rows).items(), key=lambda item: item[::-1])


def _agreement(rows: list[_Row]) -> int:
    width, count = _commonest_width(rows)
    return count if width > 1 else 0


def _spans(row: _Row, width: int, used: int) -> bool:
    """Tell a row of the table from a title, which a spreadsheet pads to the same width."""
    filled = sum(map(bool, row.cells))
    return len(row.cells) == width and (2 * filled > used or bool(row.cells[used - 1]))


def _is_header(first: _Row, below: list[_Row]) -> bool:
    """A header has words where the rows below have numbers."""
    tops = [top for top in _above_numbers(first, below) if top not in MISSING]
    if not tops or not all(map(_NUMBER.fullmatch, tops)):
        return True
    # pandas names columns 0, 1, 2, and people name them by year.
    counting = all(map(str.isdecimal, tops)) and all(int(b) == int(a) + 1 for a, b in pairwise(tops))
    return counting and len(tops) > 1


def _holds_units(row: _Row, below: list[_Row]) -> bool:
    """Whether a row under the header has the likes of "ms" or "[kg]" in place of all its numbers."""
    tops = [top for top in _above_numbers(row, below) if top not in MISSING]
    return len(set(tops)) > 1 and not any(top[0].isdigit() or _NUMBER.fullmatch(top) for top in tops)


def _above_numbers(row: _Row, below: list[_Row]) -> list[str]:
    """This row's cells in the columns that mostly hold numbers further down."""
    tops = []
    for top, *cells in zip(row.cells, *(other.cells for other in below), strict=True):
        numeric = [bool(_NUMBER.fullmatch(cell)) for cell in cells if cell not in MISSING]
        if 2 * sum(numeric) > len(numeric):
            tops.append(top)
    return tops


def _unique(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for place, cell in enumerate(header, 1):
        name = cell or f"column_{place}"
        while name in names:
            name = f"{name}_{place}"
        names[name] = None
    return list(names)
