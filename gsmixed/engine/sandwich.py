"""The variance of an estimate, measured from how much independent units disagree about it.

This is the CR2 sandwich of Bell and McCaffrey (2002), with their degrees of freedom. docs/tests.md derives it.
Arrays have a leading axis of B working models, which is 1 where all responses share one.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gsmixed.arrays import Floats, Indices
from gsmixed.batch.chunks import even_slices

_RIDGE = 1e-11  # leaves a column that the observed cells cannot support with no direction of its own
_EXACT_FIT = 1e-5  # 1 - leverage, below which a residual says nothing
_TOLERATED_BIAS, _TOLERATED_DF = 1.1, 1.25  # factors by which the working model may flatter
_MISSED = 3.0  # df that are taken to lie all in one direction
_MINOR_INFLUENCE = 0.25  # of the typical one


class Replication(NamedTuple):
    """Which observations belong together, and a working covariance, on which only efficiency depends."""

    units: Indices  # (n,) codes of the independent units
    within: Floats  # (B, n, b): a unit's observations have covariance I + within withinᵀ
    crossed: Floats  # (B, n, s) effects of variance 1 that several units share
    crossed_units: Indices  # (s,) codes of their levels, each of which is one more unit

    @classmethod
    def independent(cls, n: int) -> "Replication":
        return cls(np.arange(n), np.zeros((1, n, 0)), np.zeros((1, n, 0)), np.zeros(0, np.intp))


class Moments(NamedTuple):
    """Of the sandwich of f estimates, under the working model. A matrix's *concentration* is tr V² / (tr V)²."""

    share: Floats  # the expected trace over the true one; below 1 only if some unit is fitted exactly
    df: Floats  # Satterthwaite's, of the trace
    concentration: Floats  # of the true covariance
    apparent_concentration: Floats  # expected of the sandwich, which noise makes look more uneven


