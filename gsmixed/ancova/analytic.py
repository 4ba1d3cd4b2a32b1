"""GlobalANCOVA's p-values without draws. They hold where variances differ or visits correlate.

The genes' summed squared estimates are compared with their summed sandwich variances. docs/globalancova.md derives it.
"""

import numpy as np
from scipy.special import fdtrc

from gsmixed.arrays import Floats
from gsmixed.batch.profiles import SetProfiles
from gsmixed.engine.linalg import flat
from gsmixed.engine.sandwich import Moments, ScoreCovariances, squared_norm

_LIKENESS, _MOST_ALIKE = 2.0, 0.133  # set so that real residuals with flipped signs hold the size


def analytic_pvalues(scores: SetProfiles, covariances: ScoreCovariances, moments: Moments) -> Floats:
    """Each profile of `scores` is one of a gene's f estimates, followed by its units' scores.

    `covariances` and `moments` are the working model's for those scores.
    """
    f = scores.folds
    sums = scores.each(lambda stack, *_: _sums(stack))
    explained, along_estimate, between, by_unit = sums[:, 0], sums[:, 1], sums[:, 2], sums[:, 3:]
    variance = by_unit.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        dependence = _dependence(between, by_unit, covariances).clip(1 / (scores.sizes - scores.centre), f)
        df_num, df = np.maximum(1 / (dependence * moments.concentration), 1), np.maximum(moments.df / dependence, 1)
        overall = fdtrc(df_num, df, explained * moments.share / variance)
        # A few units can miss a factor that the genes share. If it is there, it lies along the estimate.
        leading = (explained * moments.share - variance) * explained / along_estimate + 1
        along = fdtrc(1, np.maximum(moments.df * moments.concentration, 1), leading.clip(0))
    return guarded(overall, along).clip(np.finfo(float).tiny)


def guarded(pvalues: Floats, guard: Floats) -> Floats:
    """Small p-values are raised to `guard`. Those above 0.2 decide nothing, and stay uniform."""
    return np.where(np.isnan(guard), pvalues, np.maximum(pvalues, np.minimum(guard, 0.1 + pvalues / 2)))


def _sums(stack: Floats) -> Floats:
    estimates, units = stack[:, :, :1], stack[:, :, 1:]
    by_unit = np.einsum("sgk,sgk->sk", units, units)
    between = squared_norm(units, units) - (by_unit**2).sum(axis=1)
    return np.column_stack([(estimates**2).sum((1, 2)), ((estimates.mT @ units) ** 2).sum((1, 2)), between, by_unit])


def _dependence(between: Floats, by_unit: Floats, covariances: ScoreCovariances) -> Floats:
    """One over the number of independent genes that a set is worth, from how alike different units' scores are.

    It errs upward: by about its standard error, and by what chance likeness between a few replicates would add.
    """
    own = covariances.own[0]
    shapes = flat(own) / np.maximum(np.einsum("kff->k", own), 1e-300)[:, None]

    def if_one_gene(variances: Floats) -> Floats:
        """The expected sum, over pairs of units, of their scores' squared product."""
        return np.asarray(((variances @ shapes) ** 2).sum(axis=1) - variances**2 @ (shapes**2).sum(axis=1))

    working, from_fitting = covariances.traces()
    paired = if_one_gene(working)
    if paired[0] <= 1e-9 * working.sum() ** 2:
        return np.full(len(between), np.inf)
    from_fitting = np.minimum(from_fitting / paired, 0.9)  # residuals correlate by themselves
    pairs = paired * (working.sum() ** 2 - (working**2).sum()) / if_one_gene(working**2) / 2
    found = ((between / if_one_gene(by_unit) - from_fitting) / (1 - from_fitting)).clip(0)
    inflation = np.einsum("kff->", own) / np.trace(covariances.true[0])
    alike = np.minimum(_LIKENESS * from_fitting * inflation, _MOST_ALIKE)
    return np.asarray(found * (1 + 1.3 / pairs**0.5 + 0.4 / pairs**0.25) + 0.25 * from_fitting / pairs**0.5 + alike)
