"""Scores and alerts along the file, by time or by row."""

import numpy as np

from stream_svdd.arrays import Floats
from stream_svdd.bins import Bins

_MOST_BINS = 1000
_COUNTS = ("rows", "alerts", "labelled", "swaps", "refusals")
_MERGES: dict[str, np.ufunc] = {
    **dict.fromkeys((*_COUNTS, "total"), np.add),
    **dict.fromkeys(("highest", "version"), np.maximum),
}


class Timeline:
    """Each bin keeps its highest score, so a lone spike shows however long the file is."""

    def __init__(self) -> None:
        self._bins = Bins(_MOST_BINS, _MERGES)

    def add(self, places: Floats, scores: Floats, **counts: Floats) -> None:
        self._bins.add(
            places.astype(np.int64),
            rows=np.ones(len(scores)),
            total=scores,
            highest=scores,
            alerts=(scores > 1).astype(np.float64),
            **counts,
        )

    def data(self) -> dict[str, object]:
        starts, totals = self._bins.read()
        scores = {"highest": totals["highest"], "mean": totals["total"] / totals["rows"]}
        return {
            "starts": starts.tolist(),
            "width": self._bins.width,
            **{name: values.round(3).tolist() for name, values in scores.items()},
            **{name: totals[name].astype(np.int64).tolist() for name in (*_COUNTS, "version")},
        }
