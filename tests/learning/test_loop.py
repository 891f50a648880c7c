"""The learning loop's promises, on the objects that the worker drives too."""

import logging
from dataclasses import replace

import numpy as np
import pytest

from stream_svdd.batch import FileBatch
from stream_svdd.errors import UserError
from stream_svdd.features.roles import Roles
from stream_svdd.features.table import Table
from stream_svdd.learning.marks import Mark
from stream_svdd.learning.policy import Policy
from stream_svdd.learning.sampler import Sampler
from stream_svdd.learning.window import MOST_ROWS
from stream_svdd.pipeline import Pipeline
from stream_svdd.rules import Rules
from tests.traffic import baseline, feed, loop, score, shifted, table

START_S = 1_700_000_000


def states(local):
    return [incident.state for incident in local.incidents]


def columns(values):
    return Table({f"x{index}": column for index, column in enumerate(values.T)}, len(values))


@pytest.fixture
def warm():
    local = loop()
    feed(local, baseline(6000))
    return local


@pytest.mark.parametrize("draw", ["normal", "lognormal"])
def test_clean_traffic_stays_on_budget_through_thirty_retrains(draw):
    local = loop(rate=0.01, retrain_events=3000)
    scores = feed(local, columns(getattr(np.random.default_rng(0), draw)(size=(93_000, 3))))
    assert local.detector.version >= 30
    for third in np.array_split(scores > 1, 3):
        assert 0.005 < third.mean() < 0.02
    assert local.incidents == []
    assert len(local.learner.window.rows()) <= MOST_ROWS


@pytest.mark.parametrize("share", [0.002, 0.02, 0.07])
def test_gross_outliers_from_the_first_event_are_never_learned(share):
    rng = np.random.default_rng(1)
    values, planted = rng.normal(size=(20_000, 4)), rng.random(20_000) < share
    values[planted, 0] += 12
    alerts = feed(loop(), columns(values)) > 1
    assert alerts[planted].mean() > 0.95
    assert alerts[~planted].mean() < 0.002


def test_a_burst_across_a_retrain_is_flagged_to_its_last_event_and_again_later(warm):
    for night in range(2):
        version = warm.detector.version
        assert (feed(warm, shifted(baseline(3000, 10 + night), latency=200)) > 1).all()
        assert (feed(warm, baseline(10_000, 20 + night)) > 1).mean() < 0.005
        assert warm.detector.version >= version + 4
    assert states(warm) == ["open", "closed"] * 2


def test_a_lasting_shift_is_one_incident_and_then_the_new_normal(warm):
    assert (feed(warm, shifted(baseline(100, 1), latency=40)) > 1).all()
    assert states(warm) == ["open"]
    assert (feed(warm, shifted(baseline(4800, 2), latency=40)) > 1).mean() > 0.99
    feed(warm, shifted(baseline(300, 3), latency=40))
    assert states(warm) == ["open", "accepted"]
    assert (feed(warm, shifted(baseline(8000, 4), latency=40)) > 1).mean() < 0.005
    assert states(warm) == ["open", "accepted"]
    assert score(warm.detector, baseline(1, latency=300)).outliers.all()


def test_a_hold_takes_time_as_well_as_events():
    local = loop(roles=Roles(time="t"))
    feed(local, baseline(3000, t=lambda n: START_S + n))
    burst = shifted(baseline(12_000, 1, t=lambda n: START_S + 3000 + n / 1000), latency=200)
    assert (feed(local, burst) > 1).all()
    assert states(local) == ["open"]


def test_times_in_the_future_neither_end_a_hold_nor_stop_retraining():
    local = loop(roles=Roles(time="t"), retrain_interval_s=1000)
    feed(local, baseline(12_000, t=lambda n: 4e9 if n % 997 == 0 else START_S + n))
    assert local.detector.version >= 5
    burst = baseline(8000, 1, t=lambda n: 4e9 if n % 997 == 0 else START_S + 12_000 + n / 1000)
    assert (feed(local, shifted(burst, latency=200)) > 1).all()


def test_a_stuck_event_is_never_accepted_and_the_trainer_says_why(warm):
    assert (feed(warm, baseline(1, latency=300) * 20_000) > 1).all()
    assert "stuck" in warm.learner.memory.holding
    feed(warm, baseline(3000, 1))
    assert states(warm) == ["open", "closed"]
    assert warm.learner.memory.holding is None


def test_slow_drift_is_followed():
    values = np.random.default_rng(2).normal(size=(62_000, 3))
    values[:, 0] += 0.1 * np.arange(62_000) / 2000
    assert (feed(loop(), columns(values)) > 1).mean() < 0.003


def test_drift_brings_a_fit_forward():
    versions = []
    for spread in (1, 1.25):
        rng, local = np.random.default_rng(3), loop(retrain_events=20_000, warmup=5000)
        feed(local, columns(np.vstack([rng.normal(size=(8000, 3)), rng.normal(0, spread, (6000, 3))])))
        versions.append(local.detector.version)
    assert versions == [1, 2]


