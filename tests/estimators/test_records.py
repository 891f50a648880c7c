import datetime as dt
import json
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_svdd import RecordDetector, model_file
from stream_svdd.errors import ModelFileError, UserError
from stream_svdd.features.decoding import JsonDecoder

JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["eu", "mars", "101", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("bytes"), inner),
    max_leaves=3,
)


def baseline(nested):
    rng = np.random.default_rng(0)
    for n in range(3000):
        size = rng.normal(2000, 100)
        yield {
            "id": n,
            "at": dt.datetime(2024, 1, 1) + dt.timedelta(seconds=n),
            "latency": rng.normal(100, 5),
            "region": rng.choice(["eu", "us"]),
            "body": {"bytes": size} if nested else size,
        }


@pytest.fixture(scope="module")
def detector():
    return RecordDetector.fit(baseline(nested=False))


@pytest.fixture(scope="module", params=[False, True], ids=["flat", "nested"])
def saved(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.svdd"
    RecordDetector.fit(baseline(request.param)).save(str(path))
    return RecordDetector.load(str(path)), model_file.load(path)


def test_ids_and_times_are_left_out(detector):
    assert detector.fields == ["latency", "body", "region"]
    assert detector.left_out == {"id": "an identifier", "at": "a timestamp"}


def test_only_an_outlier_has_reasons(detector):
    usual, slow = detector.verdicts({"latency": value, "body": 2000, "region": "eu"} for value in (100, 300))
    assert (usual.outlier, usual.reasons) == (False, [])
    assert slow.outlier
    assert usual.score < 1 < slow.score
    assert slow.p_value < 0.001 < usual.p_value
    assert (slow.reasons[0].field, slow.reasons[0].value) == ("latency", 300)
    assert slow.reasons[0].expected == pytest.approx(100, abs=5)


@given(st.lists(st.dictionaries(st.sampled_from(["latency", "region", "body"]), JSON_VALUES), max_size=4))
def test_a_saved_model_scores_records_as_the_worker_scores_their_json(saved, records):
    detector, workers = saved
    table = JsonDecoder(workers.encoder.names).decode([json.dumps(r).encode() for r in records]).table
    scores = [verdict.score for verdict in detector.verdicts(records)]
    assert scores == workers.score(table).scores.tolist()
    assert [detector.verdict(record).score for record in records] == pytest.approx(scores, rel=1e-5)


@pytest.mark.parametrize(
    ("value", "same"),
    [
        (np.float32(300), 300),
        (np.int16(300), 300),
        (np.array(300), 300),
        (Decimal(300), 300),
        (dt.timedelta(minutes=5), 300),
        (pd.NA, None),
        (pd.NaT, None),
    ],
)
def test_python_s_other_types_mean_what_they_say(detector, value, same):
    assert detector.verdict({"latency": value}) == detector.verdict({"latency": same})


def test_a_vector_of_2000_numbers_names_the_one_that_moved():
    vectors = np.random.default_rng(0).normal(size=(101, 2000))
    vectors[100, 7] = 500
    detector = RecordDetector.fit({"v": vector} for vector in vectors[:100])
    assert detector.verdict({"v": tuple(vectors[100])}).reasons[0].field == "v[7]"


@pytest.mark.parametrize("ignore", ["latency", ["latency"]])
def test_an_ignored_field_is_not_read(ignore):
    assert RecordDetector.fit(baseline(False), model="lt", ignore=ignore).fields == ["body", "region"]


@pytest.mark.parametrize(
    ("records", "settings", "cause"),
    [
        ([], {}, "at least 10 rows, and got 0"),
        ([{"a": 1}], {}, "at least 10 rows, and got 1"),
        ([{}] * 20, {}, "no field to learn from"),
        ([[1, 2]] * 20, {}, "must be a dict, and got a list"),
        ([{"latency": 1}] * 20, {"ignore": ["latancy"]}, "nearest is 'latency'"),
        ([{"a": 1}] * 20, {"model": "svm"}, "no model 'svm'"),
    ],
)
def test_a_mistake_is_named(records, settings, cause):
    with pytest.raises(UserError, match=cause):
        RecordDetector.fit(records, **settings)


def test_another_kind_of_file_is_refused(tmp_path):
    (path := tmp_path / "model.svdd").write_text("latency\n100\n")
    with pytest.raises(ModelFileError, match="not a model file"):
        RecordDetector.load(path)


def test_a_model_that_cannot_be_saved_names_the_path_and_leaves_nothing(tmp_path):
    detector = RecordDetector.fit({"load": n * 7 % 11} for n in range(200))
    (folder := tmp_path / "folder").mkdir()
    for path in (folder, tmp_path / "absent" / "model.svdd"):
        with pytest.raises(OSError, match=re.escape(f"cannot write {path}")):
            detector.save(path)
    assert list(tmp_path.iterdir()) == [folder]
