import numpy as np
import pytest
from scipy.optimize import minimize

from stream_svdd.models import LTRecipe
from stream_svdd.models.spsa import Clusters, Spheres, fit_spheres, minimise, objective

NU = 0.1


@pytest.fixture
def groups():
    """Skewed, so that the best centre is not the mean, and unlike in size, place and spread."""
    rng = np.random.default_rng(0)
    return [
        rng.gamma(2, spread, (rows, 3)) + 50 * spread for rows, spread in [(400, 1), (150, 0.05), (60, 8)]
    ]


def together(groups):
    labels = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    order = np.random.default_rng(0).permutation(len(labels))
    return Clusters.group(np.vstack(groups)[order], labels[order])


def primal(rows, centre, beta, sigma):
    """The paper's problem as it is printed, with each slack at its least."""
    radius_squared = 1 - beta**2
    kernel = np.exp(-((rows - centre) ** 2).sum(axis=1) / (2 * sigma**2))
    slack = np.maximum(1 + beta**2 - 2 * beta * kernel - radius_squared, 0)
    return radius_squared + slack.sum() / (NU * len(rows))


def test_the_objective_is_the_papers(groups):
    clusters = together(groups)
    spheres = clusters.moments()
    found = objective(clusters, spheres, sigma=2 * spheres.radii, nu=NU)
    expected = [
        primal(rows, rows.mean(axis=0), np.exp(-1 / 8), 2 * np.sqrt(rows.var(axis=0).sum()))
        for rows in groups
    ]
    np.testing.assert_allclose(found, expected)


def test_spsa_lowers_the_objective_from_a_displaced_start(groups):
    clusters = together(groups)
    moments = clusters.moments()
    problem = {"sigma": 2 * moments.radii, "nu": NU}
    start = Spheres(moments.centres - moments.radii[:, None], moments.radii)
    end = minimise(clusters, start, steps=400, rng=np.random.default_rng(0), **problem)
    before, at_mean, after = (objective(clusters, spheres, **problem) for spheres in (start, moments, end))
    assert (after < at_mean).all()
    assert (after < before / 3).all()


def test_spsa_reaches_the_optimum_of_a_general_optimiser(groups):
    clusters = together(groups)
    sigma = 2 * clusters.moments().radii
    spheres = fit_spheres(clusters, nu=NU, kernel_width=2, steps=1000, seed=0)
    found = objective(clusters, spheres, sigma=sigma, nu=NU)
    for index, rows in enumerate(groups):
        unit = (rows - rows.mean(axis=0)) / sigma[index]
        best = minimize(
            lambda x, unit=unit: primal(unit, x[:3], x[3], 1), [0.1, 0.1, 0.1, 0.7], method="SLSQP", tol=1e-10
        )
        assert found[index] == pytest.approx(best.fun, rel=2e-3)
        centre = (spheres.centres[index] - rows.mean(axis=0)) / sigma[index]
        assert np.linalg.norm(centre - best.x[:3]) < 0.05


@pytest.mark.parametrize("nu", [0.05, 0.2, 0.5])
def test_nu_bounds_the_share_of_rows_outside(nu):
    points = np.random.default_rng(0).normal(size=(3000, 4)).astype(np.float32)
    outside = (LTRecipe(nu=nu).fit(points, seed=0).distance(points) > 1).mean()
    assert nu / 2 <= outside <= nu
