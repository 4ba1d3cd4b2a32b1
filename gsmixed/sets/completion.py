"""Turns weighted and incomplete sets into complete ones that give nearly the same fit.

With a set's array effects a and its genes' own fits f, a cell y of weight w becomes f + a + c √w (y - f - a).
The factor c makes up for the df that the missing cells take with them.
"""

import numpy as np
from numpy.typing import NDArray

from gsmixed.arrays import Floats, Indices
from gsmixed.batch.chunks import even_slices, gather
from gsmixed.batch.namespaces import segment_sum
from gsmixed.engine.linalg import matvec, transform

_SWEEPS = 2
_SHRINKAGE = 0.1  # of a gene's curve toward its set's, in units of a complete gene's information
_LEVEL_SHRINKAGE = 1.0  # of a gene's level in a subject toward its own curve, in samples


class Completion:
    """`basis` (n, p) is orthonormal and spans the constant. Each gene has its own level for each of `codes`."""

    def __init__(self, values: Floats, weights: Floats, basis: Floats, codes: Indices | None) -> None:
        self._values, self._weights, self._basis, self._codes = values, weights, basis, codes
        self._observed = np.count_nonzero(weights, axis=1)
        self._scale = self._observed / weights.sum(axis=1)  # to weights of mean 1
        constant = basis.sum(axis=0) / np.sqrt(len(basis))
        prior = _SHRINKAGE * (np.eye(len(constant)) - np.outer(constant, constant))
        inverses = []
        for rows in even_slices(len(values), basis.size):
            relative = (weights[rows] * self._scale[rows, None])[:, None]
            inverses.append(np.linalg.inv((relative * (basis.T - self._levels(basis.T, relative))) @ basis + prior))
        self._inverses = np.concatenate(inverses)

    def complete(self, rows: Indices, present: NDArray[np.bool_]) -> Floats:
        """(sets, genes, n) for the sets' `rows`, and zero where no gene is `present`."""
        values, inverses = self._values[rows], self._inverses[rows]
        weights = gather(self._weights, rows, present) * self._scale[rows, None]
        totals = weights.sum(axis=1, keepdims=True)
        observed, (n, p) = self._observed[rows, None], self._basis.shape
        fits = np.einsum("sgi,sgi->sg", weights, values)[..., None] / observed
        for _ in range(_SWEEPS):
            arrays = self._array_effects(values - fits, weights, totals)
            fits = self._own_fits(values - arrays, weights, inverses)
        fits += self._array_effects(values - fits, weights, totals)
        values -= fits
        values *= np.sqrt(weights * ((n - p / 2) / np.maximum(observed - p / 2, 1)))
        return np.asarray((fits + values) * present[..., None])

    def _array_effects(self, residuals: Floats, weights: Floats, totals: Floats) -> Floats:
        """Where no gene has a value, the fit of the others stands in."""
        effects = np.einsum("sgi,sgi->si", weights, residuals)[:, None] / np.maximum(totals, 1e-300)
        if (seen := totals > 0).all():
            return np.asarray(effects)
        gram = (seen * self._basis.T) @ self._basis + 1e-9 * np.eye(self._basis.shape[1])
        return np.where(seen, effects, effects @ self._basis @ np.linalg.inv(gram) @ self._basis.T)

    def _own_fits(self, values: Floats, weights: Floats, inverses: Floats) -> Floats:
        scores = transform(weights * (values - self._levels(values, weights)), self._basis)
        curves = transform(matvec(inverses, scores), self._basis.T)
        return np.asarray(curves + self._levels(values - curves, weights))

    def _levels(self, values: Floats, weights: Floats) -> Floats | float:
        if (codes := self._codes) is None:
            return 0.0
        sums, totals = (segment_sum(each, codes, codes.max() + 1) for each in (weights * values, weights))
        return np.asarray((sums / (totals + _LEVEL_SHRINKAGE)).take(codes, axis=-1))
