"""The likelihood, fit and tests of a single mixed model, as pure functions. docs/engine.md is their manual."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gsmixed.batch.namespaces import Array, load_jax, namespace, tree_map
from gsmixed.engine.covariance import RandomTerm, term_matrices, variances_of
from gsmixed.engine.design import Design, arrange, cross_products, normalised, orthonormal
from gsmixed.engine.fitting import Inference, Model, Problem, fit_problems
from gsmixed.engine.inference import wald_test
from gsmixed.engine.likelihood import Fit, criterion_of
from gsmixed.engine.linalg import combine, inverse_and_logdet
from gsmixed.engine.solver import Solution, block_effects
from gsmixed.errors import InputError


class ModelFit(NamedTuple):
    """For the columns as they were given. NaN throughout, unless it converged."""

    converged: Array
    criterion: Array  # lme4's REML criterion, or the deviance
    coefficients: Array  # (p,)
    covariance: Array  # (p, p)
    residual_variance: Array
    variances: list[Array]  # (k, k) for each term
    blups: list[Array]  # (levels, k) for each term
    parameters: Array  # what `criterion` takes
    orthonormal: Fit  # what `test` reads


class TestResult(NamedTuple):
    estimate: Array  # (f,)
    se: Array  # (f,)
    f: Array
    df: Array
    pvalue: Array


def random_term(groups: ArrayLike, columns: ArrayLike | None = None) -> RandomTerm:
    """lme4's `(columns | groups)`: (n,) labels, and (n, k) columns, by default an intercept."""
    codes = np.unique(np.asarray(groups), return_inverse=True)[1]
    effects = np.ones(len(codes)) if columns is None else np.asarray(columns, float)
    return RandomTerm(codes, effects.reshape(len(effects), 1, -1))


def build_design(fixed: ArrayLike, terms: Sequence[RandomTerm], reml: bool = True) -> Design:
    """`fixed` is (n, p). This step runs in NumPy, outside `jit`."""
    load_jax()  # the result is a pytree
    basis, to_fixed = orthonormal(np.asarray(fixed, float), "fixed columns")
    if not terms or any(len(term.codes) != len(basis) or len(term.effects) != len(basis) for term in terms):
        raise InputError(f"Give at least one random term, each with a row for all {len(basis):,} observations.")
    scaled, to_terms = zip(*map(normalised, terms), strict=True)
    return replace(arrange(basis, scaled, reml), to_fixed=to_fixed, to_terms=to_terms)


def criterion(parameters: Array, design: Design, response: ArrayLike, weights: ArrayLike | None = None) -> Array:
    """-2 times the log-likelihood, with the fixed effects and σ² at their optimum."""
    model, (problem, _) = _model(design), _problem(design, *_as_batch(design, response, weights))
    solution = model.solve(load_jax().numpy.asarray(parameters)[None], problem)
    return criterion_of(solution.logdet, solution.rss, model.df(problem))[0] + log_volume(design)


def fit(design: Design, response: ArrayLike, weights: ArrayLike | None = None) -> ModelFit:
    """`response` is (n,), and NaN where it is missing. `weights` are precisions."""
    return tree_map(lambda leaf: leaf[0], fit_batch(*_as_batch(design, response, weights), design, "satterthwaite"))


