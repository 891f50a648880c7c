import numpy as np
import pytest
from river import anomaly, checks, compose, datasets

from stream_svdd import OnlineSVDD
from stream_svdd.errors import UserError
from stream_svdd.features.table import Table
from stream_svdd.learning.policy import Policy
from stream_svdd.local_loop import LocalLoop
from stream_svdd.training import Training


def traffic(count, latency=100, seed=0):
    rng = np.random.default_rng(seed)
    return [
        {
            "bytes": rng.normal(2000, 100),
            "latency": rng.normal(latency, 5),
            "region": "eu" if rng.random() < 0.5 else "us",
        }
        for _ in range(count)
    ]


def replay(model, records):
    scores = []
    for record in records:
        scores.append(model.score_one(record))
        model.learn_one(record)
    return np.array(scores)


def test_river_s_own_checks(monkeypatch):
    monkeypatch.setattr(datasets, "CreditCard", datasets.Shuttle)  # which needs no download
    checks.check_estimator(OnlineSVDD(**next(OnlineSVDD._unit_test_params())))


def test_scores_are_zero_until_the_warm_up_ends():
    scores = replay(OnlineSVDD(warmup=150), traffic(200))
    assert not scores[:150].any()
    assert scores[150:].all()


def test_it_gives_the_scores_of_a_backtest_through_several_fits():
    records, settings = traffic(3500), {"warmup": 500, "retrain_events": 1000}
    verdicts = list(LocalLoop(Policy(**settings), Training()).feed(Table.of_records(records)))
    assert verdicts[-1].detector.version > 2
    expected = np.concatenate([part.scores for part in verdicts])
    np.testing.assert_allclose(replay(OnlineSVDD(**settings), records)[500:], expected[500:], rtol=1e-5)


def test_it_works_in_a_pipeline_and_does_not_learn_a_burst():
    model = compose.Discard("bytes") | OnlineSVDD(warmup=500, retrain_events=1000)
    scores = replay(model, traffic(2000) + traffic(2000, latency=300, seed=1))
    assert np.mean(scores[:2000] > 1) < 0.01
    assert (scores[2000:] > 1).all()


def test_it_works_under_river_s_threshold_filter():
    model = anomaly.ThresholdFilter(OnlineSVDD(warmup=200), threshold=1, protect_anomaly_detector=False)
    replay(model, [{0: record["latency"]} for record in traffic(200)])
    assert [model.classify(model.score_one({0: value})) for value in (100, 300)] == [False, True]


def test_a_record_may_be_changed_after_it_is_learned():
    model, record = OnlineSVDD(warmup=100), {"load": [0.0]}
    for value in np.random.default_rng(0).normal(size=100):
        record["load"][0] = value
        model.learn_one(record)
    assert model.score_one({"load": [0.5]}) < 1 < model.score_one({"load": [50]})


def test_too_short_a_warm_up_is_refused():
    with pytest.raises(UserError, match="the minimum is 100"):
        OnlineSVDD(warmup=3)
