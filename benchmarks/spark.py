"""HELT-SVDD on two executor processes: its accuracy beside a local fit, and how it scales.

DATA is the folder that `python -m benchmarks.tabular --help` describes.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.processes import children, peak_bytes
from benchmarks.tabular import SEEDS, as_table, fit_ours
from stream_svdd.spark import session
from stream_svdd.spark.training import train
from stream_svdd.training import Training

CLUSTER = "local-cluster[2,1,1024]"
_FILE_ROWS = 500_000


def accuracy(data: Path, folder: Path) -> pd.DataFrame:
    """Train on half of the normal rows, and test on the other half and every outlier."""
    sets = {name: pd.read_parquet(data / f"tabular/{name}.parquet") for name in ("cover", "donors")}
    kddcup = pd.read_parquet(data / "papers/kddcup99_10pct.parquet").drop(columns="attack")
    sets["kddcup"] = kddcup.assign(label=1 - kddcup.label)  # attacks are the majority, so they are normal
    sets["kddcup, attacks as outliers"] = kddcup
    results: list[dict[str, object]] = []
    with session.read_parquet(CLUSTER, str(data / "tabular/cover.parquet")) as first:
        for name, rows in sets.items():
            for seed in SEEDS:
                normal, unseen = train_test_split(rows[rows.label == 0], test_size=0.5, random_state=seed)
                normal, test = normal.drop(columns="label"), pd.concat([unseen, rows[rows.label == 1]])
                normal.to_parquet(path := folder / f"{len(results)}.parquet", index=False)
                detectors = {
                    "elt": fit_ours("elt", as_table(normal), seed),
                    "helt": train(first.sparkSession.read.parquet(str(path)), Training(seed=seed))[0],
                }
                scores = {model: found.score(as_table(test)).scores for model, found in detectors.items()}
                results.append({"set": name} | {m: roc_auc_score(test.label, s) for m, s in scores.items()})
                print(results[-1], file=sys.stderr)
    means = pd.DataFrame(results).groupby("set").mean()
    return means.assign(gain=means.helt - means.elt)


def scale(rows: int, folder: Path) -> dict[str, float]:
    """Run the command on nine numbers and a category. Over 70% of the rows are one and the same reading."""
    data, logs = folder / f"data-{rows}", folder / f"logs-{rows}"
    data.mkdir()
    logs.mkdir()
    modes = np.random.default_rng(0).normal(0, 3, (20, 9))
    for number in range(rows // _FILE_ROWS):
        rng = np.random.default_rng(number)
        mode = rng.integers(len(modes), size=_FILE_ROWS) * (rng.random(_FILE_ROWS) < 0.3)
        numbers = modes[mode] + rng.normal(size=(_FILE_ROWS, 9)) * (mode > 0)[:, None]
        table = (
            pd.DataFrame(numbers)
            .add_prefix("f")
            .assign(zone=pd.Categorical.from_codes(mode % 3, list("abc")))
        )
        table.to_parquet(data / f"{number}.parquet")
    command = ["train", str(data), "--model", "helt", "--spark", CLUSTER, "-o", str(folder / "model")]
    environment = os.environ | {"PYSPARK_SUBMIT_ARGS": f"{event_log_flags(logs)} pyspark-shell"}
    started_s, peaks = time.monotonic(), dict[int, float]()
    with subprocess.Popen([sys.executable, "-m", "stream_svdd_topology", *command], env=environment) as run:
        while run.poll() is None:
            with suppress(OSError):  # it has just ended
                for pid in (run.pid, *children(run.pid)):
                    peaks[pid] = max(peaks.get(pid, 0), peak_bytes(pid) / 1e6)
            time.sleep(0.5)
    if run.returncode:
        sys.exit(run.returncode)
    seconds, busy_ms, parcelled = time.monotonic() - started_s, Counter[str](), Counter[str]()
    for executor, metrics in finished_tasks(logs):
        busy_ms[executor] += metrics["Executor Run Time"]
        parcelled[executor] += parcel_bytes(metrics)
    return {
        "seconds": seconds,
        "µs a row": 1e6 * seconds / rows,
        "driver's Python, MB": peaks.pop(run.pid),
        "driver's JVM, MB": max(peaks.values()),
        "busier executor's share of time": max(busy_ms.values()) / busy_ms.total(),
        "and of the parcels' bytes": max(parcelled.values()) / parcelled.total(),
    }


def event_log_flags(logs: Path) -> str:
    settings = {"enabled": "true", "dir": logs, "compress": "false", "rolling.enabled": "false"}
    return " ".join(f"--conf spark.eventLog.{name}={value}" for name, value in settings.items())


def finished_tasks(logs: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each one's executor and metrics, by Spark's own record."""
    for event in map(json.loads, next(logs.glob("app-*")).read_text().splitlines()):
        if event["Event"] == "SparkListenerTaskEnd" and "Task Metrics" in event:
            yield event["Task Info"]["Executor ID"], event["Task Metrics"]


def parcel_bytes(metrics: dict[str, Any]) -> int:
    """Only a task that solves parcels both reads many cells from a shuffle and writes to one."""
    read = metrics["Shuffle Read Metrics"]
    solves = read["Total Records Read"] > 64 and metrics["Shuffle Write Metrics"]["Shuffle Records Written"]
    return int(read["Local Bytes Read"] + read["Remote Bytes Read"]) if solves else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("accuracy").add_argument("data", type=Path, metavar="DATA")
    parts.add_parser("scale").add_argument("millions", type=int, nargs="*", default=[5, 15, 50])
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        if args.part == "accuracy":
            table = accuracy(args.data, Path(folder))
        else:
            table = pd.DataFrame({f"{m} million": scale(m * 1_000_000, Path(folder)) for m in args.millions})
    print(table.to_string(float_format="{:.4f}".format))


if __name__ == "__main__":
    main()
