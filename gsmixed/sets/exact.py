"""Fits sets whose cells have weights, by the exact likelihood. A missing cell has weight 0.

A set is then a single model: each gene's effects are a block, and what the genes share is crossed.
"""

from typing import NamedTuple

import numpy as np

from gsmixed.arrays import Floats
from gsmixed.batch.namespaces import Array, namespace
from gsmixed.engine.covariance import parameter_counts, variances_of
from gsmixed.engine.design import solver_patterns
from gsmixed.engine.fitting import Inference, Model, Problem, fit_problems
from gsmixed.engine.likelihood import Fit
from gsmixed.engine.linalg import combine, dot, matvec
from gsmixed.engine.solver import Patterns, Products, block_effects
from gsmixed.sets.collapsed import effect_direction
from gsmixed.sets.design import SetTerms, columns_of


class SetCells(NamedTuple):
    """Genes of weight 0 pad a set. The gene covariance term's columns are `loadings` times `shapes`."""

    values: Array  # (sets, genes, n)
    weights: Array  # (sets, genes, n)
    shapes: Array  # (sets, genes, n)
    loadings: Array  # (sets, genes, r)


class ExactDesign(NamedTuple):
    blocked: Floats  # (n, b) a gene's columns
    own: Floats  # (b,) 1 for those of its own trajectory
    shared: Floats  # (n, s) the shared terms' columns, then the arrays'
    fixed: Floats  # (n, p)
    patterns: Patterns
    contrasts: Floats


def exact_design(fixed: Floats, terms: SetTerms, rank: int, contrasts: Floats) -> ExactDesign:
    """`rank` counts the gene covariance term's columns, and is 0 without one."""
    n, by_gene = len(fixed), [*terms.own, *terms.nested]
    draws = [(term.width, term.n_effects // term.width) for term in (*by_gene, *terms.shared)]
    is_blocked = [False] * bool(rank) + [True] * len(by_gene) + [False] * (len(terms.shared) + 1)
    blocked = columns_of(by_gene, n)
    return ExactDesign(
        blocked,
        (np.arange(blocked.shape[1]) < sum(term.n_effects for term in terms.own)).astype(float),
        np.hstack([columns_of(terms.shared, n), np.eye(n)]),
        fixed,
        solver_patterns([(1, rank)] * bool(rank) + draws + [(1, n)], is_blocked, fixed.shape[1]),
        contrasts,
    )


def floats_per_set(terms: SetTerms, shape: tuple[int, int], size: int) -> int:
    """In the largest array of an evaluation, for (n, p) fixed columns."""
    blocked, shared = (sum(term.n_effects for term in group) for group in ([*terms.own, *terms.nested], terms.shared))
    columns, variances = sum(shape) + shared + min(size, shape[0]), sum(parameter_counts(terms.widths("eigen")))
    return max(size * blocked * (columns + variances * blocked), variances * columns**2)


def fit_exact(
    cells: SetCells, start: Array | None, design: ExactDesign, widths: tuple[int, ...], inference: Inference
) -> tuple[Fit, Array, Array]:
    """The fit, and (sets, genes) each gene's predicted deviation and the relative error variance of its BLUP."""
    xp, seen, patterns = namespace(cells.values), cells.weights > 0, design.patterns
    n_cells, p = seen.sum((1, 2), dtype=float), design.fixed.shape[1]
    level = (cells.values * seen).sum((1, 2)) / n_cells  # taken out for accuracy, and put back below
    products = _cross_products(cells._replace(values=cells.values - level[:, None, None]), design)
    log_weights = xp.log(xp.where(seen, cells.weights, 1.0)).sum((1, 2))
    problem = Problem(products, n_cells, log_weights, cells.weights.sum((1, 2)) / n_cells)
    fit, solution = fit_problems(Model(patterns, widths, p), problem, inference, start)
    fit = fit._replace(coefficients=fit.coefficients + level[:, None] * design.fixed.sum(0))

    direction = effect_direction(fit.coefficients, design.contrasts)
    covariance = combine(
        variances_of(fit.parameters, widths)[:, patterns.order[: len(patterns.blocked)]], patterns.blocked
    )
    on_effects = direction @ (design.fixed.T @ design.blocked) * design.own
    with_gene, (gram, cross, _) = matvec(covariance, on_effects), solution.reduced
    on_columns = xp.concatenate([xp.zeros((len(level), cross.shape[2] - 1 - p)), direction], axis=1)[..., None]
    unknown = on_columns - xp.einsum("sb,sbcg->scg", with_gene, cross[:, :, :-1])
    variances = dot(on_effects, with_gene)[:, None] - xp.einsum("sa,sabg,sb->sg", with_gene, gram, with_gene)
    variances += (unknown * (solution.uncertainty @ unknown)).sum(1)
    return fit, (on_effects[:, None] @ block_effects(covariance, solution))[:, 0], variances


def _cross_products(cells: SetCells, design: ExactDesign) -> Products:
    xp, (values, weights, shapes, loadings) = namespace(cells.values), cells
    scale = (weights > 0).any(2).sum(1)[:, None, None] ** -0.5
    fixed = xp.broadcast_to(design.fixed, (len(scale), *design.fixed.shape))
    common = xp.concatenate([scale * design.shared, fixed], axis=2)  # (sets, n, s + p)

    def with_columns(weighted: Array) -> Array:
        """(sets, genes, a, c + 1): products of each gene's (sets, genes, a, n) rows with all columns."""
        count, genes, a, n = weighted.shape
        with_common = (weighted.reshape(count, genes * a, n) @ common).reshape(count, genes, a, -1)
        parts = [weighted @ shapes[..., None] * loadings[:, :, None], with_common, weighted @ values[..., None]]
        return xp.concatenate(parts, axis=3)

    blocked = weights[:, :, None] * design.blocked.T
    of_term = loadings.mT @ with_columns((weights * shapes)[:, :, None])[:, :, 0]
    of_response = with_columns((weights * values)[:, :, None]).sum(1)
    own = slice(loadings.shape[2], -1)
    of_common = [of_term[..., own].mT, common.mT @ (weights.sum(1)[..., None] * common), of_response[..., own].mT]
    total = xp.concatenate([of_term, xp.concatenate(of_common, axis=2), of_response], axis=1)
    return Products(xp.moveaxis(blocked @ design.blocked, 1, 3), xp.moveaxis(with_columns(blocked), 1, 3), total)
