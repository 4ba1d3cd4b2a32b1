"""GlobalANCOVA's explained sums of squares, for all sets under all permutations, as matrix products.

With residuals R and a permutation's orthonormal tested columns T, a set explains ‖RT‖² = ⟨RᵀR, TTᵀ⟩.
The right side costs n²/2 a set, and the left n·f a gene; the cheaper is used.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gsmixed.engine.chunks import Indices
from gsmixed.engine.layout import Floats
from gsmixed.engine.parallel import in_parallel
from gsmixed.engine.profiles import SetProfiles
from gsmixed.engine.tally import count_max_t, step_down

Draw = Callable[[int, int, bool], Floats]  # (start, count, pilot) to (count, n, f) tested columns

TILE_ROWS, BLOCK_DRAWS = 192, 1024
_BLOCK_FLOATS, _GRAM_FLOATS = 2**22, 2**26
_SPARSE_COST = 12  # of a sparse product's step, in those of a dense one
_PILOT_DRAWS = 512
_TIE = 1e-10  # of a set's total sum of squares


def count_exceeding(
    profiles: SetProfiles, nuisance: Floats, draw: Draw, count: int, explained: Floats, total: Floats, max_t: bool
) -> tuple[Indices, Indices | None]:
    """For each set, how many draws explain as much as was observed; and the same for max-T."""
    n, f = draw(0, 1, True).shape[1:]
    sets, pairs = len(profiles.sizes), n * (n + 1) // 2
    by_gene = len(profiles.values) * n * f + _SPARSE_COST * len(profiles.rows)
    use_gram = sets * pairs <= _GRAM_FLOATS and (sets + _SPARSE_COST * f) * pairs <= by_gene
    if use_gram:
        upper = np.triu_indices(n)
        rows, pool = profiles.each(lambda stack, *_: (stack.mT @ stack)[:, *upper], lambda _: n * n), None
    else:
        rows, pool = profiles.pooled()
    widest = max(pairs if use_gram else len(rows), max(n, TILE_ROWS) * f, sets if max_t else 1)
    block = min(BLOCK_DRAWS, max(2 ** int(np.log2(_BLOCK_FLOATS / widest)), 16))
    threshold = explained - _TIE * total
    with jax.enable_x64():
        tiles, thresholds = (jax.device_put(list(_tiled(each))) for each in (rows, threshold[:, None]))
        on_device = jax.device_put(nuisance)

    def prepare(start: int, pilot: bool) -> Array:
        return _directions(draw(start, block, pilot), on_device, use_gram)

    def sums_of_squares(start: int, pilot: bool = False) -> Floats:
        with jax.enable_x64():
            directions = prepare(start, pilot)
            by_row = np.concatenate([_explained(tile, directions) for tile in tiles])[: len(rows)]
        return by_row if pool is None else pool @ by_row

    # Sets differ in null distribution. Cube roots of χ²-like sums are near normal, so their z-scores compare.
    if max_t:
        moments = np.zeros((2, sets, 1))
        for start in range(0, _PILOT_DRAWS, block):
            roots = np.cbrt(sums_of_squares(start, pilot=True)[:, : _PILOT_DRAWS - start])
            moments += np.stack([roots, roots**2]).sum(axis=2, keepdims=True) / _PILOT_DRAWS
        spread = np.sqrt((moments[1] - moments[0] ** 2).clip(0))
        spread[~(spread > 1e-6 * moments[0])] = np.inf
        observed = ((np.cbrt(threshold[:, None]) - moments[0]) / spread)[:, 0]

    def tally(start: int) -> Indices:
        wanted = min(block, count - start)
        if use_gram and not max_t:  # nothing large leaves the device
            with jax.enable_x64():
                directions = prepare(start, False)
                counts = [
                    _exceeding(tile, directions, least, wanted) for tile, least in zip(tiles, thresholds, strict=True)
                ]
            return np.concatenate(counts)[None, :sets]
        draws = sums_of_squares(start)[:, :wanted]
        own = np.count_nonzero(draws >= threshold[:, None], axis=1)
        return np.stack([own, count_max_t((np.cbrt(draws) - moments[0]) / spread, observed)]) if max_t else own[None]

    counts = sum(in_parallel(tally, range(0, count, block)), np.zeros((1, sets), np.intp))
    return counts[0], step_down(counts.max(axis=0), observed) if max_t else None


def _tiled(rows: Floats) -> Floats:
    return np.pad(rows, ((0, -len(rows) % TILE_ROWS), (0, 0))).reshape(-1, TILE_ROWS, rows.shape[1])


@partial(jax.jit, static_argnames="as_projections")
def _directions(columns: Array, nuisance: Array, as_projections: bool) -> Array:
    """(f, n, draws) orthonormal columns beyond the nuisance, or (n (n + 1) / 2, draws) of their projections."""
    columns = columns.transpose(2, 1, 0)
    columns -= nuisance @ (nuisance.T @ columns)

    def orthonormalise(index: Array, columns: Array) -> Array:
        length = jnp.sqrt((columns[index] ** 2).sum(0))
        unit = jnp.where(length > 1e-7, columns[index] / length, 0.0)  # a draw can fall inside the nuisance
        others = columns - (columns * unit).sum(1, keepdims=True) * unit
        return others.at[index].set(unit)

    columns = jax.lax.fori_loop(0, len(columns), orthonormalise, columns)
    if not as_projections:
        return columns
    first, second = np.triu_indices(columns.shape[1])
    return (columns[:, first] * columns[:, second]).sum(0) * np.where(first == second, 1.0, 2.0)[:, None]


@jax.jit
def _explained(rows: Array, directions: Array) -> Array:
    if directions.ndim == 2:
        return rows @ directions
    return jax.lax.scan(
        lambda total, column: (total + (rows @ column) ** 2, None),
        jnp.zeros((len(rows), directions.shape[2])),
        directions,
    )[0]


@jax.jit
def _exceeding(rows: Array, directions: Array, threshold: Array, wanted: Array) -> Array:
    reached = (_explained(rows, directions) >= threshold) & (jnp.arange(directions.shape[-1]) < wanted)
    return reached.sum(1, dtype=jnp.int32)
