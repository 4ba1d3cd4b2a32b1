"""GlobalANCOVA's studentized statistic, for all sets under all draws, as matrix products.

With residuals R and a draw's orthonormal tested columns T, a set explains ‖RT‖² = ⟨RᵀR, TTᵀ⟩. The statistic divides
that by its sandwich variance ⟨RᵀR, M D M⟩, where M = I - TTᵀ, and D keeps those entries of TTᵀ whose samples share a
unit. With C = DT - T TᵀDT / 2, M D M is D - TCᵀ - CTᵀ. The products RᵀR cost n²/2 a set, and RT costs n·f a gene;
the cheaper is used.
"""

from collections.abc import Callable
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from gsmixed.ancova.tally import count_max_t, step_down
from gsmixed.arrays import Floats, Indices
from gsmixed.batch.chunks import chunk_length, even_slices
from gsmixed.batch.kernels import Runner
from gsmixed.batch.namespaces import Array, namespace
from gsmixed.batch.parallel import in_parallel, whole_rounds
from gsmixed.batch.profiles import SetProfiles

_GRAM_FLOATS = 2**27
_PRODUCT_FLOATS = 2**21  # a matrix product needs no help to stay in the cache
_SPARSE_COST = 12  # of a sparse product's step, in those of a dense one
_FEWEST_DRAWS, _PILOT_DRAWS = 128, 512
_TIE = 2e-5  # relative: products are in single precision


class Resampling(NamedTuple):
    """`columns(start, count, pilot)` is (count, n, f). Pilot draws are random, and not counted."""

    columns: Callable[[int, int, bool], Floats]
    number: int
    observed: Floats  # (n, f)
    units: Indices | None  # (n,); without them, the statistic is the plain F, whose D is I
    # Were all samples alike, the residuals' covariance would be diag(variances) - fitted fittedᵀ.
    variances: Floats  # (n,)
    fitted: Floats  # (n, c)


class _Sets(NamedTuple):
    """What stays on the device. Pairs of samples are listed with those that share a unit first."""

    pairs: Array  # (2, pairs)
    same_unit: Array | None  # (n, n), unless each sample is a unit
    plain: Array | None  # for the plain F: (n, 1) the diagonal of D
    products: Array  # (sets, pairs) RᵀR: for all pairs or, beside `rows`, for those within units
    rows: Array | None  # (rows, n)
    pool: Any  # (sets, rows)
    expected: Array  # (pairs within units,) the products, were all samples alike
    variances: Array
    fitted: Array
    threshold: Array  # (sets, 1)


class _Draws(NamedTuple):
    tested: Array  # (f, n, draws) T
    correction: Array  # C
    within: Array  # (pairs within units, draws) D
    balance: Array  # (draws,) makes the statistic expect 1, were all samples alike


def count_exceeding(
    profiles: SetProfiles, resampling: Resampling, max_t: bool, least: Floats | None = None
) -> tuple[Indices, Indices | None]:
    """For each set, in how many draws its statistic is as large as observed; and the same for max-T.

    Max-T takes no set as more extreme than its p-value in `least` says.
    """
    runner = Runner()
    sets = _prepare(profiles, resampling, dense=bool(runner.devices))
    with np.errstate(divide="ignore", invalid="ignore"):
        threshold = _threshold(_statistics(resampling.observed[None], sets).T)
    sets = sets._replace(threshold=threshold)
    widest = max(
        sets.pairs.shape[1], len(threshold), resampling.observed.size, 0 if sets.rows is None else len(sets.rows)
    )
    blocks = ceil(resampling.number / max(chunk_length(widest / 2, max(runner.floats, _PRODUCT_FLOATS)), _FEWEST_DRAWS))
    block = ceil(resampling.number / whole_rounds(blocks))

    def columns_from(start: int, end: int, pilot: bool = False) -> Floats:
        return resampling.columns(start, min(block, end - start), pilot)

    # Sets differ in null distribution. Cube roots of χ²-like sums are near normal, so their z-scores compare.
    if max_t:
        pilots = (columns_from(start, _PILOT_DRAWS, pilot=True) for start in range(0, _PILOT_DRAWS, block))
        pilot = [runner.run(_statistics, (columns,), sets) for columns in pilots]
        roots = np.cbrt(np.nan_to_num(np.vstack(pilot).T, posinf=0), dtype=float)
        centre, spread = roots.mean(axis=1, keepdims=True), roots.std(axis=1, keepdims=True)
        spread[~(spread > 1e-4 * centre)] = np.inf
        observed = ((np.cbrt(threshold) - centre) / spread)[:, 0]
        if least is not None:
            heaviness = np.quantile((roots - centre) / spread, 0.995) / ndtri(0.995)
            observed = np.minimum(observed, -max(heaviness, 1) * ndtri(least))

    def tally(start: int) -> Indices:
        columns = columns_from(start, resampling.number)
        if not max_t:
            return np.asarray(runner.run(_count_reached, (columns, np.array([len(columns)])), sets))
        drawn = runner.run(_statistics, (columns,), sets).T
        own = np.count_nonzero(~(drawn < threshold), axis=1)
        return np.stack([own, count_max_t((np.cbrt(drawn) - centre) / spread, observed)])

    tallies = in_parallel(tally, range(0, resampling.number, block), "Permuting")
    counts = sum(tallies, np.zeros((1, len(threshold)), np.intp))
    return counts[0], step_down(counts.max(axis=0), observed) if max_t else None


def _threshold(observed: Floats) -> Floats:
    """Just below the observed statistic. Single precision loses the variance of a set that is fitted almost exactly."""
    return (1 - _TIE) / (np.maximum(1 / observed, 0) + _TIE)


