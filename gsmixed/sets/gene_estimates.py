"""Every gene's estimates of some contrasts, and their moderated covariance. docs/genes.md derives them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gsmixed.arrays import Floats
from gsmixed.batch.chunks import even_slices
from gsmixed.batch.parallel import in_parallel
from gsmixed.engine.linalg import symmetric_eigen
from gsmixed.engine.sandwich import Moments, Replication, Sandwich, box_df, unevenness
from gsmixed.sets.moderation import independent_problems, moderate
from gsmixed.sets.noise import SampleNoise
from gsmixed.sets.variance_trend import LEAST_VARIANCE, shrink_to_trend, trend_columns

_UNSUPPORTED = 1e6  # times a complete gene's variance: the gene's cells do not tell that estimate
_MINOR_INFLUENCE = 0.25  # of the typical unit's
_TRUST = 0.3  # real genes' variances move together more than normal ones of the same correlation would
_COMPARED_GENES = 2_000
_USUALLY_INDEPENDENT = 20  # genes that a study is taken to be worth, if two subjects are all there is to tell by


class GeneEstimates(NamedTuple):
    """One entry a gene. `estimate` and `covariance` are NaN if its cells do not tell all f contrasts.

    The test is then of the part that they do tell.
    """

    estimate: Floats  # (genes, f)
    covariance: Floats  # (genes, f, f)
    f: Floats
    df_num: Floats
    df: Floats


class GeneCells(NamedTuple):
    values: Floats  # (genes, n); a missing cell holds its gene's mean
    weights: Floats | None

    @property
    def typical_weights(self) -> Floats:
        return np.ones(len(self.values)) if self.weights is None else self.weights.mean(1, where=self.weights > 0)


class _Estimates(NamedTuple):
    """Under the working model, for errors of variance 1."""

    estimate: Floats  # (genes, f)
    root: Floats  # (genes, f, f) the symmetric one of their covariance
    standardised: Floats  # (genes, f) independent, and of variance 1
    rank: Floats
    squares: Floats  # of the residuals that measure a gene's noise
    squares_df: Floats

    def with_variance(self, variance: Floats, shape: Floats, df_num: Floats, df: Floats) -> GeneEstimates:
        """`variance` is the mean over the standardised estimates, and `shape` their covariance relative to it."""
        whole = np.where(self.rank == self.estimate.shape[1], 1, np.nan)
        covariance = (whole * variance)[:, None, None] * (self.root @ shape @ self.root)
        f = (self.standardised**2).sum(axis=1) / np.where(self.rank > 0, self.rank * variance, np.nan)
        return GeneEstimates(whole[:, None] * self.estimate, covariance, f, df_num, np.where(np.isnan(f), np.nan, df))


def independent_estimates(cells: GeneCells, basis: Floats, contrasts: Sequence[Floats]) -> list[GeneEstimates]:
    """limma's. Each of `contrasts` has orthonormal rows (f, p), on the coefficients of the orthonormal `basis`."""
    results = []
    for own, _ in _measure(cells, basis, contrasts, Replication.independent(len(basis)), robust=False):
        typical = cells.typical_weights
        variances = typical * own.squares / np.maximum(own.squares_df, 1)
        variance, df = shrink_to_trend(variances, own.squares_df, cells.values.mean(axis=1))
        results.append(own.with_variance(variance / typical, np.eye(own.estimate.shape[1]), own.rank, df))
    return results


