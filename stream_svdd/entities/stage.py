"""The stage before scoring, which remembers each entity."""

import time

import numpy as np

from stream_svdd.arrays import Floats, Ints
from stream_svdd.batch import Batch
from stream_svdd.entities import spheres, temporal
from stream_svdd.entities.store import Store
from stream_svdd.features.cells import Cells, compact, present
from stream_svdd.features.derived import CENTRE, NOISE, SPREAD, STEADY, TEMPORAL
from stream_svdd.features.encoder import read_numbers
from stream_svdd.features.fields import holds_numbers
from stream_svdd.features.roles import Roles

_DAY_MS = 86_400_000
_PIECE = 20_000
_OF_CHANGES = "change_"


class Stage:
    """Derives columns for a batch. It should see each event once, in the order of its partition."""

    def __init__(self, roles: Roles, hold_events: int) -> None:
        self.names: list[str] = []
        """The numbers that it tracks."""
        self.store: Store | None = None
        self._roles, self._hold_events = roles, hold_events

    def track(self, names: list[str]) -> None:
        """Keep what is known of the fields that stay."""
        if not (self._roles.time or self._roles.entity) or (self.store is not None and names == self.names):
            return
        blanks = temporal.blanks(len(names)) if self._roles.time else {}
        blanks |= spheres.blanks(len(names)) if self._roles.entity else {}
        blanks |= spheres.blanks(len(names), _OF_CHANGES) if self._roles.entity and self._roles.time else {}
        if self.store is None:
            self.store = Store(blanks, self._roles.entity_bytes)
        else:
            self.store.reshape(blanks, [self.names.index(n) if n in self.names else -1 for n in names])
        self.names = names

    def derive(self, batch: Batch) -> dict[str, Cells]:
        roles, table = self._roles, batch.table
        if not (roles.time or roles.entity) or table.rows == 0:
            return {}
        if self.store is None:  # there is no model yet to say which fields are numbers
            columns = [
                c for c in roles.features(table).columns.items() if roles.types.get(c[0]) != "category"
            ]
            self.track([name for name, cells in columns if holds_numbers(present(compact(cells)))])
        assert self.store is not None
        suffixes = (*(TEMPORAL if roles.time else ()), *((CENTRE, SPREAD) if roles.entity else ()))
        suffixes += (NOISE,) if roles.entity and roles.time else ()
        blocks = np.empty((len(suffixes), table.rows, len(self.names)))
        numbers, step = read_numbers(table, self.names)[0], min(_PIECE, self.store.capacity // 2)
        rows, steady = np.arange(table.rows), np.empty(table.rows)
        for start in range(0, table.rows, step):
            self._fill(self.store, blocks, steady, batch, numbers, rows[start : start + step])
        derived = temporal.calendar(batch.times_ms(rows)) | {STEADY: steady} if roles.time else {}
        for suffix, block in zip(suffixes, blocks, strict=True):
            derived |= {name + suffix: column for name, column in zip(self.names, block.T, strict=True)}
        return derived

    def _fill(
        self, store: Store, blocks: Floats, steady: Floats, batch: Batch, numbers: Floats, rows: Ints
    ) -> None:
        entities = batch.entities(rows) if self._roles.entity else None
        groups = store.group(batch.partitions[rows], entities)
        rows = rows[groups.order]
        values = np.ascontiguousarray(numbers[rows])
        results: list[Floats] = []
        if self._roles.time:
            times_ms = batch.times_ms(rows)
            believable_ms = np.where(times_ms < time.time() * 1000 + _DAY_MS, times_ms, np.nan)
            columns, steady[rows] = temporal.derive(store, groups, values, believable_ms)
            results.extend(columns)
        if entities is not None:
            values[np.equal(entities, np.array(None))[groups.order]] = np.nan  # nobody's events get no sphere
            results += spheres.derive(store, groups, values, self._hold_events)
            if self._roles.time:
                changes = np.where(np.isnan(values), np.nan, results[0])
                results.append(
                    np.hypot(*spheres.derive(store, groups, changes, self._hold_events, _OF_CHANGES))
                )
        for block, result in zip(blocks, results, strict=True):
            block[rows] = result
