"""Fields that are there for something other than to be learned."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from stream_svdd.arrays import Floats
from stream_svdd.features.cells import Cells, compact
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
        return compact(table.column(self.entity)) if self.entity else np.full(table.rows, np.nan)

    def times_ms(self, table: Table) -> Floats:
        return read_times(table.column(self.time)) if self.time else np.full(table.rows, np.nan)
