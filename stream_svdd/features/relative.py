"""Numbers relative to their entity's own normal, where one model can judge entities of any scale."""

from collections.abc import Mapping

import numpy as np

from stream_svdd.arrays import Floats, Ints
from stream_svdd.features.cells import to_numbers
from stream_svdd.features.derived import CENTRE, CHANGE, NOISE, NORMALS, RECENT, SPREAD, SWING, source
from stream_svdd.features.table import Table

_MOVE = 2.0  # spreads
_LEAST_MOVES, _LEAST_MOVING_SHARE = 5, 0.001  # rarer moves may all be outliers, and say nothing of a step


def relative(table: Table) -> tuple[Ints, Table]:
    """Find the rows whose entity has a normal, and give their numbers in its spreads from its centre.

    Jumps are given in its noise instead: a level that wanders has a spread that would hide them.
    """
    names = _tracked(table)
    known, new = np.zeros((2, table.rows), dtype=bool)
    for name in names:
        unknown = np.isnan(_read(table, name + SPREAD))
        known |= ~unknown
        # Only the shared model can judge a field that the entity has not been sending.
        new[unknown] |= ~np.isnan(to_numbers(table.column(name)[unknown])[0])
    rows = np.flatnonzero(known & ~new)
    table = table if len(rows) == table.rows else table.take(rows)
    columns = {name: cells for name, cells in table.columns.items() if not name.endswith(NORMALS)}
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        for name in names:
            for suffix, unit in (("", SPREAD), (RECENT, SPREAD), (CHANGE, NOISE), (SWING, NOISE)):
                if name + suffix in columns:
                    origin = _read(table, name + CENTRE) if unit == SPREAD else 0
                    gaps = _read(table, name + suffix) - origin
                    columns[name + suffix] = gaps / _read(table, name + unit)
    return rows, Table(columns, len(rows))


def find_floors(table: Table) -> dict[str, float]:
    """The least that each spread and noise column may be: half of the field's step, across all entities.

    A sphere clips what it learns, so the spread of a count that seldom leaves 0 shrinks without end.
    A smooth field has no step, so entities of any scale keep their own spreads.
    """
    floors = {}
    for name in _tracked(table):
        values = _read(table, name)
        with np.errstate(over="ignore", invalid="ignore"):
            gaps = {SPREAD: values - _read(table, name + CENTRE), NOISE: _read(table, name + CHANGE)}
            for unit, gap in gaps.items():
                moves = np.abs(gap[np.isfinite(gap) & (np.abs(gap) > _MOVE * _read(table, name + unit))])
                if len(moves) >= max(_LEAST_MOVES, _LEAST_MOVING_SHARE * table.rows):
                    floors[name + unit] = min(float(moves.min()), _resolution(values)) / _MOVE
    return {name: least for name, least in floors.items() if least > 0}


def floored(table: Table, floors: Mapping[str, float] | None) -> Table:
    """The table as a model with these floors reads it. One of format 1 has none, and knows no noise."""
    if floors is None:
        return table.beside({name + NOISE: table.columns[name + SPREAD] for name in _tracked(table)})
    names = floors.keys() & table.columns.keys()
    return table.beside({name: np.maximum(_read(table, name), floors[name]) for name in names})


def _resolution(values: Floats) -> float:
    """How far a typical value lies from the nearest other one, if values repeat at all."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    gaps = np.diff(distinct, prepend=-np.inf, append=np.inf)
    return float(np.median(np.repeat(np.where(counts > 1, np.minimum(gaps[:-1], gaps[1:]), 0), counts)))


def _tracked(table: Table) -> list[str]:
    return [source(name) for name in table.columns if name.endswith(SPREAD)]


def _read(table: Table, name: str) -> Floats:
    return to_numbers(table.column(name))[0]
