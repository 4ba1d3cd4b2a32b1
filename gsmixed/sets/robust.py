"""The default test of a set's mean effect. docs/tests.md derives it.

Its variance has a part from the samples, which the units' disagreement measures, and a part from the genes.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import fdtrc, fdtri

from gsmixed.arrays import Floats
from gsmixed.engine.linalg import dot, flat, outer, symmetrised
from gsmixed.engine.sandwich import Moments, box_df, unevenness
from gsmixed.sets.gene_scores import GeneScores
from gsmixed.sets.moderation import independent_problems, moderate
from gsmixed.sets.noise import SampleNoise

MOST_BORROWED = 0.02  # by which moderation can lower a p-value
_TRUST = 0.2  # real sets' variances move together more than normal ones of the same correlation would
_LEAST_SHARE = 0.6  # of the variance that the other residuals imply


class SetTests(NamedTuple):
    """One entry a set. The statistic is |estimate|² / variance."""

    estimate: Floats  # (sets, f)
    variance: Floats  # summed over the f estimates
    df_num: Floats
    df: Floats

    @property
    def f(self) -> Floats:
        return np.asarray((self.estimate**2).sum(axis=1) / self.variance)

    @property
    def pvalue(self) -> Floats:
        return np.asarray(fdtrc(self.df_num, self.df, self.f), float)


class _Part(NamedTuple):
    """One source's share of the variance."""

    variance: Floats
    df_num: Floats
    uncertainty: Floats  # half the sampling variance of `variance`


class _Pooled(NamedTuple):
    """Sets' means of their genes, each gene weighted by its information."""

    members: csr_array
    information: Floats  # summed over the genes
    estimate: Floats  # (sets, f)
    unit_scores: Floats  # (sets, units, f)
    genes: Floats  # how many equally informative genes the set is worth
    scatter: Floats  # (sets, f, f) the variance of `estimate` that the genes' disagreement implies
    noise: Floats  # the trace that the genes' own noise would give to `scatter`


def robust_tests(genes: GeneScores, members: csr_array, noise: SampleNoise, genes_vary: bool) -> SetTests:
    """`members` (sets, genes) has a 1 for each member. With `genes_vary`, a set's genes may differ in their effect."""
    with np.errstate(divide="ignore", invalid="ignore"):
        pooled = _pool(genes, members)
        between_genes = [genes_part(pooled)] * genes_vary
        own, moderated = (
            _total(pooled.estimate, [part, *between_genes]) for part in samples_part(genes, pooled, noise)
        )
        return limit_borrowing(moderated, own)


def limit_borrowing(moderated: SetTests, own: SetTests) -> SetTests:
    """Raises the variance where needed, so that no set's size exceeds the level by more than `MOST_BORROWED`."""
    lowest = own.pvalue - MOST_BORROWED
    raised, variance = moderated.pvalue < lowest, moderated.variance.copy()
    variance[raised] *= moderated.f[raised] / fdtri(moderated.df_num[raised], moderated.df[raised], 1 - lowest[raised])
    return moderated._replace(variance=variance)


def _total(estimate: Floats, parts: list[_Part]) -> SetTests:
    variance = np.sum([part.variance for part in parts], axis=0)
    # The sources are taken to be uneven in the same directions, which is the cautious choice.
    df_num = (variance / sum(part.variance / np.sqrt(part.df_num) for part in parts)) ** 2
    df = variance**2 / sum(part.uncertainty for part in parts)
    return SetTests(estimate, np.where(variance > 0, variance, np.nan), df_num, np.maximum(df, 1))


