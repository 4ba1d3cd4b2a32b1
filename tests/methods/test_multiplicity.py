import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import false_discovery_control

from gsmixed.methods.multiplicity import adjust_pvalues


@pytest.mark.parametrize("method", ["bh", "by"])
def test_false_discovery_rates_equal_scipy_and_skip_failures(method):
    pvalues = np.random.default_rng(0).uniform(size=50) ** 3
    expected = false_discovery_control(pvalues, method=method)
    assert_allclose(adjust_pvalues(np.r_[np.nan, pvalues], method), np.r_[np.nan, expected])


def test_holm_steps_down():
    assert_allclose(adjust_pvalues(np.array([0.04, 0.01, 0.03, 0.6]), "holm"), [0.09, 0.04, 0.09, 0.6])
