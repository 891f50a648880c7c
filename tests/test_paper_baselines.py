import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from benchmarks.papers.baselines import ClassicalSVDD
from benchmarks.papers.datasets import Labelled, halves, one_class

NU, WIDTH = 0.2, 0.8
TRAIN, PROBES = np.split(np.random.default_rng(0).gamma(2, 1, (340, 2)).astype(np.float32), [40])


def kernel(a, b):
    return np.exp(-cdist(a, b, "sqeuclidean") / (2 * WIDTH**2 * TRAIN.var(axis=0).sum()))


@pytest.fixture(scope="module")
def dual():
    """``α``, ``‖a‖²`` and ``R²`` from SVDD's own dual problem, solved by a general optimiser."""
    gram, most = kernel(TRAIN, TRAIN), 1 / (NU * len(TRAIN))
    alpha = minimize(
        lambda alpha: alpha @ gram @ alpha,
        np.full(len(TRAIN), 1 / len(TRAIN)),
        bounds=[(0, most)] * len(TRAIN),
        constraints={"type": "eq", "fun": lambda alpha: alpha.sum() - 1},
        tol=1e-12,
    ).x
    on_boundary = np.abs(alpha - most / 2).argmin()
    norm = alpha @ gram @ alpha
    return alpha, norm, 1 - 2 * gram[on_boundary] @ alpha + norm


def test_classical_svdd_solves_the_dual(dual):
    alpha, norm, radius_squared = dual
    expected = np.sqrt((1 - 2 * kernel(PROBES, TRAIN) @ alpha + norm) / radius_squared)
    found = ClassicalSVDD.fit(TRAIN, nu=NU, kernel_width=WIDTH).distance(PROBES)
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_fast_svdd_follows_the_printed_rule(dual):
    alpha, norm, radius_squared = dual
    centre = (alpha * (kernel(TRAIN, TRAIN) @ alpha)) @ TRAIN / norm
    decision = 1 - radius_squared + norm - 2 * np.sqrt(norm) * kernel(PROBES, [centre]).ravel()
    fast = ClassicalSVDD.fit(TRAIN, nu=NU, kernel_width=WIDTH).fast()
    np.testing.assert_allclose(fast.centre, centre, rtol=1e-3)
    assert 0.1 < (decision > 0).mean() < 0.9
    np.testing.assert_array_equal(fast.distance(PROBES) > 1, decision > 0)


@pytest.mark.parametrize(("protocol", "test_outliers"), [(one_class, 20), (halves, 10)])
def test_a_split_trains_on_normal_rows_that_it_never_tests(protocol, test_outliers):
    rows = np.arange(100.0)[:, None]
    split = protocol(Labelled(rows, rows.ravel() >= 80), False, 0)
    assert (len(split.train), len(split.test), split.outliers.sum()) == (
        40,
        40 + test_outliers,
        test_outliers,
    )
    assert split.train.max() < 80
    assert not np.isin(split.train, split.test).any()
    np.testing.assert_array_equal(split.outliers, split.test.ravel() >= 80)
