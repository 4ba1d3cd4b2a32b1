"""From a model's log determinant and rss to its criterion, a start for the search, and the fit at the end."""

from typing import NamedTuple

import numpy as np

from gsmixed.batch.namespaces import Array, namespace, select, tree_map
from gsmixed.engine.covariance import squaring
from gsmixed.engine.linalg import combine, flat, matvec, outer, symmetric_eigen
from gsmixed.engine.optimise import Minimum, newton_step
from gsmixed.engine.solver import Derivatives

_FLAT = 1e-8  # curvature, relative to the Hessian's diagonal, that counts as none


class Fit(NamedTuple):
    """A batch of fits, each NaN unless it converged. Coefficients are those of orthonormal columns."""

    converged: Array
    criterion: Array
    residual_variance: Array
    parameters: Array  # (problems, k)
    coefficients: Array  # (problems, p)
    covariance: Array  # (problems, p, p)
    # (problems, k + 1, p, p) the change in `covariance` under independent errors, of variance 2, in the variances
    sensitivity: Array | None = None
    adjusted_covariance: Array | None = None  # Kenward and Roger's


def criterion_of(logdet: Array, rss: Array, df: Array) -> Array:
    """-2 times the log-likelihood, with σ² at its optimum. `df` counts observations, for REML less fixed effects."""
    xp = namespace(logdet, rss)
    return logdet + df * (1 + xp.log(2 * np.pi * rss / df))


def criterion_derivatives(
    derivatives: Derivatives, df: Array, parameters: Array, widths: tuple[int, ...]
) -> tuple[Array, Array, Array]:
    """The criterion, and its gradient and Hessian in the parameters."""
    (logdet, rss), (_, gradients, hessians) = derivatives.value.T, derivatives
    precision = (df / rss)[:, None]
    of_rss = precision * gradients[:, 1]
    gradient = gradients[:, 0] + of_rss
    hessian = hessians[:, 0] + precision[..., None] * hessians[:, 1] - outer(of_rss, of_rss / df[:, None])
    jacobian = combine(2 * parameters, squaring(widths))
    in_parameters = jacobian @ hessian @ jacobian + combine(2 * gradient, squaring(widths))
    return criterion_of(logdet, rss, df), matvec(jacobian, gradient), in_parameters


def expected_information(derivatives: Derivatives, df: Array) -> Array:
    """(problems, k + 1, k + 1) the expected Hessian of -2 log-likelihood, in V's scale and then the variances."""
    xp, traces = namespace(derivatives.value), derivatives.gradient[:, 0]
    first = xp.concatenate([xp.broadcast_to(df, len(traces))[:, None], traces], axis=1)
    return xp.concatenate([first[:, None], xp.concatenate([traces[..., None], -derivatives.hessian[:, 0]], 2)], 1)


def scoring_step(derivatives: Derivatives, df: Array, variances: Array) -> tuple[Array, Array]:
    """Variances and σ² after one step of Fisher scoring. With balanced data they are REML's, unless negative."""
    xp, rss = namespace(derivatives.value), derivatives.value[:, 1]
    scores = xp.concatenate([-rss[:, None], derivatives.gradient[:, 1]], axis=1)
    step = newton_step(scores, expected_information(derivatives, df))[0]
    residual = xp.where(step[:, 0] > 1e-9 * rss / df, step[:, 0], 0.1 * rss / df)
    return variances + step[:, 1:] / residual[:, None], residual


def fit_at(minimum: Minimum, logdet: Array, rss: Array, df: Array, coefficients: Array, covariance: Array) -> Fit:
    """`covariance` is relative to σ²."""
    xp, residual = namespace(rss), rss / df
    results = (
        criterion_of(logdet, rss, df),
        residual,
        minimum.point,
        coefficients,
        residual[:, None, None] * covariance,
    )
    failed = tree_map(lambda result: xp.full_like(result, np.nan), results)
    return Fit(minimum.converged, *select(minimum.converged, results, failed))


def with_satterthwaite(fit: Fit, derivatives: Derivatives, df: Array, slopes: Array, widths: tuple[int, ...]) -> Fit:
    """`slopes` (problems, k, p, p) are those of the relative covariance. Errors follow the observed Hessian."""
    xp, covariance = namespace(fit.criterion), flat(fit.covariance)
    hessian = criterion_derivatives(derivatives, df, fit.parameters, widths)[2]
    of_rss = derivatives.gradient[:, 1] / derivatives.value[:, 1:]
    slopes = fit.residual_variance[:, None, None] * flat(slopes) + outer(of_rss, covariance)
    changes = _inverse_root(hessian) @ combine(2 * fit.parameters, squaring(widths)) @ slopes
    changes = xp.concatenate([(covariance / xp.sqrt(df)[:, None])[:, None], changes], axis=1)
    return fit._replace(sensitivity=changes.reshape(*changes.shape[:2], *fit.covariance.shape[1:]))


def with_kenward_roger(fit: Fit, derivatives: Derivatives, df: Array, slopes: Array, pairs: Array) -> Fit:
    """`slopes` and `pairs` are from `Slopes.of_covariance`. Errors follow the expected information."""
    xp, residual = namespace(fit.criterion), fit.residual_variance[:, None, None]
    errors = _inverse_root(expected_information(derivatives, df))
    changes = errors @ xp.concatenate([flat(fit.covariance)[:, None], residual * flat(slopes)], axis=1)
    bias = xp.einsum("sab,saibj->sij", 2 * (errors.mT @ errors)[:, 1:, 1:], pairs)
    return fit._replace(
        sensitivity=changes.reshape(*changes.shape[:2], *fit.covariance.shape[1:]),
        adjusted_covariance=fit.covariance + 2 * residual * bias,
    )


def _inverse_root(hessian: Array) -> Array:
    """W such that WᵀW inverts the Hessian where it curves upward."""
    xp = namespace(hessian)
    scale = (xp.abs(xp.diagonal(hessian, axis1=1, axis2=2)) + 1e-12) ** -0.5
    values, vectors = symmetric_eigen(hessian * outer(scale, scale))
    return vectors.mT * outer(xp.where(values > _FLAT, xp.maximum(values, _FLAT) ** -0.5, 0.0), scale)
