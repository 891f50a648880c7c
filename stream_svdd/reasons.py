"""Why a row is an outlier, in the user's own fields and units."""

from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from stream_svdd.arrays import Ints, Points
from stream_svdd.detector import Detector, Scored
from stream_svdd.features.cells import Cells, objects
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


def explain(detector: Detector, table: Table, scored: Scored, rows: Ints) -> list[list[Reason]]:
    """Give each of these rows its reasons, the largest first."""
    encoder = detector.encoder
    points, missing = scored.points[rows], scored.missing[rows]
    gaps = np.where(missing, 0, points - detector.model.nearest(points)).astype(np.float64) ** 2
    shares = np.add.reduceat(gaps, encoder.widths.cumsum() - encoder.widths, axis=1)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)

    ranked = np.argsort(-shares, axis=1)[:, :_MOST_REASONS]
    told = np.take_along_axis(shares, ranked, axis=1) >= _LEAST_SHARE
    told[:, 0] = True
    owners, fields = np.nonzero(told)[0], ranked[told]
    suspected = np.zeros(shares.shape, dtype=bool)
    suspected[owners, fields] = True
    weights = detector.prototypes.weights(points, missing | np.repeat(suspected, encoder.widths, axis=1))

    names, values, expected = np.empty((3, len(fields)), dtype=object)
    for index in np.unique(fields).tolist():
        mine = np.flatnonzero(fields == index)
        names[mine] = encoder.names[index]
        values[mine] = table.column(encoder.names[index])[rows[owners[mine]]]
        expected[mine] = _usual(detector, index, weights[owners[mine]])
    reasons = list(map(Reason, names, values, expected, shares[owners, fields].round(3).tolist()))
    return [reasons[start:end] for start, end in pairwise([0, *told.sum(axis=1).cumsum().tolist()])]


def _usual(detector: Detector, index: int, weights: Points) -> Cells:
    encoder = detector.encoder
    if index < len(encoder.numbers):
        usual: Cells = detector.readable_centres[detector.prototypes.median(weights, index), index]
        return usual
    category = encoder.categories[index - len(encoder.numbers)]
    start = encoder.widths[:index].sum()
    codes = (weights @ detector.prototypes.centres[:, start : start + category.width]).argmax(axis=1)
    return objects([category.spelled(code) for code in codes.tolist()])
