import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from gsmixed.ancova.chi_squares import weighted_chi_square_tail


@pytest.mark.parametrize("df", [1, 2, 7.5, 400])
def test_one_chi_square(df):
    tails = np.array([0.9, 0.5, 0.05, 1e-6, 1e-100])
    assert_allclose(
        weighted_chi_square_tail(np.full((5, 1), 3.0), np.array([df]), 3 * stats.chi2.isf(tails, df)), tails, rtol=1e-4
    )
