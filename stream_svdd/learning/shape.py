"""Fields that the producer has added, dropped or given another type."""

from itertools import filterfalse

import numpy as np

from stream_svdd.arrays import Ints
from stream_svdd.detector import Detector
from stream_svdd.features.cells import Cells, read_each
from stream_svdd.features.derived import is_derived
from stream_svdd.features.table import Table

_MISSING, _NUMBER, _TEXT = range(3)
_LASTING_ROWS = 500


def changes(detector: Detector, recent: Table) -> dict[str, str]:
    """Say, by field, how some hundreds of recent rows differ from what a detector was trained on."""
    encoder, found = detector.encoder, {}
    known = {*encoder.names, *detector.left_out}
    for name in recent.columns.keys() - known:
        if not is_derived(name) and np.mean(_types(recent.columns[name]) != _MISSING) > 0.5:
            found[name] = "it is new"
    texts = {c.name for c in encoder.categories if all(isinstance(value, str) for value in c.values)}
    for name in filterfalse(is_derived, encoder.names):
        counts = np.bincount(_types(recent.column(name)), minlength=3)
        if counts[_MISSING] == recent.rows:
            found[name] = "it is gone"
        elif counts[_NUMBER] == 0 and name in encoder.numbers:
            found[name] = "it no longer holds numbers"
        elif counts[_TEXT] == 0 and name in texts:
            found[name] = "it now holds numbers"
    return found


def latest_shape(table: Table) -> tuple[Table, int]:
    """Keep the fields that the latest rows have, and find the first row of their shape.

    Rows from before a field was added would have it filled in, and so look more normal than they are.
    """
    columns, start = {}, 0
    for name, cells in table.columns.items():
        types = _types(cells)
        latest = np.bincount(types[-_LASTING_ROWS:], minlength=3)
        if is_derived(name):  # missing until an entity has a past, whatever the producer does
            columns[name] = cells
            continue
        if latest[_MISSING] == _LASTING_ROWS and np.mean(types[:-_LASTING_ROWS] != _MISSING) > 0.1:
            continue
        kind = _NUMBER if latest[_NUMBER] >= latest[_TEXT] else _TEXT
        if latest[kind] > _LASTING_ROWS / 2:
            # The last point at which the field, as it is now, was still all but absent.
            absent = np.flatnonzero(np.cumsum(types == kind) <= 0.02 * np.arange(1, table.rows + 1))
            since = int(absent[-1]) + 1 if len(absent) and absent[-1] >= _LASTING_ROWS else 0
            if since and table.rows - since < _LASTING_ROWS:
                continue
            start = max(start, since)
        columns[name] = cells
    return Table(columns, table.rows), start


def _types(cells: Cells) -> Ints:
    if cells.dtype != object:
        return np.where(np.isnan(cells), _MISSING, _NUMBER)
    return np.array(read_each(_type, cells), np.int64)


def _type(cell: object) -> int:
    return _MISSING if cell is None or cell != cell else _NUMBER if isinstance(cell, float) else _TEXT
