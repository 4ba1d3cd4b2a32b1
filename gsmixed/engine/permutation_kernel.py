"""GlobalANCOVA's explained sums of squares, for all sets under all permutations, as matrix products.

With residuals R and a permutation's orthonormal tested columns T, a set explains ‖RT‖² = ⟨RᵀR, TTᵀ⟩.
The right side costs n²/2 a set, and the left n·f a gene; the cheaper is used.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gsmixed.ancova.tally import count_max_t, step_down
from gsmixed.arrays import Floats, Indices
from gsmixed.batch.parallel import in_parallel
from gsmixed.batch.profiles import SetProfiles
from gsmixed.engine.devices import shardings

TILE_ROWS, BLOCK_DRAWS = 192, 2560
_BLOCK_FLOATS, _GRAM_FLOATS = 2**22, 2**26
_SPARSE_COST = 12  # of a sparse product's step, in those of a dense one
_PILOT_DRAWS = 512
_TIE = 1e-10  # of a set's total sum of squares


class Draws(NamedTuple):
    """`columns(start, count, pilot)` is (count, n, c): nuisance columns that are permuted too, then the tested ones."""

    columns: Callable[[int, int, bool], Floats]
    number: int
    tested: int
    nuisance: Floats  # (n, k) orthonormal columns that stay in place


def count_exceeding(
    profiles: SetProfiles, draws: Draws, explained: Floats, total: Floats, max_t: bool
) -> tuple[Indices, Indices | None]:
    """For each set, in how many draws the tested columns explain as large a share as observed; and for max-T."""
    n, c = draws.columns(0, 1, True).shape[1:]
    free = n - draws.nuisance.shape[1]
    sets, pairs = len(profiles.sizes), free * (free + 1) // 2
    by_gene = len(profiles.values) * n * c + _SPARSE_COST * len(profiles.rows)
    use_gram = sets * pairs <= _GRAM_FLOATS and (sets + _SPARSE_COST * c) * pairs <= by_gene
    basis = draws.nuisance
    if use_gram:  # in coordinates of what the nuisance leaves, of which there are fewer
        basis, (first, second) = np.linalg.qr(basis, mode="complete").Q[:, -free:], np.triu_indices(free)
        rotated = replace(profiles, values=profiles.values @ basis)
        rows, pool = rotated.each(lambda stack, *_: (stack.mT @ stack)[:, first, second], lambda _: free**2), None
    else:
        rows, pool = profiles.pooled()
    widest = max(pairs if use_gram else len(rows), n * c, sets if max_t else 1)
    block = min(
        BLOCK_DRAWS if draws.number > 2 * BLOCK_DRAWS else BLOCK_DRAWS // 5,
        max(2 ** int(np.log2(_BLOCK_FLOATS / widest)), 16),
    )
    total, threshold = total[:, None], (explained / total - _TIE)[:, None]
    with jax.enable_x64():
        split, whole = shardings(TILE_ROWS)
        tiles = jax.device_put(list(_tiled(rows if pool is not None else rows / total)), split)
        thresholds, on_device = jax.device_put(list(_tiled(threshold)), split), jax.device_put(basis, whole)

    def prepare(start: int, pilot: bool) -> list[Array]:
        return list(_directions(draws.columns(start, block, pilot), on_device, draws.tested, use_gram))

    def shares(start: int, pilot: bool = False) -> Floats:
        with jax.enable_x64():
            parts = [[_explained(tile, part) for tile in tiles] for part in prepare(start, pilot)]
        by_row = (np.concatenate(part)[: len(rows)] for part in parts)
        share, *lost = (part if pool is None else pool @ part / total for part in by_row)
        return np.asarray(share / np.maximum(1 - lost[0], _TIE) if lost else share)

    # Sets differ in null distribution. Cube roots of χ²-like sums are near normal, so their z-scores compare.
    if max_t:
        moments = np.zeros((2, sets, 1))
        for start in range(0, _PILOT_DRAWS, block):
            roots = np.cbrt(shares(start, pilot=True)[:, : _PILOT_DRAWS - start])
            moments += np.stack([roots, roots**2]).sum(axis=2, keepdims=True) / _PILOT_DRAWS
        spread = np.sqrt((moments[1] - moments[0] ** 2).clip(0))
        spread[~(spread > 1e-6 * moments[0])] = np.inf
        observed = ((np.cbrt(threshold) - moments[0]) / spread)[:, 0]

    def tally(start: int) -> Indices:
        wanted = min(block, draws.number - start)
        if use_gram and not max_t:  # nothing large leaves the device
            with jax.enable_x64():
                parts = prepare(start, False)
                counts = [_exceeding(tile, parts, least, wanted) for tile, least in zip(tiles, thresholds, strict=True)]
            return np.concatenate(counts)[None, :sets]
        drawn = shares(start)[:, :wanted]
        own = np.count_nonzero(drawn >= threshold, axis=1)
        return np.stack([own, count_max_t((np.cbrt(drawn) - moments[0]) / spread, observed)]) if max_t else own[None]

    counts = sum(in_parallel(tally, range(0, draws.number, block)), np.zeros((1, sets), np.intp))
    return counts[0], step_down(counts.max(axis=0), observed) if max_t else None


def _tiled(rows: Floats) -> Floats:
    return np.pad(rows, ((0, -len(rows) % TILE_ROWS), (0, 0))).reshape(-1, TILE_ROWS, rows.shape[1])


@partial(jax.jit, static_argnames=("tested", "as_projections"))
def _directions(columns: Array, basis: Array, tested: int, as_projections: bool) -> list[Array]:
    """For the tested columns, and then any others: (c, n, draws) orthonormal ones, or their (pairs, draws) products.

    `basis` spans the nuisance or, for products, all else.
    """
    columns = columns.transpose(2, 1, 0)
    columns = basis.T @ columns if as_projections else columns - basis @ (basis.T @ columns)

    def orthonormalise(index: Array, columns: Array) -> Array:
        length = jnp.sqrt((columns[index] ** 2).sum(0))
        unit = jnp.where(length > 1e-7, columns[index] / length, 0.0)  # a draw can fall inside the nuisance
        others = columns - (columns * unit).sum(1, keepdims=True) * unit
        return others.at[index].set(unit)

    columns = jax.lax.fori_loop(0, len(columns), orthonormalise, columns)
    parts = [part for part in (columns[-tested:], columns[:-tested]) if len(part)]
    if not as_projections:
        return parts
    first, second = np.triu_indices(columns.shape[1])
    return [(part[:, first] * part[:, second]).sum(0) * np.where(first == second, 1.0, 2.0)[:, None] for part in parts]


@jax.jit
def _explained(rows: Array, directions: Array) -> Array:
    if directions.ndim == 2:
        return rows @ directions
    first = (rows @ directions[0]) ** 2
    return jax.lax.scan(lambda total, column: (total + (rows @ column) ** 2, None), first, directions[1:])[0]


@jax.jit
def _exceeding(rows: Array, parts: list[Array], threshold: Array, wanted: Array) -> Array:
    share, *lost = (_explained(rows, part) for part in parts)
    reached = share >= (threshold * jnp.maximum(1 - lost[0], _TIE) if lost else threshold)
    return (reached & (jnp.arange(share.shape[1]) < wanted)).sum(1, dtype=jnp.int32)
