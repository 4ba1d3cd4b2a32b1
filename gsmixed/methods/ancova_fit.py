"""GlobalANCOVA's sums of squares, and its three kinds of p-value. docs/globalancova.md has the maths."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gsmixed.ancova.chi_squares import permutation_widening, projection_tail, weighted_chi_square_tail
from gsmixed.arrays import Floats, Indices, new_directions
from gsmixed.batch.profiles import SetProfiles, membership_matrix
from gsmixed.engine.permutation_kernel import Draws, count_exceeding
from gsmixed.formula.permutations import Scheme
from gsmixed.least_squares import fit_genes
from gsmixed.methods.scaling import Cells

_SWEEPS = 200


@dataclass(frozen=True)
class AncovaFit:
    cells: Cells
    rows: Indices
    sizes: Indices
    nuisance: Floats  # (n, p - f) orthonormal: the reduced model
    tested: Floats  # (n, f)
    heterogeneity: bool

    @cached_property
    def profiles(self) -> SetProfiles:
        """The reduced model's residuals."""
        nuisance = self.nuisance
        if self.cells.weights is None:
            return SetProfiles(fit_genes(*self.cells, nuisance).residuals, self.rows, self.sizes, self.heterogeneity)
        if self.heterogeneity:
            residuals, rows = self._about_set_profiles(self.cells.weights), np.arange(len(self.rows))
        else:
            residuals, rows = fit_genes(*self.cells, nuisance).residuals, self.rows
        return SetProfiles(residuals - residuals @ nuisance @ nuisance.T, rows, self.sizes)

    def _about_set_profiles(self, all_weights: Floats) -> Floats:
        """With weights, a set's common profile and its genes' own fits are found by turns."""
        nuisance, weights = self.nuisance, all_weights[self.rows]
        residuals = (self.cells.values - fit_genes(*self.cells, nuisance).fitted)[self.rows]
        grams = np.einsum("gi,ia,ib->gab", all_weights, nuisance, nuisance, optimize=True)
        inverses = np.linalg.pinv(grams, rtol=1e-11, hermitian=True)[self.rows]
        pool = membership_matrix(np.arange(len(self.rows)), self.sizes, len(self.rows))
        totals = np.maximum(pool @ weights, 1e-300)
        for _ in range(_SWEEPS):
            common = pool @ (weights * residuals) / totals
            residuals -= np.repeat(common, self.sizes, axis=0)
            residuals -= (((weights * residuals) @ nuisance)[:, None] @ inverses)[:, 0] @ nuisance.T
            if np.abs(common).max() < 1e-8 * residuals.std():
                break
        return np.sqrt(weights) * residuals

    @cached_property
    def sums(self) -> tuple[Floats, Floats]:
        """For each set, what the tested columns explain of the reduced model's RSS, and that RSS."""
        values, pool = self.profiles.pooled()
        squares = np.column_stack([((values @ self.tested) ** 2).sum(axis=1), (values**2).sum(axis=1)])
        explained, total = (pool @ squares).clip(0).T
        # What is left by rounding alone is no variation.
        spreads = self.cells.values.var(axis=1) * (1 if self.cells.weights is None else self.cells.weights.mean(axis=1))
        before = np.add.reduceat(spreads[self.rows], np.cumsum(self.sizes) - self.sizes)
        return explained, np.where(total > 1e-12 * before, total, np.nan)

    @property
    def df(self) -> tuple[Indices, Indices]:
        (n, f), nuisance = self.tested.shape, self.nuisance.shape[1]
        genes = self.sizes - self.heterogeneity
        return genes * f, genes * (n - nuisance - f)

    @property
    def f(self) -> Floats:
        (explained, total), (df_num, df) = self.sums, self.df
        with np.errstate(divide="ignore"):
            return np.asarray(explained / df_num / ((total - explained).clip(0) / df))

    def permutation_pvalues(self, scheme: Scheme, max_t: bool) -> tuple[Floats, Floats | None]:
        if scheme.staying.shape[1] > self.nuisance.shape[1]:  # the subjects' levels are taken out too
            within = replace(self, nuisance=scheme.staying, tested=new_directions(scheme.staying, self.tested))
            return within.permutation_pvalues(scheme, max_t)
        draws = Draws(scheme.columns, scheme.count, self.tested.shape[1], scheme.staying)
        own, family = count_exceeding(self.profiles, draws, *self.sums, max_t)
        failed = 0 * self.sums[1]
        return scheme.pvalues(own) + failed, None if family is None else scheme.pvalues(family) + failed

    def analytic_pvalues(self) -> Floats:
        explained, total = self.sums
        (n, f), dimensions = self.tested.shape, len(self.tested) - self.nuisance.shape[1]

        def tail(stack: Floats, _: NDArray[np.bool_], sets: Indices) -> Floats:
            gram = stack @ stack.mT if stack.shape[1] < n else stack.mT @ stack
            eigenvalues = np.linalg.eigvalsh(gram)[:, -dimensions:].clip(0)
            widening = permutation_widening(np.einsum("sgi,sgi->si", stack, stack), eigenvalues, self.tested)
            return projection_tail(eigenvalues, dimensions, f, explained[sets], widening.clip(1))

        return self.profiles.each(tail) + 0 * total

    def hummel_pvalues(self) -> Floats:
        explained, total = self.sums
        n, f = self.tested.shape
        centred = fit_genes(*self.cells, np.full((n, 1), n**-0.5)).residuals

        def tail(stack: Floats, present: NDArray[np.bool_], sets: Indices) -> Floats:
            eigenvalues = np.linalg.eigvalsh(shrunk_covariance(stack, present)).clip(0)
            return weighted_chi_square_tail(eigenvalues, np.full(1, f), explained[sets])

        return SetProfiles(centred, self.rows, self.sizes).each(tail, lambda size: size**2) + 0 * total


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
