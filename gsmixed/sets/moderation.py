"""Empirical Bayes for variances: each is shrunk toward a prediction, by as much as the others agree with theirs.

As in Smyth (2004), but the prior is a mixture that is fitted freely, so that a few far larger variances are not
shrunk, and make the shrinking of all others cautious. docs/tests.md derives it.
"""

import numpy as np
from scipy.special import digamma

from gsmixed.arrays import Floats

_COMPONENT_DF = 100.0  # of each component of the prior: no prediction is trusted more than this
_STEP, _LOWEST, _HIGHEST = 0.3, -2.4, 7.0  # the components' log scales, about the prediction
_PSEUDO_PROBLEMS = 1.0  # spread evenly over the components
_ROUNDS = 50
_FITTED_PROBLEMS = 2_000
_PROBLEMS_PER_PREDICTOR = 4

# E[exp(-8 / V)] for V = df / χ²(df), which tracks the tail of t near 4.
_TABLE_DF = np.geomspace(0.5, 1e5, 400)
_TABLE_DECAY = _TABLE_DF / 2 * np.log1p(16 / _TABLE_DF)


def moderate(
    variances: Floats, df: Floats, predictors: Floats, independent: float, most_df: float = np.inf
) -> tuple[Floats, Floats]:
    """The posterior variances, and the df of the t distribution that goes with each.

    `predictors` (problems, k) are on the log scale, and must not share the variances' sampling errors.
    `independent` says how many independent problems all are worth; at 1, nothing changes. The prior is worth
    less than `most_df`. NaN stays NaN.
    """
    usable = np.isfinite(variances + df + predictors.sum(axis=1)) & (variances > 0)
    moderated, total_df = variances.copy(), df.copy()
    if usable.sum() < 2 or independent <= 1 + 1e-9:
        return moderated, total_df
    own, df = variances[usable], df[usable]
    predicted = np.exp(_predict(np.log(own) - digamma(df / 2) + np.log(df / 2), predictors[usable]))
    ratios, df = (own / predicted)[:, None], df[:, None]
    scales = np.exp(np.arange(_LOWEST, _HIGHEST, _STEP))
    some = np.argsort(ratios[:, 0])[:: len(own) // _FITTED_PROBLEMS + 1]
    prior = _mixing_weights(_likelihoods(ratios[some], df[some], scales, _COMPONENT_DF))

    # The prior's own location is known only as well as the independent problems together know it.
    prior_df = 1 / (1 / min(_COMPONENT_DF, most_df) + 1 / (df * (independent - 1)))
    posterior = prior * _likelihoods(ratios, df, scales, prior_df)
    posterior /= posterior.sum(axis=1, keepdims=True)
    sums = df * ratios + prior_df * scales
    precision = (posterior * (df + prior_df) / sums).sum(axis=1, keepdims=True)
    decay = (posterior * np.exp(-(df + prior_df) / 2 * np.log1p(16 / precision / sums))).sum(axis=1)
    moderated[usable] = predicted / precision[:, 0]
    total_df[usable] = np.exp(np.interp(-np.log(decay), _TABLE_DECAY, np.log(_TABLE_DF)))
    return moderated, total_df


def independent_problems(residuals: Floats, dimensions: float, unknown: float = 1.0) -> float:
    """How many independent problems these (problems, n) residuals are worth, from their squared correlations.

    Residuals of one dimension cannot tell, and the answer is then `unknown`.
    """
    lengths = np.linalg.norm(residuals, axis=1)
    unit = residuals[lengths > 0] / lengths[lengths > 0, None]
    if len(unit) < 2 or dimensions < 1.5:
        return unknown
    squares = ((unit @ unit.T if len(unit) < unit.shape[1] else unit.T @ unit) ** 2).sum() / len(unit) ** 2
    return float(1 / np.clip((dimensions * squares - 1) / (dimensions - 1), 1 / len(unit), 1))


def _predict(logs: Floats, predictors: Floats) -> Floats:
    """Each problem's prediction from a regression on all the others."""
    centred = predictors - predictors.mean(axis=0)
    centred = centred[:, : len(logs) // _PROBLEMS_PER_PREDICTOR]
    solved = np.linalg.solve(centred.T @ centred + 0.1 * np.eye(centred.shape[1]), centred.T)
    fitted = logs.mean() + centred @ (solved @ logs)
    leverage = 1 / len(logs) + (centred * solved.T).sum(axis=1)
    return np.asarray(logs - (logs - fitted) / (1 - leverage))


def _likelihoods(ratios: Floats, df: Floats, scales: Floats, prior_df: Floats | float) -> Floats:
    """(problems, components): the F density of ratio / scale, up to a factor for each problem."""
    logs = prior_df / 2 * np.log(scales) - (df + prior_df) / 2 * np.log(df * ratios + prior_df * scales)
    return np.asarray(np.exp(logs - logs.max(axis=1, keepdims=True)))


def _mixing_weights(likelihoods: Floats) -> Floats:
    """By EM from even weights. Stopping early leaves the prior a little wide, which errs on the safe side."""
    weights = np.full(likelihoods.shape[1], 1 / likelihoods.shape[1])
    for _ in range(_ROUNDS):
        weights = weights * ((1 / (likelihoods @ weights)) @ likelihoods) + _PSEUDO_PROBLEMS / len(weights)
        weights /= weights.sum()
    return weights
