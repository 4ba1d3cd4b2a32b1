"""The one rule for how much work goes into a chunk, and chunks of sets of like size."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsmixed.arrays import Floats, Indices

# In a chunk's largest array. On the CPU, chunks should stay in the cache.
CPU_FLOATS, ACCELERATOR_FLOATS = 2**19, 2**26
_SIZE_RATIO = 1.1  # of a chunk's largest set to its smallest
_LIGHT = 2**12  # floats of padding that cost less than another chunk

# glibc keeps freed memory up to twice the largest block that it has freed (mallopt(3)). After this one, which is never
# touched, each chunk reuses the pages of the last instead of faulting in new ones.
np.empty(4 * CPU_FLOATS)


class Chunk(NamedTuple):
    sets: Indices
    places: Indices  # (sets, largest size) in the list of all sets' genes, one set after another
    present: NDArray[np.bool_]  # false in the padding


def chunk_length(floats_per_problem: float, floats: int = CPU_FLOATS) -> int:
    return max(int(floats / max(floats_per_problem, 1)), 1)


def even_slices(count: int, floats_per_problem: float, floats: int = CPU_FLOATS) -> list[slice]:
    """As few as the budget allows, and of one length as far as they can be."""
    step = ceil(count / ceil(count / chunk_length(floats_per_problem, floats)))
    return [slice(start, start + step) for start in range(0, count, step)]


def padded_chunks(
    sizes: Indices, chosen: Indices, floats_per_set: Callable[[int], float], floats: int = CPU_FLOATS
) -> list[Chunk]:
    """The chosen sets, largest first, each chunk padded to its largest."""
    offsets = np.cumsum(sizes) - sizes
    order = chosen[np.argsort(-sizes[chosen], kind="stable")]
    chunks = []
    while len(order):
        size = int(sizes[order[0]])
        sets = order[: chunk_length(floats_per_set(size), floats)]
        padding = np.cumsum(1 - sizes[sets] / size) * floats_per_set(size)
        sets = sets[(sizes[sets] * _SIZE_RATIO >= size) | (padding < _LIGHT)]
        present = np.arange(size) < sizes[sets, None]
        chunks.append(Chunk(sets, offsets[sets, None] + np.arange(size) * present, present))
        order = order[len(sets) :]
    return chunks


def gather(values: Floats, rows: Indices, present: NDArray[np.bool_], centre: bool = False) -> Floats:
    """The sets' rows of `values`, zero in the padding. `centre` subtracts each set's mean."""
    members = values.take(rows, axis=0)
    if centre:
        members -= (present / present.sum(axis=1, keepdims=True))[:, None] @ members
    members[~present] = 0
    return members
