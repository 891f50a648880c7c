"""Arrow columns as a table, and as events that mean the same."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_svdd.arrays import Floats, Mask
from stream_svdd.features.cells import Cells, objects
from stream_svdd.features.table import MAX_DEPTH, Table, paths_to

_JSON_NUMBER = r"^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d\d?)?$"
_LONGEST_NUMBER = 200  # with that exponent it is still finite
_DIGITS = r"^[-+]?\d{1,200}$"
_BOOLEANS = {"true": True, "false": False}
_JSON = pa.large_binary()
_encode_lines = msgspec.json.Encoder(decimal_format="number").encode_lines


@dataclass(frozen=True)
class Typed:
    """Columns of JSON's types."""

    columns: dict[str, pa.Array]
    rows: int

    def table(self, wanted: Collection[str] | None) -> Table:
        paths = None if wanted is None else paths_to(wanted)
        columns = ((name, column) for name, column in self.columns.items() if paths is None or name in paths)
        return Table.of_columns((part for pair in columns for part in self._parts(*pair)), self.rows, wanted)

    def events(self) -> list[bytes]:
        parts: list[Any] = []
        for name, column in self.columns.items():
            key = (b"," if parts else b"{") + msgspec.json.encode(name) + b":"
            parts += pa.scalar(key, _JSON), self._json(column)
        if not parts:
            return []
        rows = pc.binary_join_element_wise(*parts, pa.scalar(b"}", _JSON), pa.scalar(b"", _JSON))
        events: list[bytes] = rows.to_pylist()
        return events

    def _parts(self, name: str, column: pa.Array, depth: int = 0) -> Iterator[tuple[str, Cells]]:
        """Open what has one shape in every row, such as an embedding, with no Python object for each."""
        regular = column.null_count == 0 and depth < MAX_DEPTH
        if regular and pa.types.is_struct(column.type):
            for field, inner in zip(column.type, column.flatten(), strict=True):
                yield from self._parts(f"{name}.{field.name}", inner, depth + 1)
        elif regular and pa.types.is_large_list(column.type) and len(column.value_lengths().unique()) == 1:
            block = self._cells(column.flatten()).reshape(len(column), -1)
            yield from ((f"{name}[{index}]", cells) for index, cells in enumerate(block.T.copy()))
        else:
            yield name, self._cells(column)

    def _cells(self, column: pa.Array) -> Cells:
        if pa.types.is_decimal(column.type):
            texts = column.cast(pa.string())  # a direct cast rounds unlike JSON's
            return _read_numbers(texts, texts.cast(pa.float64()))
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            numbers = np.array(column.to_numpy(zero_copy_only=False), np.float64)
            if pa.types.is_floating(column.type) or not too_long(numbers).any():
                return numbers
        if column.type in (pa.string(), pa.large_string()):
            return _read_texts(column, {})
        return objects(_values(column))

    def _json(self, column: pa.Array) -> pa.Array:
        values = _values(column)
        infinite = pa.types.is_floating(column.type) and pc.any(pc.is_inf(column)).as_py()
        return _encoded(_spell_infinity(values) if infinite or pa.types.is_nested(column.type) else values)


class Text(Typed):
    """Columns of text, in which numbers and booleans are spelled as in JSON."""

    def _cells(self, column: pa.Array) -> Cells:
        floats = as_floats(column)
        return _read_texts(column, _BOOLEANS) if floats is None else _read_numbers(column, floats)

    def _json(self, column: pa.Array) -> pa.Array:
        # A number is passed on as it was written, so a long id keeps its digits.
        short = pc.less_equal(pc.binary_length(column), pa.scalar(_LONGEST_NUMBER, pa.int32()))
        others = pc.invert(pc.and_(pc.match_substring_regex(column, _JSON_NUMBER), short)).fill_null(False)
        written = column.cast(_JSON)
        if others.true_count:
            texts = _encoded(_read_texts(column.filter(others), _BOOLEANS).tolist())
            written = pc.replace_with_mask(written, others, texts)
        return written.fill_null(pa.scalar(b"null", _JSON))


def as_floats(texts: pa.Array) -> pa.Array | None:
    """``None`` unless all are numbers."""
    try:
        texts[:16].cast(pa.float64())  # Arrow goes on after a failure, and words an error for each
        return texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def too_long(numbers: Floats) -> Mask:
    """Where a float may have lost digits of a whole number, which could be an entity's id."""
    return np.abs(numbers) >= 2**53


def _values(column: pa.Array) -> list[Any]:
    # The option makes every type several times slower.
    values: list[Any] = column.to_pylist(maps_as_pydicts="lossy" if pa.types.is_nested(column.type) else None)
    return values


def _encoded(values: list[Any]) -> pa.Array:
    """Each value as JSON, which has no line break of its own."""
    return pc.split_pattern(pa.array([_encode_lines(values)], _JSON), "\n").values[:-1]


def _read_texts(texts: pa.Array, words: dict[str, bool]) -> Cells:
    """Equal texts share one object, which is quicker to make and to look up."""
    coded = texts.dictionary_encode(null_encoding="encode")
    distinct = coded.dictionary.to_pylist()
    cells: Cells = objects(list(map(words.get, distinct, distinct)))[coded.indices.to_numpy()]
    return cells


def _read_numbers(texts: pa.Array, floats: pa.Array) -> Cells:
    numbers = np.array(floats.to_numpy(zero_copy_only=False))
    if (long := too_long(numbers)).any():
        long &= np.asarray(pc.match_substring_regex(texts, _DIGITS).fill_null(False))
    if not long.any():
        return numbers
    cells = numbers.astype(object)
    # As in an event, one that has a plus or is padded with zeros stays text.
    written = texts.filter(long).to_pylist()
    cells[long] = objects([text if text.startswith(("0", "+", "-0")) else int(text) for text in written])
    return cells


def _spell_infinity(value: Any) -> Any:
    """JSON has no infinity, and a null in its place would hide an outlier."""
    if isinstance(value, list):
        return [_spell_infinity(item) for item in value]
    if isinstance(value, dict):
        return {key: _spell_infinity(item) for key, item in value.items()}
    return str(value) if isinstance(value, float) and math.isinf(value) else value
