"""Arrow columns as a table, and as events that mean the same."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_svdd.arrays import Floats, Mask
from stream_svdd.features.cells import Cells, objects
from stream_svdd.features.table import Table

_JSON_NUMBER = r"^-?(0|[1-9]\d{0,199})(\.\d+)?([eE][-+]?\d\d?)?$"
_DIGITS = r"^-?\d{1,200}$"
_BOOLEANS = {"true": True, "false": False}


@dataclass(frozen=True)
class Typed:
    """Columns of JSON's types."""

    columns: dict[str, pa.Array]
    rows: int

    def table(self, wanted: Collection[str] | None) -> Table:
        cells = ((name, self._cells(column)) for name, column in self.columns.items())
        return Table.of_columns(cells, self.rows, wanted)

    def events(self) -> list[bytes]:
        encode, names = msgspec.json.Encoder(decimal_format="number").encode, list(self.columns)
        rows = zip(*map(self._json_values, self.columns.values()), strict=True)
        return [encode(dict(zip(names, row, strict=True))) for row in rows]

    def _cells(self, column: pa.Array) -> Cells:
        if pa.types.is_decimal(column.type):
            return _read_numbers(column.cast(pa.string()))  # a direct cast rounds unlike JSON's
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            numbers = np.array(column.to_numpy(zero_copy_only=False), np.float64)
            if pa.types.is_floating(column.type) or not too_long(numbers).any():
                return numbers
        return objects(column.to_pylist(maps_as_pydicts="lossy"))

    def _json_values(self, column: pa.Array) -> list[Any]:
        values: list[Any] = column.to_pylist(maps_as_pydicts="lossy")
        infinite = pa.types.is_floating(column.type) and pc.any(pc.is_inf(column)).as_py()
        return _spell_infinity(values) if infinite or pa.types.is_nested(column.type) else values


class Text(Typed):
    """Columns of text, in which numbers and booleans are spelled as in JSON."""

    def _cells(self, column: pa.Array) -> Cells:
        try:
            return _read_numbers(column)
        except pa.ArrowInvalid:
            coded = column.dictionary_encode(null_encoding="encode")
            values = objects([_BOOLEANS.get(text, text) for text in coded.dictionary.to_pylist()])
            cells: Cells = values[coded.indices.to_numpy()]
            return cells

    def _json_values(self, column: pa.Array) -> list[Any]:
        # A number is passed on as it was written, so a long id keeps its digits.
        is_number = pc.match_substring_regex(column, _JSON_NUMBER).to_pylist()
        return [
            msgspec.Raw(text) if number else _BOOLEANS.get(text, text)
            for text, number in zip(column.to_pylist(), is_number, strict=True)
        ]


def too_long(numbers: Floats) -> Mask:
    """Where a float may have lost digits of a whole number, which could be an entity's id."""
    return np.abs(numbers) >= 2**53


def _read_numbers(texts: pa.Array) -> Cells:
    numbers = np.array(texts.cast(pa.float64()).to_numpy(zero_copy_only=False))
    if (long := too_long(numbers)).any():
        long &= np.asarray(pc.match_substring_regex(texts, _DIGITS).fill_null(False))
    if not long.any():
        return numbers
    cells = numbers.astype(object)
    # As in an event, one that is padded with zeros stays text.
    cells[long] = objects([text if text[0] == "0" else int(text) for text in texts.filter(long).to_pylist()])
    return cells


def _spell_infinity(value: Any) -> Any:
    """JSON has no infinity, and a null in its place would hide an outlier."""
    if isinstance(value, list):
        return [_spell_infinity(item) for item in value]
    if isinstance(value, dict):
        return {key: _spell_infinity(item) for key, item in value.items()}
    return str(value) if isinstance(value, float) and math.isinf(value) else value
