"""Fits one set whose cells have weights; a missing cell has weight 0. docs/model.md derives it.

Each gene's own effects are eliminated, then the gene covariance term. That leaves an estimate of the set's
mean profile and its (n, n) precision, to which the shared terms apply. The parameters are those of the
collapsed path.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gsmixed.arrays import Floats
from gsmixed.engine.collapsed import effect_direction
from gsmixed.engine.covariance import apply_root, roots
from gsmixed.engine.inference import Fit, Profile, conclude
from gsmixed.engine.layout import RandomTerm
from gsmixed.engine.linalg import inverse_and_logdet, quadratic_and_logdet
from gsmixed.engine.optimise import refine


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SampleLayout:
    """Each term's columns, (k, levels, n), in the order of the parameters: gene terms first."""

    fixed: Floats  # (n, p)
    columns: tuple[Floats, ...]
    in_blup: tuple[bool, ...] = field(metadata={"static": True})  # of each gene term
    nested: int | None = field(metadata={"static": True})  # a gene term with one effect a level, such as gene:subject
    widths: tuple[int, ...] = field(metadata={"static": True})


class SetCells(NamedTuple):
    """Genes of weight 0 pad the set. The gene covariance term's columns are `loadings` times `shapes`."""

    values: Array  # (m, n)
    weights: Array  # (m, n)
    shapes: Array  # (m, n)
    loadings: Array  # (m, r)
    # What no parameter changes, which XLA would compute again in every step.
    seen: Array  # (n,) whether any gene has a value
    log_weights: Array
    n_genes: Array
    n_cells: Array

    @classmethod
    def stack(cls, values: Floats, weights: Floats, shapes: Floats, loadings: Floats) -> "SetCells":
        observed = weights > 0
        log_weights = np.log(np.where(observed, weights, 1)).sum(axis=(1, 2))
        counts = (observed.any(axis=2).sum(axis=1, dtype=float), observed.sum(axis=(1, 2), dtype=float))
        return cls._make((values, weights, shapes, loadings, observed.any(axis=1), log_weights, *counts))


class _Parts(NamedTuple):
    gene_columns: Array  # (q, n) times their roots
    weighted_columns: Array  # (m, q, n)
    gene_variances: Array  # (m, q, q) of a gene's effects, given everything shared
    term_cross: Array  # (n, r) the covariance term's products with the samples
    term_variances: Array  # (r, r)
    term_scores: Array  # (r,)
    mean: Array  # (n,)
    mean_noise: Array  # (n, n) the covariance of `mean`, given the shared terms
    mean_covariance: Array  # (n, n) with them
    fixed: Array  # (n, p) zero for a sample that the set lacks


def sample_layout(fixed: Floats, terms: Sequence[RandomTerm], widths: tuple[int, ...]) -> SampleLayout:
    single = [
        place for place, term in enumerate(terms) if term.by_gene and not term.in_blup and term.effects[0].size == 1
    ]
    return SampleLayout(
        fixed,
        tuple(np.ascontiguousarray(term.columns.T) for term in terms),
        tuple(term.in_blup for term in terms if term.by_gene),
        max(single, key=lambda place: terms[place].levels, default=None),
        widths,
    )


def fit_set(
    cells: SetCells, start: Array, whitening: Array, layout: SampleLayout, tested: Array
) -> tuple[Fit, Array, Array]:
    """The fit, each gene's BLUP, and its relative error variance, from a nearby optimum and its curvature."""

    def profile_at(parameters: Array) -> tuple[Profile, tuple[_Parts, Profile]]:
        fitted, parts = profile(parameters, cells, layout)
        return fitted, (parts, fitted)

    minimum = refine(lambda parameters: profile_at(parameters)[0].criterion, start, whitening)
    fit, (parts, fitted) = conclude(profile_at, minimum)
    return fit, *_blups(parts, fitted, cells, layout, effect_direction(fit, tested))


def fit_chunk(
    cells: SetCells, starts: Array, whitening: Array, layout: SampleLayout, tested: Array
) -> tuple[Fit, Array, Array]:
    return jax.vmap(fit_set, in_axes=(0, 0, 0, None, None))(cells, starts, whitening, layout, tested)


