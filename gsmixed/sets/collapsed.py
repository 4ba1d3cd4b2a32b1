"""Fits sets whose data are complete and unweighted, and predicts their genes' effects."""

from typing import NamedTuple

import numpy as np

from gsmixed.batch.namespaces import Array, namespace
from gsmixed.engine.design import cross_products
from gsmixed.engine.fitting import Inference
from gsmixed.engine.likelihood import Fit, criterion_derivatives, fit_at, with_satterthwaite
from gsmixed.engine.linalg import combine, dot, matvec
from gsmixed.engine.optimise import minimise_from_path
from gsmixed.sets.design import SetDesign
from gsmixed.sets.likelihood import SetLikelihood, Summary
from gsmixed.sets.starts import starting_path
from gsmixed.sets.summaries import Members, Scatter


class Predictor(NamedTuple):
    """What turns a gene's profile into its deviation from the set. Variances are relative to σ²."""

    gain: Array  # (sets, d) on the gene's centred coordinates
    variance: Array  # the part of the prediction error that all genes share
    eigen_effects: Array  # (sets, r)
    eigen_variances: Array  # (sets, r)


def fit_collapsed(
    scatter: Scatter, means: Array, shared: tuple[SetDesign, Array], inference: Inference
) -> tuple[Fit, Predictor]:
    """`means` (sets, n) are the mean profiles. `shared` has the (f, p) orthonormal contrasts that rank the genes."""
    xp, (design, contrasts), size = namespace(means), shared, scatter.size[:, None]
    products, offset = cross_products(design.mean, xp.sqrt(size) * means, None)
    summary = Summary(scatter, products)

    def objective(parameters: Array, summary: Summary) -> tuple[Array, Array, Array]:
        likelihood = SetLikelihood(parameters, summary, design)
        return criterion_derivatives(likelihood.derivatives(), likelihood.df, parameters, design.widths)

    minimum = minimise_from_path(objective, summary, *starting_path(summary, design))
    best = SetLikelihood(minimum.point, summary, design)
    own = combine(best.variances[:, design.eigen : design.eigen + len(design.own_patterns)], design.own_patterns)
    coefficients, covariance = (
        (offset + best.mean.coefficients) / xp.sqrt(size),
        (best.mean.covariance + own) / size[..., None],
    )
    fit = fit_at(minimum, best.logdet, best.rss, best.df, coefficients, covariance)
    if inference:
        of_genes = xp.concatenate([xp.zeros_like(design.own_patterns[: design.eigen]), design.own_patterns])
        slopes = [xp.broadcast_to(of_genes, (len(size), *of_genes.shape)), best.mean.covariance_slopes()]
        slopes = xp.concatenate(slopes, axis=1) / size[..., None, None]
        fit = with_satterthwaite(fit, best.derivatives(), best.df, slopes, design.widths)

    # The mean profile tells the fixed effect plus the genes' average deviation, and the scatter tells the rest.
    direction = effect_direction(fit.coefficients, contrasts)
    with_gene = matvec(own, direction) @ (design.mean.fixed @ design.genes.basis)
    gain = matvec(best.scatter.precision, with_gene)
    unexplained = dot(direction, matvec(own, direction)) - dot(gain, with_gene)
    variance = (
        dot(direction, matvec(best.mean.covariance, direction)) + (scatter.size - 1) * unexplained
    ) / scatter.size
    eigen_variances = best.scatter.eigen_variance * best.scatter.deflation
    level = gain[:, :1]
    return fit, Predictor(gain, variance, level * eigen_variances * best.scatter.scores, level**2 * eigen_variances)


def predict(predictor: Predictor, members: Members) -> tuple[Array, Array]:
    """(sets, genes): each gene's predicted deviation, and the relative error variance of its BLUP."""
    columns, rank = members.eigen_columns, members.eigen_columns.shape[2]
    deviations = members.coordinates @ predictor.gain[..., None] - columns @ predictor.eigen_effects[:, :rank, None]
    variances = columns**2 @ predictor.eigen_variances[:, :rank, None]
    return deviations[..., 0], variances[..., 0] + predictor.variance[:, None]


def effect_direction(coefficients: Array, contrasts: Array) -> Array:
    """(sets, p) of length 1: the one contrast or, of several, their combination along the set's estimate."""
    xp = namespace(coefficients)
    if len(contrasts) == 1:
        return contrasts + xp.zeros_like(coefficients)
    effect = coefficients @ contrasts.T @ contrasts
    length = xp.sqrt(dot(effect, effect))[:, None]
    return xp.where(length > 0, effect / xp.maximum(length, np.finfo(float).tiny), contrasts[0])
