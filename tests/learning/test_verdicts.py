import math

from stream_svdd.features.roles import Roles
from stream_svdd.learning.job import Refusal
from stream_svdd.training import Training, train
from tests.traffic import QUICK, baseline, feed, loop, shifted, table


def history(local):
    return [(verdict.outcome, verdict.version) for verdict in local.learner.memory.verdicts]


def test_each_model_that_passes_is_recorded_with_its_version_and_the_events_time():
    local = loop(roles=Roles(time="at"))
    feed(local, baseline(4500, at=lambda number: 1_800_000_000 + number))
    assert history(local) == [("passed", version) for version in range(1, local.published + 1)]
    first, second, *_ = local.learner.memory.verdicts
    assert (first.events, round(first.time_ms / 1000 - 1_800_000_000, -1)) == (0, 2000)
    assert abs(second.time_ms / 1000 - 1_800_000_000 - second.events) < 10


def test_a_rollback_names_the_model_that_flooded():
    night = shifted(baseline(3000, 1), latency=100)
    local = loop(start=train(table(baseline(3000) + night), Training(recipe=QUICK)))
    feed(local, baseline(2000, 2) + night[:1000])
    assert history(local) == [("passed", 2), ("rolled back", 2)]
    assert math.isnan(local.learner.memory.verdicts[-1].time_ms)


def test_refusals_keep_their_reasons_and_only_the_latest_are_kept():
    learner = loop().learner
    for number in range(500):
        learner.finish(Refusal(f"fault {number} " + "x" * 10_000), 1000.0 + number)
    verdicts = learner.memory.verdicts
    assert len(verdicts) == 50
    assert (verdicts[-1].outcome, verdicts[-1].version, verdicts[-1].time_ms) == ("refused", None, 1499)
    assert verdicts[-1].reason.startswith("fault 499 ")
    assert len(verdicts[-1].reason) == 300
