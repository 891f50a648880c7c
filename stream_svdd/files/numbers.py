"""Numbers as a spreadsheet shows them, respelled as JSON has them."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from stream_svdd.errors import UserError
from stream_svdd.files.columns import as_floats

_GAP = r"[\p{Zs}'’]"


def _pattern(decimal: str, thousands: str) -> str:
    # In India the groups have two digits, but for the last.
    grouped = rf"[1-9]\d{{0,2}}((?:{thousands}|{_GAP})\d{{3}})+|[1-9]\d?({thousands}\d\d)+{thousands}\d{{3}}"
    return rf"^[-+]?((\d+|{grouped})({decimal}\d*)?|{decimal}\d+)([eE][-+]?\d+)?$"


_PATTERNS = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}
_DECORATIONS = [
    (r"^(?:\p{Sc}\p{Zs}*)?\((.*)\)(?:\p{Zs}*\p{Sc})?$", r"-\1"),  # an accountant's minus
    (r"^(\p{Sc}\p{Zs}*-|-\p{Zs}*\p{Sc})$", "0"),  # and zero
    (r"^(.*\d)-$", r"-\1"),
    (r"−", "-"),
    (r"^([-+]?)\p{Sc}\p{Zs}*|\p{Zs}*\p{Sc}$", r"\1"),
    (r"\p{Zs}*%$", "e-2"),
]
_IP_ADDRESS = r"^((25[0-5]|2[0-4]\d|1\d\d)\.){3}\d+$"
# 3G and 4xx are names, so without a space only the commonest units count.
_UNIT = re.compile(r"\d(\s[^\W\d][^\s\d]{0,7}|\s?°[CF]?|ms|kg|[kKMG]B)$")
_SAMPLE = 200
_LONGEST = 400


class NumberSpelling:
    """Finds the columns of numbers in one file, and keeps each to one decimal mark.

    >>> NumberSpelling(";").respell({"a": pa.array(["1.234,5", "7 %", "(€3)"])})["a"].to_pylist()
    ['1234.5', '7e-2', '-3']
    """

    def __init__(self, delimiter: str) -> None:
        self._delimiter = delimiter
        self._marks: dict[str, str | None] = {}
        self._units: dict[str, str] = {}

    def respell(self, columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
        """Give back the columns that hold numbers. Their other cells stay as they are."""
        for name, cells in columns.items():
            if name not in self._marks:
                present = cells.drop_null()
                sample = present[:: 1 + len(present) // _SAMPLE].unique()
                if _may_hold_numbers(sample) and _holds_numbers(sample, unit := _unit(sample)):
                    self._marks[name], self._units[name] = None, unit
        bare = {name: _bare(columns[name], unit) for name, unit in self._units.items()}
        marked = {name: _marked(bare[name]) for name, mark in self._marks.items() if mark is None}
        self._marks |= {name: _evident_mark(cells) for name, cells in marked.items() if len(cells)}
        for name, cells in marked.items():
            if len(cells) and self._marks[name] is None:
                self._marks[name] = self._presumed_mark(name, bare[name], cells)
        return {name: self._respell(name, columns[name], cells) for name, cells in bare.items()}

    def _presumed_mark(self, name: str, cells: pa.Array, marked: pa.Array) -> str:
        """For a column of only whole numbers and the likes of 1,234, which reads either way."""
        if len(others := {mark for mark in self._marks.values() if mark}) == 1:
            return others.pop()
        doubtful = marked.filter(pc.match_substring(marked, ","))
        if self._delimiter == ";" and pc.match_substring_regex(cells, r"^-?[1-9]\d*$").true_count:
            doubtful = marked  # 1.234 beside 987
        if len(doubtful):
            raise UserError(
                f"column {name!r} has {doubtful[0].as_py()!r}, whose mark may set off decimals or "
                "thousands; save the file with decimal points and no thousands separators"
            )
        return "."

    def _respell(self, name: str, written: pa.Array, bare: pa.Array) -> pa.Array:
        mark = self._marks[name] or "."
        if mark == "." and bare is written:
            return written
        fits = pc.match_substring_regex(bare, _PATTERNS[mark])
        if len(clashes := written.filter(pc.and_not(_numeric(bare), fits))):
            raise UserError(
                f"column {name!r} has {clashes[0].as_py()!r} among numbers whose decimal mark is {mark!r}; "
                "write them all one way"
            )
        digits = pc.replace_substring_regex(bare, rf"[^-+\deE{mark}]", "")
        return pc.if_else(fits, pc.replace_substring(digits, ",", "."), written)


def _may_hold_numbers(sample: pa.Array) -> bool:
    """A quick look, since a column of text is tried again in every chunk."""
    return (
        2 * sum(len(text) <= _LONGEST and not text[:1].isalpha() for text in sample.to_pylist())
        >= len(sample)
        > 0
    )


def _unit(sample: pa.Array) -> str:
    """The one unit that follows these numbers, if there is one."""
    units = {found[1] for text in sample.to_pylist() if (found := _UNIT.search(text))}
    return units.pop() if len(units) == 1 else ""


def _holds_numbers(sample: pa.Array, unit: str) -> bool:
    values = _bare(sample, unit)
    numbers = pc.and_not(_numeric(values), pc.match_substring_regex(values, _IP_ADDRESS))
    return bool(2 * numbers.true_count >= len(values) > 0)


def _bare(cells: pa.Array, unit: str) -> pa.Array:
    """Without currency signs and the like. Plain numbers come back as the very same array."""
    if as_floats(cells) is not None:
        return cells
    if unit:
        cells = pc.replace_substring(cells, unit, "")
    for pattern, replacement in _DECORATIONS:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _numeric(cells: pa.Array) -> pa.Array:
    return pc.match_substring_regex(cells, "|".join(_PATTERNS.values()))


def _marked(cells: pa.Array) -> pa.Array:
    """The numbers that have a point or a comma."""
    marked = cells.filter(pc.or_(pc.match_substring(cells, "."), pc.match_substring(cells, ",")))
    return marked.filter(_numeric(marked)) if len(marked) else marked


def _evident_mark(marked: pa.Array) -> str | None:
    """The decimal mark that more of these numbers can be read with."""
    point, comma = (pc.match_substring_regex(marked, pattern).true_count for pattern in _PATTERNS.values())
    return None if point == comma else "." if point > comma else ","
