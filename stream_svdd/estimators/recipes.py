"""A recipe, from the names that a user gives."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, Literal, TypeAlias

from stream_svdd.errors import UserError
from stream_svdd.models import PAPER_RECIPES, RECIPES, Recipe

Preset: TypeAlias = Literal["default", "paper"]

_PRESETS = {"default": RECIPES, "paper": PAPER_RECIPES}


def choose_recipe(model: str, preset: Preset = "default", options: Mapping[str, Any] | None = None) -> Recipe:
    """``options`` replace single settings of the preset."""
    recipe: Any = _pick("model", model, _pick("preset", preset, _PRESETS))
    for option in options or {}:
        _pick("option", option, asdict(recipe))
    chosen: Recipe = replace(recipe, **(options or {}))
    return chosen


def _pick(what: str, name: str, choices: Mapping[str, Any]) -> Any:
    if name not in choices:
        raise UserError(f"there is no {what} {name!r}; choose from {', '.join(choices)}")
    return choices[name]
