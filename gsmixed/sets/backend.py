"""The gene set model on arrays, as pure functions for other tools to build on. docs/engine.md is their manual."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gsmixed.arrays import Floats, new_directions
from gsmixed.batch.namespaces import Array, load_jax, pytree
from gsmixed.engine.covariance import RandomTerm, term_matrices
from gsmixed.engine.design import normalised, orthonormal
from gsmixed.engine.likelihood import Fit
from gsmixed.engine.single import double_precision, log_volume, random_term
from gsmixed.errors import InputError
from gsmixed.sets.collapsed import fit_collapsed, predict
from gsmixed.sets.design import SetDesign, SetTerms, arrange_sets, collapses
from gsmixed.sets.summaries import covariance_root, split, studentized, summarise


@pytree
@dataclass(frozen=True)
class Design:
    arranged: SetDesign
    to_fixed: Floats  # (p, p) from the orthonormal columns' coefficients to the given columns'
    to_gene: Floats  # the same for a gene's own effects


class SetFits(NamedTuple):
    """One entry a set, for the columns as they were given. A set that fails is NaN throughout."""

    converged: Array
    criterion: Array  # lme4's REML criterion
    coefficients: Array  # (sets, p)
    covariance: Array  # (sets, p, p)
    residual_variance: Array
    gene_covariance: Array  # (sets, k, k) of the genes' own effects
    blups: Array  # (sets, members) each gene's own value of the contrast; NaN in the padding
    blup_se: Array
    orthonormal: Fit  # what `test` reads


def build_design(
    fixed: ArrayLike,
    by_gene: ArrayLike,
    *,
    shared: Sequence[RandomTerm] = (),
    nested: Sequence[RandomTerm] = (),
    eigen: bool = True,
) -> Design:
    """This step runs in NumPy, outside `jit`. A term for the arrays is always added.

    Args:
        fixed: (n, p) columns, which span the constant.
        by_gene: (n, k) columns, within their span, in which each gene has effects of its own.
        shared: Terms that a set's genes share, such as lme4's `(time | subject)`.
        nested: Terms that are drawn anew for each gene, such as `(1 | gene:subject)`.
        eigen: Add the eigenvector term for correlated genes.
    """
    load_jax()  # the result is a pytree
    basis, to_fixed = orthonormal(np.asarray(fixed, float), "fixed columns")
    n, own = len(basis), random_term(np.zeros(len(basis), int), by_gene)
    if any(len(term.codes) != n or len(term.effects) != n for term in (own, *shared, *nested)):
        raise InputError(f"Give each term a row for all {n:,} samples.")
    own, to_gene = normalised(own)
    terms = SetTerms([own], *([normalised(term)[0] for term in given] for given in (nested, shared)))
    if new_directions(basis, np.ones((n, 1))).size or not collapses(basis, terms, None):
        raise InputError("The fixed columns must span the constant and the columns of by_gene. Add those to them.")
    return Design(arrange_sets(basis, terms, eigen), to_fixed, to_gene)


def fit(design: Design, values: ArrayLike, members: ArrayLike, contrast: ArrayLike) -> SetFits:
    """Fits every set, and predicts each gene's own value of the (p,) `contrast` of the coefficients.

    `values` (genes, n) are complete. Each row of `members` lists a set's rows of `values`, padded with -1.
    """
    xp, cells, arranged = load_jax().numpy, double_precision(values), design.arranged
    (p, n), rows = arranged.mean.fixed.shape, xp.asarray(members)
    if cells.ndim != 2 or cells.shape[1] != n or rows.ndim != 2:
        raise InputError(f"Give values as (genes, {n}) and members as (sets, genes). Use vmap for several studies.")
    present, fixed = rows >= 0, arranged.mean.fixed
    size = present.sum(1)[:, None, None]

    def gathered(by_gene: Array) -> Array:
        """A row beyond the last makes its set NaN."""
        return xp.where(present[..., None], xp.take(by_gene, rows, axis=0, fill_value=np.nan), 0)

    loadings = xp.zeros((*rows.shape, 0))
    if arranged.eigen:
        residuals = studentized(cells - cells @ fixed.T @ fixed, (fixed**2).sum(0), n - p, xp.ptp(cells, axis=1))
        loadings = gathered(covariance_root(residuals))
        loadings = (loadings - loadings.sum(1, keepdims=True) / size) * present[..., None]
    means, d = (gathered(cells) / size).sum(1), arranged.genes.basis.shape[1]
    scatter, genes = summarise(
        gathered(split(cells, arranged.genes)), split(means, arranged.genes), loadings, present, d
    )
    direction = double_precision(contrast) @ design.to_fixed
    length = xp.linalg.norm(direction)
    fitted, predictor = fit_collapsed(scatter, means, (arranged, direction[None] / length), "satterthwaite")
    deviations, variances = predict(predictor, genes)
    residual = fitted.residual_variance[:, None]
    root = design.to_gene @ term_matrices(fitted.parameters, arranged.widths)[arranged.eigen]
    return SetFits(
        fitted.converged,
        fitted.criterion + log_volume(replace(arranged.mean, to_fixed=design.to_fixed)),
        fitted.coefficients @ design.to_fixed.T,
        design.to_fixed @ fitted.covariance @ design.to_fixed.T,
        fitted.residual_variance,
        residual[..., None] * (root @ root.mT),
        xp.where(present, (fitted.coefficients @ direction)[:, None] + length * deviations, np.nan),
        xp.where(present, length * xp.sqrt(residual * variances), np.nan),
        fitted,
    )
