"""Numbers relative to their entity's own normal, where one model can judge entities of any scale."""

import numpy as np

from stream_svdd.arrays import Ints
from stream_svdd.features.cells import to_numbers
from stream_svdd.features.derived import CENTRE, CHANGE, RECENT, SPREAD, SWING, source
from stream_svdd.features.table import Table


def relative(table: Table) -> tuple[Ints, Table]:
    """Find the rows whose entity has a normal, and give their numbers in its spreads from its centre."""
    names = [source(name) for name in table.columns if name.endswith(SPREAD)]
    known, new = np.zeros((2, table.rows), dtype=bool)
    for name in names:
        unknown = np.isnan(to_numbers(table.columns[name + SPREAD])[0])
        known |= ~unknown
        # Only the shared model can judge a field that the entity has not been sending.
        new[unknown] |= ~np.isnan(to_numbers(table.column(name)[unknown])[0])
    rows = np.flatnonzero(known & ~new)
    columns = dict((table if len(rows) == table.rows else table.take(rows)).columns)
    for name in names:
        spread = to_numbers(columns.pop(name + SPREAD))[0]
        centre = to_numbers(columns.pop(name + CENTRE, np.full(len(rows), np.nan)))[0]
        for suffix, origin in (("", centre), (RECENT, centre), (CHANGE, 0), (SWING, 0)):
            if name + suffix in columns:
                with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
                    columns[name + suffix] = (to_numbers(columns[name + suffix])[0] - origin) / spread
    return rows, Table(columns, len(rows))
