"""The criterion, the estimates at its minimum, and Satterthwaite's test, for any model that can be profiled."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from gsmixed.engine.optimise import Minimum

_Parts = TypeVar("_Parts")


class Profile(NamedTuple):
    """Generalised least squares at given variance parameters. V is relative to σ²."""

    logdet: Array  # log|V|, and for REML log|XᵀV⁻¹X| too
    rss: Array  # residual sum of squares in the metric V⁻¹
    residual_df: Array  # observations, and for REML less the fixed effects
    coefficients: Array  # (p,)
    covariance: Array  # (p, p) (XᵀV⁻¹X)⁻¹

    @property
    def residual_variance(self) -> Array:
        return self.rss / self.residual_df

    @property
    def criterion(self) -> Array:
        """-2 times the log-likelihood, with σ² at its optimum."""
        return self.logdet + self.residual_df * (1 + jnp.log(2 * jnp.pi * self.residual_variance))


class Fit(NamedTuple):
    """One model, or a stack. Coefficients are those of orthonormal columns."""

    converged: Array
    criterion: Array
    residual_variance: Array
    parameters: Array  # (k,)
    coefficients: Array  # (p,)
    covariance: Array  # (p, p)
    sensitivity: Array  # (k + 1, p, p) of the covariance, to independent errors in the variances, each of variance 2


class WaldTest(NamedTuple):
    estimate: Array  # (f,)
    covariance: Array  # (f, f)
    f: Array
    df: Array  # Satterthwaite's
    cautious_df: Array  # lower, if a joint test also leans on estimated correlations


def conclude(profile_at: Callable[[Array], tuple[Profile, _Parts]], minimum: Minimum) -> tuple[Fit, _Parts]:
    """The fit, which is NaN unless it converged, and whatever else `profile_at` gives there."""

    def covariance_at(parameters: Array) -> tuple[Array, tuple[Profile, _Parts]]:
        profile, parts = profile_at(parameters)
        return profile.residual_variance * profile.covariance, (profile, parts)

    def along(direction: Array) -> tuple[Array, Array, tuple[Profile, _Parts]]:
        return jax.jvp(covariance_at, (minimum.point,), (direction,), has_aux=True)

    covariance, changes, (profile, parts) = jax.vmap(along, out_axes=(None, 0, None))(minimum.whitening)
    sensitivity = jnp.concatenate([covariance[None] / jnp.sqrt(profile.residual_df), changes])
    results = (
        profile.criterion,
        profile.residual_variance,
        minimum.point,
        profile.coefficients,
        covariance,
        sensitivity,
    )
    return Fit(minimum.converged, *(jnp.where(minimum.converged, each, jnp.nan) for each in results)), parts


def wald_test(fit: Fit, contrasts: Any) -> WaldTest:
    """Test that `contrasts` (f, p) of the coefficients are all zero, on JAX or NumPy arrays.

    With orthonormal rows, the df of a joint test do not depend on how the model is coded.
    """
    xp: Any = fit.coefficients.__array_namespace__()
    f = len(contrasts)
    estimate, covariance = fit.coefficients @ contrasts.T, contrasts @ fit.covariance @ contrasts.T
    rows = whitener(covariance) @ contrasts
    relative = rows[..., None, :, :] @ fit.sensitivity @ rows.mT[..., None, :, :]
    row_df = 1 / (xp.diagonal(relative, axis1=-2, axis2=-1) ** 2).sum(-2)
    # The F distribution whose mean is that of the rows' squared t statistics. That mean is
    # infinite once a row has 2 df or fewer; the smallest df continues the curve.
    smallest = row_df.min(-1)
    df = xp.where(smallest > 2, 2 + 1 / (1 / xp.maximum(row_df - 2, 1e-12)).mean(-1), smallest)
    statistic = ((rows @ fit.coefficients[..., None]) ** 2).sum((-2, -1)) / f
    # Kenward and Roger's mean of F, which counts the errors in the rows' correlations too.
    return WaldTest(estimate, covariance, statistic, df, xp.minimum(df, f / (relative**2).sum((-3, -2, -1))))


def whitener(covariance: Any) -> Any:
    """Rows that turn (..., f, f) covariances into the identity. A failed fit's stay NaN."""
    xp = covariance.__array_namespace__()
    if covariance.shape[-1] == 1:
        return covariance**-0.5
    variances, vectors = xp.linalg.eigh(xp.nan_to_num(covariance))
    return vectors.mT / xp.sqrt(variances[..., None] + 0 * covariance)
