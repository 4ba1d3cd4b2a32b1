"""GlobalANCOVA's studentized statistic, for all sets under all draws, as matrix products.

With residuals R and a draw's tested columns T, a set explains ‖RT‖² = ⟨RᵀR, TTᵀ⟩. The statistic divides that by
the same sum over only those pairs of samples that share a unit. The right side costs n²/2 a set, and the left
n·f a gene; the cheaper is used.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gsmixed.ancova.tally import count_max_t, step_down
from gsmixed.arrays import Floats, Indices
from gsmixed.batch.chunks import chunk_length
from gsmixed.batch.kernels import Runner
from gsmixed.batch.namespaces import Array, namespace
from gsmixed.batch.parallel import in_parallel
from gsmixed.batch.profiles import SetProfiles

_GRAM_FLOATS = 2**27
_SPARSE_COST = 12  # of a sparse product's step, in those of a dense one
_FEWEST_DRAWS, _PILOT_DRAWS = 128, 512
_TIE = 2e-5  # relative: products are in single precision


class Resampling(NamedTuple):
    """`columns(start, count, pilot)` is (count, n, f). Pilot draws are random, and not counted."""

    columns: Callable[[int, int, bool], Floats]
    number: int
    observed: Floats  # (n, f)
    units: Indices  # (n,)
    # Were all samples alike, the residuals' covariance would be diag(variances) - fitted fittedᵀ.
    variances: Floats  # (n,)
    fitted: Floats  # (n, c)


class _Sets(NamedTuple):
    """What stays on the device. Pairs of samples are listed with those that share a unit first."""

    pairs: Array  # (2, pairs)
    within: Array  # (sets, pairs within units) the sets' products RᵀR
    between: Array | None  # the same for the other pairs, or else:
    rows: Array | None  # (rows, n)
    pool: Any  # (sets, rows)
    expected: Array  # (pairs within units,) the products, were all samples alike
    variances: Array
    fitted: Array
    threshold: Array  # (sets, 1)


def count_exceeding(profiles: SetProfiles, resampling: Resampling, max_t: bool) -> tuple[Indices, Indices | None]:
    """For each set, in how many draws its statistic is as large as observed; and the same for max-T."""
    runner = Runner()
    sets = _prepare(profiles, resampling, dense=bool(runner.devices))
    with np.errstate(divide="ignore", invalid="ignore"):
        threshold = _statistics(resampling.observed[None], sets).T * (1 - _TIE)
    sets = sets._replace(threshold=threshold)
    widest = max(
        sets.pairs.shape[1], len(threshold), resampling.observed.size, 0 if sets.rows is None else len(sets.rows)
    )
    block = max(chunk_length(widest / 2, runner.floats), _FEWEST_DRAWS)

    def run(kernel: Callable[..., Array], start: int, end: int, pilot: bool = False) -> Array:
        return runner.run(kernel, (resampling.columns(start, min(block, end - start), pilot),), sets)

    # Sets differ in null distribution. Cube roots of χ²-like sums are near normal, so their z-scores compare.
    if max_t:
        moments = np.zeros((2, len(threshold), 1))
        for start in range(0, _PILOT_DRAWS, block):
            roots = np.cbrt(np.nan_to_num(run(_statistics, start, _PILOT_DRAWS, pilot=True).T), dtype=float)
            moments += np.stack([roots, roots**2]).sum(axis=2, keepdims=True) / _PILOT_DRAWS
        spread = np.sqrt((moments[1] - moments[0] ** 2).clip(0))
        spread[~(spread > 1e-4 * moments[0])] = np.inf
        observed = ((np.cbrt(threshold) - moments[0]) / spread)[:, 0]

    def tally(start: int) -> Indices:
        if not max_t:
            return run(_reached, start, resampling.number).view(np.uint8).sum(axis=0, dtype=np.int32)[None]
        drawn = run(_statistics, start, resampling.number).T
        own = np.count_nonzero(~(drawn < threshold), axis=1)
        return np.stack([own, count_max_t((np.cbrt(drawn) - moments[0]) / spread, observed)])

    blocks = in_parallel(tally, range(0, resampling.number, block), "Permuting")
    counts = sum(blocks, np.zeros((1, len(threshold)), np.intp))
    return counts[0], step_down(counts.max(axis=0), observed) if max_t else None


def _prepare(profiles: SetProfiles, resampling: Resampling, dense: bool) -> _Sets:
    (n, f), count, units = resampling.observed.shape, len(profiles.sizes), resampling.units
    first, second = np.nonzero(np.triu(units[:, None] == units))
    twice = np.where(first == second, 1, 2)
    expected = (first == second) * resampling.variances[first] - (
        resampling.fitted[first] * resampling.fitted[second]
    ).sum(1)
    all_pairs, by_gene = n * (n + 1) // 2, profiles.values.size * f + _SPARSE_COST * len(profiles.rows) * profiles.folds
    between = rows = pool = None
    if count * all_pairs <= _GRAM_FLOATS and (dense or (count + _SPARSE_COST * f) * all_pairs <= by_gene):
        first, second = np.hstack([[first, second], np.nonzero(np.triu(units[:, None] != units))])
        products = profiles.each(lambda stack, *_: (stack.mT @ stack)[:, first, second], lambda _: n**2)
        within, between = twice * products[:, : len(twice)], 2 * products[:, len(twice) :]
    else:
        rows, pool = profiles.pooled()
        step = chunk_length(len(rows) / 8)
        parts = [
            pool @ (rows[:, first[at : at + step]] * rows[:, second[at : at + step]])
            for at in range(0, len(first), step)
        ]
        within, pool = twice * np.hstack(parts), pool.toarray() if dense else pool
    arrays = (within, between, rows, pool, twice * expected, resampling.variances, resampling.fitted)
    single = [None if each is None else each.astype(np.float32) for each in arrays]
    return _Sets._make([np.stack([first, second]), *single, np.zeros((count, 1), np.float32)])


def _statistics(columns: Array, sets: _Sets) -> Array:
    """(draws, sets), scaled so that each draw expects 1 were all samples alike."""
    columns, within, between, balance = _products(columns, sets)
    variance = _times(within, sets.within)
    if sets.between is not None:
        return (1 + _times(between, sets.between) / variance) * balance
    explained = sum(_times(sets.rows, column.T) ** 2 for column in columns)
    return (sets.pool @ explained).T / variance * balance


def _reached(columns: Array, sets: _Sets) -> Array:
    """(draws, sets). With the sets' products at hand, one matrix product decides."""
    if sets.between is None:
        return ~(_statistics(columns, sets) < sets.threshold.T)
    xp, (_, within, between, balance) = namespace(columns), _products(columns, sets)
    of_draws = xp.concatenate([between, within, within / balance], axis=1)
    return ~(_times(of_draws, xp.concatenate([sets.between, sets.within, -sets.threshold * sets.within], axis=1)) < 0)


def _products(columns: Array, sets: _Sets) -> tuple[Array, Array, Array, Array]:
    """The (f, n, draws) columns; their (draws, pairs) products within and between units; and the statistic's scale."""
    xp, (first, second), count = namespace(columns), sets.pairs, len(sets.expected)
    columns = xp.asarray(columns.transpose(2, 1, 0), dtype=np.float32, **({"order": "C"} if xp is np else {}))
    products = sum(column[first] * column[second] for column in columns).T
    explained = (sets.variances @ columns**2).sum(0) - ((sets.fitted.T @ columns) ** 2).sum((0, 1))
    return columns, products[:, :count], products[:, count:], (products[:, :count] @ sets.expected / explained)[:, None]


def _times(left: Array, right: Array) -> Array:
    """left rightᵀ. A GPU would round single precision further, unless told not to."""
    xp = namespace(left, right)
    return left @ right.T if xp is np else xp.matmul(left, right.T, precision="highest")
