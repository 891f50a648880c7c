"""The first pass: which fields to use, and which rows may be learned. A local fit samples for both too."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from stream_svdd.arrays import Floats, Ints, Mask
from stream_svdd.entities.temporal import unlearnable
from stream_svdd.errors import UserError
from stream_svdd.features.categories import Category
from stream_svdd.features.encoder import read_numbers
from stream_svdd.features.fields import COUNTER, TIMESTAMP, Fields, find_fields
from stream_svdd.features.relative import find_floors, relative
from stream_svdd.features.table import Table
from stream_svdd.screen import Screen
from stream_svdd.spark import distributions
from stream_svdd.spark.passes import Batches, Summary, fold, task_rng
from stream_svdd.spark.source import TIME, Reader, Source
from stream_svdd.training import Training, check_admitted, check_fields, fields_by_entity

_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 4_000_000
_FIRST_ROWS = 2000


@dataclass(frozen=True)
class Survey:
    fields: Fields
    categories: list[Category]
    """As far as the sample shows them."""
    screen: Screen | None
    marks: Floats
    admitted_rows: float
    """An estimate."""
    own_fields: Fields | None
    """Those of a second model, for rows relative to their entity."""
    floors: dict[str, float]

    def read(self, table: Table) -> tuple[Floats, list[Ints], Mask]:
        """The numbers, each category's codes, and which rows may be learned."""
        numbers, codes = _readings(table, self.fields, self.categories)
        return (
            numbers,
            codes,
            self.screen.admits(numbers, codes) if self.screen else np.ones(table.rows, bool),
        )


def survey(source: Source, training: Training, fields: Fields | None = None) -> Survey:
    """``fields`` replaces the guess at which to use."""
    sample = partial(_sample, source.reader, source.rows, training)
    return fold(source.frame, sample, partial(_conclude, training, fields))


def _sample(reader: Reader, total: int, training: Training, batches: Batches) -> Iterator[Summary]:
    rng, pieces, rows, rising = task_rng(training.seed), list[Table](), 0, list[tuple[str, str]]()
    for table in reader.tables(batches):
        if rows == 0 and reader.floors is None:  # only neighbouring rows show a counter
            left_out = find_fields(table.take(slice(_FIRST_ROWS)), training.roles.types).left_out
            rising = [(name, why) for name, why in left_out.items() if why in (COUNTER, TIMESTAMP)]
        share = min(_SAMPLE_ROWS, _SAMPLE_CELLS / max(len(table.columns), 1)) / total
        pieces.append(table.take(rng.random(table.rows) < share).compact())
        rows += table.rows
    if rows:
        yield rows, [Table.concat(pieces)], Counter(dict.fromkeys(rising, rows))


def _conclude(
    training: Training, fields: Fields | None, rows: int, pieces: list[Table], votes: Counter[tuple[str, str]]
) -> Survey:
    rng = np.random.default_rng(training.seed)
    table = Table.concat(pieces)
    # Partitions come in no order that means anything, and one for each country would pass for turnover.
    table = table.take(rng.permutation(table.rows))
    if fields is None:
        rising = {name: why for (name, why), count in votes.items() if count >= 0.9 * rows}
        fields = _choose_fields(table, rising, training)
    categories = [Category.fit(name, table.column(name), 0) for name in fields.categories]
    numbers, codes = _readings(table, fields, categories)
    screen = None if training.all_normal else Screen.fit(numbers, codes, rng, by_entity=fields.by_entity)
    numbers = numbers[screen.admits(numbers, codes)] if screen else numbers
    check_admitted(len(numbers))
    marks = distributions.marks(numbers)
    own_fields = fields_by_entity(fields, table, len(relative(table)[0]))
    return Survey(
        fields, categories, screen, marks, rows * len(numbers) / table.rows, own_fields, find_floors(table)
    )


def _choose_fields(table: Table, rising: dict[str, str], training: Training) -> Fields:
    times_ms, time = table.column(TIME), training.roles.time
    if time and np.isnan(times_ms).mean() > 0.5:
        raise UserError(f"the time field {time!r} holds neither ISO 8601 nor epoch times")
    fields = find_fields(table.without([TIME, *rising, *unlearnable(times_ms)]), training.roles.types)
    fields.left_out.update(rising)
    check_fields(fields)
    return fields


def _readings(table: Table, fields: Fields, categories: list[Category]) -> tuple[Floats, list[Ints]]:
    return read_numbers(table, fields.numbers)[0], [c.codes(table.column(c.name)) for c in categories]
