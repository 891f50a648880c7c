"""Dates in the usual spellings, respelled in ISO 8601."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from typing import Self

import pyarrow as pa

_DAYS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y"),
    *("%d %b %Y", "%b %d, %Y", "%b %d %Y", "%d-%b-%Y", "%d-%b-%y", "%a, %d %b %Y"),
    *("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d"),
)
_CLOCKS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%H:%M:%S,%f", "%I:%M:%S %p", "%I:%M %p")
_TIMES = ("", *map("".join, product((" ", ", ", "T"), _CLOCKS, ("", " %z", "%z"))))
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:[\d:.]+(Z|[-+][\d:]+)?)?")
_DATE = re.compile(r"(\w{3}, )?(\d{1,4}|[A-Za-z]{3})[-/. ](\d\d?|[A-Za-z]{3})[-/., ]+\d{1,4}")
_LONG_NAME = re.compile(r"(?<=[A-Za-z]{3})[a-z]+")
_UTC = re.compile(r" ?(UTC|GMT)$")
_SAMPLE = 500


@dataclass(frozen=True)
class DateSpelling:
    """How one column writes its dates.

    >>> cells = pa.array(["1/2/2024 9:30 PM", "13/2/2024"])
    >>> DateSpelling.find(cells).respell(cells).to_pylist()
    ['2024-02-01T21:30:00', '2024-02-13']
    """

    formats: list[str]

    @classmethod
    def find(cls, cells: pa.Array) -> Self | None:
        """``None`` unless exactly one reading fits: 01/02/2024 alone is not guessed at."""
        values = cells.drop_null().unique()
        texts = values[:: 1 + len(values) // _SAMPLE].to_pylist()
        if all(map(_ISO.fullmatch, texts)):
            return None
        days = {found[0] if (found := _DATE.match(_shorten(text))) else "" for text in texts}
        fitting = [day for day in _DAYS if "" not in days and all(_parse(text, day) for text in days)]
        if len(fitting) != 1:
            return None
        shapes = {re.sub(r"\d+|\w", "_", text): text for text in texts}.values()
        formats = [fitting[0] + time for time in _TIMES]
        return cls([format for format in formats if any(_parse(text, format) for text in shapes)])

    def respell(self, cells: pa.Array) -> pa.Array:
        coded = cells.dictionary_encode()
        return pa.array(map(self._iso, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)

    def _iso(self, text: str) -> str:
        for format in self.formats:
            if moment := _parse(text, format):
                return moment.isoformat() if "%M" in format else moment.date().isoformat()
        return text


def _parse(text: str, format: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(_UTC.sub("Z", _shorten(text)), format)
    return None


def _shorten(text: str) -> str:
    """September to Sep."""
    return _LONG_NAME.sub("", text)
