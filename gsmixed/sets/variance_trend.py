"""Empirical Bayes for genes' residual variances, with Smyth's (2004) conjugate prior and a trend, as in limma."""

import numpy as np
from scipy.special import digamma, zeta

from gsmixed.arrays import Floats, new_directions

LEAST_VARIANCE = 1e-5  # of the median: a gene that fits exactly must not decide the prior
_GENES_FOR_COLUMNS = (3, 6, 30)  # each of these counts gives the trend one more column


def trend_columns(means: Floats, used: "np.typing.NDArray[np.bool_]") -> Floats:
    """(genes, up to 3): natural cubic splines but for the constant, with knots at quantiles of the `used` genes."""
    count = int(np.searchsorted(_GENES_FOR_COLUMNS, used.sum(), "right"))
    knots = np.unique(np.quantile(means[used], np.linspace(0, 1, min(count + 1, len(np.unique(means[used]))))))
    if len(knots) < 2:
        return np.zeros((len(means), 0))
    x, knots = ((each - knots[0]) / np.ptp(knots) for each in (means[:, None], knots))
    cubes = ((x - knots[:-1]).clip(0) ** 3 - (x - 1).clip(0) ** 3) / (1 - knots[:-1])
    return np.hstack([x, cubes[:, :-1] - cubes[:, -1:]])


def shrink_to_trend(variances: Floats, df: Floats, means: Floats) -> tuple[Floats, Floats]:
    """The posterior variances, and their df. A gene with no df of its own gets the prior's."""
    used = df > 0
    variances = np.where(used, variances, 0)
    if used.sum() < 2 or not np.median(variances[used]) > 0:
        return np.where(variances > 0, variances, np.nan), df
    half = df[used] / 2
    floored = np.maximum(variances[used], LEAST_VARIANCE * np.median(variances[used]))
    logs = np.log(floored) - digamma(half) + np.log(half)
    columns = np.column_stack([np.ones(len(means)), trend_columns(means, used)])
    trend = columns @ np.linalg.lstsq(columns[used], logs)[0]
    free = len(logs) - new_directions(columns[used, :0], columns[used]).shape[1]
    spread = ((logs - trend[used]) ** 2).sum() / free - zeta(2, half).mean()
    if spread <= 0:
        constant = columns.shape[1] == 1
        return np.full(len(df), floored.mean()) if constant else np.exp(trend), np.full(len(df), df.sum())
    prior_df = 2 * _inverse_trigamma(spread)
    prior = np.exp(trend + digamma(prior_df / 2) - np.log(prior_df / 2))
    return (df * variances + prior_df * prior) / (df + prior_df), np.minimum(df + prior_df, df.sum())


def _inverse_trigamma(value: float) -> float:
    """By Newton's method on the reciprocal, which is nearly straight."""
    x = 0.5 + 1 / value
    for _ in range(40):
        trigamma = zeta(2, x)
        x -= trigamma * (1 - trigamma / value) / (2 * zeta(3, x))
    return float(x)
