"""Events as producers really write them, with nothing said about their fields."""

import math
import uuid
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_svdd.errors import UserError
from stream_svdd.features.cells import meaning
from stream_svdd.features.fields import find_fields
from stream_svdd.training import train
from tests.traffic import baseline, reasons, score, table

NORMAL = {"latency": 100, "bytes": 2000, "region": "eu"}


@pytest.fixture(scope="module")
def detector():
    return train(table(baseline()))


def stamped(count, seed, start):
    rng = np.random.default_rng(seed)
    return baseline(
        count,
        seed,
        id=lambda n: start + n,
        serial=lambda n: start + n + int(rng.integers(20)),
        ts=lambda n: 1_798_880_400 + (start + n) // 1000,
        seen=lambda n: (1_798_880_400 + start + n) * 1000,
        at=lambda n: datetime.fromtimestamp(1_798_880_400 + (start + n) // 1000, UTC).isoformat(),
        trace=lambda _: str(uuid.UUID(bytes=rng.bytes(16))),
        session=lambda n: f"s{(start + n) // 40}",
    )


def test_identifiers_and_timestamps_are_left_out_and_the_alert_rate_stays_flat():
    detector = train(table(stamped(5000, 0, 0)))
    assert detector.encoder.names == ["latency", "bytes", "region"]
    assert set(detector.left_out) == {"id", "serial", "ts", "seen", "at", "trace", "session"}
    assert score(detector, stamped(5000, 1, 10**6)).outliers.mean() < 0.005


def test_a_count_that_several_sources_each_keep_is_left_out():
    assert train(table(baseline(n=lambda number: number // 4))).left_out == {"n": "a counter"}


def test_a_climbing_sensor_and_a_large_measurement_are_kept():
    rng = np.random.default_rng(0)
    events = baseline(
        2000, heat=lambda n: n / 100 + rng.normal(0, 0.1), memory=lambda _: rng.normal(2e9, 1e8)
    )
    assert {"heat", "memory"} <= set(find_fields(table(events)).numbers)


@pytest.mark.parametrize("seen_in_training", [True, False])
def test_missing_values_hide_no_outlier_and_cause_no_flood(detector, seen_in_training):
    def with_holes(seed):
        events = baseline(seed=seed)
        for number in range(0, len(events), 20):
            del events[number]["bytes"]
            events[number] |= [{}, {"bytes": None}, {"bytes": math.nan}][number % 3]
        return events

    events = with_holes(1)
    events[40]["latency"] = 500
    outliers = score(train(table(with_holes(0))) if seen_in_training else detector, events).outliers
    assert outliers[40]
    assert outliers.mean() < 0.005
    assert outliers[::20].sum() <= 3


def test_an_unseen_region_alerts_and_so_does_a_known_one_with_another_regions_latency():
    usual = {"eu": 100, "us": 160, "ap": 220}
    events = [event | {"latency": event["latency"] - 100 + usual[event["region"]]} for event in baseline()]
    detector = train(table(events))
    probes = [NORMAL, NORMAL | {"region": "mars"}, NORMAL | {"latency": 160}]
    assert score(detector, probes).outliers.tolist() == [False, True, True]
    first = reasons(detector, probes[1])[0]
    assert (first.field, first.value, first.expected) == ("region", "mars", "eu")


def test_a_field_that_keeps_bringing_new_values_does_not_flood():
    rng = np.random.default_rng(0)
    events = baseline(10_000, page=lambda _: f"/p{rng.zipf(1.8)}")
    assert score(train(table(events[:5000])), events[5000:]).outliers.mean() < 0.005


def test_a_constant_field_gives_finite_scores_that_rise_with_the_change():
    detector = train(table(baseline(replicas=2)))
    two, three, many = score(detector, [NORMAL | {"replicas": n} for n in (2, 3, 300)]).scores
    assert two < 1 < three < many < math.inf


def test_a_warmup_of_one_repeated_event():
    scored = score(train(table([NORMAL] * 2000)), [NORMAL, {"latency": 900, "bytes": 5, "region": "eu"}])
    assert scored.outliers.tolist() == [False, True]


@pytest.mark.parametrize("wild", [1e9, 1e308, math.inf])
def test_one_wild_value_in_the_warmup_masks_nothing(wild):
    events = baseline(2000)
    events[7]["latency"] = wild
    assert score(train(table(events)), [NORMAL, NORMAL | {"latency": 200}]).outliers.tolist() == [False, True]


@pytest.mark.parametrize("wild", [1e308, -1e308, math.inf, -math.inf, 10**400])
def test_the_largest_numbers_alert_with_finite_figures_and_change_no_other_score(detector, wild):
    scored = score(detector, [NORMAL | {"latency": wild}, NORMAL])
    assert 1 < scored.scores[0] < math.inf
    assert 0 < scored.p_values()[0] < 1e-6
    assert scored.scores[1] == score(detector, [NORMAL]).scores[0]
    assert reasons(detector, NORMAL | {"latency": wild})[0].expected == pytest.approx(100, abs=3)


def test_values_of_the_wrong_type_count_as_missing_by_field(detector):
    events = [
        NORMAL | {"bytes": "n/a"},
        NORMAL | {"bytes": [1]},
        NORMAL | {"region": 7},
        NORMAL | {"bytes": None},
    ]
    scored = score(detector, events)
    assert scored.wrong_types == {"bytes": 2, "region": 1}
    assert scored.scores[0] == scored.scores[1] == scored.scores[3]
    assert not scored.outliers.any()


def test_nested_objects_lists_booleans_and_numbers_in_strings_are_fields():
    rng = np.random.default_rng(0)

    def event(cpu=None, second=None, ok=True, price=None):
        return {
            "host": {"load": {"cpu": cpu or rng.normal(50, 2)}},
            "axes": [rng.normal(), second or rng.normal()],
            "ok": ok,
            "price": f"{price or rng.normal(20, 1):.2f}",
        }

    detector = train(table([event() for _ in range(3000)]))
    probes = [event(cpu=99), event(second=30), event(ok=False), event(price=70)]
    assert score(detector, probes).outliers.all()
    firsts = [reasons(detector, probe)[0] for probe in probes]
    assert [reason.field for reason in firsts] == ["host.load.cpu", "axes[1]", "ok", "price"]
    assert firsts[2].expected is True


def test_the_first_reason_is_the_field_that_moved_in_the_users_units(detector):
    first = reasons(detector, NORMAL | {"latency": 300})[0]
    assert (first.field, first.value) == ("latency", 300)
    assert first.expected == pytest.approx(100, abs=3)
    assert first.share > 0.9


def test_a_field_that_is_as_expected_is_no_reason_beside_others():
    events = baseline(region="eu") + baseline(300, region="ap", latency=lambda n: 150 + n % 9)
    found = reasons(train(table(events)), {"latency": 200, "bytes": 2000, "region": "eu"})
    assert [reason.field for reason in found] == ["latency"]


def test_small_changes_in_large_values_are_seen():
    rng = np.random.default_rng(0)
    detector = train(table(baseline(depth=lambda _: 7e11 + rng.normal())))
    assert reasons(detector, NORMAL | {"depth": 7e11 + 30})[0].expected == pytest.approx(7e11, abs=1, rel=0)


def test_an_event_scores_the_same_alone_in_a_batch_and_repeated(detector):
    events = baseline(300, seed=5)
    together = score(detector, events).scores
    assert [score(detector, [event]).scores[0] for event in events[:20]] == together[:20].tolist()
    assert set(score(detector, events[:1] * 100).scores) == {together[0]}


def test_a_name_that_is_not_a_field_gets_the_nearest_real_one():
    with pytest.raises(UserError, match="no field 'latncy'; the nearest is 'latency'"):
        table(baseline(10)).require(["region", "latncy"])


def test_rows_with_nothing_to_learn_say_why():
    with pytest.raises(UserError, match="'id' is an identifier"):
        train(table([{"id": number} for number in range(100)]))


@settings(derandomize=True, deadline=None)
@given(st.from_regex(r"\A[ \u2003]?[-+]?([0-9٣._]{0,5}([eE][-+]?[0-9_]{0,3})?|[iI]nf(inity)?|NaN)[\nx]?\Z"))
def test_text_means_a_number_whenever_python_reads_it_as_one(text):
    try:
        number = float(text)
    except ValueError:
        assert meaning(text) == (text or None)
    else:
        assert meaning(text) == (None if np.isnan(number) else number)
