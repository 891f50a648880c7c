"""The NICE flow (Dinh, Krueger and Bengio), written once for numpy arrays and torch tensors alike.

Values are laid out ``(columns, rows)``, so that each half of the columns is one stretch of memory.
"""

import math
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from stream_svdd.arrays import Floats, Points

Tensor = TypeVar("Tensor", bound=Any)
Half = TypeVar("Half", bound=Any)

AXES = {
    "first": "chm",
    "first_bias": "ch1",
    "hidden": "clhh",
    "hidden_bias": "clh1",
    "last": "cmh",
    "last_bias": "cm1",
    "log_scale": "2m1",
    "centre": "2m1",
}
"""c couplings; l inner layers of width h; m columns in each of the 2 halves."""


@dataclass(frozen=True, eq=False)
class Nice(Generic[Tensor]):
    """``f(x) / w^(1/D) - c``: additive couplings, then a diagonal scaling, less the sphere's centre.

    Couplings keep volume, so the Jacobian determinant ``w`` is the product of the scales, and dividing by
    ``w^(1/D)`` is taking their mean off the log-scales.
    """

    first: Tensor
    first_bias: Tensor
    hidden: Tensor
    hidden_bias: Tensor
    last: Tensor
    last_bias: Tensor
    log_scale: Tensor
    centre: Tensor

    def forward(self, left: Half, right: Half) -> tuple[Half, Half]:
        for coupling in range(len(self.first)):
            left, right = right + self._shift(coupling, left), left
        scale = self._scale()
        return left * scale[0] - self.centre[0], right * scale[1] - self.centre[1]

    def inverse(self, left: Half, right: Half) -> tuple[Half, Half]:
        scale = self._scale()
        left, right = (left + self.centre[0]) / scale[0], (right + self.centre[1]) / scale[1]
        for coupling in reversed(range(len(self.first))):
            left, right = right, left - self._shift(coupling, right)
        return left, right

    def _scale(self) -> Any:
        return math.e ** (self.log_scale - self.log_scale.mean())

    def _shift(self, coupling: int, half: Any) -> Any:
        # The ReLU is a clip with two bounds, which numpy does three times as fast as with one.
        values = (self.first[coupling] @ half + self.first_bias[coupling]).clip(0, math.inf)
        for weight, bias in zip(self.hidden[coupling], self.hidden_bias[coupling], strict=True):
            values = (weight @ values + bias).clip(0, math.inf)
        return self.last[coupling] @ values + self.last_bias[coupling]


def split(points: Points) -> tuple[Floats, Floats]:
    """The even and the odd columns, each ``(m, n)``. An odd number of columns is padded with zeros.

    In float64, because BLAS rounds a row by its place in the batch, and in float32 that would show.
    """
    rows, width = points.shape
    halves = np.zeros((2, (width + 1) // 2, rows))
    halves[0], halves[1, : width // 2] = points.T[::2], points.T[1::2]
    return halves[0], halves[1]


def join(left: Floats, right: Floats) -> Points:
    """Undo ``split``, but for the padding."""
    points = np.empty((left.shape[1], 2 * len(left)), np.float32)
    points[:, ::2], points[:, 1::2] = left.T, right.T
    return points
