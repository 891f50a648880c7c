"""``stream_svdd.spark.fit``, on a session and data frames that the user made."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyspark.sql import SparkSession

from stream_svdd import RecordDetector, model_file
from stream_svdd.batch import FileBatch
from stream_svdd.errors import UserError
from stream_svdd.features.roles import Roles
from stream_svdd.pipeline import Pipeline
from stream_svdd.rules import Rules
from stream_svdd.spark import fit
from tests.traffic import baseline, table

pytestmark = [
    pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java"),
    pytest.mark.filterwarnings("ignore:.*support pandas"),
]


@pytest.fixture(scope="module")
def spark():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        with (
            SparkSession.builder.master("local[1]")
            .config("spark.ui.enabled", "false")
            .getOrCreate() as session
        ):
            yield session


def test_the_manual_s_snippet_agrees_with_a_local_fit(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def events(count, seed):
        rest = {
            "user": lambda n: {"tier": "ab"[n % 2], "age": 30 + n * 7 % 11},
            "net.rtt": lambda n: n * 5 % 13,
        }
        return baseline(count, seed, **rest, customer_name=lambda n: "abc"[n % 3])

    spark.createDataFrame(pa.Table.from_pylist(events(30_000, 0))).createOrReplaceTempView("payments")
    (snippet,) = re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/spark.md").read_text(), re.S
    )
    exec(snippet, {"spark": spark})
    ours = RecordDetector.load("model.svdd")
    local = RecordDetector.fit(events(30_000, 0), ignore="customer_name")
    assert sorted(ours.fields) == sorted(local.fields)
    assert not spark.sparkContext._jsc.getPersistentRDDs()

    normal = events(20_000, 1)
    assert 5 <= sum(verdict.outlier for verdict in ours.verdicts(normal)) <= 45
    strange = [event | {"latency": event["latency"] + 30} for event in normal[:1000]]
    caught = [sum(verdict.outlier for verdict in found.verdicts(strange)) for found in (ours, local)]
    assert caught[0] >= caught[1] - 50 > 500
    assert ours.verdict(normal[0] | {"region": "mars"}).reasons[0].field == "region"


def test_entities_get_normals_of_their_own_from_rows_in_any_order(spark, tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        {"device": {"name": f"d{n % 20}"}, "at": 1_800_000_000 + n, "load": rng.normal(100 * (1 + n % 20), 2)}
        for n in range(8000)
    ]
    frame = spark.createDataFrame(pa.Table.from_pylist(list(rng.permutation(rows))))
    fit(frame, entity="device.name", time="at").save(tmp_path / "model")

    pipeline = Pipeline(Roles(), Rules(), 5000)
    pipeline.adopt(model_file.load(tmp_path / "model"))
    rows[-20]["load"] = 200  # usual for another device
    outliers = pipeline.run(FileBatch(table(rows), pipeline.roles, 0)).outliers
    assert outliers[-20]
    assert outliers.sum() < 40


def test_a_mistake_names_its_cause(spark):
    frame = spark.range(500)
    with pytest.raises(UserError, match="no field 'idd'; the nearest is 'id'"):
        fit(frame, ignore="idd")
    with pytest.raises(UserError, match="at least 100 rows, and got 0"):
        fit(frame.limit(0))
    with pytest.raises(UserError, match="no field to learn from: 'id' is an identifier"):
        fit(frame)
