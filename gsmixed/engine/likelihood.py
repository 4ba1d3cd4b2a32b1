"""The restricted likelihood of one set with complete data. docs/model.md derives it.

The mean profile and the scatter of the genes about it are independent, so the cost of an
evaluation does not depend on the number of genes.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from gsmixed.engine.covariance import combine, roots
from gsmixed.engine.inference import Profile
from gsmixed.engine.layout import Layout
from gsmixed.engine.linalg import inverse_and_logdet, matmul, matvec
from gsmixed.engine.summaries import Summary


class ScatterPart(NamedTuple):
    logdet: Array
    products: Array  # (c, c) the channels' cross-products in the metric of the inverse covariance
    precision: Array  # (q, q) A⁻¹
    eigen_variances: Array  # (r,) of the eigenvector effects, given the data
    eigen_effects: Array  # (r,) their BLUPs


class MeanPart(NamedTuple):
    logdet: Array
    products: Array  # (c, c)
    covariance: Array  # (d, d) A + mB
    precision: Array  # (d - p, d - p) the inverse of its block outside the fixed effects


class Parts(NamedTuple):
    terms: list[Array]
    scatter: ScatterPart
    mean: MeanPart
    logdet: Array
    channel_weights: Array  # (c,) they subtract the studentized term's BLUP from the response
    channel_variances: Array  # (c,) of those weights, given the data
    rss: Array


def profile(parameters: Array, summary: Summary, layout: Layout) -> tuple[Profile, Parts]:
    """Coefficients are those of the orthonormal fixed basis, for one gene's n samples."""
    p, size = layout.n_fixed, summary.size
    parts = _evaluate(parameters, summary, layout)
    covariance = parts.mean.covariance
    regression = matmul(covariance[:p, p:], parts.mean.precision)
    by_channel = summary.mean[:, :p] - matmul(summary.mean[:, p:], regression.T)
    uncertainty = covariance[:p, :p] - matmul(regression, covariance[p:, :p])
    uncertainty += matmul(by_channel.T * parts.channel_variances, by_channel)
    fitted = Profile(
        logdet=parts.logdet + p * jnp.log(size),
        rss=parts.rss,
        residual_df=size * layout.n_samples - p,
        coefficients=matvec(by_channel.T, parts.channel_weights) / jnp.sqrt(size),
        covariance=uncertainty / size,
    )
    return fitted, parts


def _evaluate(parameters: Array, summary: Summary, layout: Layout) -> Parts:
    terms = [matmul(root, root) for root in roots(parameters, layout.widths)]
    scatter = _scatter_part(terms, summary, layout)
    mean = _mean_part(terms, summary, layout)
    logdet, products = scatter.logdet + mean.logdet, scatter.products + mean.products
    if layout.gene_covariance != "studentized":
        return Parts(terms, scatter, mean, logdet, jnp.ones(1), jnp.zeros(1), products[0, 0])

    variance = terms[-1][0, 0]
    inflation = 1 + variance * products[1, 1]
    effect = variance * products[0, 1] / inflation
    return Parts(
        terms,
        scatter,
        mean,
        logdet + jnp.log(inflation),
        channel_weights=jnp.array([1.0, -effect]),
        channel_variances=jnp.array([0.0, variance / inflation]),
        rss=products[0, 0] - effect * products[0, 1],
    )


def _scatter_part(terms: list[Array], summary: Summary, layout: Layout) -> ScatterPart:
    q = summary.scatter.shape[-1]
    precision, logdet = inverse_and_logdet(jnp.eye(q) + combine(layout.gene_patterns, terms))
    logdet *= summary.size - 1
    products = summary.scatter_outside + (summary.scatter * precision).sum((2, 3))

    # Each eigenvector adds variance along the first axis, the constant: a rank-one update of A.
    # Without the term, there are no eigenvalues and these sums are empty.
    variance = terms[-1][0, 0]
    inflation = 1 + variance * precision[0, 0] * summary.eigenvalues
    scores = matvec(summary.eigen_scores, precision[0])
    variances = variance / inflation
    effects = variances * scores
    return ScatterPart(
        logdet + jnp.log(inflation).sum(), products - (effects * scores).sum(), precision, variances, effects
    )


def _mean_part(terms: list[Array], summary: Summary, layout: Layout) -> MeanPart:
    """Shared terms' parameters stand for m times their variance, which is what the mean sees."""
    p, d = layout.n_fixed, summary.mean.shape[-1]
    noise = 1 + terms[len(layout.mean_patterns)][0, 0]  # residual and array
    covariance = noise * jnp.eye(d) + combine(layout.mean_patterns, terms)
    precision, logdet = inverse_and_logdet(covariance[p:, p:])
    residual = summary.mean[:, p:]
    products = summary.mean_outside / noise + matmul(matmul(residual, precision), residual.T)
    return MeanPart(logdet + (layout.n_samples - d) * jnp.log(noise), products, covariance, precision)
