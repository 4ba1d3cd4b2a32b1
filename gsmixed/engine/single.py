"""The likelihood, fit and tests of a single mixed model, as pure functions. docs/engine.md is their manual.

Cross-products are formed once. An evaluation eliminates each level's block, then the crossed effects.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import block_diag
from jax.typing import ArrayLike

from gsmixed.engine.covariance import apply_root, root_parameters, roots
from gsmixed.engine.design import Design
from gsmixed.engine.inference import Fit, Profile, conclude, wald_test
from gsmixed.engine.linalg import inverse_and_logdet, matmul, matvec, quadratic_and_logdet
from gsmixed.engine.optimise import minimise
from gsmixed.errors import InputError

_RIDGE = 1e-3  # a level may have fewer observations than effects
_FLOOR = 0.03  # of a starting variance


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


class _Products(NamedTuple):
    """The c columns are the crossed effects', the fixed ones, and the response less `offset`'s fit."""

    gram: Array  # (b, b, levels)
    cross: Array  # (b, c, levels)
    total: Array  # (c, c)
    offset: Array  # (p,)
    n_seen: Array
    log_weights: Array
    estimable: Array


class _Parts(NamedTuple):
    gains: Array  # (b, c, levels)
    reduced: Array  # (c, c) with the blocks eliminated


def criterion(parameters: Array, design: Design, response: ArrayLike, weights: ArrayLike | None = None) -> Array:
    """-2 times the log-likelihood, with the fixed effects and σ² at their optimum."""
    return _profile(parameters, _cross_products(design, response, weights), design)[0].criterion + _log_volume(design)


def fit(design: Design, response: ArrayLike, weights: ArrayLike | None = None) -> ModelFit:
    """`response` is (n,), and NaN where it is missing. `weights` are precisions."""
    return _fit(design, _cross_products(design, response, weights))


def fit_chunk(responses: Array, weights: Array | None, design: Design) -> ModelFit:
    """Without weights, no cell may be missing: the design's own products are then formed once."""
    return jax.vmap(lambda y, w: _fit(design, _cross_products(design, y, w, weights is None)))(responses, weights)


def test(design: Design, fitted: ModelFit, contrasts: ArrayLike) -> TestResult:
    """Satterthwaite's test that the (f, p) `contrasts` of the coefficients are all zero."""
    given = jnp.atleast_2d(jnp.asarray(contrasts, float))
    wald = wald_test(fitted.orthonormal, jnp.linalg.qr((given @ design.to_fixed).T).Q.T)
    pvalue = jax.scipy.special.betainc(wald.df / 2, len(given) / 2, wald.df / (wald.df + len(given) * wald.f))
    se = jnp.sqrt(((given @ fitted.covariance) * given).sum(-1))
    return TestResult(fitted.coefficients @ given.T, se, wald.f, wald.df, pvalue)


def _fit(design: Design, products: _Products) -> ModelFit:
    def profile_at(parameters: Array) -> tuple[Profile, _Parts]:
        return _profile(parameters, products, design)

    start = jnp.where(products.estimable, _moment_start(products, design), jnp.nan)
    minimum = minimise(lambda parameters: profile_at(parameters)[0].criterion, start[None])
    fitted, parts = conclude(profile_at, minimum)
    term_roots = roots(fitted.parameters, design.widths)
    factors = [matmul(to_term, root) for to_term, root in zip(design.to_terms, term_roots, strict=True)]
    return ModelFit(
        fitted.converged,
        fitted.criterion + _log_volume(design),
        matvec(design.to_fixed, fitted.coefficients),
        matmul(matmul(design.to_fixed, fitted.covariance), design.to_fixed.T),
        fitted.residual_variance,
        [fitted.residual_variance * matmul(factor, factor.T) for factor in factors],
        _blups(term_roots, fitted.coefficients - products.offset, parts, design),
        fitted.parameters,
        fitted,
    )


def _cross_products(
    design: Design, response: ArrayLike, weights: ArrayLike | None, complete: bool = False
) -> _Products:
    if not jax.config.read("jax_enable_x64"):
        raise InputError("The engine needs double precision. Call it inside `with jax.enable_x64():`, outside any jit.")
    values, fixed = jnp.asarray(response, float), jnp.asarray(design.fixed)
    if values.shape != design.codes.shape:
        raise InputError(f"The response has shape {values.shape}, not {design.codes.shape}. Use vmap for several.")
    precisions = jnp.ones_like(design.codes, float) if weights is None else jnp.asarray(weights, float)
    precisions = precisions if complete else jnp.where(jnp.isnan(values), 0.0, precisions)
    seen = precisions > 0
    values = jnp.where(seen, values, 0.0)
    inverse = inverse_and_logdet((fixed * seen) @ fixed.T)[0]
    offset = matvec(inverse, fixed @ values)  # least squares first, so that no large sums cancel
    residuals = (values - offset @ fixed) * seen

    def by_level(rows: Array) -> Array:
        pairs = (design.blocked * precisions).T[:, :, None] * rows.T[:, None]
        return jnp.moveaxis(jax.ops.segment_sum(pairs, design.codes, design.levels), 0, -1)

    columns = jnp.concatenate([design.crossed, fixed])
    with_response = (columns @ (precisions * residuals))[:, None]
    own = (precisions * residuals**2).sum()
    varies = (residuals**2).sum() > 1e-24 * (values**2).sum()
    return _Products(
        gram=by_level(jnp.asarray(design.blocked)),
        cross=jnp.concatenate([by_level(columns), by_level(residuals[None])], axis=1),
        total=jnp.block([[(columns * precisions) @ columns.T, with_response], [with_response.T, own]]),
        offset=offset,
        n_seen=seen.sum(dtype=float),
        log_weights=jnp.log(jnp.where(seen, precisions, 1.0)).sum(),
        estimable=varies & (jnp.abs(inverse).max() < 1e10) & (seen.sum() > len(fixed)) & (precisions >= 0).all(),
    )


