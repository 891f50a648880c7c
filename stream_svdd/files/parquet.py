"""Parquet, with its many types brought down to those of JSON."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from stream_svdd.files.columns import Typed

_CHUNK_CELLS = 1 << 19


def chunks(path: Path) -> Iterator[Typed]:
    with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        if file.metadata.num_rows == 0:
            return
        # pandas stores the row labels of a filtered frame under such a name.
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        for batch in file.iter_batches(_chunk_rows(file.metadata), use_threads=False):
            yield Typed({name: _plain(batch.column(name)) for name in names}, batch.num_rows)


def _chunk_rows(metadata: pq.FileMetaData) -> int:
    group = metadata.row_group(0)
    cells = sum(group.column(index).num_values for index in range(group.num_columns))
    return max(1, int(_CHUNK_CELLS * group.num_rows // max(1, cells)))


def _plain(column: pa.Array) -> pa.Array:
    plain = column.cast(_plain_type(column.type))
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring(plain, " ", "T")
    return plain


def _plain_type(kind: pa.DataType) -> pa.DataType:
    types = pa.types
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
    if types.is_floating(kind):
        return pa.float64()
    return pa.string() if types.is_temporal(kind) or types.is_decimal(kind) else kind
