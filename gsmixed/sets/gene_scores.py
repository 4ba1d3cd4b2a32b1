"""Each gene's estimate of the tested effect, and each unit's pull on it. Sets then only add these up."""

from typing import NamedTuple

import numpy as np

from gsmixed.arrays import Floats
from gsmixed.batch.chunks import even_slices
from gsmixed.batch.parallel import in_parallel
from gsmixed.engine.sandwich import Moments, Replication, Sandwich, own_box_df


class GeneScores(NamedTuple):
    """A gene's score is its estimate times its `information`, which is 1 if it is complete and unweighted.

    The f estimates are of the tested columns' coefficients, times `GeneScores.scale`.
    """

    scores: Floats  # (genes, f)
    information: Floats  # (genes,)
    unit_scores: Floats  # (genes, units, f), whose squares sum to the scores' variance
    residuals: Floats  # (genes, rows), whitened
    moments: Moments  # of each gene, or one entry for all
    shared: Sandwich  # of a complete, unweighted gene
    directions: Floats  # (1, c, f) the tested ones in `shared`

    @property
    def scale(self) -> float:
        """For one tested column: the scores' unit, in those of its coefficient."""
        return float(self.shared.factor[0, -1, -1])

    def tests(self) -> tuple[Floats, Floats, Floats]:
        """Each gene's own F, and its two df."""
        covariance = self.unit_scores.mT @ self.unit_scores
        spread = np.einsum("gff->g", covariance)
        f = (self.scores**2).sum(axis=1) / np.where(spread > 0, spread, np.nan)
        return f, *own_box_df(self.moments, covariance)


def gene_scores(
    values: Floats,
    weights: Floats | None,
    nuisance: Floats,
    tested: Floats,
    replication: Replication,
    sample_weights: Floats | None = None,
) -> GeneScores:
    """`values` and `weights` are (genes, n); `nuisance` (n, p - f) spans the constant, and `tested` is (n, f)."""
    columns, f = np.hstack([nuisance, tested]), tested.shape[1]
    by_sample = np.ones((1, len(columns))) if sample_weights is None else sample_weights[None]
    shared = Sandwich(columns, replication, by_sample)
    directions = np.eye(shared.basis.shape[2])[None, :, -f:]
    centred = values - values.mean(axis=1, keepdims=True)  # keeps rounding errors small
    if weights is None:
        coefficients, residuals = shared.regress(centred.T[None])
        moments = shared.moments(directions)
        unit_scores = shared.unit_scores(directions / np.sqrt(moments.share), residuals)[0].transpose(2, 0, 1)
        parts = (coefficients[0, -f:].T, np.ones(len(values)), unit_scores, residuals[0].T)
        scores, information, unit_scores, residuals = map(np.ascontiguousarray, parts)
        return GeneScores(scores, information, unit_scores, residuals, moments, shared, directions)

    def of_genes(rows: slice) -> tuple[Floats, ...]:
        relative = weights[rows] / np.mean(weights[rows], axis=1, where=weights[rows] > 0, keepdims=True)
        own = Sandwich(columns, replication, relative * by_sample)
        to_scores = directions @ (shared.inverse_factor[:, -f:, -f:] @ own.factor[:, -f:, -f:]).mT
        coefficients, residuals = own.regress(centred[rows, :, None])
        moments = own.moments(to_scores)
        information = (to_scores**2).sum(axis=(1, 2)) / f
        # A gene whose cells leave its estimate without a measurable error is left out.
        kept = (information > 1e-6) & (moments.share > 0.01 * shared_share)
        to_scores *= kept[:, None, None]
        unit_scores = own.unit_scores(to_scores / np.sqrt(np.where(kept, moments.share, 1))[:, None, None], residuals)
        scores = (to_scores.mT @ coefficients)[..., 0]
        return scores, information * kept, unit_scores[..., 0], residuals[..., 0], *np.where(kept, moments, 1)

    shared_share = shared.moments(directions).share
    chunks = in_parallel(of_genes, even_slices(len(values), shared.basis.size * f**0.5), "Scoring the genes")
    scores, information, unit_scores, residuals, *own_moments = map(np.concatenate, zip(*chunks, strict=True))
    return GeneScores(scores, information, unit_scores, residuals, Moments(*own_moments), shared, directions)
