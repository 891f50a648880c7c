"""``--time``: features from an entity's own recent past."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_svdd.batch import FileBatch
from stream_svdd.entities.stage import Stage
from stream_svdd.features.cells import objects
from stream_svdd.features.derived import CALENDAR
from stream_svdd.features.fields import find_fields
from stream_svdd.features.roles import Roles
from stream_svdd.features.table import Table
from stream_svdd.pipeline import Pipeline
from stream_svdd.reasons import explain
from stream_svdd.rules import Rules
from stream_svdd.training import Training, train
from tests.traffic import QUICK, feed, loop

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


def pumps(count, swell):
    """Four of very different sizes. Each has noise of its size, and a daily cycle of ``swell`` times that."""
    sizes, minutes = np.tile([1.0, 10, 100, 1000], count), 2.0 * np.arange(count).repeat(4)
    cycle = np.tile(swell, count) * np.sin(2 * np.pi * minutes / 1440)
    heat = sizes * (100 + cycle + np.random.default_rng(0).normal(size=4 * count))
    return Table(
        {"heat": heat, "t": START_S + 60 * minutes, "pump": objects(list("abcd") * count)}, 4 * count
    )


def test_a_jump_within_an_entitys_daily_range_alerts_whatever_the_other_entities_do():
    local, table = (
        loop(roles=Roles(time="t", entity="pump"), retrain_events=5000),
        pumps(2000, [20, 0, 8, 20]),
    )
    jumps = 4 * np.array([1600, 1700, 1800, 1900]) + np.arange(4)
    before = table.columns["heat"][jumps]
    table.columns["heat"][jumps] -= [15, 150, 1500, 15_000]
    feed(local, table.take(slice(6000)))
    scored = local.pipeline.run(FileBatch(table.take(slice(6000, None)), local.pipeline.roles, 6000))
    assert scored.outliers[jumps - 6000].all()
    assert scored.outliers.sum() <= 4 + 6
    assert [first.expected for first, *_ in explain(scored, jumps - 6000)] == pytest.approx(before, rel=0.05)


def test_samples_from_before_entities_had_a_noise_teach_no_jumps():
    roles = Roles(time="t", entity="pump")
    table = Pipeline(roles, Rules(), 5000).features(FileBatch(pumps(500, [8] * 4), roles, 0))
    training = Training(recipe=QUICK, roles=roles)
    assert "heat@change" in train(table, training).by_entity.encoder.numbers
    table.columns["heat@noise"][:1800] = np.nan
    assert "heat@change" not in train(table, training).by_entity.encoder.numbers


def arrivals(rng, count):
    """About one a second, on no beat, and stamped in whole seconds."""
    return START_S + rng.exponential(1, count).cumsum().round()


def test_a_small_lasting_shift_alerts_in_white_noise_that_is_read_on_a_beat():
    rng, local = np.random.default_rng(0), loop(roles=ROLES)
    values = rng.normal(10, 1, 2300) + 2 * (np.arange(2300) >= 2200)
    alerts = feed(local, Table({"level": values, "t": START_S + np.arange(2300.0)}, 2300)) > 1
    assert alerts[2220:].mean() > 0.5 > 100 * alerts[:2200].mean()


@pytest.mark.parametrize("entity", [None, "who"])
def test_off_a_beat_only_a_field_that_follows_its_past_has_temporal_columns_in_any_order(entity):
    rng, roles = np.random.default_rng(0), Roles(time="t", entity=entity, ignore=["who"])
    who = rng.integers(20, size=4000)
    unrelated = {"size": rng.lognormal(who, 0.5), "fails": (rng.random(4000) < 0.04).astype(float)}
    unrelated["size"][1000:1040] = 1e12  # an episode is no reason to keep them
    table = sensor(0, 4000).beside(
        unrelated | {"t": arrivals(rng, 4000), "who": objects(list(map(str, who)))}
    )
    table = Pipeline(roles, Rules(), 5000).features(FileBatch(table, roles, 0)).without(CALENDAR)
    for rows in (table, table.take(rng.permutation(4000))):
        assert find_fields(rows).numbers[3:] == ["level@change", "level@swing", "level@recent"]


def test_unrelated_events_do_not_alert_for_coming_among_outliers():
    rng, local = np.random.default_rng(0), loop(roles=ROLES)
    table = Table({"peers": rng.normal(10, 2, 3000), "t": arrivals(rng, 3000)}, 3000)
    scan = np.zeros(3000, dtype=bool)
    scan[2500:2900] = rng.random(400) < 0.7
    table.columns["peers"][scan] = 200
    alerts = feed(local, table) > 1
    assert alerts[scan].all()
    assert alerts[~scan].sum() <= 8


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
