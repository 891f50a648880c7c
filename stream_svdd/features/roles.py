"""Fields that are there for something other than to be learned."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from stream_svdd.arrays import Floats
from stream_svdd.features.cells import MAX_TEXT, Cells, objects
from stream_svdd.features.clock import read_times
from stream_svdd.features.table import Table

KEY = "@key"
"""As the entity: the Kafka record's key."""


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The fields that the user has named. None of them is a feature."""

    ignore: Collection[str] = ()
    label: str | None = None
    entity: str | None = None
    time: str | None = None

    @property
    def names(self) -> list[str]:
        return [*self.ignore, *(name for name in (self.label, self.entity, self.time) if name)]

    def features(self, table: Table) -> Table:
        return table.without(self.names) if self.names else table

    def entities(self, table: Table) -> Cells:
        """Each row's entity as text, or ``None``."""
        if not self.entity:
            return np.full(table.rows, None)
        return objects(
            [cell[:MAX_TEXT] if type(cell) is str else _spell(cell) for cell in table.column(self.entity)]
        )

    def times_ms(self, table: Table) -> Floats:
        return read_times(table.column(self.time)) if self.time else np.full(table.rows, np.nan)


def _spell(cell: object) -> str | None:
    """A file gives a whole number as a float, and JSON as an integer; both name the same entity."""
    if isinstance(cell, float):
        return None if cell != cell else str(int(cell) if cell.is_integer() else cell)
    return str(cell).lower()[:MAX_TEXT] if isinstance(cell, int) else None
