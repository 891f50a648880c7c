"""Other stream detectors. Each maps rows and a warm-up to scores given before learning, higher stranger."""

import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from river import anomaly, preprocessing
from sklearn.ensemble import IsolationForest

from stream_svdd.arrays import Floats

_RCF = Path(__file__).with_name("rcf")


def half_space_trees(rows: Floats, _: int) -> Floats:
    """With River's defaults, behind the scaler that its documentation asks for."""
    scaler, trees = preprocessing.MinMaxScaler(), anomaly.HalfSpaceTrees(seed=0)
    scores = np.empty(len(rows))
    for number, row in enumerate(rows.tolist()):
        event = dict(enumerate(row))
        scaler.learn_one(event)
        scaled = scaler.transform_one(event)
        scores[number] = trees.score_one(scaled)
        trees.learn_one(scaled)
    return scores


def isolation_forest(rows: Floats, warmup: int) -> Floats:
    """Refitted on the last 10,000 rows, after each 5,000."""
    scores = np.zeros(len(rows))
    for start in range(warmup, len(rows), 5000):
        forest = IsolationForest(random_state=0).fit(rows[max(start - 10_000, 0) : start])
        scores[start : start + 5000] = -forest.score_samples(rows[start : start + 5000])
    return scores


def random_cut_forest(rows: Floats, warmup: int) -> Floats:
    """AWS's, with its defaults. Its cuts follow each field's range, so fields are first put on one scale."""
    spread = rows[:warmup].std(axis=0)
    scaled = (rows - rows[:warmup].mean(axis=0)) / np.where(spread > 0, spread, 1)
    command = ["java", "-cp", _classpath(), str(_RCF / "Score.java"), str(rows.shape[1]), str(len(rows))]
    answer = subprocess.run(command, input=scaled.astype(">f4").tobytes(), capture_output=True, check=True)
    return np.frombuffer(answer.stdout, ">f8").astype(np.float64)


@cache
def _classpath() -> str:
    with tempfile.NamedTemporaryFile("r") as listing:
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath"
        maven = ["mvn", "-q", "-B", "-f", str(_RCF), goal, f"-Dmdep.outputFile={listing.name}"]
        subprocess.run(maven, check=True, stdout=subprocess.DEVNULL)
        return Path(listing.name).read_text()


PEERS: dict[str, Callable[[Floats, int], Floats]] = {
    peer.__name__: peer for peer in (half_space_trees, isolation_forest, random_cut_forest)
}
