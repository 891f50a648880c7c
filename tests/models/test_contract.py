"""The promises of ``models.base``, kept by every kind of model."""

import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from stream_svdd.errors import ModelFileError
from stream_svdd.features.scaling import LIMIT
from stream_svdd.models import PAPER_RECIPES, RECIPES, load_model


def gaussian(rows, width, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, width)).astype(np.float32)


@pytest.fixture(scope="module", params=RECIPES)
def recipe(request):
    return replace(RECIPES[request.param], steps=30)


@pytest.fixture(scope="module")
def model(recipe):
    return recipe.fit(gaussian(1500, 9), seed=0)


def assert_tells_far_from_near(model, points, far):
    near = model.distance(points)
    assert near.shape == (len(points),)
    assert near.dtype == np.float64
    assert 0 <= near.min() <= near.max() < model.distance(far).min() / 2 < np.inf


@pytest.mark.parametrize("offset, spread", [(0, 1), (4, 0.01), (300, 0.01)])
def test_a_row_scores_the_same_in_any_batch_and_order(recipe, offset, spread):
    points = spread * gaussian(3000, 9) + offset * np.sign(gaussian(3000, 1, seed=1))
    model = recipe.fit(points[:1000], seed=0)
    order = np.random.default_rng(0).permutation(len(points))
    for method in (model.distance, model.nearest):
        whole = method(points)
        pieces = np.split(points[order], [*range(1, 100), 357, 2001])
        np.testing.assert_allclose(
            np.concatenate([method(piece) for piece in pieces]), whole[order], rtol=1e-6
        )


def test_the_seed_decides_the_model(recipe, model):
    again, other = (recipe.fit(gaussian(1500, 9), seed=seed) for seed in (0, 1))
    probes = gaussian(50, 9, seed=2)
    np.testing.assert_array_equal(again.distance(probes), model.distance(probes))
    assert (other.distance(probes) != model.distance(probes)).any()


def test_fitting_and_scoring_leave_the_points_alone(recipe):
    points = gaussian(100, 3)
    model = recipe.fit(points, seed=0)
    model.distance(points), model.nearest(points)
    np.testing.assert_array_equal(points, gaussian(100, 3))


def test_arrays_rebuild_the_model(recipe, model):
    loaded, probes = load_model(recipe.kind, model.arrays()), 2 * gaussian(50, 9, seed=2)
    np.testing.assert_array_equal(loaded.distance(probes), model.distance(probes))
    np.testing.assert_array_equal(loaded.nearest(probes), model.nearest(probes))


DAMAGE = {
    "not finite": lambda array: array * np.nan,
    "another type": lambda array: array.astype(np.int32),
    "another rank": lambda array: array[None],
    "empty": lambda array: array[..., :0],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_array_is_refused(model, damage):
    stored = model.arrays()
    for name, array in stored.items():
        with pytest.raises(ModelFileError):
            load_model(model.kind, stored | {name: DAMAGE[damage](array)})


def test_missing_arrays_negative_radii_and_unknown_kinds_are_refused(model):
    stored = model.arrays()
    for name in stored:
        with pytest.raises(ModelFileError, match="needs"):
            load_model(model.kind, {other: stored[other] for other in stored.keys() - {name}})
    with pytest.raises(ModelFileError, match="positive"):
        load_model(model.kind, {name: -array for name, array in stored.items()})
    with pytest.raises(ModelFileError, match="'forest'"):
        load_model("forest", stored)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "points",
    [
        pytest.param(gaussian(700, 1), id="one column"),
        pytest.param(gaussian(1, 3), id="one row"),
        pytest.param(gaussian(3, 3), id="three rows"),
        pytest.param(np.ones((700, 3), np.float32), id="one repeated row"),
        pytest.param(gaussian(60, 2000), id="2,000 columns"),
    ],
)
def test_awkward_shapes(recipe, points):
    model = recipe.fit(points, seed=0)
    assert_tells_far_from_near(model, points, points + 20)
    assert model.nearest(points).shape == points.shape


def test_constant_and_one_hot_columns_do_not_collapse_the_model(recipe):
    one_hot = 2 * np.eye(4, dtype=np.float32)[np.arange(900) % 3]
    points = np.hstack([gaussian(900, 2), np.zeros((900, 1), np.float32), one_hot])
    model = RECIPES[recipe.kind].fit(points, seed=0)
    for column in (0, 2, 6):
        assert_tells_far_from_near(model, points, points[:9] + 20 * np.eye(7, dtype=np.float32)[column])


def test_an_empty_batch(model):
    assert model.distance(gaussian(0, 9)).shape == (0,)
    assert model.nearest(gaussian(0, 9)).shape == (0, 9)


@settings(max_examples=40)
@given(points=arrays(np.float32, (6, 9), elements=st.floats(-LIMIT, LIMIT, width=32)))
def test_results_are_finite_up_to_the_limit(model, points):
    points[:2] = [[LIMIT], [-LIMIT]]
    distances = model.distance(points)
    assert (np.isfinite(distances) & (distances >= 0)).all()
    assert np.isfinite(model.nearest(points)).all()


def test_far_away_the_distance_grows_linearly(model):
    directions = gaussian(20, 9, seed=3)
    np.testing.assert_allclose(model.distance(1e4 * directions), 10 * model.distance(1e3 * directions), 0.1)


def test_nearest_is_normal_and_differs_most_in_the_odd_column(model):
    normal = gaussian(9, 9, seed=4)
    outliers = normal + 12 * np.eye(9, dtype=np.float32)
    nearest = model.nearest(outliers)
    assert nearest.dtype == np.float32
    assert model.distance(nearest).max() < np.quantile(model.distance(gaussian(2000, 9, seed=5)), 0.99)
    assert np.abs(outliers - nearest).argmax(axis=1).tolist() == list(range(9))


def test_scoring_a_million_rows_takes_little_more_memory_than_the_result(model):
    points = np.tile(gaussian(1000, 9), (1000, 1))
    tracemalloc.start()
    try:
        result = model.distance(points)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 * result.nbytes


def test_scoring_imports_no_training_library(model, tmp_path):
    np.savez(tmp_path / "model.npz", **model.arrays())
    script = f"""
import sys, numpy as np
from stream_svdd.models import load_model
model = load_model({model.kind!r}, dict(np.load(sys.argv[1])))
model.distance(model.nearest(np.ones((2, 9), np.float32)))
print(sorted({{"torch", "sklearn", "scipy"}} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "model.npz"]).strip() == b"[]"


@pytest.mark.parametrize("kind", PAPER_RECIPES)
def test_paper_presets_fit_and_load(kind):
    points = gaussian(300, 3)
    model = replace(PAPER_RECIPES[kind], steps=10).fit(points, seed=0)
    assert_tells_far_from_near(load_model(kind, model.arrays()), points, points + 20)
