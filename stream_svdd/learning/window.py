"""The bounded store of recent samples."""

from collections.abc import Callable

import numpy as np

from stream_svdd.arrays import Mask
from stream_svdd.learning.reports import Sample

MOST_ROWS = 60_000
_MOST_CELLS = 4_000_000
_LOOSE_PIECES = 200


class Window:
    """Rows in the order of arrival, with no repeats.

    Rows that may not be learned are kept too, since an incident can be accepted and a mark undone.
    They have a smaller allowance of their own, so that a long flood cannot push out the normal rows.
    """

    def __init__(self, learnable: Callable[[Sample], Mask]) -> None:
        self._learnable = learnable
        self._rows = Sample.empty()
        self._pieces: list[Sample] = []
        self._loose_rows = 0

    def __len__(self) -> int:
        return len(self._rows) + self._loose_rows

    def add(self, sample: Sample) -> None:
        self._pieces.append(sample)
        self._loose_rows += len(sample)
        if self._loose_rows > _allowance(sample) / 2:
            self.rows()
        elif len(self._pieces) > _LOOSE_PIECES:
            self._pieces = [Sample.concat(self._pieces)]

    def latest(self, count: int) -> Sample:
        """The last ``count`` rows, without the cost of tidying the whole window."""
        pieces: list[Sample] = []
        for piece in reversed([self._rows, *self._pieces]):
            if (needed := count - sum(map(len, pieces))) > 0:
                pieces.insert(0, piece.take(slice(-needed, None)))
        return Sample.concat(pieces)

    def rows(self) -> Sample:
        if self._pieces:
            rows = without_repeats(Sample.concat([self._rows, *self._pieces]))
            learnable, most = self._learnable(rows), _allowance(rows)
            kept = np.zeros(len(rows), dtype=bool)
            kept[np.flatnonzero(learnable)[-most:]] = True
            kept[np.flatnonzero(~learnable)[-most // 3 :]] = True
            self._rows, self._pieces, self._loose_rows = rows.take(kept), [], 0
        return self._rows


def without_repeats(sample: Sample) -> Sample:
    """Keep the last copy of each event; a scorer that restarts sends some again."""
    places = (sample.partitions << 48) + sample.offsets
    return sample.take(np.sort(len(sample) - 1 - np.unique(places[::-1], return_index=True)[1]))


def _allowance(sample: Sample) -> int:
    return min(MOST_ROWS, max(4000, _MOST_CELLS // max(len(sample.table.columns), 1)))
