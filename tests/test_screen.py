from itertools import islice

import numpy as np
import pytest
from river.datasets import Shuttle

from stream_svdd.screen import Screen

ROWS = 5000


def admitted(numbers, *categories):
    return Screen.fit(numbers, list(categories), np.random.default_rng(0)).admits(numbers, list(categories))


def in_one_field(rng, count, width):
    return rng.normal(size=(count, width)) + np.eye(width)[0] * {2: 8, 9: 10, 20: 14}[width]


def in_all_fields(rng, count, width):
    return rng.normal(size=(count, width)) + 6


def diffuse(rng, count, width):
    directions = rng.normal(size=(count, width))
    return directions / np.abs(directions).max(axis=1, keepdims=True) * rng.uniform(8, 30, (count, 1))


@pytest.mark.parametrize("outliers", [in_one_field, in_all_fields, diffuse])
@pytest.mark.parametrize("share", [0.002, 0.01, 0.07])
@pytest.mark.parametrize("width", [2, 9, 20])
def test_gross_outliers_are_left_out(outliers, share, width):
    rng = np.random.default_rng(width)
    count = int(share * ROWS)
    rows = rng.normal(size=(ROWS, width))
    rows[-count:] = outliers(rng, count, width)
    kept = admitted(rows)
    assert kept[-count:].mean() <= 0.02
    assert kept[:-count].mean() >= 0.999


@pytest.mark.parametrize("rows", [1000, 2000, 20_000])
def test_outliers_of_the_shuttle_stream_are_left_out(rows):
    events, labels = zip(*islice(Shuttle(), rows), strict=True)
    kept = admitted(np.array([list(event.values()) for event in events], float))
    outlier = np.array(labels) == 1
    assert not kept[outlier].any()
    assert kept[~outlier].mean() > 0.985


CLEAN = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "very skewed": lambda rng, shape: rng.lognormal(sigma=2, size=shape),
    "mostly zero": lambda rng, shape: rng.exponential(size=shape) * (rng.random(shape) < 0.01),
    "mixture": lambda rng, shape: rng.normal(size=shape) + 12 * (rng.random((shape[0], 1)) < 0.15),
}


@pytest.mark.parametrize("kind", CLEAN)
@pytest.mark.parametrize("width", [2, 9])
def test_clean_rows_keep_their_tail(kind, width):
    rows = CLEAN[kind](np.random.default_rng(width), (50_000, width))
    assert (~admitted(rows)).mean() < 1e-4


def test_a_small_group_is_normal_when_it_has_its_own_category():
    rows = np.random.default_rng(0).normal(size=(ROWS, 2))
    quiet = np.arange(ROWS) % 50 == 0
    rows[quiet] += 30
    assert admitted(rows, quiet.astype(np.int64)).all()
    assert not admitted(rows, np.arange(ROWS) % 3)[quiet].any()


def test_a_wild_burst_in_a_very_skewed_field_is_left_out():
    rows = np.random.default_rng(0).lognormal(sigma=2, size=(ROWS, 2))
    rows[:150, 0] = 1e9
    assert not admitted(rows)[:150].any()


def test_infinite_rows_are_left_out_and_missing_values_are_not():
    rows = np.random.default_rng(0).normal(100, 5, size=(500, 2))
    rows[:3, 0] = np.inf, -1e308, np.nan
    assert np.flatnonzero(~admitted(rows)).tolist() == [0, 1]
