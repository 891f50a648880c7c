"""Whether a number is a series, or the same field of unrelated events."""

import numpy as np

from stream_svdd.arrays import Floats
from stream_svdd.features.cells import to_numbers
from stream_svdd.features.derived import CENTRE, CHANGE, SPREAD, STEADY
from stream_svdd.features.table import Table

_LEAST = 0.1  # a past that is less alike explains under 1% of the variance
_MOST_ROWS = 10_000


def is_series(table: Table, name: str) -> bool:
    """If not, its temporal columns hold only other events' noise. The rows may be in any order."""
    if name + CHANGE not in table.columns:
        return False
    # Readings on a beat have one source, whose level can shift however white its noise has been.
    steady = to_numbers(table.column(STEADY))[0]
    return bool(np.sum(steady == 1) > np.sum(steady == 0)) or _follows_its_past(table, name)


def _follows_its_past(table: Table, name: str) -> bool:
    step = table.rows // _MOST_ROWS + 1
    values, change, centre, spread = (
        to_numbers(table.column(name + suffix)[::step])[0] for suffix in ("", CHANGE, CENTRE, SPREAD)
    )
    with np.errstate(over="ignore", invalid="ignore"):
        pairs = [np.array([values, values - change])]
        if np.mean(np.isfinite(spread)) > 0.5:  # an entity's events are alike even if they are unrelated
            pairs.append((pairs[0] - centre) / spread)
    return all(abs(_rank_correlation(pair)) > _LEAST for pair in pairs)


def _rank_correlation(pair: Floats) -> float:
    """Spearman's, which neither a long tail nor a short episode can sway. It is 0 for a constant."""
    first, second = map(_centred_ranks, pair[:, np.isfinite(pair).all(axis=0)])
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1))


def _centred_ranks(values: Floats) -> Floats:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = (counts.cumsum() - (counts + len(values)) / 2)[places]
    return ranks
