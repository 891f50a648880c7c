"""The false-alarm budget on traffic whose truth is known: clean, contaminated and drifting.

COVER is ADBench's cover set as Parquet (github.com/Minqi824/ADBench), with a `label` column.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from river.datasets import Shuttle

from benchmarks.learning.replay import backtest
from stream_svdd_topology.settings import Settings

RATE, RETRAINS, FIELDS = 0.001, 30, 6
WINDOW = Settings.retrain_events
Draw = Callable[[np.random.Generator, int], pd.DataFrame]


def gaussian(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    return pd.DataFrame(rng.normal(size=(rows, FIELDS))).add_prefix("x")


def log_normal(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    return np.exp(gaussian(rng, rows))


def mixture(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    part = rng.choice(3, rows, p=[0.65, 0.3, 0.05])
    frame = gaussian(rng, rows) * np.array([1, 2, 0.5])[part, None] + rng.normal(0, 10, (3, FIELDS))[part]
    return frame.assign(region=np.array(["eu", "us", "ap"])[part], plan=rng.choice(["free", "paid"], rows))


def clean(model: str, rng: np.random.Generator, _: Path) -> Iterator[str]:
    draws: tuple[Draw, ...] = gaussian, log_normal, mixture
    # At the smallest budget a default window is too short to count alerts in.
    for rate, window in ((0.001, WINDOW), (0.01, WINDOW), (0.0001, 6 * WINDOW)):
        for draw in draws:
            rows = draw(rng, RETRAINS * window)
            scores, facts = backtest(rows, model=model, false_alarm_rate=rate, retrain_events=window)
            thirds = ", ".join(f"{np.mean(third > 1) / rate:.2f}a" for third in np.array_split(scores, 3))
            yield f"{draw.__name__} at {rate}: {thirds} by thirds; {facts['models']} models"


def real(model: str, rng: np.random.Generator, cover: Path) -> Iterator[str]:
    shuttle = pd.DataFrame([fields | {"label": label} for fields, label in Shuttle()])
    for name, frame in (("Shuttle", shuttle), ("cover", pd.read_parquet(cover))):
        normal = frame[frame.label == 0].drop(columns="label")
        scores, _ = backtest(normal.sample(RETRAINS * WINDOW, replace=True, random_state=rng), model=model)
        yield f"{name}: " + ", ".join(f"{np.mean(third > 1):.2%}" for third in np.array_split(scores, 3))


def gross(model: str, rng: np.random.Generator, _: Path) -> Iterator[str]:
    for share in (0.002, 0.005, 0.02, 0.07):
        frame, planted = gaussian(rng, 10 * WINDOW), rng.random(10 * WINDOW) < share
        # Half lie in one cluster 10 sd away in one field, and half are scattered from 8 to 30 sd.
        directions = rng.normal(size=(planted.sum(), FIELDS))
        jumps = (
            directions * (rng.uniform(8, 30, len(directions)) / np.linalg.norm(directions, axis=1))[:, None]
        )
        jumps[::2] = 10 * np.eye(FIELDS)[0]
        frame.loc[planted] += jumps
        alerts = backtest(frame, model=model)[0] > 1
        recall, alarms = alerts[planted].mean(), alerts[~planted].mean()
        yield f"{share:.1%}: recall {recall:.3f}, false alarms {alarms / RATE:.2f}a"


def drift(model: str, rng: np.random.Generator, _: Path) -> Iterator[str]:
    for name, moving in (("one field", 1), ("every field", FIELDS)):
        frame = gaussian(rng, RETRAINS * WINDOW)
        frame.iloc[:, :moving] += 0.1 * np.arange(len(frame))[:, None] / WINDOW
        yield f"0.1 sd a window in {name}: {np.mean(backtest(frame, model=model)[0] > 1) / RATE:.2f}a"


def main() -> None:
    parts = {part.__name__: part for part in (clean, real, gross, drift)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cover", metavar="COVER", type=Path)
    parser.add_argument("--models", nargs="+", default=["elt", "flow"])
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    for model in options.models:
        for name in options.parts:
            for line in parts[name](model, np.random.default_rng(0), options.cover):
                print(f"{model:<5} {name:<6} {line}", flush=True)


if __name__ == "__main__":
    main()
