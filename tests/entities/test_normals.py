"""``--entity``: a normal for each device, account or host."""

import numpy as np
import pytest

from stream_svdd import model_file, wire
from stream_svdd.batch import FileBatch
from stream_svdd.entities.snapshots import Snapshot, pieces, restore
from stream_svdd.entities.stage import Stage
from stream_svdd.features.cells import objects
from stream_svdd.features.roles import Roles
from stream_svdd.features.table import Table
from stream_svdd.reasons import explain
from tests.traffic import feed, loop

ROLES = Roles(entity="host")


def events(hosts, centres, seed=0):
    """Each host's fields vary by a twentieth of its own centre."""
    values = centres[hosts, None] * (1 + np.random.default_rng(seed).normal(0, 0.05, (len(hosts), 2)))
    return Table(
        {"a": values[:, 0], "b": values[:, 1], "host": objects([f"h{n}" for n in hosts])}, len(hosts)
    )


def probe(local, *rows):
    table = Table.of_records([dict(zip(("host", "a", "b"), row, strict=True)) for row in rows])
    return local.pipeline.run(FileBatch(table, ROLES, 10**6))


@pytest.fixture(scope="module")
def centres():
    return np.geomspace(1, 1e6, 61)


@pytest.fixture(scope="module")
def run(centres):
    local, hosts = loop(roles=ROLES, retrain_events=5000), np.random.default_rng(0).integers(61, size=60_000)
    return local, hosts, feed(local, events(hosts, centres))


def test_false_alarms_stay_on_budget_at_every_scale(run):
    _, hosts, scores = run
    assert 0.0002 < (scores > 1).mean() < 0.002
    for third in range(3):
        assert (scores[hosts // 21 == third] > 1).mean() < 0.003


def test_a_value_that_is_usual_for_one_entity_alerts_only_for_another(run):
    scored = probe(run[0], ("h20", 100, 100), ("h10", 100, 10), ("h30", 100, 1000))
    assert scored.outliers.tolist() == [False, True, True]
    firsts = [reasons[0] for reasons in explain(scored, np.array([1, 2]))]
    assert [(reason.field, reason.value) for reason in firsts] == [("a", 100), ("a", 100)]
    assert [reason.expected for reason in firsts] == pytest.approx([10, 1000], rel=0.05)
    assert (scored.p_values()[1:] < 1e-4).all()


def test_both_parts_of_the_model_survive_its_file(run):
    scored = probe(run[0], ("h20", 130, 100), ("new", 5, 5))
    loaded = model_file.loads(model_file.dumps(scored.detector))
    assert loaded.entity == "host"
    assert loaded.score(scored.table).scores.tolist() == scored.scores.tolist()


def test_new_and_rare_entities_lean_on_the_shared_model():
    local = loop(roles=ROLES)
    scores = feed(local, events(np.arange(5000) % 1000, np.full(1000, 100.0)))
    assert (scores > 1).mean() < 0.005
    scored = probe(local, ("h3", 900, 100), ("never seen", 900, 100), (None, 900, 100), ("h4", 100, 100))
    assert scored.outliers.tolist() == [True, True, True, False]


@pytest.mark.parametrize("types", [{}, {"status": "category"}])
def test_a_field_that_the_first_events_lack_or_that_is_a_category_causes_no_flood(types):
    local, rng = loop(roles=Roles(entity="host", types=types)), np.random.default_rng(0)
    table = events(np.arange(6000) % 5, np.arange(10.0, 60, 10)).beside(
        {"status": rng.choice([200.0, 404.0], 6000), "late": rng.normal(500, 5, 6000)}
    )
    feed(local, table.take(slice(25)).without(["late"]))
    assert (feed(local, table.take(slice(25, None))) > 1).mean() < 0.005
    assert local.detector.by_entity


def test_a_field_that_an_entity_never_sent_is_still_judged():
    local, table = loop(roles=ROLES), events(np.arange(4000) % 5, np.full(5, 100.0))
    table.columns["b"][::5] = np.nan
    feed(local, table)
    assert probe(local, ("h0", 100, None), ("h0", 100, 1e9)).outliers.tolist() == [False, True]


def test_retraining_goes_on_among_outliers_that_are_strange_only_for_their_entity():
    local, rng = loop(roles=ROLES), np.random.default_rng(0)
    table, planted = (
        events(np.arange(12_000) % 4, np.array([100.0, 200, 400, 800])),
        rng.random(12_000) < 0.02,
    )
    table.columns["host"][planted] = np.roll(table.columns["host"], 2)[planted]
    assert (feed(local, table) > 1)[planted].mean() > 0.9
    assert (local.learner.memory.refusals, local.detector.version > 4) == (0, True)


def test_a_retrained_model_keeps_the_roles_of_the_file_that_it_replaces(run, centres):
    local = loop(start=run[0].detector)
    feed(local, events(np.arange(4000) % 61, centres))
    assert local.detector.version > run[0].detector.version
    assert local.detector.entity == "host"


def fleet(hosts, **columns):
    """Each column has a row for each moment, and a value in it for each host."""
    rows = np.size(next(iter(columns.values())))
    table = Table({name: values.ravel().astype(float) for name, values in columns.items()}, rows)
    return table.beside({"host": objects([f"h{n % hosts}" for n in range(rows)])})


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.random(shape) < 0.04,
        lambda rng, shape: rng.poisson(np.geomspace(0.003, 30, shape[1]), shape),
        lambda rng, shape: (rng.random(shape) < 0.03) * rng.lognormal(3, 0.5, shape),
    ],
    ids=["a rare count", "counts of all rates", "a rare amount"],
)
def test_a_field_that_is_nearly_always_zero_stays_on_budget(draw):
    local, rng = loop(roles=ROLES, retrain_events=5000), np.random.default_rng(0)
    table = fleet(8, a=rng.normal(100, 5, (1500, 8)), b=draw(rng, (1500, 8)))
    assert (feed(local, table) > 1).mean() < 0.003
    scored = probe(local, ("h0", 100, 0), ("h0", 100, 1000))
    assert scored.outliers.tolist() == [False, True]
    (first, *_), *_ = explain(scored, np.array([1]))
    assert (first.field, first.expected) == ("b", pytest.approx(0, abs=1))
    assert first.expected == round(first.expected, 3)
    loaded = model_file.loads(model_file.dumps(scored.detector))
    assert loaded.floors == scored.detector.floors != {}


