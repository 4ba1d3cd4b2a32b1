"""Gene-wise least squares on one design, each gene with its own weights. A missing cell has weight 0."""

from typing import NamedTuple

import numpy as np

from gsmixed.arrays import Floats

_CHUNK_FLOATS = 2**22


class GeneFits(NamedTuple):
    fitted: Floats  # (genes, n), in missing cells too
    residuals: Floats  # times the root of their weight
    leverage: Floats

    @property
    def rss(self) -> Floats:
        return np.asarray(np.einsum("gi,gi->g", self.residuals, self.residuals))

    @property
    def rank(self) -> Floats:
        return np.asarray(np.einsum("gi->g", self.leverage).round())


def fit_genes(values: Floats, weights: Floats | None, basis: Floats) -> GeneFits:
    """`basis` (n, p) is orthonormal and spans the constant. `values` are finite."""
    level = np.average(values, axis=1, weights=weights, keepdims=True)  # keeps rounding errors small
    centred = values - level
    if weights is None:
        fitted = centred @ basis @ basis.T
        return GeneFits(level + fitted, centred - fitted, np.broadcast_to((basis**2).sum(axis=1), values.shape))
    fitted, leverage = np.empty((2, *values.shape))
    step = max(_CHUNK_FLOATS // basis.size, 1)
    for start in range(0, len(values), step):
        part = slice(start, start + step)
        weighted = weights[part, :, None] * basis
        # A gene with few cells may not support every column.
        solved = weighted @ np.linalg.pinv(weighted.mT @ basis, rtol=1e-11, hermitian=True)
        fitted[part] = (centred[part, None] @ solved)[:, 0] @ basis.T
        leverage[part] = (solved * basis).sum(axis=2)
    return GeneFits(level + fitted, np.sqrt(weights) * (centred - fitted), leverage)
