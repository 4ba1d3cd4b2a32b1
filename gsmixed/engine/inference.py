"""Wald tests under the fitted model, with Satterthwaite's or Kenward and Roger's degrees of freedom."""

from typing import NamedTuple

from gsmixed.batch.namespaces import Array, namespace
from gsmixed.engine.likelihood import Fit
from gsmixed.engine.linalg import dot, inverse_and_logdet, matvec, symmetric_eigen


class WaldTest(NamedTuple):
    estimate: Array  # (..., f)
    covariance: Array  # (..., f, f)
    f: Array
    df: Array


def wald_test(fit: Fit, contrasts: Array, rank: Array | None = None) -> WaldTest:
    """Test that `contrasts` (f, p) of the coefficients are all zero. Its first `rank` rows are orthonormal, the rest 0.

    With orthonormal rows, the df of a joint test do not depend on how the model is coded.
    """
    xp = namespace(fit.coefficients, contrasts)
    rank = len(contrasts) if rank is None else rank
    estimate, covariance = fit.coefficients @ contrasts.T, contrasts @ fit.covariance @ contrasts.T
    variances, vectors = symmetric_eigen(covariance + xp.diag(xp.arange(len(contrasts)) >= rank))
    rows = (vectors.mT / xp.sqrt(variances)[..., None]) @ contrasts  # independent, of variance 1
    relative = rows[..., None, :, :] @ fit.sensitivity @ rows.mT[..., None, :, :]
    standardised = matvec(rows, fit.coefficients)
    if fit.adjusted_covariance is None:
        return WaldTest(estimate, covariance, dot(standardised, standardised) / rank, satterthwaite_df(relative, rank))
    precision = inverse_and_logdet(rows @ fit.adjusted_covariance @ rows.mT)[0]
    scale, df = kenward_roger_df(relative)
    f = scale * dot(standardised, matvec(precision, standardised)) / rank
    return WaldTest(estimate, contrasts @ fit.adjusted_covariance @ contrasts.T, f, df)


def satterthwaite_df(relative: Array, rank: Array) -> Array:
    """Those of the F distribution whose mean is that of the rows' squared t statistics, as in lmerTest.

    `relative` (..., errors, f, f) is the sensitivity of the rows' covariance.
    """
    xp = namespace(relative)
    inverse_df = (xp.diagonal(relative, axis1=-2, axis2=-1) ** 2).sum(-2)
    # That mean is infinite once a row has 2 df or fewer; the smallest df continues the curve.
    smallest = 1 / inverse_df.max(-1)
    excess = (inverse_df / xp.maximum(1 - 2 * inverse_df, 1e-12)).sum(-1) / rank
    return xp.where(smallest > 2, 2 + 1 / excess, smallest)


def kenward_roger_df(relative: Array) -> tuple[Array, Array]:
    """The factor on F, and its denominator df (Kenward and Roger 1997, section 4)."""
    xp, q = namespace(relative), relative.shape[-1]
    a1 = 2 * (xp.trace(relative, axis1=-2, axis2=-1) ** 2).sum(-1)
    a2 = 2 * (relative**2).sum((-3, -2, -1))
    if q == 1:
        return xp.ones_like(a2), 2 / a2
    b, g = (a1 + 6 * a2) / (2 * q), ((q + 1) * a1 - (q + 4) * a2) / ((q + 2) * a2)
    c1, c2, c3 = (c / (3 * q + 2 * (1 - g)) for c in (g, q - g, q + 2 - g))
    ratio = ((1 - a2 / q) / (1 - c2 * b)) ** 2 * (1 + c1 * b) / (1 - c3 * b)
    df = 4 + (q + 2) / (ratio - 1)
    return xp.where(xp.abs(df - 2) < 1e-2, 1.0, df * (1 - a2 / q) / (df - 2)), df
