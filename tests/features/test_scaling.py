import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from stream_svdd.features.scaling import LIMIT, Scaler


def column(*values):
    return np.array(values, float).reshape(-1, 1)


@pytest.fixture
def numbers():
    rng = np.random.default_rng(0)
    rows = 5000
    epoch, flag = 1.8e12 + rng.normal(size=rows), rng.random(rows) < 0.01
    return np.column_stack(
        [rng.normal(100, 5, rows), rng.lognormal(size=rows), epoch, flag, np.full(rows, 2)]
    )


def test_inverse_undoes_transform_inside_and_far_outside_the_data(numbers):
    scaler = Scaler.fit(numbers)
    probes = np.vstack([numbers, scaler.centre + scaler.spread * column(-1e6, -30, -3, 3, 30, 1e6)])
    back = scaler.inverse(scaler.transform(probes))
    np.testing.assert_allclose(
        (back - scaler.centre) / scaler.spread, (probes - scaler.centre) / scaler.spread, 1e-4, 1e-3
    )


def test_the_map_rises(numbers):
    scaler = Scaler.fit(numbers)
    probes = scaler.centre + scaler.spread * np.sinh(np.linspace(-9, 9, 901))[:, None]
    assert (np.diff(scaler.transform(probes), axis=0) > 0).all()


def test_the_users_units_do_not_matter(numbers):
    varying = numbers[:, :2]
    other = 1000 * varying - 7
    np.testing.assert_allclose(
        Scaler.fit(other).transform(other), Scaler.fit(varying).transform(varying), atol=1e-5
    )


def test_a_rare_flag_counts_about_as_much_as_the_whole_range_of_a_gaussian(numbers):
    ranges = np.ptp(Scaler.fit(numbers).transform(numbers), axis=0)
    assert 0.5 < ranges[3] / ranges[0] < 1


def test_the_short_side_of_a_skewed_column_is_stretched(numbers):
    low, middle, high = Scaler.fit(numbers[:, 1:2]).transform(column(0.5, 1, 1.5)).ravel()
    assert middle - low > 3 * (high - middle)


@pytest.mark.parametrize("rows", [20, 5000])
def test_one_wild_value_does_not_hide_a_later_outlier(numbers, rows):
    latency = np.vstack([numbers[:rows, :1], column(1e9)])
    assert Scaler.fit(latency).transform(column(200)) > 6


def test_a_constant_column_ranks_departures():
    same, three, far = Scaler.fit(column(2, 2, 2)).transform(column(2, 3, 300)).ravel()
    assert same == 0
    assert 4 < three < far


def test_one_wild_field_lies_nearer_than_four_that_are_well_off():
    scaler = Scaler.fit(np.random.default_rng(0).normal(size=(5000, 4)))
    one, four = np.linalg.norm(scaler.transform(np.array([[1000.0, 0, 0, 0], [15, 15, 15, 15]])), axis=1)
    assert 8 < one < four


def test_the_knee_makes_room_for_categories(numbers):
    probe = numbers[:1] + np.array([100, 0, 0, 0, 0])
    alone, beside = (Scaler.fit(numbers, categories=count).transform(probe)[0, 0] for count in (0, 30))
    assert beside > 1.5 * alone


def test_missing_values_pass_through_and_do_not_move_the_fit(numbers):
    holes = np.vstack([numbers, np.full((2, 5), np.nan), np.full((2, 5), np.inf)])
    points = Scaler.fit(holes).transform(holes)
    np.testing.assert_array_equal(points[:-4], Scaler.fit(numbers).transform(numbers))
    assert np.isnan(points[-4:-2]).all()
    assert np.isfinite(points[-2:]).all()


def test_arrays_rebuild_the_scaler(numbers):
    scaler = Scaler.fit(numbers)
    np.testing.assert_array_equal(Scaler(**scaler.arrays()).transform(numbers), scaler.transform(numbers))


@pytest.mark.parametrize("shape", [(4, 0), (0, 3)])
def test_no_columns_or_no_rows_to_map(shape):
    scaler = Scaler.fit(np.ones((4, shape[1])))
    assert scaler.inverse(scaler.transform(np.ones(shape))).shape == shape


@pytest.mark.filterwarnings("error")
@given(
    arrays(float, st.tuples(st.integers(1, 12), st.just(2)), elements=st.floats(-1.7e308, 1.7e308)),
    arrays(float, (5, 2), elements=st.floats(allow_nan=False)),
)
def test_any_numbers_land_within_the_limit(fitted, probes):
    assert (np.abs(Scaler.fit(fitted).transform(probes)) <= LIMIT).all()
