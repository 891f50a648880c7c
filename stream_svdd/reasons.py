"""Why a row is an outlier, in the user's own fields and units."""

from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from stream_svdd.arrays import Floats, Ints, Points
from stream_svdd.detector import Detector, Scored
from stream_svdd.features.cells import Cells, objects, to_numbers
from stream_svdd.features.derived import CENTRE, CHANGE, SPREAD, SWING
from stream_svdd.features.table import Table

_MOST_REASONS = 3
_LEAST_SHARE = 0.1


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
    points, missing = scored.points[rows], scored.missing[rows]
    gaps = np.where(missing, 0, points - detector.model.nearest(points)) ** 2
    shares = np.column_stack([gaps[:, columns].sum(axis=1) for columns in encoder.columns_of.values()])
    shares = shares / np.maximum(shares.sum(axis=1, keepdims=True, dtype=np.float64), 1e-300)

    ranked = np.argsort(-shares, axis=1)[:, :_MOST_REASONS]
    largest = np.take_along_axis(shares, ranked, axis=1)
    told = largest >= _LEAST_SHARE
    told[:, 0] = largest[:, 0] > 0
    owners, fields = np.nonzero(told)[0], ranked[told]
    suspects = [
        (*item, np.flatnonzero(fields == index)) for index, item in enumerate(encoder.columns_of.items())
    ]
    suspects = [suspect for suspect in suspects if len(suspect[2])]
    unknown = missing.copy()
    for _, columns, mine in suspects:
        unknown[owners[mine, None], columns] = True
    weights = detector.prototypes.weights(points, unknown)

    names, values, expected = np.empty((3, len(fields)), dtype=object)
    for name, columns, mine in suspects:
        here = owners[mine]
        names[mine], values[mine] = name, table.column(name)[table_rows[here]]
        if columns[0] >= len(encoder.numbers):
            expected[mine] = _usual_category(detector, name, weights[here])
            continue
        usual, step = _usual_number(scored, rows[here], columns, gaps[here[:, None], columns], weights[here])
        if table is not scored.table:
            spread = table.column(name + SPREAD)[table_rows[here]]
            usual, step = table.column(name + CENTRE)[table_rows[here]] + spread * usual, spread * step
        expected[mine] = _rounded(usual, step)
    reasons = list(map(Reason, names, values, expected, largest[told].round(3).tolist()))
    return [reasons[start:end] for start, end in pairwise([0, *told.sum(axis=1).cumsum().tolist()])]


def _usual_number(
    scored: Scored, rows: Ints, columns: Ints, gaps: Points, weights: Points
) -> tuple[Floats, Floats]:
    """The expected values of a field and its derived columns, and the size of a change that matters."""
    detector, names = scored.detector, scored.detector.encoder.numbers
    usual = detector.typical_numbers[detector.prototypes.median(weights, columns[0]), columns[0]]
    for place, column in enumerate(columns.tolist()):
        # A value that is in range, but arrived by a jump, was expected where it jumped from.
        if names[column].endswith((CHANGE, SWING)):
            values, jumps = (to_numbers(scored.table.column(names[c])[rows])[0] for c in (columns[0], column))
            with np.errstate(invalid="ignore"):
                jumped = (gaps.argmax(axis=1) == place) & (
                    np.abs(jumps) < 1e9 * detector.encoder.steps[columns[0]]
                )
                usual = np.where(jumped, values - jumps, usual)
    return usual, np.full(len(rows), detector.encoder.steps[columns[0]])


def _usual_category(detector: Detector, name: str, weights: Points) -> Cells:
    category = next(category for category in detector.encoder.categories if category.name == name)
    codes = (weights @ detector.prototypes.centres[:, detector.encoder.columns_of[name]]).argmax(axis=1)
    return objects([category.spelled(code) for code in codes.tolist()])


def _rounded(values: Floats, steps: Floats) -> Floats:
    """Drop the digits that mean nothing."""
    scale = 10 ** -np.floor(np.log10(np.clip(steps, 1e-20, 1)))
    rounded: Floats = np.round(np.clip(values, -1e280, 1e280) * scale) / scale
    return rounded
