"""The FlowSVDD paper's experiments."""

from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from benchmarks.papers import datasets, pictures
from benchmarks.papers.datasets import Labelled, Split
from stream_svdd.arrays import Floats
from stream_svdd.models import PAPER_RECIPES, FlowRecipe

RECIPE = cast(FlowRecipe, PAPER_RECIPES["flow"])
IMAGE_STEPS = 50
SCALERS = {"range": MinMaxScaler, "z-score": StandardScaler}
TABLES = {
    # The file, its normal label, and the published F1 and AUROC. KDDCUP's attacks count as normal.
    "thyroid": ("thyroid.parquet", 0, 0.7097, 0.9797),
    "kddcup": ("kddcup99_10pct.parquet", 1, 0.9030, 0.9384),
}


def distances(split: Split, recipe: FlowRecipe, seed: int) -> dict[str, Floats]:
    """Training starts from the plain sphere around the mean, so the gap to it is what the flow adds."""
    return {
        "flow": recipe.fit(split.train, seed=seed).distance(split.test),
        "plain sphere": np.linalg.norm(split.test, axis=1),
    }


def on_table(data: Path, name: str, scalings: list[str], seeds: range) -> pd.DataFrame:
    file, normal, f1, auroc = TABLES[name]
    rows = datasets.table(pd.read_parquet(data / file), "label")
    runs = [("published", "", f1, auroc)]
    for seed in seeds:
        unscaled = datasets.one_class(rows, normal, seed, train_share=0.45)
        outliers = unscaled.outliers
        for scaling in scalings:
            for model, found in distances(unscaled.scaled(SCALERS[scaling]()), RECIPE, seed).items():
                # With as many alerts as outliers, precision, recall and F1 are one number.
                hits = datasets.ranked(outliers, found)[: outliers.sum()].mean()
                runs.append((model, scaling, hits, roc_auc_score(outliers, found)))
    results = pd.DataFrame(runs, columns=["model", "scaling", "f1", "auroc"])
    return results.groupby(["model", "scaling"]).agg(["mean", "std"])


def on_images(train: Labelled, test: Labelled, seeds: range, picture: Path) -> pd.DataFrame:
    """AUROC with each class in turn as normal. The picture shows the first seed."""
    runs, by_distance = [], []
    for normal in np.unique(train.labels):
        split = Split(train.rows[train.labels == normal], test.rows, test.labels != normal)
        split = split.scaled(StandardScaler(with_std=False))
        for seed in seeds:
            found = distances(split, replace(RECIPE, steps=IMAGE_STEPS), seed)
            runs += [
                (str(normal), seed, model, roc_auc_score(split.outliers, found[model])) for model in found
            ]
            if seed == seeds[0]:
                by_distance.append(test.rows[~split.outliers][found["flow"][~split.outliers].argsort()])
    pictures.extremes(by_distance, picture)
    results = pd.DataFrame(runs, columns=["class", "seed", "model", "auroc"])
    means = results.groupby(["seed", "model"], as_index=False).auroc.mean().assign(**{"class": "mean"})
    return pd.concat([results, means]).pivot_table("auroc", "class", "model", aggfunc=["mean", "std"])


def on_shapes(picture: Path) -> pd.DataFrame:
    """Fit 2-D shapes. The flow keeps area, so the region's area is that of the latent circle."""
    shapes = {
        "moons": make_moons(2000, noise=0.06, random_state=0)[0],
        "blobs": make_blobs(2000, centers=[(-6, -3), (0, 6), (6, -3)], random_state=0)[0],
        "ring": make_circles(2000, noise=0.04, factor=0.9, random_state=0)[0],
    }
    fits, areas = {}, {}
    for name, shape in shapes.items():
        points = StandardScaler().fit_transform(shape).astype(np.float32)
        model = RECIPE.fit(points, seed=0)
        fits[name] = points, model
        radii = [model.arrays()["latent_radius"][0], np.quantile(np.hypot(*points.T), 1 - RECIPE.nu)]
        areas[name] = np.pi * np.square(radii)
    pictures.boundaries(fits, picture)
    return pd.DataFrame(areas, ["area of the flow's region", "area of the plain circle"])
