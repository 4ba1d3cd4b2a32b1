import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from gsmixed.ancova.chi_squares import projection_tail, weighted_chi_square_tail


@pytest.mark.parametrize("df", [1, 2, 7.5, 400])
def test_one_chi_square(df):
    tails = np.array([0.9, 0.5, 0.05, 1e-6, 1e-100])
    assert_allclose(
        weighted_chi_square_tail(np.full((5, 1), 3.0), np.array([df]), 3 * stats.chi2.isf(tails, df)), tails, rtol=1e-4
    )


@pytest.mark.parametrize(("dimensions", "rank"), [(2, 1), (10, 1), (10, 3), (10, 5), (10, 8), (60, 14)])
def test_random_projections(dimensions, rank):
    eigenvalues = np.sort(1 / np.arange(1.0, dimensions + 1))
    bases = np.linalg.qr(np.random.default_rng(0).normal(size=(40_000, dimensions, rank))).Q
    tails = np.array([0.5, 0.05, 0.005])
    observed = np.quantile((bases**2).sum(axis=2) @ eigenvalues, 1 - tails)
    ratios = projection_tail(np.tile(eigenvalues, (3, 1)), dimensions, rank, observed) / tails
    assert_allclose(ratios[:2], 1, rtol=0.15)
    assert 0.8 < ratios[2] < 2.5
