"""A data frame's rows, as the tables that a local fit would see."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, functions

from stream_svdd.batch import FileBatch
from stream_svdd.errors import UserError
from stream_svdd.features.derived import is_derived
from stream_svdd.features.fields import Fields
from stream_svdd.features.relative import floored, relative
from stream_svdd.features.roles import KEY, Roles
from stream_svdd.features.table import Table, is_within, paths_to
from stream_svdd.files import parquet
from stream_svdd.pipeline import Pipeline
from stream_svdd.rules import Rules
from stream_svdd.spark.passes import Batches

TIME, FILE, PLACE = "@time", "@file", "@place"
"""Columns that tell the order of arrival, until a source is ``narrowed``."""
_CHUNK_BYTES = 2**22
_TASK_ROWS = 500_000
_ENTITY_BYTES = 2**25  # the rows come sorted by entity, so a past one need not be remembered


@dataclass(frozen=True)
class Reader:
    """The executors' half of a ``Source``."""

    names: list[str]
    roles: Roles
    hold_events: int
    wanted: list[str] | None = None
    numbers: list[str] | None = None
    floors: dict[str, float] | None = None
    """With these, give only the rows whose entity has a normal of its own, relative to it."""

    def tables(self, batches: Batches) -> Iterator[Table]:
        pipeline = Pipeline(replace(self.roles, entity_bytes=_ENTITY_BYTES), Rules(), self.hold_events)
        if self.numbers is not None:
            pipeline.stage.track(self.numbers)
        for columns in _chunks(batches):
            table = parquet.typed(columns.rename_columns(self.names)).table(self.wanted)
            batch = FileBatch(table, self.roles, 0)
            order = {name: table.columns[name] for name in (FILE, PLACE) if name in table.columns}
            if order and self.roles.time:
                order[TIME] = batch.times_ms(np.arange(table.rows))
            table = pipeline.features(FileBatch(table.without(order), self.roles, 0)).beside(order)
            if self.floors is not None:
                table = relative(floored(table, self.floors))[1]
            if table.rows:
                yield table


@dataclass(frozen=True)
class Source:
    frame: DataFrame
    """Its columns are named by their place, since Spark reads dots, case and back quotes in a name."""
    reader: Reader
    rows: int

    @classmethod
    def of(cls, frame: DataFrame, roles: Roles, hold_events: int) -> Self:
        if roles.entity == KEY:
            raise UserError(f"a data frame has no Kafka keys, so the entity must be a field, not {KEY}")
        names = frame.columns
        frame = frame.toDF(*(f"c{place}" for place in range(len(names))))
        _require(frame.limit(0).toArrow().rename_columns(names), roles.names)
        rows = frame.count()
        entity, time = (_column(frame, names, name) if name else None for name in (roles.entity, roles.time))
        try:
            frame = frame.withColumn("file", functions.input_file_name())
        except AnalysisException:  # a join
            frame = frame.withColumn("file", functions.lit(""))
        frame = frame.withColumn("place", functions.monotonically_increasing_id())
        if keys := [key for key in (entity, time) if key is not None]:
            # What is derived from an entity's past needs its rows together, and in order.
            spread = frame.repartition if roles.entity else frame.repartitionByRange
            frame = spread(rows // _TASK_ROWS + 1, keys[0]).sortWithinPartitions(*keys, "file", "place")
        return cls(frame, Reader([*names, FILE, PLACE], roles, hold_events), rows)

    def narrowed(self, fields: Fields) -> Self:
        """Read only what these fields come from."""
        reader = self.reader
        numbers = [name for name in fields.numbers if not is_derived(name)]
        wanted = [*numbers, *fields.categories, *filter(None, (reader.roles.entity, reader.roles.time))]
        paths = paths_to(wanted)
        kept = {
            old: name for old, name in zip(self.frame.columns, reader.names, strict=True) if name in paths
        }
        narrow = replace(reader, names=list(kept.values()), wanted=wanted, numbers=numbers)
        return replace(self, frame=self.frame.select(*kept), reader=narrow)

    def by_entity(self, floors: dict[str, float]) -> Self:
        return replace(self, reader=replace(self.reader, floors=floors))


def _chunks(batches: Batches) -> Batches:
    """Spark counts a batch in rows, however wide they are."""
    for batch in batches:
        step = max(len(batch) * _CHUNK_BYTES // max(batch.nbytes, 1), 1)
        yield from (batch.slice(start, step) for start in range(0, len(batch), step))


def _require(empty: pa.Table, names: list[str]) -> None:
    while any(map(pa.types.is_struct, empty.schema.types)):
        empty = empty.flatten()
    unopened = [field.name for field in empty.schema if pa.types.is_nested(field.type)]
    known = Table(dict.fromkeys(empty.column_names, np.empty(0)), 0)
    known.require(name for name in names if not is_within(name, unopened))


def _column(frame: DataFrame, names: list[str], field: str) -> Column:
    outer = max((name for name in names if is_within(field, [name])), key=len)
    column = frame[names.index(outer)]
    for key, index in re.findall(r"\.([^.\[]+)|\[(\d+)\]", field.removeprefix(outer)):
        column = column[key] if key else functions.get(column, int(index))
    return column
