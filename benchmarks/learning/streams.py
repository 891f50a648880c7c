"""Six labelled streams, each row scored before it is learned from, beside three peers.

Shuttle (NASA, Statlog) comes with River. DATA is a folder of the others as Parquet files, in time order,
each with a `label` column, a `timestamp` or a minute count `t`, and perhaps an `entity`:

  gecco2017_water, gecco2018_water  GECCO Industrial Challenges; Thüringer Fernwasserversorgung and TH Köln
  smd                               Server Machine Dataset; Su et al. 2019, github.com/NetManAIOps/OmniAnomaly
  skab                              Katser and Kozitsin, github.com/waico/SKAB
  nab_real                          Numenta Anomaly Benchmark's real series, github.com/numenta/NAB
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from river.datasets import Shuttle

from benchmarks.learning.peers import PEERS
from benchmarks.learning.replay import backtest
from stream_svdd.arrays import Floats, Mask
from stream_svdd.evaluation import evaluate

STREAMS = ["shuttle", "gecco2017_water", "gecco2018_water", "smd", "skab", "nab_real"]
_NOT_FIELDS = ["label", "label_point", "changepoint", "entity", "split", "t"]


@dataclass(frozen=True)
class Series:
    frame: pd.DataFrame
    labels: Mask
    warmup: int
    counted: Mask


def load(folder: Path, stream: str) -> Iterator[Series]:
    if stream == "shuttle":
        frame = pd.DataFrame([fields | {"label": label} for fields, label in Shuttle()])
    else:
        frame = pd.read_parquet(folder / f"{stream}.parquet")
    if "t" in frame:
        frame["timestamp"] = pd.Timestamp("2019-01-01") + pd.to_timedelta(frame.t, unit="min")
    for _, rows in frame.groupby("entity") if "entity" in frame else [(None, frame)]:
        warmup = {"skab": 400, "nab_real": int(0.15 * len(rows))}.get(stream, 2000)
        counted = (np.arange(len(rows)) >= warmup) & np.asarray(rows.get("split", "test") == "test")
        labels = rows.label.to_numpy() > 0
        if labels[counted].any():
            yield Series(rows.drop(columns=_NOT_FIELDS, errors="ignore"), labels, warmup, counted)


def scores(detector: str, series: Series) -> Floats:
    if detector in PEERS:
        fields = series.frame.drop(columns="timestamp", errors="ignore").ffill().bfill()
        return PEERS[detector](fields.to_numpy(np.float64), series.warmup)
    time = "timestamp" if "timestamp" in series.frame else None
    return backtest(series.frame, model=detector, warmup=series.warmup, time=time)[0]


def report(detector: str, stream: list[Series]) -> tuple[float, str]:
    """The mean average precision over entities, and a line with the other figures."""
    results = [evaluate(scores(detector, one)[one.counted], one.labels[one.counted]) for one in stream]
    precisions = [result.average_precision or 0 for result in results]
    line = f"average precision {np.mean(precisions):.3f}"
    if len(stream) > 1:
        line += f" (even entities {np.mean(precisions[::2]):.3f}, odd {np.mean(precisions[1::2]):.3f})"
    if detector not in PEERS:  # the peers' scores come with no threshold
        caught = sum(result.episodes_caught for result in results) / sum(
            result.episodes for result in results
        )
        alarms = np.mean([result.false_alarm_rate or 0 for result in results])
        line += f", {alarms:.2%} of normal rows alert, {caught:.0%} of episodes caught"
    return float(np.mean(precisions)), line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("--detectors", nargs="+", default=["elt", "flow", *PEERS])
    parser.add_argument("--streams", nargs="+", choices=STREAMS, default=STREAMS)
    options = parser.parse_args()
    for detector in options.detectors:
        means = []
        for name in options.streams:
            mean, line = report(detector, list(load(options.data, name)))
            means.append(mean)
            print(f"{detector:<18} {name:<16} {line}", flush=True)
        print(f"{detector:<18} {'mean':<16} average precision {np.mean(means):.3f}", flush=True)


if __name__ == "__main__":
    main()
