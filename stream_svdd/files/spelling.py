"""The cells of a CSV file, respelled one way: as JSON and ISO 8601 have them, and null where missing."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stream_svdd.files.dates import DateSpelling
from stream_svdd.files.numbers import NumberSpelling

MISSING = {*pyarrow.csv.ConvertOptions().null_values, "<NA>", r"\N"}
_BOOLEANS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
# Among names, "None" is one of them.
_MISSING_NUMBER = pa.array([*MISSING, "None"])
_NULL = pa.scalar(None, pa.string())


class Spelling:
    """Follows one file chunk after chunk, so that a column is read the same way throughout."""

    def __init__(self, delimiter: str) -> None:
        self._numbers = NumberSpelling(delimiter)
        self._texts: dict[str, _TextSpelling] = {}

    def respell(self, written: dict[str, pa.Array]) -> dict[str, pa.Array]:
        present = {name: _null_where_missing(cells) for name, cells in written.items()}
        columns = present | (numbers := self._numbers.respell(present))
        for name in written.keys() - numbers.keys():
            if name not in self._texts and present[name].null_count < len(present[name]):
                self._texts[name] = _TextSpelling(present[name])
            if name in self._texts:
                columns[name] = self._texts[name].respell(written[name])
        return columns


class _TextSpelling:
    """What the first cells of a column of text say about the rest."""

    def __init__(self, cells: pa.Array) -> None:
        self._dates = DateSpelling.find(cells)
        self._words = dict.fromkeys(MISSING) | _BOOLEANS
        values = cells.drop_null().unique().to_pylist()
        if all(
            value.isalpha() and value.isupper() and len(value) <= 5 and value not in _BOOLEANS
            for value in values
        ):
            del self._words["NA"]  # beside EU and APAC, it is North America
        self._keys = pa.array(self._words, pa.string())
        self._values = pa.array(self._words.values(), pa.string())

    def respell(self, cells: pa.Array) -> pa.Array:
        places = pc.index_in(cells, self._keys)
        cells = pc.if_else(places.is_valid(), self._values.take(places), cells)
        return self._dates.respell(cells) if self._dates else cells


def _null_where_missing(cells: pa.Array) -> pa.Array:
    missing = pc.is_in(cells, _MISSING_NUMBER)
    return pc.if_else(missing, _NULL, cells) if missing.true_count else cells
