"""Numbers in the user's units to comparable model units, and back."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from stream_svdd.arrays import Arrays, Floats, Points

LIMIT = 1e8
"""Scaled values stop here, so that their squares stay finite in float32."""

_TRIM = 0.001  # the share of each tail, and at least one value, that lies outside a column's usual range
_RANGE_UNITS = 4.5
_CONSTANT_UNIT = 0.1
_EVENING = 0.4
_LEAST_SIDE = 0.01
_LARGEST = 1e300  # leaves room to subtract


@dataclass(frozen=True)
class Scaler:
    """A rising, invertible map for each column. NaN means missing, and passes through.

    The median goes to 0. The unit is the standard deviation, or the usual range / 4.5 if that is more:
    a field that seldom leaves one value would otherwise drown all the others whenever it does. In a skewed
    column the short side of the usual range is then stretched, and the long side shrunk by as much.
    Outside that range the map is linear, so that a gross outlier stays gross.

    >>> scaler = Scaler.fit(np.array([[2.0], [2.0], [2.0]]))
    >>> scaler.transform(np.array([[2.0], [3.0], [np.nan]])).ravel()
    array([ 0.,  5., nan], dtype=float32)
    """

    centre: Floats
    spread: Floats
    below: Floats
    above: Floats
    """How far the usual range reaches on each side of the centre, in units of ``spread``."""

    @classmethod
    def fit(cls, numbers: Floats) -> Self:
        """Fit to ``(n, m)`` numbers. Each column has at least one finite value."""
        columns = [_describe(column[np.isfinite(column)]) for column in numbers.T]
        return cls(*np.array(columns).reshape(-1, 4).T.copy())

    def transform(self, numbers: Floats) -> Points:
        with np.errstate(over="ignore"):
            units = ((numbers - self.centre) / self.spread).clip(-LIMIT, LIMIT)
        return _even_out(units, self.below, self.above, self._shift).astype(np.float32, order="C")

    def inverse(self, points: Points) -> Floats:
        shift = self._shift
        units = _even_out(points.astype(np.float64), self.below + shift, self.above - shift, -shift)
        with np.errstate(over="ignore"):
            return units * self.spread + self.centre

    def arrays(self) -> Arrays:
        """The keyword arguments that rebuild this scaler."""
        return asdict(self)

    @property
    def _shift(self) -> Floats:
        return _EVENING * (self.above - self.below) / 2


def _describe(values: Floats) -> tuple[float, float, float, float]:
    ranked = np.sort(values).clip(-_LARGEST, _LARGEST)
    centre = float(np.median(ranked))
    trim = min(max(1, int(_TRIM * len(ranked))), (len(ranked) - 1) // 4)
    low, high = ranked[trim], ranked[-1 - trim]
    if high > low:
        shares = (ranked.clip(low, high) - low) / (high - low)  # their squares cannot overflow
        spread = (high - low) * max(shares.std(), 1 / _RANGE_UNITS)
    else:
        spread = _CONSTANT_UNIT * max(abs(centre), 1)
    return (
        centre,
        spread,
        max((centre - low) / spread, _LEAST_SIDE),
        max((high - centre) / spread, _LEAST_SIDE),
    )


def _even_out(units: Floats, below: Floats, above: Floats, shift: Floats) -> Floats:
    """Move both ends of the range ``[-below, above]``, and all beyond them, down by ``shift``."""
    moved = (units / below).clip(-1, 0)
    moved -= (units / above).clip(0, 1)
    moved *= shift
    moved += units
    return np.asarray(moved)
