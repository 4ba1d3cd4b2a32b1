"""Array types, and the one rule for what counts as a new direction."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

RANK_TOLERANCE = 1e-9


def new_directions(basis: Floats, columns: Floats) -> Floats:
    """An orthonormal basis of what `columns` add to the span of the orthonormal `basis`."""
    lengths = np.linalg.norm(columns, axis=0)
    remainder = columns / np.where(lengths > 0, lengths, 1)
    for _ in range(2):  # once leaves rounding errors along the basis
        remainder = remainder - basis @ (basis.T @ remainder)
    directions, singular_values, _ = np.linalg.svd(remainder, full_matrices=False)
    return directions[:, singular_values > RANK_TOLERANCE]
