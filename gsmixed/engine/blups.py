"""Each gene's BLUP of a contrast, the fixed effect included, and its prediction error."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from gsmixed.arrays import Floats
from gsmixed.engine.covariance import combine
from gsmixed.engine.layout import Layout
from gsmixed.engine.likelihood import Parts
from gsmixed.engine.linalg import matvec
from gsmixed.engine.summaries import Members, Summary


class Predictor(NamedTuple):
    """What turns a gene's profile into its BLUP. Variances are relative to σ²."""

    gain: Array  # (q,) on the gene's centred profile
    common: Array  # (c,) the part that all genes share
    variance: Array  # the part of the prediction error that all genes share
    eigen_effects: Array  # (r,)
    eigen_variances: Array  # (r,)
    channel_weights: Array  # (c,)
    channel_variances: Array  # (c,)


def predictor(parts: Parts, summary: Summary, layout: Layout, contrast: Array) -> Predictor:
    """`contrast` (p,) applies to the fixed effects and to a gene's own deviation from them."""
    p, (d, q), size = layout.n_fixed, layout.gene_to_mean.shape, summary.size
    on_mean = jnp.pad(contrast, (0, d - p))
    on_gene = matvec(layout.gene_to_mean.T, on_mean)
    own_terms = [term * in_blup for term, in_blup in zip(parts.terms, layout.in_blup, strict=False)]
    with_gene = matvec(jnp.zeros((q, q)) + combine(layout.gene_patterns, own_terms), on_gene)
    gain = matvec(parts.scatter.precision, with_gene)
    prior = (on_gene * with_gene).sum()

    # The mean profile informs on the fixed effect plus the genes' average deviation.
    with_mean = matvec(parts.mean.covariance, on_mean)
    with_residuals = (matvec(layout.gene_to_mean, with_gene) - with_mean)[p:]
    mean_gain = matvec(parts.mean.precision, with_residuals)
    mean_variance = (on_mean * with_mean).sum() - prior - (mean_gain * with_residuals).sum()
    return Predictor(
        gain=gain,
        common=matvec(summary.mean, jnp.concatenate([contrast, mean_gain])) / jnp.sqrt(size),
        variance=(mean_variance + (size - 1) * (prior - (gain * with_gene).sum())) / size,
        eigen_effects=gain[0] * parts.scatter.eigen_effects,
        eigen_variances=gain[0] ** 2 * parts.scatter.eigen_variances,
        channel_weights=parts.channel_weights,
        channel_variances=parts.channel_variances,
    )


def predict(stack: Predictor, members: Members) -> tuple[Floats, Floats]:
    """BLUPs and their relative error variances, (sets, genes). In NumPy, as shapes follow the sets."""
    columns = members.eigen_columns
    rank = columns.shape[-1]
    by_channel = np.einsum("sgcq,sq->sgc", members.profiles, stack.gain) + stack.common[:, None]
    blups = by_channel @ stack.channel_weights[..., None] - columns @ stack.eigen_effects[:, :rank, None]
    variances = by_channel**2 @ stack.channel_variances[..., None] + columns**2 @ stack.eigen_variances[:, :rank, None]
    return np.asarray(blups[..., 0]), np.asarray(variances[..., 0] + stack.variance[:, None])
