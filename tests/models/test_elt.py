import numpy as np
import pytest

from stream_svdd.models import ELTRecipe


def gaussian(rows, width, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, width)).astype(np.float32)


def scorer(points, held_out):
    """Distances over the one that 0.1% of held-out rows exceed."""
    model = ELTRecipe().fit(points, seed=0)
    threshold = np.quantile(model.distance(held_out), 0.999)
    return lambda probes: model.distance(np.float32(probes)) / threshold


def test_the_distance_follows_its_formula():
    model, probes = ELTRecipe().fit(gaussian(2000, 5), seed=0), 2 * gaussian(1000, 5, seed=1)
    g = ((probes[:, None] - model.centres) ** 2).sum(axis=2) + 0.2 * model.radii**2
    typical = np.median(model.radii) + 0.05
    weights = np.maximum(2 * typical / (model.radii + typical), 0.5)
    expected = np.sqrt(g.min(axis=1) * weights[g.argmin(axis=1)]) + 0.05
    # The grid may settle a near tie the other way.
    assert np.isclose(model.distance(probes), expected, rtol=1e-5).mean() > 0.98


@pytest.mark.parametrize("rows", [200, 4000])
@pytest.mark.parametrize("width, far", [(2, 6), (2, 1e4), (9, 12), (9, 1e4)])
def test_a_lone_stray_is_not_accepted(rows, width, far):
    stray = far * np.eye(width, dtype=np.float32)[:1]
    score = scorer(np.vstack([gaussian(rows, width), stray]), gaussian(5000, width, seed=1))
    assert score(stray) > 1


def test_a_small_group_far_from_the_rest_is_accepted():
    points = gaussian(4000, 3)
    points[:30] = points[:30] / 4 + 10
    score = scorer(points, gaussian(5000, 3, seed=1))
    assert score([[10, 10, 10]]) < 1 < score([[6, 6, 6]])


def test_a_known_category_with_the_values_of_another_stands_out():
    def events(rows, seed):
        regions = np.arange(rows) % 3
        numbers = gaussian(rows, 2, seed) * [0.15, 1] + np.outer(regions - 1, [1.5, 0])
        return np.hstack([numbers, 2 * np.eye(3)[regions]]).astype(np.float32)

    usual, swapped = scorer(events(3000, 0), events(5000, 1))([[-1.5, 0, 2, 0, 0], [0, 0, 2, 0, 0]])
    assert usual < 0.5
    assert swapped > 1.3


def test_repeated_rows_give_no_wild_ratios():
    points = np.random.default_rng(0).integers(3, size=(3000, 2)).astype(np.float32)
    score = scorer(points, points)
    assert score(points + 0.001).max() < 1.1
    assert score(points + 0.5).min() > 5


@pytest.mark.parametrize("width", [1, 2, 9])
def test_a_drift_of_a_tenth_of_a_deviation_does_not_flood(width):
    held_out = gaussian(20_000, width, seed=1)
    assert (scorer(gaussian(4000, width), held_out)(held_out + 0.1) > 1).mean() < 0.002