def test_a_new_entity_far_smaller_than_all_the_others_keeps_its_own_spread():
    local, centres = loop(roles=ROLES, retrain=False), np.array([1e4, 2e4, 1.0])
    feed(local, events(np.arange(2000) % 2, centres))
    feed(local, events(np.full(200, 2), centres))
    assert probe(local, ("h2", 1, 1), ("h2", 1.5, 1)).outliers.tolist() == [False, True]


def derive(stage, table):
    return stage.derive(FileBatch(table, ROLES, 0))


def test_one_off_entities_make_room_and_steady_ones_keep_their_normals():
    stage, centres = Stage(Roles(entity="host", entity_bytes=2**20), 5000), np.arange(1.0, 200_011)
    sizes = []
    for step in range(100):
        hosts = np.concatenate([np.arange(10).repeat(4), 10 + 2000 * step + np.arange(2000)])
        derived = derive(stage, events(hosts, centres, step))
        sizes.append(sum(array.nbytes for array in stage.store.arrays.values()))
    assert sizes[-1] == sizes[20] <= 2**20
    np.testing.assert_allclose(derived["a@centre"][:40:4], centres[:10], rtol=0.02)


def test_an_entity_of_nine_fields_takes_under_half_a_kilobyte():
    stage = Stage(ROLES, 5000)
    stage.track(list("abcdefghi"))
    assert stage.store.entity_bytes < 512


def test_a_normal_ignores_a_wild_start_and_an_episode_but_follows_a_lasting_change():
    stage, one = Stage(ROLES, 1000), np.zeros(1000, np.int64)
    start = events(one, np.array([100.0]))
    start.columns["a"][0] = 1e9
    assert derive(stage, start)["a@spread"][100] == pytest.approx(5, rel=0.4)
    assert derive(stage, events(one[:500], np.array([300.0])))["a@centre"][-1] == pytest.approx(100, rel=0.03)
    assert derive(stage, events(one, np.array([300.0]), 1))["a@centre"][-1] == pytest.approx(300, rel=0.03)


def test_a_slow_cycle_is_followed_from_any_phase_and_never_starts_an_entity_afresh():
    angles = 2 * np.pi * (np.arange(1500)[:, None] / 720 + np.arange(8) / 8)
    table = fleet(8, a=8 * np.sin(angles) + np.random.default_rng(0).normal(size=angles.shape))
    derived = derive(Stage(ROLES, 5000), table)
    assert np.abs((table.columns["a"] - derived["a@centre"]) / derived["a@spread"])[8 * 16 :].max() < 6


def test_rounding_does_not_pass_for_a_spread():
    values = np.zeros((100, 50))
    values[3] = np.arange(1, 51) / 10
    assert np.nanmin(derive(Stage(ROLES, 5000), fleet(50, a=values))["a@spread"]) > 0.005


def test_a_block_that_was_stored_when_blocks_were_longer_is_finished():
    stage, one = Stage(ROLES, 5000), np.zeros(200, np.int64)
    derive(stage, events(one, np.array([100.0])))
    stage.store["tallies"][:, :2] = 128, 100
    assert derive(stage, events(one, np.array([100.0]), 1))["a@centre"] == pytest.approx(100, rel=0.03)


def test_state_goes_through_snapshots_whole_even_if_the_fields_change(centres):
    old, new, hosts = Stage(ROLES, 5000), Stage(ROLES, 5000), np.arange(3000) % 61
    derive(old, events(hosts, centres))
    new.track(["added", "b"])
    stored = [
        wire.pack(Snapshot(partition=0, next_offset=3000, entity="host", names=old.names, arrays=arrays))
        for arrays in pieces(old, 0, 4000)
    ]
    assert len(stored) > 1
    assert max(map(len, stored)) <= 4000
    for value in stored:
        restore(new, wire.unpack(value, Snapshot), 2000)
    later = events(hosts, centres, 1)
    expected, restored = derive(old, later), derive(new, later)
    np.testing.assert_array_equal(restored["b@centre"], expected["b@centre"])
    assert np.isnan(restored["added@centre"]).all()
