"""FlowSVDD (Sendera et al.): the smallest sphere around the data, after a map that keeps volume."""

from dataclasses import asdict, dataclass
from importlib.util import find_spec
from typing import ClassVar, Self

import numpy as np

from stream_svdd.arrays import Arrays, Floats, Points, blockwise
from stream_svdd.errors import ModelFileError, UserError
from stream_svdd.models.elt import ELTModel, ELTRecipe
from stream_svdd.models.lt import LTModel
from stream_svdd.models.nice import AXES, Nice, join, split
from stream_svdd.models.spsa import MIN_SPREAD
from stream_svdd.models.stored import check_arrays

_LATENT = "latent_"


def images(flow: Nice[Points], points: Points) -> Points:
    """Map ``(n, d)`` points to the latent space, whose width is ``d`` rounded up to an even number."""
    return blockwise(lambda block: join(*flow.forward(*split(block))), points, 256)


@dataclass(frozen=True, eq=False)
class FlowModel:
    """A flow, and a description of the normal points' images.

    With the paper's one sphere, ``distance = ‖f(x) / w^(1/D) - c‖ / R`` and its outliers lie above 1.
    """

    kind: ClassVar[str] = "flow"

    flow: Nice[Points]
    latent: LTModel | ELTModel

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        weights = {name: array for name, array in arrays.items() if not name.startswith(_LATENT)}
        spheres = {name.removeprefix(_LATENT): arrays[name] for name in arrays.keys() - weights.keys()}
        check_arrays(weights, AXES)
        latent = LTModel.load(spheres) if "radius" in spheres else ELTModel.load(spheres)
        centres = latent.centre if isinstance(latent, LTModel) else latent.centres
        if centres.shape[-1] != weights["centre"].size:
            raise ModelFileError("the model's flow and its spheres differ in width")
        return cls(Nice(**weights), latent)

    def distance(self, points: Points) -> Floats:
        return blockwise(lambda block: self.latent.distance(images(self.flow, block)), points, 4096)

    def nearest(self, points: Points) -> Points:
        return blockwise(self._nearest, points, 256)

    def arrays(self) -> Arrays:
        return asdict(self.flow) | {_LATENT + name: array for name, array in self.latent.arrays().items()}

    def _nearest(self, points: Points) -> Points:
        normal = self.latent.nearest(images(self.flow, points))
        return join(*self.flow.inverse(*split(normal)))[:, : points.shape[1]]


@dataclass(frozen=True, kw_only=True)
class FlowRecipe:
    """Train FlowSVDD with Adam. Each coupling is a network of ``layers`` linear layers of ``width``.

    Training takes ``steps`` batches, or fewer if that would pass over the rows more than ``epochs`` times.
    ``jitter`` is the standard deviation of the noise added to them. Without it the flow spends its volume on
    constant and discrete columns. The images are then described by ELT-SVDD with that many ``spheres``;
    1 keeps the sphere that the flow was trained for.
    """

    kind: ClassVar[str] = "flow"

    couplings: int = 4
    layers: int = 3
    width: int = 32
    nu: float = 0.5
    jitter: float = 0.3
    steps: int = 600
    epochs: int = 40
    batch_rows: int = 256
    learning_rate: float = 3e-3
    spheres: int = 256

    def fit(self, points: Points, *, seed: int) -> FlowModel:
        if find_spec("torch") is None:
            raise UserError("training FlowSVDD needs torch: install the 'flow' extra, stream-svdd[flow]")
        from stream_svdd.models.flow_training import train

        flow = train(self, points, seed=seed)
        latent = images(flow, points)
        if self.spheres > 1:
            return FlowModel(flow, ELTRecipe(clusters=self.spheres).fit(latent, seed=seed))
        radius = max(np.quantile(np.linalg.norm(latent, axis=1), 1 - self.nu), MIN_SPREAD)
        return FlowModel(flow, LTModel(np.zeros_like(latent[0]), np.full(1, radius, np.float32)))
