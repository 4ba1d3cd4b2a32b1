"""Where the search for a set's variances starts.

On 1-2% of real sets the criterion has several minima, which differ in how much of the variance between the
genes' levels goes to the eigenvector term. So that split is scanned.
"""

from dataclasses import replace
from math import isqrt

import numpy as np

from gsmixed.batch.namespaces import Array, namespace, tree_map
from gsmixed.engine.covariance import identity_coordinates, parameters_of, variances_of
from gsmixed.engine.fitting import START_FLOOR
from gsmixed.engine.likelihood import criterion_of, scoring_step
from gsmixed.engine.linalg import flat, inverse_and_logdet, outer, transform
from gsmixed.sets.design import SetDesign
from gsmixed.sets.likelihood import ScatterPart, SetLikelihood, Summary
from gsmixed.sets.summaries import Scatter

_RIDGE = 0.3  # a set may have fewer genes than the regression below has columns
_EIGEN_RATIOS = np.array([0.003, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 1e3, 1e4])


def starting_path(summary: Summary, design: SetDesign) -> tuple[Array, Array]:
    """(sets, starts, k) parameters, in order along the scan, and how high each lies."""
    scatter, xp = summary.scatter, namespace(summary.scatter.dense)
    plain = replace(design, eigen=False, widths=design.widths[design.eigen :])
    no_eigen = scatter._replace(eigenvalues=scatter.eigenvalues[:, :0], eigen_scores=scatter.eigen_scores[:, :0])
    first = xp.ones_like(scatter.size)[:, None] * identity_coordinates(plain.widths)
    likelihood = SetLikelihood(first, Summary(no_eigen, summary.mean), plain)
    variances, residual = scoring_step(likelihood.derivatives(), likelihood.df, first)
    floor = xp.full(1, START_FLOOR)
    start = parameters_of(variances, plain.widths, floor)[:, None]
    if not design.eigen:
        return start, likelihood.rss[:, None]

    change, eigen_variance = _split_levels(scatter, residual, isqrt(len(design.level_moments)))
    count = design.level_moments.shape[1]
    of_first = variances[:, None, :count] + transform(flat(change), design.level_moments)
    others = xp.broadcast_to(start[..., count:], (*eigen_variance.shape, start.shape[2] - count))
    starts = xp.concatenate(
        [xp.sqrt(eigen_variance)[..., None], parameters_of(of_first, plain.widths[:1], floor), others], 2
    )
    along = ScatterPart(variances_of(starts, design.widths), tree_map(lambda leaf: leaf[:, None], scatter), design)
    return starts, criterion_of(along.logdet, along.rss, (scatter.size[:, None] - 1) * len(design.genes.basis))


def _split_levels(scatter: Scatter, residual: Array, width: int) -> tuple[Array, Array]:
    """For each point of the scan: the change in the genes' covariance, and the eigenvector term's variance.

    Given the ratio of that variance to the rest, both follow from a weighted regression of the genes' levels
    on the other `width` - 1 coordinates of the first term.
    """
    xp, genes, eigenvalues = namespace(residual), scatter.size[:, None] - 1, scatter.eigenvalues
    typical = eigenvalues.sum(1, keepdims=True) / xp.maximum((eigenvalues > 1e-9).sum(1, keepdims=True), 1)
    ratios = _EIGEN_RATIOS / (typical + 1e-3)
    dense = (scatter.dense[:, :width, :width] / residual[:, None, None])[:, None]
    scores = scatter.eigen_scores[..., :width] / xp.sqrt(residual)[:, None, None]
    explained = (ratios[..., None] / (1 + outer(ratios, eigenvalues))) @ flat(outer(scores, scores))
    weighted = dense - explained.reshape(*ratios.shape, width, width)
    precision = inverse_and_logdet(weighted + _RIDGE * np.eye(width))[0][..., 0, :]
    level_variance, is_level = 1 / (precision[..., 0] * genes), np.eye(width)[0]
    to_fitted = np.eye(width) - outer(is_level, precision / precision[..., :1])
    change = (to_fitted @ dense @ to_fitted.mT - dense) / genes[..., None, None]
    return change + level_variance[..., None, None] * np.diag(is_level), ratios * level_variance
