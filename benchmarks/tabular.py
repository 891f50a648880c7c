"""Accuracy on public tables, and cost, beside the published record and KCM (the `kar-kcm` package).

Our models go through `train` and `Detector.score`, as `stream-svdd train` and `score` do.
DATA is a folder of these files. Each table has its fields and a `label` column, 1 for an outlier or attack.

  tabular/NAME.parquet           30 sets of ADBench (Han et al. 2022), from github.com/Minqi824/ADBench;
                                 backdoor from Pang's ADRepository
  tabular/published.csv          results by set, from github.com/jose-melo/kernel-contraction-matching
  papers/thyroid.parquet         Garavan Institute and ODDS, from ADBench
  papers/kddcup99_10pct.parquet  MIT Lincoln Laboratory and Stolfo et al.: the KDD Cup 1999 10% file
"""

import argparse
import time
import timeit
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from stream_svdd import model_file
from stream_svdd.arrays import Floats
from stream_svdd.detector import Detector
from stream_svdd.features.table import Table
from stream_svdd.models import RECIPES, ELTRecipe, FlowRecipe, Recipe
from stream_svdd.training import Training, train

SEEDS = (0, 1, 2)
VARIANTS: dict[str, Recipe] = RECIPES | {
    "k-means": ELTRecipe(neighbours=1, anchor=0, steps=0),
    "elt-1024": ELTRecipe(clusters=1024),
    "no-spsa": ELTRecipe(steps=0),
    "flow-one-sphere": FlowRecipe(spheres=1),
}
OURS = {name: Training(recipe=recipe) for name, recipe in VARIANTS.items()}
OURS["elt-all-normal"] = Training(all_normal=True)
PUBLISHED = ["kcm_best_auroc", "kcm_auroc", "kcm_ap", "lunar_auroc", "lunar_ap"]


def as_table(rows: pd.DataFrame) -> Table:
    numeric = pd.api.types.is_numeric_dtype
    return Table({name: c.to_numpy(float if numeric(c) else object) for name, c in rows.items()}, len(rows))


def fit_ours(model: str, table: Table, seed: int = 0) -> Detector:
    return train(table, replace(OURS[model], seed=seed))


def fit_kcm(numbers: Floats, seed: int = 0) -> Pipeline:
    from karkcm import KCM

    return make_pipeline(StandardScaler(), KCM(random_state=seed, assume_scaled=True)).fit(numbers)


def scores(model: str, normal: pd.DataFrame, test: pd.DataFrame, seed: int) -> Floats:
    if model == "kcm":
        return -np.asarray(fit_kcm(normal.to_numpy(float), seed).score_samples(test.to_numpy(float)))
    return fit_ours(model, as_table(normal), seed).score(as_table(test)).scores


