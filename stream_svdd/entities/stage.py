"""The stage before scoring, which remembers each entity."""

import time

import numpy as np

from stream_svdd.arrays import Floats, Ints
from stream_svdd.detector import Detector
from stream_svdd.entities import temporal
from stream_svdd.entities.store import Store
from stream_svdd.features.cells import Cells, compact
from stream_svdd.features.derived import TEMPORAL, is_derived
from stream_svdd.features.encoder import read_numbers
from stream_svdd.features.fields import holds_numbers, present
from stream_svdd.features.roles import Roles
from stream_svdd.features.table import Table

_STATE_BYTES = 2**30
_DAY_MS = 86_400_000


class Stage:
    """Derives columns for a batch. It must see each event once, in the order of its partition."""

    def __init__(self, roles: Roles) -> None:
        self.roles = roles
        self._names: list[str] = []
        self._store: Store | None = None

    @property
    def active(self) -> bool:
        return self.roles.time is not None

    def follow(self, detector: Detector) -> None:
        """Track the numbers that this detector reads, and those only."""
        self._track([name for name in detector.encoder.numbers if not is_derived(name)])

    def extend(self, table: Table) -> Table:
        """Add the derived columns to the next rows of a file."""
        if not self.active:
            return table
        entities = self.roles.entities(table) if self.roles.entity else None
        return table.beside(
            self.derive(table, np.zeros(table.rows, np.int64), self.roles.times_ms(table), entities)
        )

    def derive(
        self, table: Table, partitions: Ints, times_ms: Floats, entities: Cells | None
    ) -> dict[str, Cells]:
        if self._store is None:
            columns = self.roles.features(table).columns.items()
            self._track([name for name, cells in columns if holds_numbers(present(compact(cells)))])
        assert self._store is not None
        groups = self._store.group(partitions, entities)
        numbers = read_numbers(table, self._names)[0][groups.order]
        believable_ms = np.where(times_ms < time.time() * 1000 + _DAY_MS, times_ms, np.nan)
        derived: dict[str, Cells] = dict(temporal.calendar(times_ms))
        for suffix, block in zip(
            TEMPORAL, temporal.derive(self._store, groups, numbers, believable_ms[groups.order]), strict=True
        ):
            unsorted = np.empty_like(block, order="F")
            unsorted[groups.order] = block
            derived |= {name + suffix: column for name, column in zip(self._names, unsorted.T, strict=True)}
        return derived

    def _track(self, names: list[str]) -> None:
        if self._store is None or names != self._names:
            blanks = temporal.blanks(len(names))
            self._names, self._store = (
                names,
                Store(_STATE_BYTES // sum(b.nbytes for b in blanks.values()), blanks),
            )
