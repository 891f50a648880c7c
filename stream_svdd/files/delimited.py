"""CSV and TSV. Every cell is read as text, so a column may change its type at any row."""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stream_svdd.errors import UserError
from stream_svdd.files.columns import Text
from stream_svdd.files.layout import Layout, find_layout
from stream_svdd.files.spelling import Spelling

_CHUNK_BYTES = 1 << 20
_COLUMN_BYTES = 8192  # a column has a fixed cost in each chunk, so a wide file takes larger ones
_WIDEST_CHUNK_BYTES = 8 << 20  # Arrow reads many chunks ahead
_TOP_LINES = 100
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


def chunks(path: Path) -> Iterator[Text]:
    layout = _layout(path)
    if layout is None:
        return
    spelling = Spelling(layout.delimiter)
    batches: Iterator[pa.RecordBatch] = chain(_batches(path, layout), [None])
    for batch, following in pairwise(batches):
        if following is None:
            batch = _without_total(batch)
        yield Text(spelling.respell(dict(zip(layout.names, batch.columns, strict=True))), batch.num_rows)


def _layout(path: Path) -> Layout | None:
    """``None`` if the file has no rows."""
    with io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig") as text:
        try:
            lines = list(islice(text, _TOP_LINES))
        except UnicodeDecodeError as error:
            raise UserError(f"it is not UTF-8 text ({error.reason}); save it as CSV in UTF-8") from error
    layout = find_layout(lines)
    return layout if layout and layout.lines_above < len(lines) else None


def _batches(path: Path, layout: Layout) -> Iterator[pa.RecordBatch]:
    def skip_blank(row: pyarrow.csv.InvalidRow) -> str:
        return "error" if row.text.strip(layout.delimiter + ' \t"') else "skip"

    last_cell = ""
    with pyarrow.csv.open_csv(
        path,
        pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=max(_CHUNK_BYTES, min(_COLUMN_BYTES * len(layout.names), _WIDEST_CHUNK_BYTES)),
            skip_rows=layout.lines_above,
            column_names=layout.names,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=skip_blank
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(layout.names, pa.string())),
    ) as reader:
        for batch in reader:
            if batch.num_rows:
                last_cell = batch.columns[-1][-1].as_py()
            if layout.delimiter == "\t" and batch.num_columns > 1:
                _refuse_swallowed_rows(batch)
            trimmed = [pc.utf8_trim(column, " \t\xa0\ufeff") for column in batch.columns]
            if (kept := _without_filler(pa.record_batch(trimmed, batch.schema), layout)).num_rows:
                yield kept
    _refuse_open_quote(last_cell, path, layout)


def _refuse_open_quote(last_cell: str, path: Path, layout: Layout) -> None:
    """In the last column, a quote that is never closed swallows the rest of the file without an error."""
    first, *others = last_cell.splitlines() or [""]
    like_rows = all(line.count(layout.delimiter) == len(layout.names) - 1 for line in others)
    if others and like_rows and not _ends_in_quote(path):
        raise UserError(f"the quote before {first[:40]!r} in column {layout.names[-1]!r} is never closed")


def _refuse_swallowed_rows(batch: pa.RecordBatch) -> None:
    """Many writers of TSV quote nothing, and two of its cells that start or end in a quote read as one."""
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        for cell in column.filter(pc.match_substring(column, "\n")).to_pylist():
            if cell.count("\t") == cell.count("\n") * (batch.num_columns - 1):
                start = re.split("[\t\r\n]", cell)[0][:40]
                raise UserError(f"the quote before {start!r} in column {name!r} takes in whole rows")


def _ends_in_quote(path: Path) -> bool:
    end = b""
    with pa.input_stream(path) as stream:  # it may be compressed, so there is no seeking
        while block := stream.read(_CHUNK_BYTES):
            end = block.rstrip() or end
    return end.endswith(b'"')


def _without_filler(batch: pa.RecordBatch, layout: Layout) -> pa.RecordBatch:
    """Drop blank rows, and the headers that joining files leaves behind."""
    filler = np.zeros(batch.num_rows, dtype=bool)
    for pattern in filter(None, [[""] * batch.num_columns, layout.header]):
        rows = np.arange(batch.num_rows)
        for column, text in zip(batch.columns, pattern, strict=True):
            rows = rows[np.asarray(pc.equal(column.take(rows), pa.scalar(text, pa.string())))]
            if len(rows) == 0:
                break
        filler[rows] = True
    return batch.filter(~filler) if filler.any() else batch


def _without_total(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Drop a spreadsheet's last row of sums, unless its label is also a value of other rows."""
    for column in batch.columns:
        if label := column[-1].as_py():
            is_total = _TOTAL.fullmatch(label) and pc.equal(column, label).true_count == 1
            return batch[:-1] if is_total and batch.num_rows > 1 else batch
    return batch
