"""Rows of state, one for each entity of each partition, in arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from stream_svdd.arrays import Ints, Mask
from stream_svdd.features.cells import Cells

_EVICTED_SHARE = 0.1  # at a time, so that the search for them is rare
_HALF_LIFE = 4  # in events for each place in the store: an entity that long unseen counts for half


@dataclass(frozen=True)
class Groups:
    """A batch's rows, sorted by entity and otherwise kept in order."""

    order: Ints
    slots: Ints
    """Each entity's row in the store."""
    sizes: Ints

    @property
    def of_rows(self) -> Ints:
        """For each sorted row, the index of its entity."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def ranks(self) -> Ints:
        """For each sorted row, how many rows of its entity come before it."""
        ranks: Ints = np.arange(len(self.order)) - np.repeat(self.sizes.cumsum() - self.sizes, self.sizes)
        return ranks


def carry_over(state: NDArray[Any], blank: NDArray[Any], sources: list[int]) -> NDArray[Any]:
    """Lay state out for other fields. Those whose source is -1 start blank."""
    if blank.ndim < 2:
        return state
    moved, kept = np.empty((len(state), *blank.shape)), np.flatnonzero(np.array(sources) >= 0)
    moved[:] = blank
    moved[:, :, kept] = state[:, :, np.array(sources, np.int64)[kept]]
    return moved


class Store:
    """Entities are known by a 64-bit hash. When it is full, the least used make room."""

    def __init__(self, blanks: dict[str, NDArray[Any]], most_bytes: int) -> None:
        """``blanks`` is the state of a new entity. A 2-D array has a column for each field."""
        zero = np.array(0)
        self._most_bytes = most_bytes
        self.blanks = {"key": zero, "partition": zero - 1, "uses": zero, "used_at": zero, **blanks}
        self.arrays = {name: np.empty((0, *blank.shape), blank.dtype) for name, blank in self.blanks.items()}
        self.clock = 0
        """Counts events."""
        self._keys, self._slots, self._free = np.empty((3, 0), np.int64)

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.arrays[name]

    @property
    def entity_bytes(self) -> int:
        return sum(blank.nbytes for blank in self.blanks.values())

    @property
    def capacity(self) -> int:
        return max(self._most_bytes // self.entity_bytes, 4)

    def reshape(self, blanks: dict[str, NDArray[Any]], sources: list[int]) -> None:
        """Change the fields. ``sources`` has each one's old column, or -1."""
        self.blanks |= blanks
        self.arrays |= {name: carry_over(self[name], blank, sources) for name, blank in blanks.items()}

    def group(self, partitions: Ints, entities: Cells | None) -> Groups:
        """Find or make a slot for each row's entity. A batch must be smaller than half the capacity."""
        keys = partitions.copy()
        if entities is not None:
            texts = map(str.encode, map(str, entities))
            keys ^= np.fromiter(map(xxh3_64_intdigest, texts), np.uint64, len(keys)).view(np.int64)
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=~keys[order[:1]]))
        slots = self.claim(keys[order[starts]], partitions[order[starts]])
        sizes = np.diff(starts, append=len(keys))
        self.clock += len(keys)
        self["uses"][slots] += sizes
        self["used_at"][slots] = self.clock
        return Groups(order, slots, sizes)

    def claim(self, keys: Ints, partitions: Ints) -> Ints:
        """The slots of these sorted, distinct keys, blank if they are new."""
        places, known = self._search(keys)
        new = int(np.count_nonzero(~known))
        if len(self) + new > self.capacity:
            self._evict(len(self) + new - self.capacity, spared=self._slots[places[known]])
            places, known = self._search(keys)
        slots = np.empty(len(keys), np.int64)
        slots[known] = self._slots[places[known]]
        if new:
            slots[~known] = fresh = self._allocate(new)
            for name, blank in self.blanks.items():
                self[name][fresh] = blank
            self["key"][fresh], self["partition"][fresh] = keys[~known], partitions[~known]
            self._keys = np.insert(self._keys, places[~known], keys[~known])
            self._slots = np.insert(self._slots, places[~known], fresh)
        return slots

    def drop(self, partitions: Iterable[int]) -> None:
        self._release(np.isin(self["partition"][self._slots], list(partitions)))

    def _search(self, keys: Ints) -> tuple[Ints, Mask]:
        places = np.searchsorted(self._keys, keys)
        known = places < len(self)
        known[known] = self._keys[places[known]] == keys[known]
        return places, known

    def _allocate(self, count: int) -> Ints:
        size = len(self["key"])
        if count > len(self._free):
            grown = max(size + count - len(self._free), min(size * 9 // 8, self.capacity))
            for array in self.arrays.values():
                array.resize((grown, *array.shape[1:]), refcheck=False)  # in place, so never two copies
            self["partition"][size:] = -1
            self._free = np.concatenate([self._free, np.arange(size, grown)])
        taken, self._free = self._free[:count], self._free[count:]
        return taken

    def _evict(self, needed: int, spared: Ints) -> None:
        worth = np.log2(1 + np.minimum(self["uses"], 1000)) + self["used_at"] / (_HALF_LIFE * self.capacity)
        worth[spared] = np.inf
        count = min(max(needed, int(_EVICTED_SHARE * self.capacity)), len(self) - len(spared))
        gone = np.zeros(len(self), dtype=bool)
        gone[np.argpartition(worth[self._slots], count - 1)[:count]] = True
        self._release(gone)

    def _release(self, gone: Mask) -> None:
        self["partition"][self._slots[gone]] = -1
        self._free = np.concatenate([self._free, self._slots[gone]])
        self._keys, self._slots = self._keys[~gone], self._slots[~gone]
