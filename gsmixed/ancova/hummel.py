"""The asymptotic test of Hummel et al. (2008), for reproduction."""

import numpy as np
from numpy.typing import NDArray

from gsmixed.ancova.chi_squares import weighted_chi_square_tail
from gsmixed.arrays import Floats, Indices
from gsmixed.batch.profiles import SetProfiles


def hummel_pvalues(centred: SetProfiles, explained: Floats, f: int) -> Floats:
    """`centred` has the genes about their means, and `explained` each set's sum of squares on f tested columns."""

    def tail(stack: Floats, present: NDArray[np.bool_], sets: Indices) -> Floats:
        eigenvalues = np.linalg.eigvalsh(shrunk_covariance(stack, present)).clip(0)
        return weighted_chi_square_tail(eigenvalues, np.full(1, f), explained[sets])

    return centred.each(tail, lambda size: size**2)


def shrunk_covariance(centred: Floats, present: NDArray[np.bool_]) -> Floats:
    """Schäfer and Strimmer's estimate for each set of a padded (sets, genes, n) stack."""
    n = centred.shape[2]
    to_variance = n / (n - 1) ** 3  # from a sum of squared deviations of products, to the variance of their estimate

    def intensity(noise: Floats, distance: Floats) -> Floats:
        return np.divide(noise, distance, out=np.ones_like(noise), where=distance > 1e-12 * noise).clip(0, 1)

    variances = (centred**2).sum(axis=2) / (n - 1)
    median = np.nanmedian(np.where(present, variances, np.nan), axis=1, keepdims=True)
    noise = to_variance * n * (centred**2).var(axis=2).sum(axis=1)
    toward_median = intensity(noise, (present * (variances - median) ** 2).sum(axis=1))[:, None]
    shrunk_sd = np.sqrt(toward_median * median + (1 - toward_median) * variances) * present

    standard = centred / np.sqrt(np.where(present, variances, 1))[:, :, None]
    identity = np.eye(centred.shape[1])
    correlations = standard @ standard.mT / (n - 1) * (1 - identity)
    distance = (correlations**2).sum(axis=(1, 2))
    products = ((standard**2).sum(axis=1) ** 2 - (standard**4).sum(axis=1)).sum(axis=1)
    toward_zero = intensity(to_variance * (products - (n - 1) ** 2 / n * distance), distance)[:, None, None]
    return np.asarray(((1 - toward_zero) * correlations + identity) * shrunk_sd[:, :, None] * shrunk_sd[:, None])
