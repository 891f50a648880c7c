"""Scores and alerts along the file, by time or by row."""

import numpy as np

from stream_svdd.arrays import Floats
from stream_svdd.bins import Bins

_MOST_BINS = 1000
_STRAY_SHARE = 0.005
_MERGES: dict[str, np.ufunc] = {
    **dict.fromkeys(("rows", "total", "alerts", "labelled", "swaps", "refusals"), np.add),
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
        """A few times far from all others would squeeze the rest flat, so they join the nearest end."""
        starts, totals = self._bins.read()
        ends = [_STRAY_SHARE, 1 - _STRAY_SHARE]
        low, high = np.quantile(starts, ends, weights=totals["rows"], method="inverted_cdf")
        near = (starts >= low - (high - low)) & (starts <= high + (high - low))
        strays = int(totals["rows"][~near].sum())
        gathered = Bins(_MOST_BINS, _MERGES)
        gathered.add(starts.clip(starts[near][0], starts[near][-1]), **totals)
        starts, totals = gathered.read()
        scores = {"highest": totals.pop("highest"), "mean": totals.pop("total") / totals["rows"]}
        return {
            "starts": starts.tolist(),
            "width": self._bins.width,
            "strays": strays,
            **{name: values.round(3).tolist() for name, values in scores.items()},
            **{name: values.astype(np.int64).tolist() for name, values in totals.items()},
        }
