"""GlobalANCOVA's sums of squares, and its three kinds of p-value. docs/globalancova.md has the maths."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gsmixed.ancova.analytic import analytic_pvalues, guarded
from gsmixed.ancova.hummel import hummel_pvalues
from gsmixed.ancova.resampling import Resampling, count_exceeding
from gsmixed.arrays import Floats, Indices
from gsmixed.batch.chunks import even_slices
from gsmixed.batch.profiles import SetProfiles, membership_matrix
from gsmixed.engine.sandwich import Replication, Sandwich
from gsmixed.formula.permutations import Scheme, SignFlips
from gsmixed.least_squares import fit_genes
from gsmixed.methods.scaling import Cells
from gsmixed.sets.gene_scores import GeneScores, gene_scores
from gsmixed.sets.noise import SampleNoise, without_copies

_SWEEPS = 200
_SLACK = 1.1  # by which a permutation's p-value may undercut the analytic one
_EVEN = 1.05  # the ratio of the units' largest influence to their smallest, up to which a design is balanced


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

    def hummel_pvalues(self) -> Floats:
        n, f = self.tested.shape
        centred = SetProfiles(fit_genes(*self.cells, np.full((n, 1), n**-0.5)).residuals, self.rows, self.sizes)
        return self.where_testable(hummel_pvalues(centred, self.sums[0], f))

    @cached_property
    def status(self) -> "np.typing.NDArray[np.object_]":
        explained, total = self.sums
        status = np.where(np.isnan(total), "the reduced model leaves no variation", "ok").astype(object)
        if self.cells.weights is not None:  # then the reduced model already fits all that could be tested
            status[explained < 1e-20 * total] = "too few samples have a value for its genes"
        return status

    def where_testable(self, pvalues: Floats) -> Floats:
        return np.where(self.status == "ok", pvalues, np.nan)


class StudentizedTest:
    """Judges a fit's sums of squares by how much the units of replication disagree."""

    def __init__(self, fit: AncovaFit, replication: Replication, noise: SampleNoise) -> None:
        self._fit, self._profiles = fit, fit.profiles
        residuals = self._profiles.values
        if fit.cells.weights is not None and replication.within.size and not fit.heterogeneity:
            residuals = _within_units(fit.cells, fit.nuisance, replication)
        self._scores = scores = gene_scores(residuals, None, fit.nuisance, fit.tested, replication, noise.weights)
        self._variances = noise.by_row(scores.shared)
        influence = ((scores.shared.basis @ scores.directions)[0] ** 2).sum(axis=1)
        # The share of the noise that residuals can show, which is less than all if some replicates are copies.
        self._visible = influence @ self._variances / (influence @ without_copies(self._variances))

    def analytic_pvalues(self) -> Floats:
        scores, unit_scores = self._scores.scores, self._scores.unit_scores
        equal = self._scores.moments.share  # the scores already allow for that
        rows = np.concatenate([scores[:, :, None], unit_scores.mT * np.sqrt(equal)], axis=2).reshape(len(scores), -1)
        profiles = replace(self._profiles, values=rows, folds=scores.shape[1])
        shared, asked = self._scores.shared, (self._scores.directions, self._variances)
        moments = shared.moments(*asked)
        moments = moments._replace(share=moments.share * self._visible)
        pvalues = analytic_pvalues(profiles, shared.score_covariances(*asked), moments)
        return self._fit.where_testable(pvalues)

    def resampled_pvalues(
        self, draws: Scheme | SignFlips, max_t: bool, studentize: bool
    ) -> tuple[Floats, Floats | None]:
        """Each set's own, and max-T's. Without `studentize`, the draws are of the plain F."""
        scores, shared = self._scores, self._scores.shared
        tested = (shared.basis @ scores.directions)[0]
        profiles = replace(self._profiles, values=scores.residuals + scores.scores @ tested.T)
        least = None if not studentize or self._is_exact_enough(draws) else self.analytic_pvalues() / _SLACK
        if isinstance(draws, SignFlips):
            own, family = count_exceeding(*_flipping(profiles, scores, tested, draws), max_t, least)
        else:
            permuting = _permuting(scores, tested, draws)
            own, family = count_exceeding(
                profiles, permuting if studentize else permuting._replace(units=None), max_t, least
            )
        pvalues = self._fit.where_testable(draws.pvalues(own))
        pvalues = pvalues if least is None else guarded(pvalues, least)
        return pvalues, None if family is None else np.maximum(draws.pvalues(family), pvalues)

    def _is_exact_enough(self, draws: Scheme | SignFlips) -> bool:
        """Whether the draws hold their size however the variances differ: units weigh the same, and move as wholes."""
        shared = self._scores.shared
        tested = shared.basis @ self._scores.directions
        influence = np.einsum("bkff->k", shared.blocks.products(tested, tested))
        if isinstance(draws, Scheme):
            whole = draws.samples is None or np.bincount(shared.units).max() <= 2
            if not whole or tested.shape[2] > 1:
                return False
        return bool(self._visible == 1 and influence.max() <= _EVEN * influence.min())


def _permuting(scores: GeneScores, tested: Floats, scheme: Scheme) -> Resampling:
    shared, (n, f) = scores.shared, tested.shape
    nuisance = shared.basis[0, :, :-f]

    def columns(start: int, count: int, pilot: bool) -> Floats:
        moved = shared.whiten(scheme.columns(start, count, pilot).transpose(1, 2, 0).reshape(1, n, -1))[0]
        return (moved - nuisance @ (nuisance.T @ moved)).reshape(n, f, count).transpose(2, 0, 1)

    observed = shared.whiten(scheme.observed[None])[0]
    return Resampling(
        columns, scheme.count, observed - nuisance @ (nuisance.T @ observed), shared.units, np.ones(n), nuisance
    )


def _flipping(
    profiles: SetProfiles, scores: GeneScores, tested: Floats, flips: SignFlips
) -> tuple[SetProfiles, Resampling]:
    """A gene becomes f rows, each of the subjects' shares of one estimate. A draw is then a column of signs."""
    shared, f = scores.shared, tested.shape[1]
    shares = shared.blocks.products(tested[None], profiles.values.T[None])[0]  # (subjects, f, genes)
    count = len(shares)
    variances = np.einsum("bkff->k", shared.blocks.products(tested[None], tested[None]))
    fitted = shared.blocks.products(tested[None], shared.basis[:, :, :-f])[0].reshape(count, -1)
    by_gene = replace(profiles, values=shares.transpose(2, 1, 0).reshape(-1, f * count), folds=f)
    return by_gene, Resampling(flips.columns, flips.count, np.ones((count, 1)), np.arange(count), variances, fitted)


def _within_units(cells: Cells, nuisance: Floats, replication: Replication) -> Floats:
    """Residuals times √weight, from fits in which each subject has its own level, nearly freely."""
    assert cells.weights is not None
    residuals = np.empty(cells.values.shape)
    for rows in even_slices(len(residuals), nuisance.size):
        weights, values = cells.weights[rows], cells.values[rows]
        typical = np.mean(weights, axis=1, where=weights > 0, keepdims=True)
        centred = (values - values.mean(axis=1, keepdims=True))[..., None]
        own = Sandwich(nuisance, replication, weights / typical)
        residuals[rows] = np.sqrt(typical) * own.regress(centred)[1][..., 0]
    return residuals
