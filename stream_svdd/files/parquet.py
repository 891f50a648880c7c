"""Parquet, with its many types brought down to those of JSON."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from stream_svdd.files.columns import Typed

_CHUNK_CELLS = 1 << 19
_CELL_BYTES = 32  # a long text counts as many cells
_ROW_LABELS = "__index_level_"  # where pandas keeps those of a filtered frame


def chunks(path: Path) -> Iterator[Typed]:
    with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        if file.metadata.num_rows == 0:
            return
        for batch in file.iter_batches(_chunk_rows(file.metadata), use_threads=False):
            yield typed(batch)


def typed(batch: pa.RecordBatch) -> Typed:
    columns = zip(batch.schema.names, batch.columns, strict=True)
    return Typed({n: _plain(cells) for n, cells in columns if not n.startswith(_ROW_LABELS)}, batch.num_rows)


def _chunk_rows(metadata: pq.FileMetaData) -> int:
    """The schema does not tell how long the lists are, so count the values of the largest row group."""
    group = max(map(metadata.row_group, range(metadata.num_row_groups)), key=lambda group: group.num_rows)
    cells = sum(group.column(index).num_values for index in range(group.num_columns))
    cells = max(cells, group.total_byte_size // _CELL_BYTES, 1)
    return max(1, int(_CHUNK_CELLS * group.num_rows // cells))


def _plain(column: pa.Array) -> pa.Array:
    if pa.types.is_decimal(column.type):
        return column
    plain = column.cast(_plain_type(column.type))
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring(plain, " ", "T")
    if plain.type in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(plain.type):
        # Some writers store text this way.
        texts = [
            None if cell is None else cell.decode(errors="backslashreplace") for cell in plain.to_pylist()
        ]
        return pa.array(texts, pa.string())
    return plain


def _plain_type(kind: pa.DataType) -> pa.DataType:
    types = pa.types
    if isinstance(kind, pa.BaseExtensionType):
        return _plain_type(kind.storage_type)
    if types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if types.is_struct(kind):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    if types.is_map(kind):
        return pa.map_(pa.string(), _plain_type(kind.item_type))
    if types.is_nested(kind):
        return pa.large_list(_plain_type(kind.value_type))
    if types.is_duration(kind):
        return pa.int64()
    if types.is_floating(kind) or types.is_decimal(kind):
        return pa.float64()
    return pa.string() if types.is_temporal(kind) else kind
