"""The rows that make up each set, as GlobalANCOVA reads them: stacked by set, or pooled by a sparse product."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array, hstack, kron

from gsmixed.arrays import Floats, Indices
from gsmixed.batch.chunks import CPU_FLOATS, Chunk, gather, padded_chunks
from gsmixed.batch.parallel import in_parallel


def membership_matrix(rows: Indices, sizes: Indices, n_rows: int) -> csr_array:
    """(sets, rows), with a 1 for each member."""
    return csr_array((np.ones(len(rows)), rows, np.r_[0, np.cumsum(sizes)]), shape=(len(sizes), n_rows))


@dataclass(frozen=True)
class SetProfiles:
    values: Floats  # (rows, n)
    rows: Indices  # each set's rows of `values`, one set after another
    sizes: Indices
    centre: bool = False  # take each set about its own mean profile
    folds: int = 1  # each row is this many profiles, side by side

    def pooled(self) -> tuple[Floats, csr_array]:
        """Rows, and the (sets, rows) matrix that sums any of their sums of squares by set."""
        rows, pool = self.values, membership_matrix(self.rows, self.sizes, len(self.values))
        if self.centre:
            means = pool @ rows / np.sqrt(self.sizes)[:, None]
            rows, pool = np.vstack([rows, means]), csr_array(hstack([pool, -eye_array(len(means))]))
        if self.folds > 1:
            rows, pool = rows.reshape(len(rows) * self.folds, -1), csr_array(kron(pool, np.ones((1, self.folds))))
        return rows, pool

    def each(
        self,
        work: Callable[[Floats, NDArray[np.bool_], Indices], Floats],
        floats_per_set: Callable[[int], int] = lambda size: 0,
    ) -> Floats:
        """`work` takes a zero-padded (sets, profiles, n) stack, where its genes are, and the sets' numbers."""

        n = self.values.shape[1]
        chunks = padded_chunks(self.sizes, np.arange(len(self.sizes)), lambda size: size * n + floats_per_set(size))

        def on_chunk(chunk: Chunk) -> Floats:
            stack = gather(self.values, self.rows[chunk.places], chunk.present, self.centre)
            return work(stack.reshape(len(stack), -1, n // self.folds), chunk.present, chunk.sets)

        results = in_parallel(on_chunk, chunks) if len(self.rows) * n > CPU_FLOATS else map(on_chunk, chunks)
        return np.concatenate(list(results))[np.argsort(np.concatenate([chunk.sets for chunk in chunks]))]
