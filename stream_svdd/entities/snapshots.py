"""A partition's entities as records, so that its next owner can carry on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stream_svdd.entities.stage import Stage
from stream_svdd.entities.store import carry_over
from stream_svdd.entities.temporal import STATE as TEMPORAL_STATE
from stream_svdd.features.cells import Cells


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """Some of one partition's entities."""

    partition: int
    next_offset: int
    """The state is that of just before this offset."""
    entity: str | None
    names: list[str]
    arrays: dict[str, Cells]
    """Flattened, an entity after another."""


def pieces(stage: Stage, partition: int, room: int) -> Iterator[dict[str, Cells]]:
    """Walk a partition's entities in pieces of under ``room`` bytes. Scoring may go on between two pieces."""
    store = stage.store
    if store is None:
        return
    slots = np.flatnonzero(store["partition"] == partition)
    while len(slots) and stage.store is store:
        count = max((room - 1000 - sum(4 * len(name) for name in stage.names)) // store.entity_bytes, 1)
        taken, slots = slots[:count], slots[count:]
        taken = taken[store["partition"][taken] == partition]
        yield {
            name: store[name][taken].ravel() for name in store.blanks if name not in ("partition", "used_at")
        }


def restore(stage: Stage, snapshot: Snapshot, resume_at: int | None) -> None:
    """An entity's normal is good at any age. Its last few values are good only if no event came between."""
    store, stored = stage.store, snapshot.arrays
    if store is None or not len(stored["key"]):
        return
    keys, rows = np.unique(stored["key"], return_index=True)
    sources = [snapshot.names.index(name) if name in snapshot.names else -1 for name in stage.names]
    for start in range(0, len(keys), store.capacity // 2):
        part = slice(start, start + store.capacity // 2)
        slots = store.claim(keys[part], np.full(len(keys[part]), snapshot.partition))
        store["used_at"][slots] = store.clock
        for name in stored.keys() & store.blanks.keys():
            if name not in TEMPORAL_STATE or snapshot.next_offset == resume_at:
                blank = store.blanks[name]
                shape = (len(blank), len(snapshot.names)) if blank.ndim == 2 else blank.shape
                values = stored[name].reshape(len(stored["key"]), *shape)[rows[part]]
                store[name][slots] = carry_over(values, blank, sources)
