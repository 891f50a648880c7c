"""``train --model helt``, on executors that are processes of their own."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.chaos.probes import COMMAND, wait_until
from benchmarks.processes import children
from benchmarks.spark import CLUSTER, event_log_flags
from deploy.kafka.local import free_port
from tests.e2e.harness import SPIKE, baseline

pytestmark = pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java")


def events(count, seed):
    """Most are one and the same idle reading, which no k-means can split."""
    rows = pd.DataFrame(baseline(count, seed))
    rows.loc[np.random.default_rng(seed).random(count) < 0.6] = (100.0, 2000, "eu")
    rows.loc[::50, "bytes"] = None
    return rows


def executors(pid):
    own = [pid] if b"CoarseGrainedExecutorBackend" in Path(f"/proc/{pid}/cmdline").read_bytes() else []
    return own or [found for child in children(pid) for found in executors(child)]


def test_a_fit_outlives_an_executor_and_its_model_serves_like_any_other(site, tmp_path):
    data, logs, model = tmp_path / "events [2027]", tmp_path / "logs", tmp_path / "helt.svdd"
    data.mkdir()
    logs.mkdir()
    for number in range(4):
        rows = events(10_000, number).assign(seq=range(10_000), at=pd.Timestamp("2027-01-02").as_unit("ns"))
        rows.loc[:49, "latency"] = 500
        rows.to_parquet(data / f"{number}.parquet")
    command = [*COMMAND, "train", data, "--model", "helt", "--spark", CLUSTER, "-o", model, "--json"]
    environment = os.environ | {"PYSPARK_SUBMIT_ARGS": f"{event_log_flags(logs)} pyspark-shell"}

    def record():
        return "".join(path.read_text() for path in logs.glob("app-*"))

    def clustering():
        assert run.poll() is None
        return any("StageCompleted" in line and '"Use Disk":true' in line for line in record().splitlines())

    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as run:
        try:
            wait_until(clustering, timeout_s=600)  # by now the executors hold the encoded rows
            os.kill(executors(run.pid)[0], signal.SIGKILL)
            facts = json.loads(run.communicate(timeout=600)[0])
        finally:
            run.kill()
    assert "SparkListenerExecutorRemoved" in record()
    assert (facts["rows"], facts["numbers"], facts["categories"]) == (
        40_000,
        ["latency", "bytes"],
        ["region"],
    )
    assert facts["left_out"] == {"seq": "a counter", "at": "a timestamp"}
    assert 39_700 < facts["rows_learned"] <= 39_800

    events(20_000, 9).to_parquet(tmp_path / "later.parquet")
    assert (
        5
        <= json.loads(site.run("score", model, tmp_path / "later.parquet", "--json").stdout)["outliers"]
        <= 45
    )

    worker = site.worker("--model-file", model, "--no-retrain").wait_ready()
    (alert,) = site.wait_alerts(site.send([SPIKE]))
    assert (alert["reasons"][0]["field"], round(alert["reasons"][0]["expected"], -1)) == ("latency", 100)
    site.run("models", "publish", model)
    worker.wait_for("model_swaps")
    site.wait_alerts(site.send([SPIKE]))


@pytest.mark.parametrize(
    ("arguments", "environment", "message"),
    [
        ("data.parquet --model helt", {}, "--spark URL"),
        ("data.parquet --spark local", {}, "--spark is for --model helt"),
        ("data.parquet --model helt --spark local", {"JAVA_HOME": "", "PATH": "empty"}, "needs Java 17"),
        ("data.parquet --model helt --spark local", {"JAVA_HOME": "empty"}, "no java in JAVA_HOME"),
        ("data.parquet --model helt --spark localhost:7077", {}, "is not a Spark URL"),
        ("data.parquet --model helt --spark spark://127.0.0.1:{port}", {}, "no Spark master answers"),
        ("data.parquet --model helt --spark yarn", {}, "HADOOP_CONF_DIR"),
        ("empty --model helt --spark local", {}, "empty holds no Parquet data"),
        ("absent --model helt --spark local", {}, "No such file"),
        ("data.csv --model helt --spark local", {}, "is not a Parquet file"),
    ],
)
def test_a_mistake_gives_one_line(tmp_path, arguments, environment, message):
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty/_SUCCESS").touch()
    events(200, 0).to_parquet(tmp_path / "data.parquet")
    events(200, 0).to_csv(tmp_path / "data.csv")
    command = [*COMMAND, "train", *arguments.format(port=free_port()).split(), "-o", "model"]
    clean = {name: value for name, value in os.environ.items() if not name.endswith("_CONF_DIR")}
    done = subprocess.run(
        command,
        cwd=tmp_path,
        env=clean | {"TMPDIR": str(tmp_path)} | environment,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
    assert message in done.stderr