def _prepare(profiles: SetProfiles, resampling: Resampling, dense: bool) -> _Sets:
    (n, f), count, units = resampling.observed.shape, len(profiles.sizes), resampling.units
    plain, units = (np.ones((n, 1)), np.arange(n)) if units is None else (None, units)
    variances, fitted, same_unit = resampling.variances, resampling.fitted, units[:, None] == units
    first, second = np.nonzero(np.triu(same_unit))
    expected = np.where(first == second, variances[first], 0) - (fitted[first] * fitted[second]).sum(axis=1)
    expected *= np.where(first == second, 1, 2)
    all_pairs, by_gene = n * (n + 1) // 2, profiles.values.size * f + _SPARSE_COST * len(profiles.rows) * profiles.folds
    rows: Array = None
    pool: Any = None
    if count * all_pairs <= _GRAM_FLOATS and (dense or (count + _SPARSE_COST * f) * all_pairs <= by_gene):
        first, second = np.hstack([[first, second], np.nonzero(np.triu(~same_unit))])
        products = profiles.each(lambda stack, *_: (stack.mT @ stack)[:, first, second], lambda _: n**2)
    else:
        rows, pool = profiles.pooled()
        parts = even_slices(len(first), len(rows) / 8)
        products = np.hstack([pool @ (rows[:, first[part]] * rows[:, second[part]]) for part in parts])
        pool = pool.toarray() if dense else pool
    products *= np.where(first == second, 1, 2)
    arrays = (same_unit if len(expected) > n else None, plain, products, rows, pool, expected, variances, fitted)
    single = [None if each is None else each.astype(np.float32) for each in arrays]
    return _Sets._make([np.stack([first, second]), *single, np.zeros((count, 1), np.float32)])


def _statistics(columns: Array, sets: _Sets) -> Array:
    """(draws, sets)"""
    draws = _draws(columns, sets)
    if sets.rows is None:
        explained, variance = (_times(sets.products, form) for form in _forms(draws, sets))
        return (explained / variance).T
    explained = corrected = 0
    for tested, correction in zip(draws.tested, draws.correction, strict=True):
        estimates = _times(sets.rows, tested)
        explained, corrected = explained + estimates**2, corrected + estimates * _times(sets.rows, correction)
    variance = _times(sets.products, draws.within) - 2 * (sets.pool @ corrected)
    return (sets.pool @ explained / variance * draws.balance).T


def _count_reached(columns: Array, count: Array, sets: _Sets) -> Array:
    """(1, sets), so that little leaves the device. Draws beyond `count` are padding, and repeat the last."""
    reached = _reached(columns, sets).view(np.uint8)
    return reached.sum(0, dtype=np.min_scalar_type(len(columns)))[None] - (len(columns) - count) * reached[-1]


def _reached(columns: Array, sets: _Sets) -> Array:
    """(draws, sets). With the sets' products at hand, one matrix product decides."""
    if sets.rows is not None:
        return ~(_statistics(columns, sets) < sets.threshold.T)
    xp, forms = namespace(columns), _forms(_draws(columns, sets), sets)
    weighed = xp.concatenate([sets.products, -sets.threshold * sets.products], axis=1)
    return ~(_times(xp.concatenate(forms).T, weighed.T) < 0)


def _draws(columns: Array, sets: _Sets) -> _Draws:
    xp, (first, second) = namespace(columns), sets.pairs[:, : len(sets.expected)]
    units: list[Array] = []
    for column in xp.stack(list(columns.transpose(2, 1, 0))).astype(np.float32):  # Gram and Schmidt's method
        for earlier in units:
            column -= (column * earlier).sum(0) * earlier
        length = xp.sqrt((column**2).sum(0))
        units.append(xp.where(length > 1e-4, column / length, 0))  # a draw can fall inside the nuisance
    tested = xp.stack(units)
    if sets.plain is not None:
        diagonal = xp.broadcast_to(sets.plain, tested.shape[1:])
        return _Draws(tested, tested / 2, diagonal, diagonal[0])
    if sets.same_unit is None:
        spread = tested * (tested**2).sum(0)
    else:
        spread = xp.stack([(tested * _times(sets.same_unit, tested * column)).sum(0) for column in tested])
    correction = spread - xp.stack([(tested * (tested * column).sum(1, keepdims=True)).sum(0) for column in spread]) / 2
    within = sum(column[first] * column[second] for column in tested)

    def expected_with(other: Array) -> Array:
        in_fit = _times(sets.fitted.T, tested) * _times(sets.fitted.T, other)
        return (sets.variances[:, None] * tested * other).sum((0, 1)) - in_fit.sum((0, 1))

    variance = _times(sets.expected, within) - 2 * expected_with(correction)
    return _Draws(tested, correction, within, variance / expected_with(tested))


def _forms(draws: _Draws, sets: _Sets) -> tuple[Array, Array]:
    """(pairs, draws) TTᵀ, and M D M over the balance."""
    xp, (first, second), count = namespace(draws.balance), sets.pairs, len(draws.within)
    explained: Array = 0
    corrected: Array = 0
    for tested, correction in zip(draws.tested, draws.correction, strict=True):
        left, right = tested[first], tested[second]
        explained, corrected = (
            explained + left * right,
            corrected + left * correction[second] + right * correction[first],
        )
    return explained, xp.concatenate([draws.within - corrected[:count], -corrected[count:]]) / draws.balance


def _times(left: Array, right: Array) -> Array:
    """A GPU would round single precision further, unless told not to."""
    xp = namespace(left, right)
    return left @ right if xp is np else xp.matmul(left, right, precision="highest")
