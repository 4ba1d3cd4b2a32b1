import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from gsmixed.sets.moderation import independent_problems, moderate

COUNT = 20_000


def test_with_one_conjugate_prior_it_is_smyths_posterior():
    rng = np.random.default_rng(0)
    own = 2 * 12 / rng.chisquare(12, COUNT) * rng.chisquare(4, COUNT) / 4
    variances, df = moderate(own, np.full(COUNT, 4.0), np.zeros((COUNT, 0)), COUNT)
    assert np.median(np.abs(np.log(variances / ((12 * 2 + 4 * own) / 16)))) < 0.05
    assert np.median(df) == pytest.approx(16, rel=0.25)


def test_a_few_large_variances_keep_the_tail_right():
    rng = np.random.default_rng(0)
    true = np.where(np.arange(COUNT) % 20, 1, 15) * np.exp(predictor := rng.normal(size=COUNT))
    variances, df = moderate(true * rng.chisquare(6, COUNT) / 6, np.full(COUNT, 6.0), predictor[:, None], COUNT)
    for level in (0.05, 0.001):
        size = 2 * stats.norm.sf(stats.t.isf(level / 2, df) * np.sqrt(variances / true)).mean()
        assert 0.6 * level < size < 1.4 * level


def test_copies_of_one_problem_lend_nothing():
    residuals = np.random.default_rng(0).normal(size=(50, 30))
    assert independent_problems(residuals, 30) > 30
    assert independent_problems(np.tile(residuals[0], (50, 1)), 30) == pytest.approx(1)
    own = np.linspace(1, 2, 50)
    assert_allclose(moderate(own, np.full(50, 3.0), np.zeros((50, 0)), 1), [own, np.full(50, 3.0)])
