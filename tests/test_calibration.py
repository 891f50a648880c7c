import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from stream_svdd.calibration import Calibration


@pytest.mark.parametrize(
    "law", [stats.chi(3), stats.expon(), stats.lognorm(0.5)], ids=lambda law: law.dist.name
)
@pytest.mark.parametrize("rate", [1e-2, 1e-3, 1e-4])
def test_the_threshold_holds_the_rate_under_a_known_law(law, rate):
    true_rates = [
        law.sf(Calibration.fit(law.rvs(30_000, random_state=seed)).threshold(rate)) for seed in range(20)
    ]
    assert 0.6 * rate < np.mean(true_rates) < 1.5 * rate


@given(
    st.lists(st.sampled_from([0.0, 0.05, 1.0]) | st.floats(0, 1e6), min_size=1, max_size=200),
    st.floats(1e-9, 0.25),
)
def test_any_distances_give_falling_p_values_that_agree_with_the_threshold(distances, rate):
    calibration = Calibration.fit(np.array(distances))
    p_values = calibration.p_values(np.geomspace(1e-6, 1e30, 200))
    assert (np.diff(p_values) <= 0).all()
    assert 0 < p_values[-1] <= p_values[0] <= 1
    assert calibration.p_values(np.array([calibration.threshold(rate)]))[0] == pytest.approx(rate, rel=1e-3)


def test_rows_that_tie_do_not_alert():
    assert Calibration.fit(np.full(500, 0.05)).threshold(0.25) > 0.05
