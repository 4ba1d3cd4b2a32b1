"""Splits sets into chunks of like size, each padded to its largest set."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsmixed.arrays import Floats, Indices


class Chunk(NamedTuple):
    sets: Indices
    places: Indices  # (sets, largest size) in the list of all sets' genes, one set after another
    present: NDArray[np.bool_]  # false in the padding


def padded_chunks(
    sizes: Indices, chosen: Indices, capacity: Callable[[int], int], padded: Callable[[int], int] = int
) -> list[Chunk]:
    """`capacity` says how many sets of a size fit in a chunk. With `padded`, a chunk has one padded size."""
    offsets = np.cumsum(sizes) - sizes
    order = chosen[np.argsort(-sizes[chosen], kind="stable")]  # the longest work first
    chunks = []
    while len(order):
        size = padded(sizes[order[0]])
        sets = order[: max(capacity(size), 1)]
        if padded is not int:
            sets = sets[[padded(each) == size for each in sizes[sets]]]
        present = np.arange(size) < sizes[sets, None]
        chunks.append(Chunk(sets, offsets[sets, None] + np.arange(size) * present, present))
        order = order[len(sets) :]
    return chunks


def gather(values: Floats, rows: Indices, present: NDArray[np.bool_], centre: bool = False) -> tuple[Floats, Floats]:
    """The sets' rows of `values`, zero in the padding, and their mean, which `centre` subtracts."""
    members = values.reshape(len(values), values[0].size).take(rows, axis=0)
    mean = (present / present.sum(axis=1, keepdims=True))[:, None] @ members
    if centre:
        members -= mean
    members[~present] = 0
    return members.reshape(rows.shape + values.shape[1:]), mean.reshape(len(rows), *values.shape[1:])


def chunk_length(floats_per_problem: float) -> int:
    return max(int(2**19 / floats_per_problem), 1)
