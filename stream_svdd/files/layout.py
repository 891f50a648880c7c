"""Work out from the top of a CSV file what separates its cells, and where its names and rows are."""

import csv
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from stream_svdd.errors import UserError
from stream_svdd.files.header import Row, find_header

# On a tie the earlier wins, since "1,5;2,5" holds decimal commas.
_DELIMITERS = "\t;|,"


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str] | None
    """As the file spells it, if no row could look the same."""
    names: list[str]
    lines_above: int
    """How many lines come before the first row."""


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
    if header := find_header([first, *below]):
        spelled = header.cells if header.is_distinct else None
        return Layout(delimiter, spelled, _unique(header.cells), header.last_line)
    if top > 0:
        above = rows[top - 1]
        raise UserError(
            f"line {above.first_line} names {sum(map(bool, above.cells))} of the {width} columns "
            f"that {delimiter!r} makes of line {first.first_line}; give each column a name"
        )
    return Layout(delimiter, None, _unique([""] * width), first.first_line - 1)


def _split(lines: list[str], delimiter: str) -> list[Row]:
    reader = csv.reader(lines, delimiter=delimiter)
    rows, seen = [], 0
    with suppress(csv.Error):  # a cell too long for this reader; the rows above it will do
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                rows.append(Row(stripped, seen + 1, reader.line_num))
            seen = reader.line_num
    return rows


def _commonest_width(rows: list[Row]) -> tuple[int, int]:
    """And how many rows have it."""
    return max(Counter(len(row.cells) for row in rows).items(), key=lambda item: item[::-1])


def _agreement(rows: list[Row]) -> int:
    width, count = _commonest_width(rows)
    return count if width > 1 else 0


def _spans(row: Row, width: int, used: int) -> bool:
    """Tell a row of the table from a title, which a spreadsheet pads to the same width."""
    filled = sum(map(bool, row.cells))
    return len(row.cells) == width and (2 * filled > used or bool(row.cells[used - 1]))


def _unique(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for place, cell in enumerate(header, 1):
        name = cell or f"column_{place}"
        while name in names:
            name = f"{name}_{place}"
        names[name] = None
    return list(names)
