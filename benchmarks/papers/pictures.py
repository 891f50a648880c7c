"""The pictures in docs/papers.md."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from stream_svdd.arrays import Points
from stream_svdd.models.flow import FlowModel, images
from stream_svdd.models.nice import join, split

INSIDE, OUTSIDE = "#0072b2", "#d55e00"
SHOWN = 6


def boundaries(fits: Mapping[str, tuple[Points, FlowModel]], path: Path) -> None:
    """The boundary in the input space is the latent circle, taken through the flow's inverse."""
    figure = Figure((8, 5.6), layout="constrained")
    angles = np.linspace(0, 2 * np.pi, 4000, dtype=np.float32)
    for axes, (name, (points, model)) in zip(figure.subplots(2, len(fits)).T, fits.items(), strict=True):
        circle = model.arrays()["latent_radius"] * np.column_stack([np.cos(angles), np.sin(angles)])
        spaces = {
            "input": (points, join(*model.flow.inverse(*split(circle)))),
            "latent": (images(model.flow, points), circle),
        }
        colours = np.where(model.distance(points) > 1, OUTSIDE, INSIDE)
        for axis, (space, (cloud, boundary)) in zip(axes, spaces.items(), strict=True):
            axis.scatter(*cloud.T, s=3, c=colours, linewidths=0)
            axis.plot(*boundary.T, color="black", linewidth=1)
            axis.set(title=f"{name}: {space} space", aspect="equal", adjustable="datalim")
    _save(figure, path, dpi=85)


def extremes(by_distance: Sequence[Points], path: Path) -> None:
    """A row for each class, whose 28 x 28 images come sorted by their distance from the centre."""
    figure = Figure((5, 4.3), layout="constrained")
    ends = {"most typical": slice(SHOWN), "least typical": slice(-SHOWN, None)}
    for axis, (title, end) in zip(figure.subplots(1, 2), ends.items(), strict=True):
        axis.imshow(np.block([list(rows[end].reshape(-1, 28, 28)) for rows in by_distance]), cmap="gray_r")
        axis.set(title=title, xticks=[], yticks=[])
    _save(figure, path, dpi=75)


def fit_times(seconds: pd.DataFrame, path: Path) -> None:
    figure = Figure((6, 3.6), layout="constrained")
    axis = figure.subplots()
    for model, colour in [("SVDD", OUTSIDE), ("LT-SVDD", INSIDE)]:
        axis.loglog(seconds[model], "o-", color=colour, label=model)
    axis.set(xlabel="training rows, of nine Gaussian columns", ylabel="CPU seconds to fit")
    axis.grid(alpha=0.3)
    axis.legend()
    _save(figure, path, dpi=100)


def _save(figure: Figure, path: Path, *, dpi: int) -> None:
    """With a palette, which keeps the file small."""
    figure.savefig(path, dpi=dpi, bbox_inches="tight")
    Image.open(path).convert("RGB").quantize(256).save(path)
