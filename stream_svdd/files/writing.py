"""Write rows as CSV, TSV, JSON Lines or Parquet."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.typing import NDArray

from stream_svdd.errors import UserError
from stream_svdd.files.columns import Typed
from stream_svdd.replacing import replacing

Append: TypeAlias = Callable[[Mapping[str, NDArray[Any]]], None]

_EXTENSIONS = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")
# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


@contextmanager
def write_tables(path: Path) -> Iterator[Append]:
    """Give a function that appends columns of numbers, booleans, or text and ``None``.

    The extension picks the format, and ``-`` is CSV on standard output. The file appears only once the
    block has ended without an error.
    """
    extension = ".csv" if str(path) == "-" else path.suffix.lower()
    if extension not in _EXTENSIONS:
        raise UserError(f"cannot write {path}: its name must end in one of {', '.join(_EXTENSIONS)}")
    with ExitStack() as stack:
        file = sys.stdout.buffer if str(path) == "-" else stack.enter_context(replacing(path))
        write: Callable[[pa.Table], object] | None = None

        def append(columns: Mapping[str, NDArray[Any]]) -> None:
            nonlocal write
            table = pa.table({name: _to_arrow(values) for name, values in columns.items()})
            if extension in (".csv", ".tsv"):
                table = _defused(table)
            write = write or _writer(extension, file, table.schema, stack)
            write(table)
            file.flush()

        yield append


def _writer(
    extension: str, file: BinaryIO, schema: pa.Schema, stack: ExitStack
) -> Callable[[pa.Table], object]:
    if extension in (".jsonl", ".ndjson"):
        return lambda table: file.write(_json_lines(table))
    if extension == ".parquet":
        writer = pq.ParquetWriter(file, schema)
    else:
        options = pyarrow.csv.WriteOptions(delimiter="\t" if extension == ".tsv" else ",")
        writer = pyarrow.csv.CSVWriter(file, schema, write_options=options)
    stack.enter_context(writer)
    return lambda table: writer.write_table(table.cast(schema))


def _json_lines(table: pa.Table) -> bytes:
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    return b"\n".join([*Typed(columns, table.num_rows).events(), b""])


def _to_arrow(values: NDArray[Any]) -> pa.Array:
    if values.dtype == object:
        return pa.array(values, pa.string())
    return pa.array(values, mask=np.isnan(values))


def _defused(table: pa.Table) -> pa.Table:
    def defuse(texts: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(texts, _FORMULA, r"'\1")

    columns = [defuse(column) if column.type == pa.string() else column for column in table.columns]
    return pa.table(columns, names=defuse(pa.array(table.column_names)).to_pylist())
