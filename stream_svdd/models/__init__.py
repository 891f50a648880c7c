"""The SVDD family. Loading and scoring need only numpy; fitting imports whatever else it needs."""

import math
from collections.abc import Callable

from stream_svdd.arrays import Arrays
from stream_svdd.errors import ModelFileError
from stream_svdd.models.base import Model, Recipe
from stream_svdd.models.elt import ELTModel, ELTRecipe
from stream_svdd.models.flow import FlowModel, FlowRecipe
from stream_svdd.models.lt import LTModel, LTRecipe

__all__ = ["PAPER_RECIPES", "RECIPES", "ELTRecipe", "FlowRecipe", "LTRecipe", "Model", "Recipe", "load_model"]

RECIPES: dict[str, Recipe] = {"lt": LTRecipe(), "elt": ELTRecipe(), "flow": FlowRecipe()}
"""The defaults."""

PAPER_RECIPES: dict[str, Recipe] = {
    "lt": LTRecipe(nu=0.05),
    "elt": ELTRecipe(
        clusters=16, neighbours=1, anchor=0, nu=0.05, kernel_width=2, steps=300, widest=math.inf
    ),
    "flow": FlowRecipe(
        couplings=4, layers=4, width=256, nu=0.05, jitter=0, epochs=200, learning_rate=1e-3, spheres=1
    ),
}
"""The methods as their papers describe them."""

_LOADERS: dict[str, Callable[[Arrays], Model]] = {
    "lt": LTModel.load,
    "elt": ELTModel.load,
    "flow": FlowModel.load,
}


def load_model(kind: str, arrays: Arrays) -> Model:
    """Rebuild a model from its ``kind`` and ``arrays()``, or raise ``ModelFileError``."""
    if kind not in _LOADERS:
        raise ModelFileError(f"unknown model kind {kind!r}; this release knows {', '.join(_LOADERS)}")
    return _LOADERS[kind](arrays)