def _profile(parameters: Array, products: _Products, design: Design) -> tuple[Profile, _Parts]:
    term_roots = roots(parameters, design.widths)
    blocks = zip(term_roots, design.shapes, design.is_blocked, strict=True)
    root = block_diag(*(jnp.kron(root, jnp.eye(shape[2])) for root, shape, blocked in blocks if blocked))[..., None]
    inner, logdets = inverse_and_logdet(jnp.eye(len(root))[..., None] + _stacked(_stacked(root, products.gram), root))
    gains = _stacked(_stacked(_stacked(root, inner), root), products.cross)
    reduced = products.total - jnp.einsum("bil,bjl->ij", products.cross, gains)

    s, p = len(design.crossed), len(design.fixed)
    logdet, rest = logdets.sum() - products.log_weights, reduced[s:, s:]
    if s:
        matrix, scaled = _crossed_system(term_roots, reduced, design)
        explained, crossed_logdet = quadratic_and_logdet(matrix, scaled)
        logdet, rest = logdet + crossed_logdet, rest - explained
    covariance, fixed_logdet = inverse_and_logdet(rest[:p, :p])
    coefficients = matvec(covariance, rest[:p, p])
    fitted = Profile(
        logdet=logdet + fixed_logdet * design.reml,
        rss=rest[p, p] - (coefficients * rest[:p, p]).sum(),
        residual_df=products.n_seen - p * design.reml,
        coefficients=coefficients + products.offset,
        covariance=covariance,
    )
    return fitted, _Parts(gains, reduced)


def _stacked(left: Array, right: Array) -> Array:
    """A product for each level, written out so that it runs along the levels."""
    return sum((left[:, place, None] * right[place] for place in range(1, len(right))), left[:, 0, None] * right[0])


def _scale_crossed(term_roots: list[Array], rows: Array, design: Design) -> Array:
    """The crossed effects' (s, ...) rows, each term's times its root."""
    scaled, start = [], 0
    for root, (k, levels, copies), blocked in zip(term_roots, design.shapes, design.is_blocked, strict=True):
        if not blocked:
            scaled.append(apply_root(root, rows[start : start + k * levels * copies].reshape(k, -1, *rows.shape[1:])))
            start += k * levels * copies
    return jnp.concatenate([rows[:0], *scaled])


def _crossed_system(term_roots: list[Array], reduced: Array, design: Design) -> tuple[Array, Array]:
    s = len(design.crossed)
    scaled = _scale_crossed(term_roots, reduced[:s], design)
    return jnp.eye(s) + _scale_crossed(term_roots, scaled[:, :s].T, design), scaled[:, s:]


def _blups(term_roots: list[Array], coefficients: Array, parts: _Parts, design: Design) -> list[Array]:
    to_residual = jnp.append(-coefficients, 1.0)
    matrix, scaled = _crossed_system(term_roots, parts.reduced, design)
    crossed = _scale_crossed(term_roots, inverse_and_logdet(matrix)[0] @ (scaled @ to_residual), design)
    remaining: list[Any] = [crossed, (parts.gains * jnp.append(-crossed, to_residual)[:, None]).sum(1)]
    blups = []
    for (k, levels, copies), blocked, to_term in zip(design.shapes, design.is_blocked, design.to_terms, strict=True):
        own, remaining[blocked] = jnp.split(remaining[blocked], [k * copies * (1 if blocked else levels)])
        own = own.reshape(k, copies, levels).mT if blocked else own
        blups.append(matmul(to_term, own.reshape(k, -1)).T)
    return blups


def _moment_start(products: _Products, design: Design) -> Array:
    """From each level's own least squares. Crossed terms start with the variance of a typical blocked effect."""
    identity = jnp.eye(len(products.gram))
    typical = jnp.trace(products.gram).mean() / len(identity)  # the scale of the weights
    inverse = inverse_and_logdet(products.gram + _RIDGE * typical * identity[..., None])[0]
    scores = products.cross[:, -1]
    effects, used = (inverse * scores).sum(1), (inverse * products.gram).sum()
    everything = products.total[-1, -1]
    left = jnp.maximum(everything - (effects * scores).sum(), 1e-6 * everything) / jnp.maximum(
        products.n_seen - used, 1
    )
    # Shrunk toward the typical level, or those with few observations would swamp the rest.
    inverse = inverse_and_logdet(products.gram + typical * identity[..., None])[0]
    effects = 2 * (inverse * scores).sum(1)
    between = (effects[:, None] * effects).mean(-1) / left - identity / typical
    parts, start = [], 0
    for (k, _, copies), blocked in zip(design.shapes, design.is_blocked, strict=True):
        covariance = jnp.eye(k) * jnp.maximum(jnp.trace(between) / len(identity), 1 / typical)
        if blocked:
            own = between[start : start + k * copies, start : start + k * copies].reshape(k, copies, k, copies)
            covariance, start = jnp.trace(own, axis1=1, axis2=3) / copies, start + k * copies
        parts.append(root_parameters(covariance, _FLOOR / typical))
    return jnp.concatenate(parts)


def _log_volume(design: Design) -> Array:
    return -2 * design.reml * jnp.log(jnp.abs(jnp.diag(design.to_fixed))).sum()