def samples_part(genes: GeneScores, pooled: _Pooled, noise: SampleNoise) -> tuple[_Part, _Part]:
    """The sandwich of each set's mean profile: its own, and moderated by its genes, other visits and other sets."""
    variances = noise.by_row(genes.shared)
    moments = genes.shared.moments(genes.directions, variances)
    equal = genes.moments if len(genes.moments.df) == 1 else genes.shared.moments(genes.directions)
    covariance = pooled.unit_scores.mT @ pooled.unit_scores
    own = np.einsum("sff->s", covariance) * equal.share / moments.share
    own[~(pooled.noise > 1e-12 * own)] = np.nan  # copies of one gene say nothing of other sets
    if len(genes.moments.df) > 1:  # weights and missing cells cost df
        kept = pooled.members @ (genes.information * genes.moments.df) / pooled.information / equal.df
        moments = Moments(moments.share, moments.df * np.minimum(kept, 1), *moments[2:])
    uneven = unevenness(covariance, moments.apparent_concentration)
    df_num, df = box_df(moments, np.maximum(uneven, np.mean(np.nan_to_num(uneven))))

    profiles = pooled.members @ genes.residuals / pooled.information[:, None]
    remainder, other_df = genes.shared.remainder(genes.directions)
    of_sets, of_genes = remainder(profiles), pooled.members @ remainder(genes.residuals) / pooled.information**2
    about_mean = (of_genes - of_sets / pooled.genes).clip(0) / (1 - 1 / pooled.genes)
    floor = 1e-9 * np.mean(np.nan_to_num(pooled.noise))
    predictors = np.log(np.column_stack([of_sets + floor, about_mean + floor, pooled.genes]))
    dimensions = profiles.shape[1] - genes.shared.basis.shape[2]
    independent = independent_problems(profiles / np.sqrt(variances), dimensions)
    variance, more_df = moderate(own, df, predictors, 1 + _TRUST * (independent - 1), dimensions**2)
    if other_df > 0:  # a few units can agree by chance, and then do so in all sets at once
        relative = np.fmin(genes.shared.white_noise(genes.directions) / other_df, pooled.noise / about_mean)
        variance = np.maximum(variance, _LEAST_SHARE * of_sets * relative * other_df / (other_df + df))
    return _Part(own, df_num, own**2 / df), _Part(variance, df_num, variance**2 / more_df)


def genes_part(pooled: _Pooled) -> _Part:
    """What the genes' scatter has beyond their noise. A subject's own response of a gene is such noise."""
    f, df = pooled.estimate.shape[1], pooled.genes - 1
    scatter = np.einsum("sff->s", pooled.scatter)
    excess = (scatter - pooled.noise).clip(0)
    apparent = (1 + (f + 1) / df) / (f + 2 / df)  # of a Wishart matrix
    df_num = 1 / (1 / f + (1 - 1 / f) * unevenness(pooled.scatter, apparent).clip(0, 1))
    return _Part(excess, df_num, excess * scatter / (np.maximum(df, 1) * df_num))


def _pool(genes: GeneScores, members: csr_array) -> _Pooled:
    count, units, f = genes.unit_scores.shape
    information, by_unit = genes.information, genes.unit_scores.reshape(count, -1)
    totals = members @ information

    def summed(by_gene: Floats, power: int) -> Floats:
        return np.asarray(((members @ by_gene).T / totals**power).T)

    estimate, unit_scores, evenness = summed(genes.scores, 1), summed(by_unit, 1), summed(information**2, 2)

    def with_mean(scores: Floats, of_sets: Floats) -> Floats:
        """Σ information × score, less half of what the mean alone would give."""
        half = evenness[:, None] * of_sets / 2
        return half if (information == 1).all() else summed(information[:, None] * scores, 2) - half

    cross = outer(estimate, with_mean(genes.scores, estimate))
    scatter = summed(flat(outer(genes.scores, genes.scores)), 2).reshape(-1, f, f) - symmetrised(cross)
    noise = summed(dot(by_unit, by_unit), 2) - 2 * dot(unit_scores, with_mean(by_unit, unit_scores))
    unbiased = np.where(evenness < 1 - 1e-9, 1 / (1 - evenness), np.nan)
    return _Pooled(
        members,
        totals,
        estimate,
        unit_scores.reshape(-1, units, f),
        1 / evenness,
        unbiased[:, None, None] * scatter,
        unbiased * noise.clip(0),
    )
