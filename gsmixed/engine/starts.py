"""Moment estimates of a set's variance parameters, for the optimiser to start from.

On 1-2% of real sets the criterion has several minima, which differ in how much of the variance
between the genes' levels goes to the eigenvector term. So that split is scanned.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gsmixed.engine.covariance import root_parameters
from gsmixed.engine.layout import Layout
from gsmixed.engine.linalg import inverse_and_logdet, matmul, matvec
from gsmixed.engine.summaries import Summary

_FLOOR = 1e-3  # at exactly zero, a variance has no slope to follow
_RIDGE = 0.3  # a set may have fewer genes than the regression below has columns
_EIGEN_RATIOS = np.array([0.003, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 1e3, 1e4])


def moment_starts(summary: Summary, layout: Layout) -> Array:
    """(starts, parameters), in order along the scan."""
    q = summary.scatter.shape[-1]
    weights = jnp.ones(1)
    if layout.gene_covariance == "studentized":
        weights = jnp.array([1.0, -summary.scatter_outside[0, 1] / summary.scatter_outside[1, 1]])
    outside = (weights[:, None] * weights * summary.scatter_outside).sum()
    sigma = jnp.sqrt(outside / ((summary.size - 1) * (layout.n_samples - q)))
    weights /= sigma
    scatter = ((weights[:, None] * weights)[:, :, None, None] * summary.scatter).sum((0, 1))
    shared = _shared_terms(summary, layout, weights)
    n_gene_terms = len(layout.gene_patterns)

    def start(between_genes: Array, last: Array) -> Array:
        entries = matvec(layout.gene_moments, (between_genes - jnp.eye(q)).ravel())
        return jnp.concatenate([*_roots(entries, layout.widths[:n_gene_terms]), shared, last])

    if layout.gene_covariance != "eigen":
        return start(scatter / (summary.size - 1), weights[1:])[None]
    return jax.vmap(lambda ratio: start(*_split_levels(ratio, scatter, sigma, summary, layout)))(_EIGEN_RATIOS)


def _split_levels(ratio: Array, scatter: Array, sigma: Array, summary: Summary, layout: Layout) -> tuple[Array, Array]:
    """The genes' covariance, and the eigenvector term's parameter, at one point of the scan.

    Given the ratio of that term's variance to the rest, both follow from a weighted regression
    of the genes' levels on their other coordinates.
    """
    genes, q = summary.size - 1, len(scatter)
    ratio *= jnp.minimum(genes, summary.eigenvalues.size) / (summary.eigenvalues.sum() + _FLOOR)
    scores = summary.eigen_scores / sigma
    weighted = scatter - matmul(scores.T * (ratio / (1 + ratio * summary.eigenvalues)), scores)
    weighted = matmul(matmul(layout.level_partners, weighted), layout.level_partners)
    precision = inverse_and_logdet(weighted + _RIDGE * jnp.eye(q))[0][0]
    level_variance = 1 / (precision[0] * genes)
    is_level = jnp.eye(q)[0]
    to_fitted = jnp.eye(q) - is_level[:, None] * precision / precision[0]
    covariance = matmul(matmul(to_fitted, scatter), to_fitted.T) / genes + level_variance * jnp.diag(is_level)
    return covariance, jnp.sqrt(ratio * level_variance)[None]


def _shared_terms(summary: Summary, layout: Layout, weights: Array) -> Array:
    """Parameters of the shared terms and the array term, from the mean profile's residuals."""
    n, p, d = layout.n_samples, layout.n_fixed, summary.mean.shape[-1]
    inside = matvec(summary.mean.T, weights)[p:]
    outside = (weights[:, None] * weights * summary.mean_outside).sum()
    noise = outside / (n - d) if n > d else (inside**2).mean() / 2
    entries = matvec(layout.mean_moments, (inside[:, None] * inside - noise * jnp.eye(d - p)).ravel())
    widths = layout.widths[len(layout.gene_patterns) : len(layout.mean_patterns) + 1]
    return jnp.concatenate(_roots(jnp.append(entries, noise - 1), widths))


def _roots(entries: Array, widths: tuple[int, ...]) -> list[Array]:
    blocks = jnp.split(entries, np.cumsum(np.square(widths))[:-1])
    return [root_parameters(block.reshape(k, k), _FLOOR) for block, k in zip(blocks, widths, strict=True)]