def robust_estimates(
    cells: GeneCells, basis: Floats, contrasts: Sequence[Floats], replication: Replication, noise: SampleNoise
) -> list[GeneEstimates]:
    """Each gene's sandwich, shrunk toward what its other residuals and its mean predict."""
    shared = Sandwich(basis, replication)
    means, typical, results = cells.values.mean(axis=1), cells.typical_weights, []
    measured = _measure(cells, basis, contrasts, replication, robust=True)
    for rows, (own, (scores, *of_genes)) in zip(contrasts, measured, strict=True):
        directions = _standardise(shared.estimating(rows), np.inf)[0]
        equal, noisy = shared.moments(directions), shared.moments(directions, noise.by_row(shared))
        moments = _with_sample_noise(Moments(*of_genes), equal, noisy)
        covariance = scores.mT @ scores
        trace = np.einsum("gff->g", covariance)
        sandwich = trace / moments.share / np.where(own.rank > 0, own.rank, np.nan)
        if not (usable := sandwich > 0).any():
            results.append(own.with_variance(sandwich * np.nan, covariance, own.rank, moments.df))
            continue
        sandwich = np.maximum(sandwich, LEAST_VARIANCE * np.median(sandwich[usable]))
        uneven = unevenness(covariance, moments.apparent_concentration)
        df_num, df = box_df(moments, np.maximum(uneven, uneven[usable].mean()))

        within = shrink_to_trend(typical * own.squares / np.maximum(own.squares_df, 1), own.squares_df, means)[0]
        logs = np.log(np.column_stack([within, typical]))
        predictors = np.hstack([logs[:, np.isfinite(logs).all(axis=0)], 5 * trend_columns(means, usable)])
        some = scores[usable][:: usable.sum() // _COMPARED_GENES + 1]
        unknown = min(_USUALLY_INDEPENDENT, len(some))
        independent = independent_problems(some.reshape(len(some), -1), float(np.median(df[usable])), unknown)
        variance, more_df = moderate(sandwich, df, predictors, 1 + _TRUST * (independent - 1))

        shapes = len(rows) * covariance / np.where(trace > 0, trace, np.inf)[:, None, None]
        trusted = (df / np.maximum(more_df, df + len(rows) ** 2))[:, None, None]
        shape = trusted * shapes + (1 - trusted) * shapes[usable].mean(axis=0)
        results.append(own.with_variance(variance, shape if len(rows) > 1 else np.eye(1), df_num, more_df))
    return results


def _with_sample_noise(own: Moments, equal: Moments, noisy: Moments) -> Moments:
    """A gene's moments, changed as the samples' unequal variances change those of a complete gene."""
    return Moments(
        own.share * noisy.share / equal.share,
        np.maximum(own.df * noisy.df / equal.df, 1),
        *(np.minimum(mine * new / old, 1) for mine, new, old in zip(own[2:], noisy[2:], equal[2:], strict=True)),
    )


def _measure(
    cells: GeneCells,
    basis: Floats,
    contrasts: Sequence[Floats],
    replication: Replication,
    robust: bool,
) -> list[tuple[_Estimates, list[Floats]]]:
    """With `robust`, each comes with the (genes, units, f) unit scores, and then their moments."""
    shared, typical = Sandwich(basis, replication), cells.typical_weights
    limits = [_UNSUPPORTED * (shared.estimating(rows) ** 2).sum() for rows in contrasts]

    def of_genes(genes: slice) -> list[list[Floats]]:
        centred = cells.values[genes] - cells.values[genes].mean(axis=1, keepdims=True)
        if cells.weights is None:
            sandwich, values, weights = shared, centred.T[None], np.ones((1, len(basis)))
        else:
            weights = cells.weights[genes] / typical[genes, None]
            sandwich, values = Sandwich(basis, replication, weights), centred[..., None]
        (coefficients, residuals), found = sandwich.regress(values), []
        levels = sandwich.whiten(np.ones((1, len(basis), 1)))
        n_rows = np.count_nonzero(weights, axis=1) + len(replication.crossed_units)

        def by_gene(array: Floats) -> Floats:
            """From (B, ..., r), or from (B, ..., 1) if all r responses share it."""
            return np.moveaxis(np.broadcast_to(array, (*array.shape[:-1], values.shape[2])), -1, 1).reshape(
                len(centred), *array.shape[1:-1]
            )

        for rows, limit in zip(contrasts, limits, strict=True):
            estimating = sandwich.estimating(rows)
            directions, root, rank = _standardise(estimating, limit)
            parts = [estimating.mT @ coefficients, root[..., None], directions.mT @ coefficients, rank[:, None]]
            if robust:
                squares, lost = _within_units(sandwich, directions, residuals, levels)
                moments = [each[:, None] for each in sandwich.moments(directions)]
                more = [sandwich.unit_scores(directions, residuals), *moments]
            else:
                squares, lost, more = (residuals**2).sum(axis=1), (sandwich.basis**2).sum(axis=(1, 2)).round(), []
            df = np.where(n_rows - lost > 0.5, n_rows - lost, 0)
            found.append([by_gene(part) for part in (*parts, squares, df[:, None], *more)])
        return found

    floats = len(basis) if cells.weights is None else 2 * shared.basis.size * max(map(len, contrasts)) ** 0.5
    chunks = in_parallel(of_genes, even_slices(len(cells.values), floats), "Testing the genes")
    joined = [[np.concatenate(part) for part in zip(*each, strict=True)] for each in zip(*chunks, strict=True)]
    return [(_Estimates(*each[: len(_Estimates._fields)]), each[len(_Estimates._fields) :]) for each in joined]


def _standardise(directions: Floats, limit: float) -> tuple[Floats, Floats, Floats]:
    """The nearest orthonormal directions, the root of the given ones' products, and how many are kept.

    Those of a variance above `limit` become 0.
    """
    values, vectors = symmetric_eigen(directions.mT @ directions)
    kept = (values > 0) & (values < limit)
    roots = np.sqrt(np.where(kept, values, 1))[:, None]
    inverse_root = (vectors * kept[:, None] / roots) @ vectors.mT
    return directions @ inverse_root, (vectors * roots) @ vectors.mT, kept.sum(axis=1, dtype=float)


def _within_units(sandwich: Sandwich, directions: Floats, residuals: Floats, levels: Floats) -> tuple[Floats, Floats]:
    """Sums of squares (B, r) of what each unit's residuals hold beyond its level and its pull, and the df (B,) lost."""
    influence, blocks = sandwich.adjusted_basis @ directions, sandwich.blocks
    pulls = blocks.products(influence, influence)
    typical = (pulls**2).sum(axis=(1, 2, 3)) / np.maximum(np.einsum("bkff->b", pulls), 1e-300)
    scaled = influence / np.sqrt(np.maximum(_MINOR_INFLUENCE * typical, 1e-300))[:, None, None]
    major = np.concatenate([scaled, 1e4 * levels], axis=2)
    minor = blocks.function(major, lambda values: (values < 1).astype(float))
    removed = np.count_nonzero(symmetric_eigen(blocks.products(major, major))[0] >= 1, axis=(1, 2))
    return (minor(residuals) ** 2).sum(axis=1), removed + (minor(sandwich.basis) ** 2).sum(axis=(1, 2))