def reshaped(change, count, seed):
    rng, events = np.random.default_rng(seed), baseline(count, seed)
    for event in events:
        if change == "added":
            event["retries"] = rng.normal(3, 1)
        elif change == "dropped":
            del event["bytes"]
        else:
            event["bytes"] = ["small", "large"][rng.integers(2)]
    return events


@pytest.mark.parametrize(
    ("change", "numbers", "categories"),
    [
        ("added", ["latency", "bytes", "retries"], ["region"]),
        ("dropped", ["latency"], ["region"]),
        ("retyped", ["latency"], ["bytes", "region"]),
    ],
)
def test_a_lasting_change_of_shape_is_said_once_and_followed(warm, caplog, change, numbers, categories):
    with caplog.at_level(logging.WARNING):
        assert (feed(warm, reshaped(change, 8000, 1)) > 1).mean() < 0.005
    assert sum("changed shape" in record.message for record in caplog.records) == 1
    assert (warm.detector.summary()["numbers"], warm.detector.summary()["categories"]) == (
        numbers,
        categories,
    )
    assert warm.incidents == []


def test_a_burst_marked_normal_is_remembered_until_the_mark_is_undone(warm):
    def night(seed, **shift):
        alerts = feed(warm, shifted(baseline(2000, seed), **shift)) > 1
        feed(warm, baseline(4000, seed + 100))
        return alerts.mean()

    assert night(1, latency=200) == 1
    events = table(shifted(baseline(200, 1), latency=200)).compact()
    warm.learner.marks = [Mark(kind="normal", subject=warm.incidents[0].id, events=events)]
    feed(warm, baseline(200, 50))
    assert night(2, latency=200) < 0.01
    assert night(3, latency=200) < 0.01
    assert night(4, bytes=5000) == 1
    assert night(5, latency=900) == 1
    warm.learner.marks = []
    feed(warm, baseline(200, 51))
    assert night(6, latency=200) == 1


def test_an_incident_marked_as_a_true_outlier_is_not_accepted(warm):
    feed(warm, shifted(baseline(500, 1), latency=40))
    warm.learner.marks = [Mark(kind="outlier", subject=warm.incidents[0].id)]
    assert (feed(warm, shifted(baseline(9000, 2), latency=40)) > 1).mean() > 0.99
    assert "true outlier" in warm.learner.memory.holding


def test_a_period_that_got_into_training_can_be_dropped_and_put_back():
    local = loop(roles=Roles(time="t"), retrain_interval_s=0)
    events = baseline(6000, t=lambda n: START_S + n)
    events[500:1300] = shifted(events[500:1300], latency=200)
    feed(local, events)
    probe = baseline(1, latency=300)
    for marks, flagged in (
        (
            [Mark(kind="drop", subject="p", start_ms=(START_S + 450) * 1000, end_ms=(START_S + 1400) * 1000)],
            True,
        ),
        ([], False),
    ):
        assert score(local.detector, probe).outliers[0] != flagged
        local.learner.marks = marks
        feed(local, baseline(200, 1, t=START_S + 6000))
        assert score(local.detector, probe).outliers[0] == flagged


def test_with_retraining_off_the_first_model_stays():
    local = loop(retrain=False)
    feed(local, baseline(9000) + shifted(baseline(7000, 1), latency=40))
    assert local.detector.version == 1
    assert states(local) == ["open"]


def test_verdicts_do_not_depend_on_how_a_file_is_chunked():
    events, whole, chunked = baseline(7000), loop(), loop()
    pieces = [feed(chunked, events[start : start + 777]) for start in range(0, 7000, 777)]
    np.testing.assert_array_equal(np.concatenate(pieces), feed(whole, events))


def test_a_file_shorter_than_the_warmup_is_still_scored():
    local = loop()
    assert len(feed(local, baseline(500))) == 0
    assert sum(len(scored.scores) for scored in local.finish()) == 500
    assert local.detector.trained_rows > 450


def test_an_object_keyed_by_ids_does_not_fill_the_window():
    local = loop()
    for start in range(0, 6000, 100):
        feed(local, baseline(100, start, tags=lambda n, start=start: {f"k{start + n}": 1}))
    rows = local.learner.window.rows()
    assert (len(rows), list(rows.table.columns)) == (6000, ["latency", "bytes", "region"])


def test_a_device_with_a_wrong_clock_does_not_decide_the_fields():
    local, events = (
        loop(roles=Roles(time="t"), retrain_interval_s=0),
        baseline(14_000, t=lambda n: START_S + n),
    )
    events[::20] = [{"latency": 100, "region": "eu", "t": 4e9}] * 700
    feed(local, events)
    assert local.detector.summary()["numbers"] == ["latency", "bytes"]


def test_warmup_events_that_are_sampled_again_count_once():
    local, sampler = loop(), Sampler(0)
    for _ in range(2):
        Pipeline(Roles(), Rules(), 5000, sampler).run(FileBatch(table(baseline(250)), Roles(), 0))
        local.learner.observe(next(sampler.drain(None)))
    assert local.learner.warm_rows == 250


def test_a_warmup_of_three_is_refused_with_the_minimum():
    with pytest.raises(UserError, match="minimum is 100"):
        replace(Policy(), warmup=3)
