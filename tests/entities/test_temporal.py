"""``--time``: features from an entity's own recent past."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_svdd.batch import FileBatch
from stream_svdd.entities.stage import Stage
from stream_svdd.features.cells import objects
from stream_svdd.features.roles import Roles
from stream_svdd.features.table import Table
from stream_svdd.pipeline import Pipeline
from stream_svdd.reasons import explain
from stream_svdd.rules import Rules
from tests.traffic import feed, loop

ROLES = Roles(time="t")
START_S = 1_700_000_000


def sensor(first, count, step_s=60):
    """A slow swell, far larger than its noise."""
    numbers = np.arange(first, first + count)
    level = 50 + 20 * np.sin(numbers / 250) + np.random.default_rng(first).normal(0, 0.3, count)
    return Table({"level": level, "t": START_S + step_s * numbers.astype(float)}, count)


@pytest.fixture(scope="module")
def detector():
    local = loop(roles=ROLES, warmup=3500)
    feed(local, sensor(0, 3500))
    return local.detector


def run(detector, table):
    pipeline = Pipeline(Roles(), Rules(), 5000)
    pipeline.adopt(detector)
    return pipeline.run(FileBatch(table, pipeline.roles, 0))


def test_a_jump_within_the_usual_range_alerts_and_was_expected_where_it_came_from(detector):
    table = sensor(4000, 600)
    before = table.columns["level"][299]
    table.columns["level"][300] += 12
    scored = run(detector, table)
    assert np.flatnonzero(scored.outliers).tolist() == [300]
    (first, *_), *_ = explain(scored, np.array([300]))
    assert (first.field, first.expected) == ("level", pytest.approx(before, abs=3))


def test_a_wild_value_causes_no_alert_after_itself(detector):
    table = sensor(4000, 600)
    table.columns["level"][300] = 1e308
    assert np.flatnonzero(run(detector, table).outliers).tolist() == [300]


def test_late_and_shuffled_events_do_not_alert(detector):
    table = sensor(4000, 2000)
    order = np.arange(2000)
    order = np.concatenate([order[:300], order[400:1000], order[300:400], order[1000:]])
    order[1200:] = order[1200:][np.argsort(np.arange(800) + np.random.default_rng(0).normal(0, 3, 800))]
    assert run(detector, table.take(order)).outliers.sum() <= 2


@pytest.mark.parametrize("first", [3700, 4100, 4500, 4900])
def test_a_restart_does_not_alert(detector, first):
    assert not run(detector, sensor(first, 100)).outliers.any()


def test_the_time_of_day_counts_once_there_are_days_of_history():
    def traffic(first, count):
        numbers = np.arange(first, first + count)
        by_day = np.sin(2 * np.pi * numbers / 288) > 0
        load = 20 + 60 * by_day + np.random.default_rng(first).normal(0, 2, count)
        return Table({"load": load, "t": 19_700 * 86_400 + 300.0 * numbers}, count)

    short, long = loop(roles=ROLES, warmup=500), loop(roles=ROLES, warmup=4000)
    feed(short, traffic(0, 500))
    feed(long, traffic(0, 4000))
    assert "@day.sin" not in short.detector.encoder.numbers
    assert "@day.sin" in long.detector.encoder.numbers
    assert "@week.sin" not in long.detector.encoder.numbers
    noon, night = traffic(288 * 20 + 50, 40), traffic(288 * 20 + 194, 40)
    assert not run(long.detector, noon).outliers.any()
    assert run(long.detector, night.beside({"load": noon.columns["load"]})).outliers.mean() > 0.9


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.integers(1, 9), st.lists(st.integers(1, 899), max_size=6, unique=True))
def test_derived_columns_depend_neither_on_batches_nor_on_other_entities(seed, entities, cuts):
    rng, roles = np.random.default_rng(seed), Roles(time="t", entity="who")
    who = rng.integers(entities, size=900)
    values = np.where(rng.random(900) < 0.05, np.nan, rng.normal(who, 1))
    times = START_S + np.arange(900) + rng.normal(0, 5, 900)
    table = Table({"x": values, "t": times, "who": objects(list(map(str, who)))}, 900)

    def derive(*tables):
        stage = Stage(roles, 5000)
        stage.track(["x"])
        return Table.concat([Table(stage.derive(FileBatch(t, roles, 0)), t.rows) for t in tables]).columns

    whole, alone = derive(table), derive(table.take(who == 0))
    pieces = derive(*(table.take(rows) for rows in np.split(np.arange(900), sorted(cuts))))
    assert np.isfinite(whole["x@change"]).any()
    for name, column in whole.items():
        np.testing.assert_allclose(pieces[name], column, rtol=1e-9, atol=1e-12)
        np.testing.assert_allclose(alone[name], column[who == 0], rtol=1e-9, atol=1e-12)
