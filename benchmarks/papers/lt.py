"""The LT-SVDD paper's experiments."""

import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from benchmarks.papers import datasets, pictures
from benchmarks.papers.baselines import ClassicalSVDD
from benchmarks.papers.datasets import Split
from stream_svdd.arrays import Floats, Points
from stream_svdd.models import PAPER_RECIPES, LTRecipe

RECIPE = cast(LTRecipe, PAPER_RECIPES["lt"])
fit_classical = partial(ClassicalSVDD.fit, nu=RECIPE.nu, kernel_width=RECIPE.kernel_width)

MODELS = ("SVDD", "F-SVDD", "LT-SVDD")
PUBLISHED = {
    # Accuracy of the three models, for each class as the normal one.
    "iris": [(100, 100, 100), (86.4, 86.4, 84), (76.6, 79.2, 78.4)],
    "wine": [(94.6, 96.6, 96.64), (79, 73.4, 78.32), (90.3, 92.2, 96.1)],
    "breast_cancer_wisconsin": [(95.4, 81.3, 93.71), (93.1, 95.2, 95.74)],
}
PUBLISHED_BANK = (88.3, np.nan, 90.0)
BANK_FILES = ("bank.csv", "bank-full.csv.gz")
CURVE_ROWS = (1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000)
MOST_CLASSICAL_ROWS = 100_000  # its time grows at least with the square of the rows


def measure(split: Split, seed: int) -> pd.DataFrame:
    split = split.scaled(StandardScaler())
    classical = fit_classical(split.train)
    distances = (classical.distance, classical.fast().distance, RECIPE.fit(split.train, seed=seed).distance)
    runs = [_quality(split, distance(split.test)) for distance in distances]
    # The paper gives ELT-SVDD no boundary and no figures, so it is only ranked.
    elt = PAPER_RECIPES["elt"].fit(split.train, seed=seed).distance(split.test)
    return pd.DataFrame([*runs, {"auroc": roc_auc_score(split.outliers, elt)}], [*MODELS, "ELT-SVDD"])


def _quality(split: Split, distances: Floats) -> dict[str, float]:
    """``ceiling`` is the accuracy at the best threshold for the test labels: a bound, and no result."""
    gains = np.where(datasets.ranked(split.outliers, distances), 1, -1).cumsum()
    return {
        "accuracy": 100 * ((distances > 1) == split.outliers).mean(),
        "ceiling": 100 * ((~split.outliers).sum() + max(gains.max(), 0)) / len(distances),
        "auroc": roc_auc_score(split.outliers, distances),
    }


def summary(split: Callable[[int], Split], seeds: range, published: tuple[float, ...]) -> pd.DataFrame:
    runs = pd.concat([measure(split(seed), seed) for seed in seeds])
    return (
        runs.groupby(level=0, sort=False).agg(["mean", "std"]).assign(published=pd.Series(published, MODELS))
    )


def on_small_tables(data: Path, seeds: range) -> pd.DataFrame:
    results = {}
    for name, classes in PUBLISHED.items():
        rows = datasets.table(pd.read_parquet(data / f"{name}.parquet"), "target")
        for normal, published in enumerate(classes):
            results[name, normal] = summary(partial(datasets.one_class, rows, normal), seeds, published)
    return pd.concat(results)


def on_bank(data: Path, seeds: range) -> pd.DataFrame:
    splits = {file: partial(datasets.halves, datasets.bank(data / file), "no") for file in BANK_FILES}
    return pd.concat({file: summary(split, seeds, PUBLISHED_BANK) for file, split in splits.items()})


def fit_times(data: Path, picture: Path) -> pd.DataFrame:
    """On Bank, and on nine Gaussian columns. F-SVDD starts from SVDD's solution, so it is no quicker."""
    gaussian = np.random.default_rng(0).standard_normal((max(CURVE_ROWS), 9), np.float32)
    sets = [("gaussian", gaussian[:rows]) for rows in CURVE_ROWS]
    for file in BANK_FILES:
        sets.append(
            (file, datasets.halves(datasets.bank(data / file), "no", 0).scaled(StandardScaler()).train)
        )
    times = pd.DataFrame({(name, len(points)): _cpu_seconds(points) for name, points in sets}).T
    pictures.fit_times(times.loc["gaussian"], picture)
    return times.assign(speedup=times["SVDD"] / times["LT-SVDD"])


def _cpu_seconds(points: Points) -> dict[str, float]:
    def best(fit: Callable[[], object]) -> float:
        return min(
            timeit.repeat(fit, timer=time.process_time, number=1, repeat=3 if len(points) <= 1e4 else 1)
        )

    return {
        "SVDD": best(lambda: fit_classical(points)) if len(points) <= MOST_CLASSICAL_ROWS else np.nan,
        "LT-SVDD": best(lambda: RECIPE.fit(points, seed=0)),
    }
