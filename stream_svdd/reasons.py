"""Why a row is an outlier, in the user's own fields and units."""

from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from stream_svdd.arrays import Floats, Ints, Points
from stream_svdd.detector import Detector, Scored
from stream_svdd.features.cells import Cells, objects, to_numbers
from stream_svdd.features.derived import CENTRE, CHANGE, RECENT, SPREAD, SWING, source
from stream_svdd.features.table import Table

_MOST_REASONS = 3
_LEAST_SHARE = 0.1
_IDLE_STEPS = 5


class Reason(msgspec.Struct, gc=False):
    field: str
    value: Any
    expected: float | str | bool | None
    """What the field usually holds when the unsuspected fields are as in this event."""
    share: float
    """This field's part of the squared gap between the event and the nearest normal point."""


def explain(scored: Scored, rows: Ints) -> list[list[Reason]]:
    """Give each of these rows its reasons, the largest first."""
    if scored.by_entity is None:
        return _explain(scored, rows, scored.table, rows)
    own_rows, own = scored.by_entity
    is_own = np.isin(rows, own_rows)
    shared = iter(_explain(scored, rows[~is_own], scored.table, rows[~is_own]))
    relative = iter(_explain(own, np.searchsorted(own_rows, rows[is_own]), scored.table, rows[is_own]))
    return [next(relative if flag else shared) for flag in is_own.tolist()]


def _explain(scored: Scored, rows: Ints, table: Table, table_rows: Ints) -> list[list[Reason]]:
    """``table`` has the rows as the user gave them; ``scored`` may have them relative to their entity."""
    if len(rows) == 0:
        return []
    detector, encoder = scored.detector, scored.detector.encoder
    points, unknown = scored.points[rows], scored.missing[rows]
    gaps = np.where(unknown, 0, points - detector.model.nearest(points)) ** 2
    by_field, starts, field_of = encoder.grouping
    alone = len(starts) == len(field_of)  # each column is a field
    owners, fields, shares = _blame(gaps if alone else np.add.reduceat(gaps[:, by_field], starts, axis=1))
    suspected = np.zeros((len(rows), len(starts) + 1), dtype=bool)
    suspected[owners, fields] = True
    unknown |= suspected[:, field_of]
    weights = detector.prototypes.weights(points, unknown)

    # The work is done field by field, on slices of the reasons sorted so.
    order, counts = fields.argsort(kind="stable"), np.bincount(fields)
    all_fields, sorted_owners = list(encoder.columns_of.items()), owners[order]
    sorted_rows, start = table_rows[sorted_owners], 0
    values, expected = np.empty((2, len(fields)), dtype=object)
    floats, usual, steps = np.full((3, len(fields)), np.nan)
    idle = np.zeros(len(fields), dtype=bool)
    for field in np.flatnonzero(counts).tolist():
        (name, columns), mine = all_fields[field], slice(start, start := start + counts[field])
        here, cells = sorted_owners[mine], table.column(name)[sorted_rows[mine]]
        (values if cells.dtype == object else floats)[mine] = cells
        if columns[0] >= len(encoder.numbers):
            expected[mine] = _usual_category(detector, name, weights[here])
            idle[mine] = cells == expected[mine]
            continue
        usual[mine] = detector.typical_numbers[:, columns[0]][
            detector.prototypes.median(weights[here], columns[0])
        ]
        steps[mine] = encoder.steps[columns[0]]
        if table is not scored.table:
            spread = table.column(name + SPREAD)[sorted_rows[mine]]
            usual[mine] = table.column(name + CENTRE)[sorted_rows[mine]] + spread * usual[mine]
            steps[mine] *= spread
        if len(columns) > 1:
            given = {encoder.numbers[c]: table.column(encoder.numbers[c])[sorted_rows[mine]] for c in columns}
            usual[mine] = _before_jumps(usual[mine], steps[mine], given, gaps[here[:, None], columns])
        else:
            idle[mine] = np.abs(to_numbers(cells)[0] - usual[mine]) < _IDLE_STEPS * steps[mine]
    _put(values, floats)
    np.copyto(expected, _rounded(usual, steps), where=~np.isnan(usual))

    # A field can be far from the nearest normal point, and yet just what the rest of the row calls for.
    back = order.argsort()
    told = ~idle[back] | (np.bincount(owners, ~idle[back])[owners] == 0)
    parts = objects(list(encoder.columns_of))[fields], values[back], expected[back], shares
    reasons = list(map(Reason, *(part[told].tolist() for part in parts)))
    ends = np.bincount(owners[told], minlength=len(rows)).cumsum().tolist()
    return [reasons[start:end] for start, end in pairwise([0, *ends])]


def _blame(gaps: Points) -> tuple[Ints, Ints, Floats]:
    """The row, field and share of each reason, by row and then by falling share."""
    shares = gaps / np.maximum(np.einsum("nd->n", gaps, dtype=np.float64), 1e-300)[:, None]
    each = np.arange(len(shares))
    ranked, largest = np.empty((len(each), _MOST_REASONS), np.int64), np.empty((len(each), _MOST_REASONS))
    for rank in range(_MOST_REASONS):
        ranked[:, rank] = fields = shares.argmax(axis=1)
        largest[:, rank], shares[each, fields] = shares[each, fields], 0
    told = largest >= _LEAST_SHARE
    told[:, 0] = largest[:, 0] > 0
    return np.nonzero(told)[0], ranked[told], largest[told].round(3)


def _before_jumps(usual: Floats, steps: Floats, given: dict[str, Cells], gaps: Points) -> Floats:
    """A value that is in range, but arrived by a jump, was expected where it jumped from."""
    for place, name in enumerate(given):
        if name.endswith((CHANGE, SWING)):
            values, jumps = to_numbers(given[source(name)])[0], to_numbers(given[name])[0]
            with np.errstate(invalid="ignore"):
                jumped = (gaps.argmax(axis=1) == place) & (np.abs(jumps) < 1e9 * steps)
                usual = np.where(jumped, values - jumps, usual)
        elif name.endswith(RECENT):  # it lags, and so still shows the level that a value has come back from
            values, recent = to_numbers(given[source(name)])[0], to_numbers(given[name])[0]
            with np.errstate(invalid="ignore"):
                returned = (gaps.argmax(axis=1) == place) & (np.abs(values - usual) < np.abs(values - recent))
                usual = np.where(returned, recent, usual)
    return usual


def _usual_category(detector: Detector, name: str, weights: Points) -> Cells:
    category = next(category for category in detector.encoder.categories if category.name == name)
    codes = (weights @ detector.prototypes.centres[:, detector.encoder.columns_of[name]]).argmax(axis=1)
    return objects([category.spelled(code) for code in codes.tolist()])


def _rounded(values: Floats, steps: Floats) -> Floats:
    """Drop the digits that mean nothing."""
    scale = 10 ** -np.floor(np.log10(np.clip(steps, 1e-20, 1)))
    rounded: Floats = np.round(np.clip(values, -1e280, 1e280) * scale) / scale
    return rounded


def _put(cells: Cells, numbers: Floats) -> None:
    """Copy the numbers that are not NaN, the whole ones as integers, as an event would spell them."""
    whole = (numbers == np.rint(numbers)) & (np.abs(numbers) < 2**53)
    broken = ~(whole | np.isnan(numbers))
    cells[whole], cells[broken] = numbers[whole].astype(np.int64), numbers[broken]