def ranking(model: str, rows: pd.DataFrame, seed: int, contamination: float) -> dict[str, float]:
    """Train on half of the normal rows, and test on the other half and every outlier.

    ``contamination`` moves outliers, up to a third of them, from the test to that share of the training rows.
    """
    normal, unseen = train_test_split(rows[rows.label == 0], test_size=0.5, random_state=seed)
    outliers = rows[rows.label == 1].sample(frac=1, random_state=seed)
    moved = min(int(np.ceil(contamination * len(normal))), len(outliers) // 3)
    if moved:
        normal = pd.concat([normal, outliers[:moved]]).sample(frac=1, random_state=seed)
    test = pd.concat([unseen, outliers[moved:]])
    found = scores(model, normal.drop(columns="label"), test.drop(columns="label"), seed)
    return {"auroc": roc_auc_score(test.label, found), "ap": average_precision_score(test.label, found)}


def record(data: Path, models: Sequence[str], contamination: float) -> pd.DataFrame:
    published = pd.read_csv(data / "tabular/published.csv", index_col="dataset").sort_index()
    results: dict[str, dict[str, float]] = {}
    for name in published.index:
        rows = pd.read_parquet(data / f"tabular/{name}.parquet")
        for model in models:
            runs = pd.DataFrame([ranking(model, rows, seed, contamination) for seed in SEEDS])
            results.setdefault(name, {}).update(runs.mean().add_prefix(f"{model} "))
    table = pd.DataFrame(results).T.join(published[PUBLISHED].add_prefix("published "))
    means = {"first half": table[::2].mean(), "second half": table[1::2].mean(), "mean": table.mean()}
    return pd.concat([table, pd.DataFrame(means).T])


def f1(data: Path, models: Sequence[str]) -> pd.DataFrame:
    """The protocol of Wang, Sun and Yu (2019), which the FlowSVDD paper follows."""
    thyroid = pd.read_parquet(data / "papers/thyroid.parquet")
    kddcup = pd.read_parquet(data / "papers/kddcup99_10pct.parquet").drop(columns="attack")
    kddcup["label"] = 1 - kddcup.label  # attacks are the majority, so they count as normal
    results = []
    for name, rows in {"thyroid": thyroid, "kddcup": kddcup}.items():
        for seed in SEEDS:
            inliers = rows[rows.label == 0].sample(frac=1, random_state=seed)
            normal = inliers[: int(0.45 * len(inliers))].drop(columns="label")
            # Shuffled, so that the order of the rows cannot settle tied scores in our favour.
            test = pd.concat([inliers[len(inliers) // 2 :], rows[rows.label == 1]])
            test = test.sample(frac=1, random_state=seed)
            labels = test.pop("label").to_numpy()
            for model in models:
                found = scores(model, normal, test, seed)
                # With as many alerts as outliers, precision, recall and F1 are one number.
                hits = labels[np.argsort(-found)[: labels.sum()]].mean()
                results.append(
                    {"set": name, "model": model, "f1": hits, "auroc": roc_auc_score(labels, found)}
                )
    return pd.DataFrame(results).groupby(["set", "model"]).agg(["mean", "std"])


def cost(data: Path, models: Sequence[str]) -> pd.DataFrame:
    """Fit on 10,000 normal rows of Shuttle, which has 9 fields, and score the next 20,000."""
    rows = pd.read_parquet(data / "tabular/shuttle.parquet").query("label == 0").drop(columns="label")
    return pd.DataFrame({model: cost_of(model, rows[:10_000], rows[10_000:30_000]) for model in models}).T


def cost_of(model: str, normal: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    def best(work: Callable[[], object]) -> float:
        return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=3))

    if model == "kcm":
        numbers, batch = normal.to_numpy(float), test.to_numpy(float)
        kcm = fit_kcm(numbers)
        speeds = []
        for kcm[-1].chunk_size in (16, 64, 4096):  # its default is the last, and not its fastest
            speeds.append(len(test) / best(lambda: kcm.score_samples(batch)))
        return {"fit s": best(lambda: fit_kcm(numbers)), "rows/s": max(speeds)}
    table, events = as_table(normal), as_table(test)
    detector = fit_ours(model, table)
    points = detector.score(events).points
    return {
        "fit s": best(lambda: fit_ours(model, table)),
        "rows/s": len(test) / best(lambda: detector.score(events)),
        "distance µs": 1e6 * best(lambda: detector.model.distance(points)) / len(test),
        "nearest µs": 1e6 * best(lambda: detector.model.nearest(points)) / len(test),
        "file KB": len(model_file.dumps(detector)) / 1000,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("part", nargs="?", choices=["record", "f1", "cost"], default="record")
    parser.add_argument("--models", nargs="+", choices=[*OURS, "kcm"], default=["elt", "flow"])
    parser.add_argument(
        "--contamination", type=float, default=0, help="share of outliers among training rows"
    )
    args = parser.parse_args()
    if args.part == "f1" and "kcm" in args.models:
        parser.error("kcm takes only numbers, and KDDCUP has strings")
    with threadpool_limits(1):
        if args.part == "record":
            table = record(args.data, args.models, args.contamination)
        else:
            table = {"f1": f1, "cost": cost}[args.part](args.data, args.models)
    print(table.to_string(float_format="{:.4f}".format, na_rep=""))


if __name__ == "__main__":
    main()
