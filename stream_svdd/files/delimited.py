"""CSV and TSV. Every cell is read as text, so a column may change its type at any row."""

import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stream_svdd.errors import UserError
from stream_svdd.files.columns import Text
from stream_svdd.files.layout import Layout, find_layout

_CHUNK_BYTES = 1 << 20
_TOP_LINES = 100


def chunks(path: Path) -> Iterator[Text]:
    with io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig") as text:
        try:
            layout = find_layout(list(islice(text, _TOP_LINES)))
        except UnicodeDecodeError as error:
            raise UserError(f"it is not UTF-8 text ({error.reason}); save it as CSV in UTF-8") from error
    if layout is None:
        return
    for batch in _batches(path, layout):
        columns = [pc.utf8_trim_whitespace(column) for column in batch.columns]
        columns = [pc.if_else(pc.equal(c, ""), None, c) for c in columns]
        if len(columns[0]):
            yield Text(dict(zip(layout.names, columns, strict=True)), len(columns[0]))


def _batches(path: Path, layout: Layout) -> Iterator[pa.RecordBatch]:
    with pyarrow.csv.open_csv(
        path,
        pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=_CHUNK_BYTES,
            skip_rows=layout.lines_above,
            column_names=layout.names,
        ),
        pyarrow.csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(layout.names, pa.string())),
    ) as reader:
        yield from reader
