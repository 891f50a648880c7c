"""Tell a CSV file's header from the titles above it, and from the units and rows below it."""

import logging
import re
from dataclasses import dataclass
from itertools import takewhile

from stream_svdd.files.spelling import MISSING

log = logging.getLogger(__name__)

_NUMBER = re.compile(r"\W*\d[\d.,' ]*([eE][-+]?\d+)?\W*|[-+]?[iI]nf(inity)?")
_FIGURE = re.compile(rf"\d.*|{_NUMBER.pattern}")  # dates too, and the likes of "12 ms"
_NAME = re.compile(r"[^\d\[(%°]")  # how a name starts, as opposed to a figure or a unit
_YEARS = range(1900, 2100)


@dataclass(frozen=True)
class Row:
    cells: list[str]
    first_line: int
    last_line: int


@dataclass(frozen=True)
class Header:
    cells: list[str]
    last_line: int
    """The rows start after this one."""
    is_distinct: bool
    """It has words where the rows have figures, so its like further down is no row."""


def find_header(rows: list[Row]) -> Header | None:
    """The rows are equally wide. Where another reading would keep more of them, a warning says so."""
    first = rows[0]
    tops = _cells(first, _columns_of(_NUMBER, rows[1:]))
    if not tops or not all(map(_NUMBER.fullmatch, tops)):
        return _among_words(rows)
    if not _count_columns(tops):
        return None
    _doubt(f"line {first.first_line} holds numbers, but they count up; if it is a row, put names above it")
    return Header(first.cells, first.last_line, is_distinct=False)


def _count_columns(tops: list[str]) -> bool:
    """pandas names columns 0, 1, 2, and people name them by year. Other short runs arise by chance."""
    if len(tops) < 2 or not all(top.isdecimal() and len(top) < 10 for top in tops):
        return False
    start = int(tops[0])
    is_run = all(int(top) == number for number, top in enumerate(tops, start))
    return is_run and (start == 0 or start in _YEARS or len(tops) > 5)


def _among_words(rows: list[Row]) -> Header:
    columns = _columns_of(_FIGURE, rows[max(len(rows) // 2, 1) :])

    def words(row: Row) -> list[str]:
        return [cell for cell in _cells(row, columns) if not _FIGURE.fullmatch(cell)]

    def figures(row: Row) -> int:
        return len(_cells(row, columns)) - len(words(row))

    first, *others = rows
    lead = [first, *takewhile(lambda row: words(row) and 2 * figures(row) <= len(columns), others)]
    while len(lead) > 1 and figures(lead[-1]):
        lead.pop()
    header = last = first
    if len(lead) > 1:
        # One word under the header may be a failed reading.
        if len(set(words(lead[-1]))) > 1 or not words(first) or not _follows(lead[-1], lead[-2]):
            header, last = _likeliest(lead), lead[-1]
        _doubt(
            f"lines {first.first_line} to {lead[-1].last_line} could each be the header, and line "
            f"{header.first_line} is taken, with rows from line {last.last_line + 1}; "
            "to be sure, keep only the header above the rows"
        )
    return Header(header.cells, last.last_line, is_distinct=bool(words(header)))


def _likeliest(lead: list[Row]) -> Row:
    """The last of those with the most names, unless it stands where the first line's units would."""
    counts = [sum(bool(_NAME.match(cell)) for cell in row.cells) for row in lead]
    most = max(counts)
    *_, best = (row for row, count in zip(lead, counts, strict=True) if count == most)
    return lead[0] if counts[0] == most and _follows(best, lead[0]) else best


def _follows(row: Row, above: Row) -> bool:
    return row.first_line == above.last_line + 1


def _columns_of(pattern: re.Pattern[str], rows: list[Row]) -> list[int]:
    """The places where most cells fit the pattern."""
    places = []
    for place, cells in enumerate(zip(*(row.cells for row in rows), strict=True)):
        fits = [bool(pattern.fullmatch(cell)) for cell in cells if cell not in MISSING]
        if 2 * sum(fits) > len(fits):
            places.append(place)
    return places


def _cells(row: Row, places: list[int]) -> list[str]:
    return [row.cells[place] for place in places if row.cells[place] not in MISSING]


def _doubt(reason: str) -> None:
    log.warning("guessed at a file's header", extra={"reason": reason})