class Blocks:
    """The rows of each unit. Units of one size are handled together."""

    def __init__(self, units: Indices) -> None:
        sizes = np.bincount(units)
        order = np.lexsort((units, sizes[units]))
        ordered_sizes = sizes[units[order]]
        self.rows = [order[ordered_sizes == size].reshape(-1, size) for size in np.unique(ordered_sizes)]

    def products(self, left: Floats, right: Floats) -> Floats:
        """(B, units, l, r): leftᵀ right over each unit's rows, from (B, n, l) and (B, n, r)."""
        return np.concatenate([_product(left[:, rows].mT, right[:, rows]) for rows in self.rows], axis=1)

    def spread(self, columns: Floats, matrix: Floats) -> Floats:
        """Each unit's rows of `matrix` times A Aᵀ, for its rows A of `columns`."""
        result = np.empty((len(columns), *matrix.shape[1:]))
        for rows in self.rows:
            own = columns[:, rows]
            result[:, rows] = _product(own, _product(own.mT, matrix[:, rows]))
        return result

    def function(self, columns: Floats, of: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
        """What multiplies each unit's rows by of(A Aᵀ), for its rows A of `columns`. of(0) must be 1."""
        parts = []
        for rows in self.rows if columns.shape[2] else ():
            own = columns[:, rows]
            if own.shape[2] < own.shape[3]:
                values, vectors = _eigh(own @ own.mT)
                parts.append((rows, vectors, of(values) - 1))
            else:
                values, vectors = _eigh(own.mT @ own)
                parts.append((rows, _product(own, vectors), (of(values) - 1) / np.maximum(values, 1e-14)))

        def apply(matrix: Floats) -> Floats:
            result = np.array(np.broadcast_to(matrix, (max(len(matrix), len(columns)), *matrix.shape[1:])), order="C")
            for rows, vectors, changes in parts:
                result[:, rows] += _product(vectors, changes[..., None] * _product(vectors.mT, matrix[:, rows]))
            return result

        return apply


class Sandwich:
    """Least squares under the working model, in coordinates where its errors are independent.

    A crossed effect is a further column, with a further row that pulls it toward 0. `basis` (B, rows, c) is
    orthonormal, and its last columns span what the last of `columns` add to all others.
    """

    def __init__(self, columns: Floats, replication: Replication, weights: Floats | None = None) -> None:
        units, within, crossed, crossed_units = replication
        self._roots = np.ones((1, len(units), 1)) if weights is None else np.sqrt(weights)[..., None]
        self._levels = self._roots * within
        self._decorrelate = Blocks(units).function(self._levels, lambda values: (1 + values) ** -0.5)
        self._n_crossed = len(crossed_units)
        self.units = np.concatenate([units, units.max() + 1 + crossed_units])
        self.blocks = Blocks(self.units)
        count = max(len(crossed), len(columns) if columns.ndim == 3 else 1)
        sides = [np.broadcast_to(side, (count, *side.shape[-2:])) for side in (crossed, columns)]
        design = self.whiten(np.concatenate(sides, axis=2))
        design[:, len(units) :, : self._n_crossed] = np.eye(self._n_crossed)
        gram = design.mT @ design
        size = np.maximum(np.einsum("bii->bi", gram), 1e-6 * np.einsum("bii->b", gram)[:, None] + 1e-300)
        self.factor = np.linalg.cholesky(gram + _RIDGE * size[:, None] * np.eye(gram.shape[1]))
        self.inverse_factor = np.linalg.inv(self.factor)
        self.basis = design @ self.inverse_factor.mT

    def whiten(self, values: Floats) -> Floats:
        """(B, n, r) to (B, rows, r)."""
        whitened = self._decorrelate(self._roots * values)
        return np.pad(whitened, ((0, 0), (0, self._n_crossed), (0, 0))) if self._n_crossed else whitened

    def regress(self, values: Floats) -> tuple[Floats, Floats]:
        """The coefficients (B, c, r) of `basis`, and the whitened residuals (B, rows, r)."""
        whitened = self.whiten(values)
        coefficients = self.basis.mT @ whitened
        whitened -= self.basis @ coefficients
        return coefficients, whitened

    def estimating(self, contrasts: Floats) -> Floats:
        """(B, c, f) directions whose coefficients estimate the (f, p) `contrasts` of the columns' coefficients."""
        return self.inverse_factor[:, :, self._n_crossed :] @ contrasts.T

    def white_noise(self, directions: Floats) -> float:
        """The summed variance of the coefficients of `directions`, were all errors independent, of variance 1."""
        return float((self._decorrelate((self.basis @ directions)[:, : self._levels.shape[1]]) ** 2).sum())

    @cached_property
    def adjusted_basis(self) -> Floats:
        """Each unit's rows of `basis`, inflated for the share of its errors that the fit takes away."""

        def inflation(leverage: Floats) -> Floats:
            return np.where(1 - leverage > _EXACT_FIT, np.maximum(1 - leverage, _EXACT_FIT) ** -0.5, 0)

        return self.blocks.function(self.basis, inflation)(self.basis)

    def unit_scores(self, directions: Floats, residuals: Floats) -> Floats:
        """(B, units, f, r): each unit's pull on the coefficients of `directions`. Their squares sum to the variance."""
        return self.blocks.products(self.adjusted_basis @ directions, residuals)

    def remainder(self, directions: Floats) -> tuple[Callable[[Floats], Floats], float]:
        """What sums the squares of the part of (r, rows) residuals that the sandwich hardly uses; and their df.

        The units' own levels are no part of it. For one shared working model.
        """
        influence = self.adjusted_basis @ directions
        squares = self.blocks.products(influence, influence)
        least = _MINOR_INFLUENCE * (squares**2).sum() / np.einsum("bkff->", squares)
        levels = np.sqrt(1e6 * least) * np.pad(self._levels, ((0, 0), (0, self._n_crossed), (0, 0)))
        major = np.concatenate([influence, levels], axis=2)
        minor = self.blocks.function(major, lambda values: 1.0 * (values < least))
        left, singular_values, _ = np.linalg.svd(minor(self.basis)[0], full_matrices=False)
        fitted = left[:, singular_values > 1e-6]
        df = len(left) - np.count_nonzero(_eigh(self.blocks.products(major, major))[0] >= least) - fitted.shape[1]

        def sums_of_squares(residuals: Floats) -> Floats:
            if df <= 0:
                return np.zeros(len(residuals))
            sums = []
            for rows in even_slices(len(residuals), len(left)):
                kept = minor(residuals[rows].T[None])[0]
                sums.append(np.einsum("ir,ir->r", kept, kept) - ((fitted.T @ kept) ** 2).sum(axis=0))
            return np.concatenate(sums).clip(0)

        return sums_of_squares, float(df)

    def score_covariances(self, directions: Floats, variances: Floats | None = None) -> "ScoreCovariances":
        """Under the working model. `variances` (rows,) are those of the whitened errors, if they differ."""
        return self._covariances(directions, None if variances is None else lambda rows: variances[:, None] * rows)

    def moments(self, directions: Floats, variances: Floats | None = None) -> Moments:
        """Those under the working model, or worse if the units' own responses would make them much worse.

        A subject that dominates the estimate hides its own response in it, whatever its precision.
        """
        moments = self.score_covariances(directions, variances).moments()
        if self.blocks.rows[-1].shape[1] == 1:
            return moments
        tested = self.basis @ directions
        responding = self._covariances(directions, lambda rows: self.blocks.spread(tested, rows)).moments()
        return moments._replace(
            share=np.minimum(moments.share, _TOLERATED_BIAS * np.nan_to_num(responding.share, nan=1e-4)),
            df=np.fmin(moments.df, _TOLERATED_DF * responding.df * responding.concentration / moments.concentration),
        )

    def _covariances(self, directions: Floats, noise: Callable[[Floats], Floats] | None) -> "ScoreCovariances":
        """`noise` multiplies by the errors' covariance, which is I without it."""
        influence, tested = self.adjusted_basis @ directions, self.basis @ directions
        fitted = self.blocks.products(self.basis, influence)
        if noise is None:
            return ScoreCovariances(tested.mT @ tested, self.blocks.products(influence, influence), fitted, fitted)
        noisy = noise(influence)
        half = self.blocks.products(self.basis, noisy) - (self.basis.mT @ noise(self.basis))[:, None] @ fitted / 2
        return ScoreCovariances(
            tested.mT @ noise(tested),
            self.blocks.products(influence, noisy),
            np.concatenate([fitted, half], axis=2),
            np.concatenate([half, fitted], axis=2),
        )

    def error_variances(self, mean_squares: Floats) -> Floats:
        """(rows,) variances that explain the residuals' `mean_squares`, for one shared working model."""
        basis = self.basis[0]
        leverage = (basis**2).sum(axis=1)
        variances = np.ones(len(basis))
        for _ in range(4):  # a noisy row leaks into its neighbours' residuals
            expected = variances * (1 - 2 * leverage) + ((basis @ (basis.T * variances @ basis)) * basis).sum(axis=1)
            variances *= np.where(1 - leverage > _EXACT_FIT, mean_squares / np.maximum(expected, 1e-300), 1)
        return variances


class ScoreCovariances(NamedTuple):
    """The scores of units s and t have covariance -left[s]ᵀ right[t], and own[s] more if s is t."""

    true: Floats  # (B, f, f) that of the estimates
    own: Floats  # (B, units, f, f)
    left: Floats  # (B, units, width, f)
    right: Floats

    def traces(self) -> tuple[Floats, Floats]:
        """(B, units) the trace of each unit's covariance, and (B,) the summed squared traces between units."""
        count, units, width, f = self.left.shape
        left, right = (side.reshape(count, units, width * f) for side in (self.left, self.right))
        lost = np.einsum("bki,bki->bk", left, right)
        return np.einsum("bkff->bk", self.own) - lost, squared_norm(left, right) - (lost**2).sum(axis=1)

    def moments(self) -> Moments:
        true, own, left, right = self
        (count, units, width, f), lost = left.shape, left.mT @ right
        expected = (own - lost).sum(axis=1)
        trace, true_trace = np.einsum("bff->b", expected), np.einsum("bff->b", true)
        by_estimate = [side.mT.reshape(count, units * f, width) for side in (left, right)]
        traces = squares = (own * (own - 2 * lost)).sum(axis=(1, 2, 3)) + squared_norm(*by_estimate)
        if f > 1:
            within, between = self.traces()
            traces = (within**2).sum(axis=1) + between
        with np.errstate(divide="ignore", invalid="ignore"):
            apparent = (expected**2).sum(axis=(1, 2)) + traces + np.minimum(traces, squares)
            share = np.where(trace > 1e-4 * true_trace, trace / true_trace, np.nan)
            df = np.maximum(trace**2 / squares, 1)
            return Moments(share, df, concentration(true), apparent / (trace**2 + 2 * squares))


def concentration(covariance: Floats) -> Floats:
    """tr V² / (tr V)² of (..., f, f) matrices: 1 / f if all directions vary alike, and 1 if only one does."""
    trace = np.einsum("...ff->...", covariance)
    return np.asarray((covariance**2).sum(axis=(-2, -1)) / np.maximum(trace**2, 1e-300))


def unevenness(covariance: Floats, apparent: Floats) -> Floats:
    """How far a measured covariance's concentration lies from what noise alone gives, 0, toward 1."""
    room = 1 - apparent
    return np.where(room > 0.02, (concentration(covariance) - apparent) / np.maximum(room, 0.02), 1)


def own_box_df(moments: Moments, covariance: Floats) -> tuple[Floats, Floats]:
    """`box_df` from one measured covariance alone. Few units can miss its leading direction, so it errs upward."""
    uneven = unevenness(covariance, moments.apparent_concentration).clip(0, 1)
    return box_df(moments, uneven + (1 - uneven) * _MISSED / (moments.df + _MISSED))


def box_df(moments: Moments, uneven: Floats) -> tuple[Floats, Floats]:
    """Box's df of a sum of squared estimates, and those of the sandwich's trace."""
    found = moments.concentration + (1 - moments.concentration) * uneven.clip(0, 1)
    return 1 / found, np.maximum(moments.df * moments.concentration / found, 1)


def squared_norm(left: Floats, right: Floats) -> Floats:
    """Of left rightᵀ, by the smaller product."""
    if left.shape[1] <= left.shape[2]:
        return np.asarray(((left @ right.mT) ** 2).sum(axis=(1, 2)))
    gram = left.mT @ left
    return np.asarray((gram * (gram if right is left else right.mT @ right)).sum(axis=(1, 2)))


def _product(left: Floats, right: Floats) -> Floats:
    return left * right if left.shape[-1] == 1 else left @ right


def _eigh(matrices: Floats) -> tuple[Floats, Floats]:
    if matrices.shape[-1] == 1:
        return matrices[..., 0], np.ones_like(matrices)
    values, vectors = np.linalg.eigh(matrices)
    return values.clip(0), vectors