def profile(parameters: Array, cells: SetCells, layout: SampleLayout) -> tuple[Profile, _Parts]:
    n, p, weights = cells.values.shape[1], layout.fixed.shape[1], cells.weights
    term_roots = roots(parameters, layout.widths)
    scaled = [apply_root(root, columns) for root, columns in zip(term_roots, layout.columns, strict=False)]
    n_gene_terms = len(layout.in_blup)
    columns = jnp.concatenate([each for place, each in enumerate(scaled[:n_gene_terms]) if place != layout.nested])
    data = jnp.stack([cells.values, cells.shapes] if cells.loadings.size else [cells.values], axis=1)

    # Each gene's precision is applied to its columns and data, and summed over the genes.
    on_columns, on_data = weights[:, None] * columns, weights[:, None] * data
    precision = jnp.diag(weights.sum(0))
    logdet = -cells.log_weights
    if layout.nested is not None:  # its levels do not overlap, so each is eliminated by a division
        levels, variance = layout.columns[layout.nested][0], term_roots[layout.nested][0, 0] ** 2
        inflation = 1 + variance * (weights @ (levels**2).T)
        same_level = levels.T @ levels
        shrinkage = weights * (variance / inflation @ (levels != 0))
        on_columns -= shrinkage[:, None] * (on_columns @ levels.T @ levels)
        on_data -= shrinkage[:, None] * (on_data @ levels.T @ levels)
        precision -= shrinkage.T @ weights * same_level
        logdet += jnp.log(inflation).sum()
    variances, logdets = jax.vmap(inverse_and_logdet)(jnp.eye(len(columns)) + on_columns @ columns.T)
    gains = _stacked_product(variances, on_columns)
    precision -= on_columns.reshape(-1, n).T @ gains.reshape(-1, n)
    on_data -= _stacked_product(on_data @ columns.T, gains)
    scores, rss, logdet = on_data[:, 0].sum(0), (on_data[:, 0] * cells.values).sum(), logdet + logdets.sum()

    loadings, on_shapes = cells.loadings * term_roots[-1][0, 0], on_data[:, -1]
    term_cross = on_shapes.T @ loadings
    term_scores = (on_shapes * cells.values).sum(1) @ loadings
    own = loadings.T @ (loadings * (on_shapes * cells.shapes).sum(1, keepdims=True))
    term_variances, term_logdet = inverse_and_logdet(jnp.eye(len(own)) + own)
    term_gain = term_cross @ term_variances
    precision -= term_gain @ term_cross.T
    scores -= term_gain @ term_scores
    rss -= term_scores @ (term_variances @ term_scores)

    seen = cells.seen
    mean_noise, mean_logdet = inverse_and_logdet(precision + jnp.diag(~seen))
    mean = mean_noise @ scores
    shared = jnp.concatenate([jnp.zeros((0, n)), *scaled[n_gene_terms:]]) * seen
    array_variance = term_roots[len(scaled)][0, 0] ** 2
    covariance = mean_noise + (jnp.diag(array_variance * seen) + shared.T @ shared) / cells.n_genes
    fixed = seen[:, None] * layout.fixed
    products, shared_logdet = quadratic_and_logdet(covariance, jnp.column_stack([fixed, mean]))
    uncertainty, fixed_logdet = inverse_and_logdet(products[:p, :p])
    coefficients = uncertainty @ products[:p, p]
    fitted = Profile(
        logdet=logdet + term_logdet + mean_logdet + shared_logdet + fixed_logdet,
        rss=rss - scores @ mean + products[p, p] - coefficients @ products[:p, p],
        residual_df=cells.n_cells - p,
        coefficients=coefficients,
        covariance=uncertainty,
    )
    term_cross, term_scores = on_shapes.T @ cells.loadings, (on_shapes * cells.values).sum(1) @ cells.loadings
    term_variances *= term_roots[-1][0, 0] ** 2
    return fitted, _Parts(
        columns, on_columns, variances, term_cross, term_variances, term_scores, mean, mean_noise, covariance, fixed
    )


def _stacked_product(left: Array, right: Array) -> Array:
    """(m, a, q) times (m, q, n). With few columns, a sum that fuses beats many tiny products."""
    if left.shape[2] > 4:
        return left @ right
    return sum((left[:, :, place, None] * right[:, None, place] for place in range(left.shape[2])), jnp.zeros(()))


def _blups(
    parts: _Parts, fitted: Profile, cells: SetCells, layout: SampleLayout, contrast: Array
) -> tuple[Array, Array]:
    terms = zip(layout.columns, layout.in_blup, strict=False)
    own = [
        np.full(each.shape[0] * each.shape[1], counts)
        for place, (each, counts) in enumerate(terms)
        if place != layout.nested
    ]
    on_effects = parts.gene_columns @ (layout.fixed @ contrast) * np.concatenate(own)
    through = parts.gene_variances @ on_effects
    gains = (through[:, :, None] * parts.weighted_columns).sum(1)  # on a gene's values less all that is shared
    on_term = (gains * cells.shapes).sum(1, keepdims=True) * cells.loadings
    through_term = on_term @ parts.term_variances
    on_mean = gains - through_term @ parts.term_cross.T

    inverse = inverse_and_logdet(parts.mean_covariance)[0]
    true_mean = parts.mean - parts.mean_noise @ (inverse @ (parts.mean - parts.fixed @ fitted.coefficients))
    blups = contrast @ fitted.coefficients + (gains * cells.values).sum(1) - through_term @ parts.term_scores
    noise = on_mean @ parts.mean_noise
    on_fixed = contrast - noise @ (inverse @ parts.fixed)
    variances = (
        through @ on_effects
        + (through_term * on_term).sum(1)
        + (noise * (on_mean - noise @ inverse)).sum(1)
        + (on_fixed * (on_fixed @ fitted.covariance)).sum(1)
    )
    return blups - on_mean @ true_mean, variances
