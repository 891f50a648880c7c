"""Numbers in the user's units to comparable model units, and back."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stream_svdd.arrays import Arrays, Floats, Points, blockwise

LIMIT = 1e8
"""No scaled value is larger, so squares stay finite in float32."""

_TRIM = 0.001  # the share of each tail, and at least one value, that lies outside a column's usual range
_RANGE_UNITS = 4.5
_CONSTANT_UNIT = 0.1
_EVENING = 0.4
_LEAST_SIDE = 0.01
_LARGEST = 1e300  # leaves room to subtract
_KNEE = 1.4
_BLOCK_CELLS = 16_000


@dataclass(frozen=True)
class Scaler:
    """A rising, invertible map for each column. NaN means missing, and passes through.

    1. The median goes to 0. The unit is the standard deviation, or the usual range / 4.5 if that is more:
       a field that seldom leaves one value would otherwise drown all the others whenever it does.
    2. In a skewed column, the short side of the usual range is stretched and the long side shrunk by as much.
    3. Past a knee, well outside the data, the map is logarithmic. One wild field still stands out, but does
       not outrank a row that is far off in several.

    >>> scaler = Scaler.fit(np.array([[2.0], [2.0], [2.0]]))
    >>> scaler.transform(np.array([[2.0], [2.2], [3.0], [300.0], [np.nan]])).ravel().round(1)
    array([ 0. ,  1. ,  4.8, 11.5,  nan], dtype=float32)
    """

    centre: Floats
    spread: Floats
    below: Floats
    above: Floats
    """How far the usual range reaches on each side of the centre, in units of ``spread``."""
    knee: Floats

    @classmethod
    def fit(cls, numbers: Floats, *, categories: int = 0) -> Self:
        """Fit to ``(n, m)`` numbers. Each column has at least one finite value.

        Normal rows lie further apart when they have more fields, so the knee moves out with their number.
        That includes the ``categories`` which will stand beside these columns.
        """
        columns = [_describe(column[np.isfinite(column)]) for column in numbers.T]
        centre, spread, below, above = np.array(columns).reshape(-1, 4).T.copy()
        knee = _KNEE * np.sqrt(max(len(columns) + 4 * categories, 9))
        return cls(centre, spread, below, above, np.full(len(columns), knee))

    def transform(self, numbers: Floats) -> Points:
        return blockwise(self._transform, numbers, max(_BLOCK_CELLS // max(len(self.centre), 1), 32))

    def inverse(self, points: Points) -> Floats:
        shift = self._shift
        with np.errstate(over="ignore"):
            units = _bend(points.astype(np.float64), self.knee, np.expm1)
            return (
                _even_out(units, self.below + shift, self.above - shift, -shift) * self.spread + self.centre
            )

    def arrays(self) -> Arrays:
        """The keyword arguments that rebuild this scaler."""
        return asdict(self)

    def _transform(self, numbers: Floats) -> Points:
        with np.errstate(over="ignore"):
            units = ((numbers - self.centre) / self.spread).clip(-_LARGEST, _LARGEST)
        units = _even_out(units, self.below, self.above, self._shift)
        return _bend(units, self.knee, np.log1p).astype(np.float32, order="C")

    @cached_property
    def _shift(self) -> Floats:
        return _EVENING * (self.above - self.below) / 2


def _describe(values: Floats) -> tuple[float, float, float, float]:
    ranked = np.sort(values).clip(-_LARGEST, _LARGEST)
    centre = float(np.median(ranked))
    trim = min(max(1, int(_TRIM * len(ranked))), (len(ranked) - 1) // 4)
    low, high = ranked[trim], ranked[-1 - trim]
    shares = (ranked.clip(low, high) - low) / ((high - low) or 1)  # their squares cannot overflow
    spread = (high - low) * max(shares.std(), 1 / _RANGE_UNITS) or _CONSTANT_UNIT * max(abs(centre), 1)
    below, above = (max(side / spread, _LEAST_SIDE) for side in (centre - low, high - centre))
    return centre, spread, below, above


def _even_out(units: Floats, below: Floats, above: Floats, shift: Floats) -> Floats:
    """Move both ends of the range ``[-below, above]``, and all beyond them, down by ``shift``."""
    moved = units.clip(-below, 0)
    moved *= shift / below
    moved -= units.clip(0, above) * (shift / above)
    moved += units
    return np.asarray(moved)


def _bend(units: Floats, knee: Floats, curve: np.ufunc) -> Floats:
    """Pass whatever lies beyond ``±knee`` through ``curve``, in place."""
    if np.count_nonzero(beyond := np.abs(units) > knee):
        columns, rows = np.divmod(np.flatnonzero(beyond.T), len(units))
        far = units[rows, columns]
        units[rows, columns] = np.copysign(knee[columns] + curve(np.abs(far) - knee[columns]), far)
    return units
