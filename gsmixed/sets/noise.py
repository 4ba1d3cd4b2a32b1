"""Which samples are noisy in the whole study, as all its genes together tell."""

from typing import NamedTuple

import numpy as np

from gsmixed.arrays import Floats, Indices
from gsmixed.batch.namespaces import segment_sum
from gsmixed.engine.linalg import dot
from gsmixed.engine.sandwich import Replication, Sandwich
from gsmixed.sets.gene_scores import GeneScores, gene_scores

_PSEUDO_GENES = 10  # of equal variance in all samples
_OUTLIER = 4.0  # times the typical sample's variance
_COPY = 0.04  # times the mean variance: replicates so alike were one sample, measured or listed twice


class SampleNoise(NamedTuple):
    weights: Floats | None  # (n,) 1 for all but the grossly noisy samples; None if there are none
    variances: Floats  # (n,) relative, of the whitened errors that those weights leave

    def by_row(self, sandwich: Sandwich) -> Floats:
        """`variances`, and 1 for the rows of crossed effects."""
        return np.concatenate([self.variances, np.ones(len(sandwich.units) - len(self.variances))])


def sample_noise(
    values: Floats, weights: Floats | None, nuisance: Floats, tested: Floats, replication: Replication
) -> SampleNoise:
    """Past the threshold, a sample's weight falls quickly from 1 to its precision."""
    variances = residual_variances(gene_scores(values, weights, nuisance, tested, replication))[: len(tested)]
    relative = without_copies(variances)
    relative /= np.median(relative)
    if relative.max() <= _OUTLIER:
        return SampleNoise(None, variances)
    by_sample = np.maximum(1 / relative, (_OUTLIER / relative) ** 2).clip(max=1)
    variances = residual_variances(gene_scores(values, weights, nuisance, tested, replication, by_sample))
    return SampleNoise(by_sample, variances[: len(tested)])


def variance_ratio(values: Floats, basis: Floats, outer: Indices, inner: Indices) -> float:
    """The residuals' mean square between the levels of `outer`, over that between those of `inner` within them.

    It is about 1 if `outer` has no effect. Each gene counts alike.
    """

    def between(rows: Floats, codes: Indices) -> Floats:
        return np.asarray(segment_sum(rows, codes, codes.max() + 1) ** 2 @ (1 / np.bincount(codes)))

    residuals = values - values @ basis @ basis.T
    outer_df, inner_df = (codes.max() + 1 - between(basis.T, codes).sum() for codes in (outer, inner))
    if min(outer_df, inner_df - outer_df) < 0.5:
        return 1.0
    share = np.mean(between(residuals, outer) / np.maximum(between(residuals, inner), 1e-300))
    return float(share / outer_df * (inner_df - outer_df) / max(1 - share, 1e-12))


def without_copies(variances: Floats) -> Floats:
    """Samples whose residuals are next to nothing in every gene are taken to be as noisy as the others."""
    copies = variances < _COPY * variances.mean()
    return np.where(copies, variances[~copies].mean(), variances)


def residual_variances(genes: GeneScores) -> Floats:
    """(rows,) relative variances of the whitened errors. Each gene counts alike."""
    free = 1 - (genes.shared.basis[0] ** 2).sum(axis=1).clip(max=1)
    residuals, totals = genes.residuals, dot(genes.residuals, genes.residuals)
    scales = np.divide(free.sum(), totals, out=np.zeros_like(totals), where=totals > 0)
    shares = np.einsum("g,gi,gi->i", scales, residuals, residuals)
    return genes.shared.error_variances((shares + _PSEUDO_GENES * free) / (len(totals) + _PSEUDO_GENES))
