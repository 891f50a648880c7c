import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from stream_svdd import ELTSVDD, LTSVDD, FlowSVDD, RecordDetector
from stream_svdd.errors import UserError

QUICK = {"steps": 10}
ESTIMATORS = [LTSVDD(), ELTSVDD(), FlowSVDD()]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)


def normal(rows, columns):
    return np.random.default_rng(0).normal(size=(rows, columns))


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "latency": rng.normal(100, 5, 3000),
            "bytes": pd.array(rng.integers(1900, 2100, 3000), "Int64"),
            "region": rng.choice(["eu", "us"], 3000),
            "status": pd.Categorical(rng.choice([200, 404], 3000)),
            "cached": pd.array(rng.random(3000) < 0.5, "boolean"),
            "took": pd.to_timedelta(rng.normal(9, 1, 3000), "s"),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.02)


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_s_own_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or one check skips itself
    check(estimator)


@each_estimator
def test_a_score_does_not_depend_on_the_other_rows(estimator):
    # scikit-learn checks this on too few rows to catch float32 rounding every time.
    rows = normal(300, 9)
    estimator.fit(rows)
    alone = [estimator.score_samples([row])[0] for row in rows]
    np.testing.assert_allclose(estimator.score_samples(rows), alone, rtol=1e-9)


def test_column_names_are_checked_as_scikit_learn_does():
    check_dataframe_column_names_consistency("LTSVDD", LTSVDD())


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, stream_svdd; print({'numpy', 'sklearn', 'river'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@each_estimator
@pytest.mark.parametrize("columns", [1, 2000])
def test_a_far_row_is_the_strangest_at_any_width(estimator, columns):
    rows = normal(120, columns)
    rows[-1] += 30
    scores = estimator.fit(rows[:100]).score_samples(rows[100:])
    assert scores.argmin() == 19
    assert estimator.predict(rows[-1:]).tolist() == [-1]


@pytest.mark.parametrize("kind", [LTSVDD, ELTSVDD, FlowSVDD])
def test_the_paper_preset_is_another_model(kind):
    rows = normal(200, 3)
    paper, default = (kind(preset=preset, options=QUICK).fit(rows) for preset in ("paper", "default"))
    assert not np.allclose(paper.score_samples(rows), default.score_samples(rows))
    assert paper.predict([[0, 0, 50]]).tolist() == [-1]


def test_auto_flags_new_normal_rows_at_about_the_false_alarm_rate():
    rows = normal(24_000, 4)
    estimator = make_pipeline(StandardScaler(), ELTSVDD(contamination="auto", false_alarm_rate=0.01))
    assert 0.005 < np.mean(estimator.fit(rows[:4000]).predict(rows[4000:]) == -1) < 0.02


def test_scores_are_the_worker_s_with_the_sign_flipped():
    frame = pd.DataFrame(normal(300, 3), columns=["a", "b", "c"]).assign(zone=["eu", "us"] * 150)
    records = frame.to_dict("records")
    scores = [verdict.score for verdict in RecordDetector.fit(records).verdicts(records)]
    np.testing.assert_allclose(-ELTSVDD().fit(frame).score_samples(frame), scores, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "value"),
    [("latency", np.inf), ("bytes", 9000), ("region", "mars"), ("status", 302), ("took", pd.Timedelta("1h"))],
)
def test_each_type_of_column_counts(frame, name, value):
    estimator = ELTSVDD(contamination="auto").fit(frame)
    row = frame.dropna().head(1)
    assert sorted(estimator.detector_.encoder.names) == sorted(frame.columns)
    assert estimator.predict(row).tolist() == [1]
    assert estimator.predict(row.assign(**{name: None})).tolist() == [1]
    assert estimator.predict(row.assign(**{name: value})).tolist() == [-1]


def test_an_array_of_objects_may_mix_numbers_and_text():
    rows = np.array([[np.float32(x), "ab"[n % 2]] for n, x in enumerate(normal(3000, 1).ravel())], object)
    estimator = ELTSVDD(contamination="auto").fit(rows)
    assert estimator.predict([[0.0, "a"], [40.0, "a"], [0.0, "z"]]).tolist() == [1, -1, -1]


@pytest.mark.parametrize("wrap", [np.asarray, lambda rows: pd.DataFrame(rows, columns=["id", "load"])])
def test_a_sorted_column_is_not_taken_for_a_counter(wrap):
    rows = np.column_stack([np.arange(300), normal(300, 1)])
    estimator = ELTSVDD(contamination="auto").fit(wrap(rows))
    assert estimator.predict(wrap([[150, 0], [9000, 0]])).tolist() == [1, -1]


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (pd.date_range("2024-01-01", periods=100), "a timestamp"),
        (pd.date_range("2024-01-01", periods=100, tz="UTC"), "a timestamp"),
        ([f"note {n}" for n in range(100)], "an identifier or free text"),
        (np.nan, "almost always missing"),
    ],
)
def test_a_column_that_cannot_be_used_is_reported(cells, reason):
    with pytest.warns(UserWarning, match=f"'b' is not used, because it is {reason}"):
        LTSVDD().fit(pd.DataFrame({"a": normal(100, 1).ravel(), "b": cells}))


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
def test_input_of_the_wrong_shape_is_named(wrap):
    for rows, cause in [
        (normal(0, 3), r"\b0\b"),
        (normal(1, 3), r"\b1\b.*10|10.*\b1\b"),
        (normal(20, 0), "0 feature|no field"),
    ]:
        with pytest.raises(ValueError, match=cause):
            LTSVDD().fit(wrap(rows))
    fitted = LTSVDD().fit(wrap(normal(20, 3)))
    with pytest.raises(ValueError, match="X has 2 features, but LTSVDD is expecting 3"):
        fitted.predict(wrap(normal(5, 2)))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"preset": "papers"}, "no preset 'papers'; choose from default, paper"),
        ({"options": {"mu": 1}}, "no option 'mu'; choose from .*nu"),
        ({"contamination": 0.9}, "contamination must be"),
        ({"false_alarm_rate": 2}, "false-alarm rate lies between"),
    ],
)
def test_a_wrong_setting_is_named(settings, cause):
    with pytest.raises(UserError, match=cause):
        LTSVDD(**settings).fit(normal(20, 2))
