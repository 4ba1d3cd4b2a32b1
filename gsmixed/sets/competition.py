"""Whether a set's genes respond more than the other genes. docs/competitive.md derives both tests."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from gsmixed.arrays import Floats, Indices
from gsmixed.engine.sandwich import Moments, concentration
from gsmixed.sets.gene_scores import GeneScores
from gsmixed.sets.noise import SampleNoise
from gsmixed.sets.robust import SetTests, robust_tests

_RIDGE = 1.0  # times the mean eigenvalue of the residuals' products


def standardised(genes: GeneScores) -> tuple[GeneScores, float]:
    """Each gene over its SD under the null hypothesis, which treats its estimate and its residuals alike.

    Every gene that can be tested then counts the same, and the others are 0. The typical divisor is returned too.
    """
    usable = genes.information > 0
    own = np.where(usable, genes.information, np.inf) ** -0.5
    squares = ((own[:, None] * genes.scores) ** 2).sum(axis=1) + (genes.residuals**2).sum(axis=1)
    scale = np.where(usable & (squares > 1e-20), squares, np.inf) ** -0.5
    return genes._replace(
        scores=(scale * own)[:, None] * genes.scores,
        information=(scale > 0).astype(float),
        unit_scores=(scale * own)[:, None, None] * genes.unit_scores,
        residuals=scale[:, None] * genes.residuals,
    ), float(np.sqrt(np.median(squares)))


def centred(genes: GeneScores) -> GeneScores:
    """About the mean of all genes."""
    share = genes.information / genes.information.sum()

    def less_mean(values: Floats) -> Floats:
        return np.asarray(values - np.multiply.outer(genes.information, np.tensordot(share, values, 1)))

    return genes._replace(
        scores=less_mean(genes.scores), unit_scores=less_mean(genes.unit_scores), residuals=less_mean(genes.residuals)
    )


def without_shared_noise(genes: GeneScores) -> GeneScores:
    """Takes out what the residuals predict, by a ridge regression over genes.

    A unit's own scores and residuals are predicted from the other units' residuals alone, so that they keep as
    much noise as the estimates do.
    """
    basis = genes.shared.basis[0]
    residuals = genes.residuals - genes.residuals @ basis @ basis.T
    products, (count, n) = residuals.T @ residuals, residuals.shape
    ridge = _RIDGE * np.trace(products) / max(min(n - basis.shape[1], count), 1)
    inverse = np.linalg.inv(products + ridge * np.eye(n))
    projector = np.eye(n) - basis @ basis.T
    of_scores = (inverse @ (residuals.T @ genes.unit_scores.reshape(count, -1))).reshape(n, -1, genes.scores.shape[1])
    of_residuals = inverse @ (residuals.T @ genes.residuals)
    for unit, rows in enumerate(rows for same_size in genes.shared.blocks.rows for rows in same_size):
        own = projector[:, rows]
        leaving = inverse @ own @ np.linalg.pinv(own.T @ inverse @ own, rtol=1e-9, hermitian=True)
        of_scores[:, unit] -= leaving @ (own.T @ of_scores[:, unit])
        of_residuals[:, rows] -= leaving @ (own.T @ of_residuals[:, rows])
    return genes._replace(
        scores=genes.scores - residuals @ (inverse @ (residuals.T @ genes.scores)),
        unit_scores=genes.unit_scores - (residuals @ of_scores.reshape(n, -1)).reshape(genes.unit_scores.shape),
        residuals=genes.residuals - residuals @ of_residuals,
    )


def rank_shares(values: Floats) -> Floats:
    """Each value's mid-rank, between 0 and 1."""
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((ties.cumsum() - ties / 2)[places] / len(values))


def with_normal_scores(genes: GeneScores) -> GeneScores:
    """Makes the estimates normal over genes, along each of their principal axes, by their ranks.

    A mean of few genes is then normal too. Their unit is such that a little noise moves them as much as before.
    """
    usable = genes.information > 0
    axes = np.linalg.eigh(genes.scores.T @ genes.scores)[1]
    along, noise = genes.scores[usable] @ axes, np.sqrt(((genes.unit_scores[usable] @ axes) ** 2).sum(1).mean(0))
    for axis, step in enumerate(noise / 2):
        ordered = np.sort(along[:, axis])
        normal = ndtri(rank_shares(ordered))
        rise = np.mean(np.interp(ordered + step, ordered, normal) - np.interp(ordered - step, ordered, normal))
        along[:, axis] = np.interp(along[:, axis], ordered, normal) * (2 * step / rise if rise > 0 else 0)
    scores = np.zeros_like(genes.scores)
    scores[usable] = along @ axes.T
    return genes._replace(scores=scores)


def within_spread(genes: GeneScores) -> GeneScores:
    """The genes' noise cannot exceed the whole spread of their estimates, which is known far better."""
    factor = min(np.sqrt((genes.scores**2).sum() / max((genes.unit_scores**2).sum(), 1e-300)), 1)
    return genes._replace(unit_scores=factor * genes.unit_scores, residuals=factor * genes.residuals)


def members_of(genes: GeneScores, places: Indices, signs: Indices) -> GeneScores:
    """Some genes, turned over where their sign is negative."""
    return genes._replace(
        scores=signs[:, None] * genes.scores[places],
        information=genes.information[places],
        unit_scores=signs[:, None, None] * genes.unit_scores[places],
        residuals=signs[:, None] * genes.residuals[places],
        moments=Moments(*(each[places] if len(each) > 1 else each for each in genes.moments)),
    )


def mean_tests(genes: GeneScores, places: Indices, signs: Indices, members: csr_array, noise: SampleNoise) -> SetTests:
    """Of each set's mean against the other `genes`, which are centred. `members` has a column for each of `places`.

    The variance is that of the set's noise, plus that of a random draw of genes from the genes' true effects.
    """
    genes = within_spread(with_normal_scores(genes))
    own = robust_tests(members_of(genes, places, signs), members, noise, genes_vary=False)
    count, sizes = genes.information.sum(), members @ genes.information[places]
    by_unit = genes.unit_scores.reshape(-1, genes.scores.shape[1])
    values, vectors = np.linalg.eigh((genes.scores.T @ genes.scores - by_unit.T @ by_unit) / count)
    true = (vectors * values.clip(0)) @ vectors.T
    with np.errstate(divide="ignore", invalid="ignore"):
        drawn = np.trace(true) / sizes * (1 - sizes / count)
        variance = np.where(sizes < count, own.variance + drawn, np.nan)
        df_num = (variance / (own.variance / np.sqrt(own.df_num) + drawn * np.sqrt(concentration(true)))) ** 2
        gain = 1 / (1 - sizes / count)  # from the mean of all genes to that of the others
    return SetTests(gain[:, None] * own.estimate, gain**2 * variance, df_num, own.df * (variance / own.variance) ** 2)
