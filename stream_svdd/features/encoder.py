"""A table to the points that a model sees."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stream_svdd.arrays import Floats, Ints, Points
from stream_svdd.features.categories import MISSING, UNSEEN, WRONG_TYPE, Category
from stream_svdd.features.cells import to_numbers
from stream_svdd.features.derived import CALENDAR, CHANGE, RECENT, SWING, source
from stream_svdd.features.fields import Fields
from stream_svdd.features.scaling import Scaler
from stream_svdd.features.table import Table

_HEIGHT = 2.0  # two categories lie about three standard deviations apart
_LEAST_WEIGHT = 0.15


@dataclass(frozen=True)
class Encoder:
    """Scaled numbers come first, then each category's columns. Missing values stay NaN."""

    numbers: list[str]
    scaler: Scaler
    weights: Points
    """Each number's, applied after scaling."""
    categories: list[Category]

    @classmethod
    def fit(cls, table: Table, fields: Fields, false_alarm_rate: float) -> Self:
        categories = [Category.fit(name, table.column(name), false_alarm_rate) for name in fields.categories]
        return cls.of_values(fields, read_numbers(table, fields.numbers)[0], categories)

    @classmethod
    def of_values(cls, fields: Fields, values: Floats, categories: list[Category]) -> Self:
        """Each column of ``values`` is read alone, so evenly spaced quantiles do as well as rows."""
        usable = np.isfinite(values).sum(axis=0) > 0
        numbers = [name for name, ok in zip(fields.numbers, usable, strict=True) if ok]
        scaler = Scaler.fit(values[:, usable], categories=len(categories))
        return cls(numbers, scaler, _weights(numbers, scaler, fields.by_entity), categories)

    @cached_property
    def names(self) -> list[str]:
        return [*self.numbers, *(category.name for category in self.categories)]

    @cached_property
    def columns_of(self) -> dict[str, Ints]:
        """The columns that come from each of the user's fields. A number's own comes first."""
        owners = [*map(source, self.numbers), *(c.name for c in self.categories for _ in range(c.width))]
        columns: dict[str, list[int]] = {}
        for column, owner in enumerate(owners):
            columns.setdefault(owner, []).append(column)
        return {name: np.array(found) for name, found in columns.items() if name not in CALENDAR}

    @cached_property
    def grouping(self) -> tuple[Ints, Ints, Ints]:
        """``columns_of`` end to end, where each field starts in that, and each column's field or -1."""
        groups = list(self.columns_of.values())
        field_of = np.full(len(self.numbers) + sum(category.width for category in self.categories), -1)
        for field, columns in enumerate(groups):
            field_of[columns] = field
        return np.concatenate(groups), np.cumsum([0, *map(len, groups[:-1])]), field_of

    @cached_property
    def steps(self) -> Floats:
        """For each number, a change that is too small to matter."""
        origin = np.zeros((1, len(self.numbers)), np.float32)
        steps: Floats = (self.scaler.inverse(origin + np.float32(0.05)) - self.scaler.inverse(origin))[0]
        return steps

    def decode(self, points: Points) -> Floats:
        """The numbers of these points, in the user's units."""
        return self.scaler.inverse(points[:, : len(self.numbers)] / self.weights)

    def unbend(self, points: Points) -> Floats:
        """Undo the scaler's compression, so that a gap far out counts as much as one in the bulk."""
        units = np.clip((self.decode(points) - self.scaler.centre) / self.scaler.spread, -1e12, 1e12)
        return np.hstack([units * self.weights, points[:, len(self.numbers) :]])

    def encode(self, table: Table) -> tuple[Points, dict[str, int]]:
        """Also count, by field, the values of the wrong type, which are encoded as missing."""
        values, wrong = read_numbers(table, self.numbers)
        parts = [self.scaler.transform(values) * self.weights]
        for category, vectors in zip(self.categories, self._vectors, strict=True):
            codes = category.codes(table.column(category.name))
            if count := int(np.count_nonzero(codes == WRONG_TYPE)):
                wrong[category.name] = count
            parts.append(vectors.take(codes, axis=0))
        return (np.concatenate(parts, axis=1) if self.categories else parts[0]), wrong

    @cached_property
    def _vectors(self) -> list[Points]:
        """For each category, a row for each code. Negative codes count from the end."""
        # Well outside the bulk, whose radius grows with the root of the number of fields.
        far = 6 + 3 * np.sqrt(len(self.names))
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


def _weights(numbers: list[str], scaler: Scaler, by_entity: bool) -> Points:
    """A level that wanders will soon leave its past range, so it counts for less than one that never has."""
    spreads = dict(zip(numbers, scaler.spread.tolist(), strict=True))
    weights = np.ones(len(numbers), np.float32)
    for column, name in enumerate(numbers):
        level = name.removesuffix(RECENT)
        # Relative to an entity, a swing has the unit of a change, and not that of a level.
        short, long = (level + CHANGE, level + SWING) if by_entity else (level + SWING, level)
        if short in spreads and long in spreads:
            weights[column] = np.clip(spreads[short] / spreads[long], _LEAST_WEIGHT, 1)
    return weights


def read_numbers(table: Table, names: list[str]) -> tuple[Floats, dict[str, int]]:
    """These fields as an ``(n, len(names))`` array, and the count of wrong types in each that has any."""
    with suppress(ValueError, TypeError, OverflowError):
        return np.array(list(map(table.column, names)), np.float64).reshape(len(names), table.rows).T, {}
    values = np.empty((len(names), table.rows))
    wrong: dict[str, int] = {}
    for index, name in enumerate(names):
        values[index], count = to_numbers(table.column(name))
        if count:
            wrong[name] = count
    return values.T, wrong
