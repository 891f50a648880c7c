"""The first pass: which fields to use, and which rows may be learned. A local fit samples for both too."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from stream_svdd.arrays import Floats, Ints, Mask
from stream_svdd.features.categories import Category
from stream_svdd.features.encoder import read_numbers
from stream_svdd.features.fields import Fields
from stream_svdd.features.relative import find_floors, relative
from stream_svdd.features.table import Table
from stream_svdd.screen import Screen
from stream_svdd.spark import distributions
from stream_svdd.spark.arrival import choose_fields
from stream_svdd.spark.passes import Batches, Summary, fold, task_rng
from stream_svdd.spark.source import FILE, Reader, Source
from stream_svdd.training import Training, check_admitted, check_fields, fields_by_entity

_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 4_000_000


@dataclass(frozen=True)
class Survey:
    fields: Fields
    categories: list[Category]
    """As far as the sample shows them."""
    turnovers: dict[str, float]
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


def survey(source: Source, training: Training, first: Survey | None = None) -> Survey:
    """After a ``first`` survey, this one is for its ``own_fields``."""
    sample = partial(_sample, source.reader, source.rows, training.seed)
    return fold(source.frame, sample, partial(_conclude, training, first))


def _sample(reader: Reader, total: int, seed: int, batches: Batches) -> Iterator[Summary]:
    rng, pieces, rows = task_rng(seed), list[Table](), 0
    for table in reader.tables(batches):
        share = min(_SAMPLE_ROWS, _SAMPLE_CELLS / max(len(table.columns), 1)) / total
        piece, rows = table.take(rng.random(table.rows) < share), rows + table.rows
        pieces.append(piece.beside(piece.without([FILE]).compact().columns))
    if rows:
        yield rows, [Table.concat(pieces)]


def _conclude(training: Training, first: Survey | None, rows: int, pieces: list[Table]) -> Survey:
    rng, table = np.random.default_rng(training.seed), Table.concat(pieces)
    if first and first.own_fields:
        fields, turnovers = first.own_fields, first.turnovers
    else:
        fields, turnovers = choose_fields(table, training.roles)
        check_fields(fields)
    categories = [Category.fit(name, table.column(name), 0) for name in fields.categories]
    numbers, codes = _readings(table, fields, categories)
    screen = None if training.all_normal else Screen.fit(numbers, codes, rng, by_entity=fields.by_entity)
    numbers = numbers[screen.admits(numbers, codes)] if screen else numbers
    check_admitted(len(numbers))
    marks = distributions.marks(numbers)
    own_fields = fields_by_entity(fields, table, len(relative(table)[0]))
    return Survey(
        fields,
        categories,
        turnovers,
        screen,
        marks,
        rows * len(numbers) / table.rows,
        own_fields,
        find_floors(table),
    )


def _readings(table: Table, fields: Fields, categories: list[Category]) -> tuple[Floats, list[Ints]]:
    return read_numbers(table, fields.numbers)[0], [c.codes(table.column(c.name)) for c in categories]