def test(design: Any, fitted: Any, contrasts: ArrayLike) -> TestResult:
    """Satterthwaite's test that the (f, p) `contrasts` of the coefficients are all zero.

    Rows that others imply add nothing.
    """
    jax = load_jax()
    xp, given = jax.numpy, jax.numpy.atleast_2d(jax.numpy.asarray(contrasts, float))
    rows = given @ design.to_fixed
    rows /= xp.maximum(xp.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
    _, lengths, directions = xp.linalg.svd(rows, full_matrices=False)
    rank = (lengths > 1e-12).sum()
    wald = wald_test(fitted.orthonormal, directions * (lengths > 1e-12)[:, None], rank)
    pvalue = jax.scipy.special.betainc(wald.df / 2, rank / 2, wald.df / (wald.df + rank * wald.f))
    se = xp.sqrt(((given @ fitted.covariance) * given).sum(-1))
    return TestResult(fitted.coefficients @ given.T, se, wald.f, wald.df, pvalue)


def fit_batch(responses: Array, weights: Array | None, design: Design, inference: Inference) -> ModelFit:
    """`responses` are (problems, n). Without `weights`, no cell may be missing."""
    problem, offset = _problem(design, responses, weights)
    fitted, solution = fit_problems(_model(design), problem, inference)
    fitted = fitted._replace(coefficients=fitted.coefficients + offset)
    roots = term_matrices(fitted.parameters, design.widths)
    factors = [to_term @ root for to_term, root in zip(design.to_terms, roots, strict=True)]
    return ModelFit(
        fitted.converged,
        fitted.criterion + log_volume(design),
        fitted.coefficients @ design.to_fixed.T,
        design.to_fixed @ fitted.covariance @ design.to_fixed.T,
        fitted.residual_variance,
        [fitted.residual_variance[:, None, None] * (factor @ factor.mT) for factor in factors],
        _blups(fitted, solution, design),
        fitted.parameters,
        fitted,
    )


def double_precision(values: ArrayLike) -> Array:
    jax = load_jax()
    if not jax.config.read("jax_enable_x64"):
        raise InputError("The engine needs double precision. Call it inside `with jax.enable_x64():`, outside any jit.")
    return jax.numpy.asarray(values, float)


def log_volume(design: Design) -> Array:
    """What the given columns' scale adds to the REML criterion."""
    xp = namespace(design.to_fixed)
    return -2 * design.reml * xp.log(xp.abs(xp.diag(design.to_fixed))).sum()


def _as_batch(design: Design, response: ArrayLike, weights: ArrayLike | None) -> tuple[Array, Array]:
    values = double_precision(response)
    if values.shape != design.codes.shape:
        raise InputError(f"The response has shape {values.shape}, not {design.codes.shape}. Use vmap for several.")
    return values[None], double_precision(np.ones(values.shape) if weights is None else weights)[None]


def _model(design: Design) -> Model:
    return Model(design.patterns, design.widths, len(design.to_fixed), design.reml)


def _problem(design: Design, values: Array, weights: Array | None) -> tuple[Problem, Array]:
    xp, fixed = namespace(values), design.fixed
    if weights is not None:
        weights = xp.where(xp.isnan(values), 0.0, weights)
        values = xp.where(weights > 0, values, 0.0)
    products, offset = cross_products(design, values, weights)
    weights = xp.ones_like(values[:1]) if weights is None else weights
    seen = weights > 0
    inverse, logdet = inverse_and_logdet((fixed * seen[:, None]) @ fixed.T)
    n_seen, varies = seen.sum(1, dtype=float), products.total[:, -1, -1] > 1e-24 * (weights * values**2).sum(1)
    estimable = (xp.abs(inverse).max((1, 2)) < 1e10) & xp.isfinite(logdet) & (n_seen > len(fixed))
    typical = xp.where(varies & estimable & (weights >= 0).all(1), weights.sum(1) / n_seen, np.nan)
    return Problem(products, n_seen, xp.log(xp.where(seen, weights, 1.0)).sum(1), typical), offset


def _blups(fitted: Fit, solution: Solution, design: Design) -> list[Array]:
    xp, patterns, count = namespace(fitted.criterion), design.patterns, len(fitted.criterion)
    variances = variances_of(fitted.parameters, design.widths)[:, patterns.order[: len(patterns.blocked)]]
    crossed = xp.where(fitted.converged[:, None], solution.effects, np.nan)[..., None]
    remaining = [crossed, block_effects(combine(variances, patterns.blocked), solution)]
    blups = []
    for (k, levels, copies), blocked, to_term in zip(design.shapes, design.is_blocked, design.to_terms, strict=True):
        own, remaining[blocked] = xp.split(remaining[blocked], [k * copies * (1 if blocked else levels)], axis=1)
        blups.append(own.mT.reshape(count, -1, k) @ to_term.T)
    return blups
