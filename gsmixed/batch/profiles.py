"""The rows that make up each set, as GlobalANCOVA reads them: stacked by set, or pooled by a sparse product."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array, hstack

from gsmixed.arrays import Floats, Indices
from gsmixed.batch.chunks import gather, padded_chunks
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

    def pooled(self) -> tuple[Floats, csr_array]:
        """Rows, and the (sets, rows) matrix that sums any of their sums of squares by set."""
        members = membership_matrix(self.rows, self.sizes, len(self.values))
        if not self.centre:
            return self.values, members
        means = members @ self.values / np.sqrt(self.sizes)[:, None]
        return np.vstack([self.values, means]), csr_array(hstack([members, -eye_array(len(means))]))

    def each(
        self,
        work: Callable[[Floats, NDArray[np.bool_], Indices], Floats],
        floats_per_set: Callable[[int], int] = lambda size: 0,
    ) -> Floats:
        """`work` takes a zero-padded (sets, genes, n) stack, where its genes are, and the sets' numbers."""

        n = self.values.shape[1]
        chunks = padded_chunks(self.sizes, np.arange(len(self.sizes)), lambda size: size * n + floats_per_set(size))
        results = in_parallel(
            lambda chunk: work(
                gather(self.values, self.rows[chunk.places], chunk.present, self.centre), chunk.present, chunk.sets
            ),
            chunks,
        )
        return np.concatenate(list(results))[np.argsort(np.concatenate([chunk.sets for chunk in chunks]))]
