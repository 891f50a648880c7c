"""Events on their way to a verdict, from Kafka or from a file."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from stream_svdd.arrays import Floats, Ints
from stream_svdd.features.cells import Cells
from stream_svdd.features.roles import Roles
from stream_svdd.features.table import Table


class Batch(Protocol):
    """Costly details are asked for only on the rows that need them."""

    @property
    def table(self) -> Table:
        """At least the fields that the serving model reads."""

    @property
    def partitions(self) -> Ints: ...

    @property
    def offsets(self) -> Ints: ...

    def times_ms(self, rows: Ints) -> Floats: ...

    def entities(self, rows: Ints) -> Cells: ...

    def whole(self, rows: Ints) -> Table:
        """Every field."""


@dataclass(frozen=True)
class FileBatch:
    """A file is one partition, and a row's number is its offset."""

    table: Table
    roles: Roles
    first: int

    @property
    def partitions(self) -> Ints:
        return np.zeros(self.table.rows, np.int64)

    @property
    def offsets(self) -> Ints:
        return np.arange(self.first, self.first + self.table.rows)

    def times_ms(self, rows: Ints) -> Floats:
        return self._times_ms[rows]

    def entities(self, rows: Ints) -> Cells:
        return self.roles.entities(self.table, rows)

    def whole(self, rows: Ints) -> Table:
        return self.table.take(rows)

    @cached_property
    def _times_ms(self) -> Floats:
        """A row with no time takes that of the row before it, or else of the first that has one."""
        times = self.roles.times_ms(self.table)
        known = np.flatnonzero(~np.isnan(times))
        if 0 < len(known) < len(times):
            times = times[known[np.maximum(np.searchsorted(known, np.arange(len(times)), "right") - 1, 0)]]
        return times
