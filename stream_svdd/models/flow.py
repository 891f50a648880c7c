"""FlowSVDD (Sendera et al.): the smallest sphere around the data, after a map that keeps volume."""

from dataclasses import asdict, dataclass
from importlib.util import find_spec
from typing import ClassVar, Self

import numpy as np

from stream_svdd.arrays import Arrays, Floats, Points
from stream_svdd.errors import UserError
from stream_svdd.models.blocks import blockwise
from stream_svdd.models.nice import AXES, Nice, squared_norms
from stream_svdd.models.stored import check_arrays


def split(points: Points) -> tuple[Points, Points]:
    """The even and the odd columns, each ``(m, n)``. An odd number of columns is padded with zeros."""
    rows, width = points.shape
    halves = np.zeros((2, (width + 1) // 2, rows), np.float32)
    halves[0], halves[1, : width // 2] = points.T[::2], points.T[1::2]
    return halves[0], halves[1]


@dataclass(frozen=True, eq=False)
class FlowModel:
    """``distance = ‖f(x) / w^(1/D) - c‖ / R``, so the paper's outliers have a distance above 1."""

    kind: ClassVar[str] = "flow"

    flow: Nice[Points]
    radius: Points

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        check_arrays(arrays, AXES | {"radius": "1"}, positive=["radius"])
        return cls(Nice(**{name: arrays[name] for name in AXES}), arrays["radius"])

    def distance(self, points: Points) -> Floats:
        squares = blockwise(lambda block: squared_norms(*self.flow.forward(*split(block))), points, 512)
        return np.asarray(np.sqrt(squares, dtype=np.float64) / self.radius)

    def nearest(self, points: Points) -> Points:
        return blockwise(self._pull_back, points, 512)

    def arrays(self) -> Arrays:
        return asdict(self.flow) | {"radius": self.radius}

    def _pull_back(self, block: Points) -> Points:
        """Move each image straight to the sphere, and invert the flow there."""
        left, right = self.flow.forward(*split(block))
        stretch = np.maximum(np.sqrt(squared_norms(left, right)) / self.radius, 1)
        halves = self.flow.inverse(left / stretch, right / stretch)
        return np.stack(halves, axis=1).reshape(-1, len(block)).T[:, : block.shape[1]]


@dataclass(frozen=True, kw_only=True)
class FlowRecipe:
    """Train FlowSVDD with Adam. Each coupling is a network of ``layers`` linear layers of ``width``.

    ``jitter`` is the standard deviation of the noise added to training rows. Without it the flow spends
    its volume on constant and discrete columns.
    """

    kind: ClassVar[str] = "flow"

    couplings: int = 4
    layers: int = 3
    width: int = 64
    nu: float = 0.5
    jitter: float = 0.1
    steps: int = 600
    batch_rows: int = 256
    learning_rate: float = 3e-3

    def fit(self, points: Points, *, seed: int) -> FlowModel:
        if find_spec("torch") is None:
            raise UserError("training FlowSVDD needs torch: install the 'flow' extra, stream-svdd[flow]")
        from stream_svdd.models.flow_training import train

        return train(self, points, seed=seed)
