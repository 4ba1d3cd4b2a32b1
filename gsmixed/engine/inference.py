"""The REML criterion and Satterthwaite's test, for any model that can be profiled."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from gsmixed.engine.linalg import matmul, matvec, symmetric_eigen


class Profile(NamedTuple):
    """Generalised least squares at given variance parameters. V is relative to σ²."""

    logdet: Array  # log|V| + log|XᵀV⁻¹X|
    rss: Array  # residual sum of squares in the metric V⁻¹
    residual_df: Array  # observations less fixed effects
    coefficients: Array  # (p,)
    covariance: Array  # (p, p) (XᵀV⁻¹X)⁻¹

    @property
    def residual_variance(self) -> Array:
        return self.rss / self.residual_df

    @property
    def criterion(self) -> Array:
        """-2 times the restricted log-likelihood, with σ² at its optimum."""
        return self.logdet + self.residual_df * (1 + jnp.log(2 * jnp.pi * self.residual_variance))


class WaldTest(NamedTuple):
    estimate: Array  # (f,)
    covariance: Array  # (f, f)
    f: Array
    df: Array


def satterthwaite_test(
    profile_at: Callable[[Array], Profile], optimum: Array, whitening: Array, contrasts: Array
) -> WaldTest:
    """Test that `contrasts` (f, p) of the coefficients are all zero.

    `whitening` comes from `minimise` on the criterion. With rows that are orthonormal in the
    metric (XᵀX)⁻¹, the df of a joint test do not depend on how the model is coded.
    """

    def covariance_at(parameters: Array) -> tuple[Array, tuple[Array, Profile]]:
        profile = profile_at(parameters)
        covariance = profile.residual_variance * matmul(matmul(contrasts, profile.covariance), contrasts.T)
        return covariance, (covariance, profile)

    jacobian, (covariance, profile) = jax.jacfwd(covariance_at, has_aux=True)(optimum)
    estimate = matvec(contrasts, profile.coefficients)
    variances, rows = symmetric_eigen(covariance)
    gradients = ((rows[:, :, None] * rows[:, None, :])[..., None] * jacobian).sum((1, 2))
    # Half the variance of each log variance: one part from σ², one from the other parameters.
    spread = 1 / profile.residual_df + (matmul(gradients / variances[:, None], whitening.T) ** 2).sum(-1)
    f = (matvec(rows, estimate) ** 2 / variances).mean()
    return WaldTest(estimate, covariance, f, _joint_df(1 / spread))


def _joint_df(row_df: Array) -> Array:
    """The df of the F distribution whose mean is that of the rows' squared t statistics.

    That mean is infinite once a row has 2 df or fewer; the smallest df continues the curve.
    """
    smallest = row_df.min()
    return jnp.where(smallest > 2, 2 + 1 / (1 / (row_df - 2)).mean(), smallest)
