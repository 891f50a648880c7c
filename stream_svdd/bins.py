"""Totals along an axis whose extent is not known beforehand, in bounded memory."""

from collections.abc import Mapping

import numpy as np

from stream_svdd.arrays import Floats, Ints


class Bins:
    """Each key has a bin of its own until there are too many, and then neighbours merge in pairs.

    Only bins that hold something exist, so a stray key far from the rest costs the rest no detail.

    >>> bins = Bins(3, {"count": np.add, "highest": np.maximum})
    >>> bins.add(np.array([0, 1, 2, 3, 1000]), count=np.ones(5), highest=np.array([1.0, 9, 2, 3, 4]))
    >>> starts, totals = bins.read()
    >>> starts.tolist(), bins.width, totals["count"].tolist(), totals["highest"].tolist()
    ([0, 2, 1000], 2, [2.0, 2.0, 1.0], [9.0, 3.0, 4.0])
    """

    def __init__(self, most: int, merges: Mapping[str, np.ufunc]) -> None:
        self.width = 1
        self._most, self._merges = most, merges
        self._parts: list[tuple[Ints, dict[str, Floats]]] = []
        self._unmerged = 0

    def add(self, keys: Ints, **values: Floats) -> None:
        self._parts.append((keys, values))
        self._unmerged += len(keys)
        if self._unmerged > self._most:
            self.read()

    def read(self) -> tuple[Ints, dict[str, Floats]]:
        """Each bin's least possible key, rising, and its totals. Something must have been added."""
        keys = np.concatenate([keys for keys, _ in self._parts]) & -self.width
        order = keys.argsort(kind="stable")
        keys = keys[order]
        while len(firsts := np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))) > self._most:
            self.width *= 2
            keys &= -self.width
        totals = {
            name: merge.reduceat(np.concatenate([values[name] for _, values in self._parts])[order], firsts)
            for name, merge in self._merges.items()
        }
        self._parts, self._unmerged = [(keys[firsts], totals)], 0
        return keys[firsts], totals
