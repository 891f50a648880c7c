"""The roles that the user gives to fields."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from stream_svdd.arrays import Floats, Ints
from stream_svdd.features.cells import MAX_TEXT, Cells, objects
from stream_svdd.features.clock import read_times
from stream_svdd.features.table import Table, is_within

KEY = "@key"
"""As the entity: the Kafka record's key."""


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What the user has said about fields."""

    ignore: Collection[str] = ()
    label: str | None = None
    entity: str | None = None
    time: str | None = None
    use: Collection[str] = ()
    """If there are any, the only fields to learn."""
    types: Mapping[str, str] = field(default_factory=dict)
    """Whether a field is a "number" or a "category", where the guess is not wanted."""
    entity_bytes: int = 2**30
    """The most memory that entities may take."""

    @property
    def names(self) -> list[str]:
        """Every field that is named."""
        return [name for name in (*self._not_features, *self.use, *self.types) if name != KEY]

    @property
    def _not_features(self) -> list[str]:
        return [*self.ignore, *(name for name in (self.label, self.entity, self.time) if name)]

    def features(self, table: Table) -> Table:
        if self.use:
            table = Table(
                {n: cells for n, cells in table.columns.items() if is_within(n, self.use)}, table.rows
            )
        return table.without(self._not_features) if self._not_features else table

    def entities(self, table: Table, rows: Ints | slice = slice(None)) -> Cells:
        """Each row's entity as text, or ``None``."""
        if not self.entity:
            return np.full(table.rows, None)[rows]
        cells = table.column(self.entity)[rows]
        types = set(map(type, cells))
        if types == {str} and max(map(len, cells)) <= MAX_TEXT:
            return cells
        return objects(list(map(str if types == {int} else _spell, cells)))

    def times_ms(self, table: Table) -> Floats:
        return read_times(table.column(self.time)) if self.time else np.full(table.rows, np.nan)


def _spell(cell: object) -> str | None:
    """A file gives a whole number as a float, and JSON as an integer; both name the same entity."""
    if isinstance(cell, str):
        return cell[:MAX_TEXT]
    if isinstance(cell, float):
        return None if cell != cell else str(int(cell) if cell.is_integer() else cell)
    return str(cell).lower() if isinstance(cell, int) else None
