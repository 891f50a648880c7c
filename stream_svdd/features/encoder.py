"""A table to the points that a model sees."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stream_svdd.arrays import Floats, Ints, Points
from stream_svdd.features.categories import MISSING, UNSEEN, WRONG_TYPE, Category
from stream_svdd.features.cells import to_numbers
from stream_svdd.features.fields import Fields
from stream_svdd.features.scaling import Scaler
from stream_svdd.features.table import Table

_HEIGHT = 2.0  # two categories lie about three standard deviations apart


@dataclass(frozen=True)
class Encoder:
    """Scaled numbers come first, then each category's columns. Missing values stay NaN."""

    numbers: list[str]
    scaler: Scaler
    categories: list[Category]

    @classmethod
    def fit(cls, table: Table, fields: Fields, false_alarm_rate: float) -> Self:
        values = read_numbers(table, fields.numbers)[0]
        usable = np.isfinite(values).sum(axis=0) > 0
        numbers = [name for name, ok in zip(fields.numbers, usable, strict=True) if ok]
        categories = [Category.fit(name, table.column(name), false_alarm_rate) for name in fields.categories]
        return cls(numbers, Scaler.fit(values[:, usable]), categories)

    @cached_property
    def names(self) -> list[str]:
        return [*self.numbers, *(category.name for category in self.categories)]

    @cached_property
    def widths(self) -> Ints:
        """How many columns each field takes."""
        return np.array([1] * len(self.numbers) + [category.width for category in self.categories], np.int64)

    def encode(self, table: Table) -> tuple[Points, dict[str, int]]:
        """Also count, by field, the values of the wrong type, which are encoded as missing."""
        values, wrong = read_numbers(table, self.numbers)
        parts = [self.scaler.transform(values)]
        for category, vectors in zip(self.categories, self._vectors, strict=True):
            codes = category.codes(table.column(category.name))
            if count := int(np.count_nonzero(codes == WRONG_TYPE)):
                wrong[category.name] = count
            parts.append(vectors[codes])
        return (np.hstack(parts) if self.categories else parts[0]), wrong

    @cached_property
    def _vectors(self) -> list[Points]:
        """For each category, a row for each code. Negative codes count from the end."""
        # Well outside the bulk, whose radius grows with the root of the number of fields.
        far = 20 + 4 * np.sqrt(len(self.names))
        tables = []
        for category in self.categories:
            last = category.width - 1
            vectors = np.zeros((len(category.values) - WRONG_TYPE, category.width), np.float32)
            places = np.arange(len(category.values))
            vectors[places, np.minimum(places, last)] = _HEIGHT
            vectors[UNSEEN, last] = far if category.closed else _HEIGHT
            vectors[[MISSING, WRONG_TYPE]] = np.nan
            if not category.closed and len(category.values) == last:
                vectors[UNSEEN] = np.nan  # no row ever used the last column, so it would alert
            tables.append(vectors)
        return tables


def read_numbers(table: Table, names: list[str]) -> tuple[Floats, dict[str, int]]:
    """These fields as an ``(n, len(names))`` array, and the count of wrong types in each that has any."""
    values = np.empty((len(names), table.rows))
    wrong: dict[str, int] = {}
    for index, name in enumerate(names):
        values[index], count = to_numbers(table.column(name))
        if count:
            wrong[name] = count
    return values.T, wrong
