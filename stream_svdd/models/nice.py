"""The NICE flow (Dinh, Krueger and Bengio), written once for numpy arrays and torch tensors alike.

Values are laid out ``(columns, rows)``, so that each half of the columns is one stretch of memory.
"""

import math
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Tensor = TypeVar("Tensor", bound=Any)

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

    def forward(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        for coupling in range(len(self.first)):
            left, right = right + self._shift(coupling, left), left
        scale = self._scale()
        return left * scale[0] - self.centre[0], right * scale[1] - self.centre[1]

    def inverse(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        scale = self._scale()
        left, right = (left + self.centre[0]) / scale[0], (right + self.centre[1]) / scale[1]
        for coupling in reversed(range(len(self.first))):
            left, right = right, left - self._shift(coupling, right)
        return left, right

    def _scale(self) -> Any:
        return math.e ** (self.log_scale - self.log_scale.mean())

    def _shift(self, coupling: int, half: Tensor) -> Any:
        # The ReLU is a clip with two bounds, which numpy does three times as fast as with one.
        values = (self.first[coupling] @ half + self.first_bias[coupling]).clip(0, math.inf)
        for weight, bias in zip(self.hidden[coupling], self.hidden_bias[coupling], strict=True):
            values = (weight @ values + bias).clip(0, math.inf)
        return self.last[coupling] @ values + self.last_bias[coupling]


def squared_norms(left: Tensor, right: Tensor) -> Any:
    return (left * left + right * right).sum(0)
