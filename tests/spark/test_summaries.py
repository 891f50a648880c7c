"""The summaries that stand in for the rows, against the same step done on the rows themselves."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_svdd.calibration import Calibration
from stream_svdd.features.scaling import Scaler
from stream_svdd.spark import blocks, distributions
from stream_svdd.spark.spheres import Parcels


@given(st.lists(st.integers(0, 3000), max_size=40), st.integers(1, 24))
@settings(max_examples=40)
def test_parcels_are_even_when_one_cluster_holds_most_rows(others, count):
    sizes = np.array([*others[:20], 200_000, *others[20:]])
    labels = np.repeat(np.arange(len(sizes)), sizes)
    dealt = Parcels(sizes, count).deal(labels, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(dealt, minlength=count), sizes.sum() / count, rtol=0.2)
    for label in np.flatnonzero((sizes > 0) & (sizes < 500)):
        assert len(set(dealt[labels == label])) == 1


@given(st.lists(st.integers(0, 5), min_size=1, max_size=400), st.sampled_from([1, 9, 700]))
def test_cells_keep_each_row_with_its_key(keys, width):
    keys = np.sort(keys)
    rows = np.arange(len(keys) * width, dtype=np.float32).reshape(-1, width)
    cell_keys, cells = blocks.pack(rows, keys)
    for key in set(keys):
        np.testing.assert_array_equal(blocks.unpack(cells.filter(cell_keys == key), width), rows[keys == key])


def test_the_scaler_from_added_counts_is_that_of_all_the_rows():
    rng, rows = np.random.default_rng(0), 200_000
    numbers = np.column_stack(
        [
            rng.normal(1e9, 1, rows),
            rng.lognormal(0, 1.5, rows),
            rng.poisson(0.05, rows),
            np.full(rows, 2.0),
            np.where(rng.random(rows) < 0.5, np.nan, np.sort(rng.random(rows))),
        ]
    )
    marks = distributions.marks(numbers[::20])
    ranks = sum(distributions.ranks(marks, part) for part in np.array_split(numbers, 7))
    found, exact = Scaler.fit(distributions.quantiles(marks, ranks)), Scaler.fit(numbers)
    assert np.abs((found.centre - exact.centre) / exact.spread).max() < 0.01
    np.testing.assert_allclose(found.spread, exact.spread, rtol=0.1)


@pytest.mark.parametrize("rows", [30, 300_000])
@pytest.mark.parametrize("rate", [0.1, 1e-3, 1e-5])
def test_the_calibration_from_added_histograms_is_that_of_all_the_rows(rows, rate):
    distances = np.random.default_rng(0).gamma(4, 0.3, rows) + 0.05
    counts = sum(map(distributions.histogram, np.array_split(distances, 5)))
    found = distributions.calibration(counts, 1.0).threshold(rate)
    assert found == pytest.approx(Calibration.fit(distances).threshold(rate), rel=0.03)
