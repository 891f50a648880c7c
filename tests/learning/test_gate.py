"""Bad candidates, made by recipes that go wrong on cue."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest

from stream_svdd.learning import gate
from stream_svdd.training import Training, train
from tests.traffic import QUICK, baseline, feed, loop, score, shifted, table


@dataclass
class Flat:
    value: float
    kind = "elt"

    def distance(self, points):
        return np.full(len(points), self.value)

    def nearest(self, points):
        return points


@dataclass
class Scripted:
    """Gives the models in ``coming`` first, and honest ones after them."""

    coming: list = field(default_factory=list)
    kind = "elt"

    def fit(self, points, *, seed):
        return self.coming.pop(0) if self.coming else QUICK.fit(points, seed=seed)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(("model", "reason"), [(Flat(0.0), "collapsed"), (Flat(np.nan), "not finite")])
def test_a_broken_candidate_is_refused_and_the_old_model_serves_on(model, reason):
    recipe = Scripted()
    local = loop(recipe=recipe)
    feed(local, baseline(6100))
    serving, recipe.coming = local.detector, [model]
    while recipe.coming:
        feed(local, baseline(100, len(local.learner.window)))
    assert local.detector is serving
    assert reason in local.learner.memory.last_refusal
    feed(local, baseline(2000, 2))
    assert local.detector.version > serving.version
    assert (local.learner.memory.refusals, local.learner.memory.last_refusal) == (1, None)


def test_a_candidate_over_budget_on_held_back_traffic_is_refused():
    sound, held_back = train(table(baseline()), Training(recipe=QUICK)), table(baseline(1000, 1))
    rng = np.random.default_rng(0)
    assert gate.unsound(sound, held_back, 0, rng) is None
    tight = replace(sound.calibration, log_distances=sound.calibration.log_distances - 1)
    assert "over budget" in gate.unsound(replace(sound, calibration=tight), held_back, 0, rng)


def test_a_candidate_that_learned_sure_outliers_is_refused():
    dirty = table(baseline(3000) + shifted(baseline(2000, 1), latency=200))
    serving, again, fooled = (
        train(t, Training(recipe=QUICK)) for t in (table(baseline()), table(baseline(seed=2)), dirty)
    )
    assert gate.forgetful(again, serving, dirty) is None
    assert "of 2000 outliers" in gate.forgetful(fooled, serving, dirty)


def test_a_model_that_floods_where_its_predecessor_would_not_is_rolled_back():
    def night(count, seed):
        return shifted(baseline(count, seed), latency=100)

    knows_both = train(table(baseline(3000) + night(3000, 1)), Training(recipe=QUICK))
    local = loop(start=knows_both)
    feed(local, baseline(2000, 2))
    assert local.detector.version == 2
    assert score(local.detector, night(100, 3)).outliers.all()
    alerts = feed(local, night(1500, 4)) > 1
    assert local.detector is knows_both
    assert alerts[500:].mean() < 0.01
    assert [incident.state for incident in local.incidents] == ["open", "closed"]
    feed(local, night(1500, 5))
    assert local.detector.version > 2
    assert score(local.detector, night(100, 6)).outliers.mean() < 0.05


def test_a_real_burst_after_a_swap_rolls_nothing_back():
    local = loop()
    feed(local, baseline(6000))
    serving = local.detector
    feed(local, shifted(baseline(1000, 1), latency=200))
    assert local.detector is serving


def test_a_fit_just_after_an_incident_still_knows_the_usual_share_of_outliers():
    def traffic(count, seed, every):
        return baseline(count, seed, latency=lambda n: 100 + n % 11 if n % every else 400 + n % 500)

    local = loop(hold_events=100_000, retrain_events=6000)
    feed(local, traffic(8000, 0, every=100))
    version = local.detector.version
    feed(local, traffic(10_000, 1, every=5))  # its normal events are learned, and its outliers are not
    assert local.detector.version > version
    assert local.detector.usual_alert_share == pytest.approx(0.01, rel=0.5)
