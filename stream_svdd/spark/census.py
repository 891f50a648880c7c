"""The second pass: the encoder, from counts over every row that may be learned, and where k-means starts."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from stream_svdd.arrays import Floats, Ints, Mask, Points
from stream_svdd.detector import complete
from stream_svdd.features.categories import MISSING, Category
from stream_svdd.features.cells import Cells, meaning
from stream_svdd.features.encoder import Encoder
from stream_svdd.features.fields import MAX_CATEGORIES, unseen_share
from stream_svdd.features.prototypes import Prototypes
from stream_svdd.features.table import Table
from stream_svdd.models import ELTRecipe
from stream_svdd.models.clustering import Outline
from stream_svdd.spark import distributions
from stream_svdd.spark.passes import Batches, Summary, fold, task_rng
from stream_svdd.spark.source import Reader, Source
from stream_svdd.spark.survey import Survey
from stream_svdd.training import FIT_ROWS, Training

_HOLD_OUT_BELOW = 200_000  # with more rows, no single one moves its sphere enough to flatter the calibration


@dataclass(frozen=True)
class Census:
    encoder: Encoder
    prototypes: Prototypes
    outline: Outline
    outlined_rows: int
    admitted_rows: int

    def encode(self, table: Table) -> Points:
        points = self.encoder.encode(table)[0]
        complete(points, np.isnan(points), self.prototypes)
        return points


@dataclass(frozen=True)
class Split:
    """Gives each row its uses, the same in every pass."""

    reader: Reader
    survey: Survey
    seed: int

    def tables(self, batches: Batches) -> Iterator[tuple[Table, Floats, list[Ints], Mask, Mask]]:
        """Each table with its numbers and codes, the rows to fit, and the rows to calibrate on."""
        rng, rows = task_rng(self.seed, 1), self.survey.admitted_rows
        run = int(np.clip(rows / 400, 1, 250))  # a sensor's neighbouring readings are near copies
        for table in self.reader.tables(batches):
            numbers, codes, admitted = self.survey.read(table)
            if rows < _HOLD_OUT_BELOW:
                held = np.repeat(rng.random(table.rows // run + 1) < 0.25, run)[: table.rows]
                yield table, numbers, codes, admitted & ~held, admitted & held
            else:
                yield table, numbers, codes, admitted, admitted


@dataclass(frozen=True)
class _Names:
    """How often each category has each value. A long tail of values is cut off."""

    counts: list[Counter[str | float]]

    def __add__(self, other: "_Names") -> "_Names":
        sums = (mine + theirs for mine, theirs in zip(self.counts, other.counts, strict=True))
        return _Names([Counter(dict(counts.most_common(2 * MAX_CATEGORIES))) for counts in sums])


def census(source: Source, split: Split, training: Training, recipe: ELTRecipe) -> Census:
    return fold(source.frame, partial(_count, split), partial(_conclude, split.survey, training, recipe))


def _count(split: Split, batches: Batches) -> Iterator[Summary]:
    survey, rng = split.survey, task_rng(split.seed, 2)
    for table, numbers, codes, fitted, judged in split.tables(batches):
        admitted = fitted | judged
        names = [
            _count_names(category, table.column(category.name)[admitted], known[admitted])
            for category, known in zip(survey.categories, codes, strict=True)
        ]
        sample = table.take(fitted & (rng.random(table.rows) < FIT_ROWS / survey.admitted_rows))
        pieces = [sample.compact()] if sample.rows else []
        yield int(admitted.sum()), distributions.ranks(survey.marks, numbers[admitted]), _Names(names), pieces


def _count_names(category: Category, cells: Cells, codes: Ints) -> Counter[str | float]:
    known = np.bincount(codes[codes >= 0], minlength=len(category.values)).tolist()
    others = map(meaning, cells[(codes < 0) & (codes != MISSING)])
    return Counter(dict(zip(category.values, known, strict=True))) + Counter(
        v for v in others if v is not None
    )


def _conclude(
    survey: Survey,
    training: Training,
    recipe: ELTRecipe,
    rows: int,
    ranks: Ints,
    names: _Names,
    pieces: list[Table],
) -> Census:
    categories = []
    for name, counts in zip(survey.fields.categories, names.counts, strict=True):
        new = max(survey.turnovers[name], unseen_share(counts.values()))
        categories.append(Category.of_counts(name, counts, new, training.false_alarm_rate))
    encoder = Encoder.of_values(survey.fields, distributions.quantiles(survey.marks, ranks), categories)
    points = encoder.encode(Table.concat(pieces))[0]
    prototypes = Prototypes.fit(points, np.random.default_rng(training.seed))
    complete(points, np.isnan(points), prototypes)
    return Census(encoder, prototypes, recipe.outline(points, training.seed)[0], len(points), rows)
