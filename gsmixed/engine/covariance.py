"""The optimiser's parameters: for each term, the symmetric square root of its relative covariance.

Every value is allowed, so a zero variance is an ordinary optimum. Unlike a Cholesky factor, this
root favours no column and leaves the Hessian regular when several variances are zero.
"""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array

from gsmixed.arrays import Floats
from gsmixed.engine.linalg import matmul, symmetric_eigen


def parameter_counts(widths: Sequence[int]) -> list[int]:
    return [width * (width + 1) // 2 for width in widths]


def roots(parameters: Array, widths: Sequence[int]) -> list[Array]:
    """Each term's symmetric (..., k, k) root, for JAX or NumPy parameters."""
    ends = np.cumsum(parameter_counts(widths))
    parts = [parameters[..., end - count : end] for end, count in zip(ends, parameter_counts(widths), strict=True)]
    return [(part[..., None, None] * _symmetric_basis(k)).sum(-3) for part, k in zip(parts, widths, strict=True)]


def root_parameters(covariance: Array, floor: float | Array) -> Array:
    """One term's parameters, after raising the eigenvalues of `covariance` to `floor`."""
    values, vectors = symmetric_eigen(covariance)
    root = matmul(vectors.T * jnp.sqrt(jnp.maximum(values, floor)), vectors)
    return (root * _symmetric_basis(len(root))).sum((1, 2))


def apply_root(root: Array, columns: Array | Floats) -> Array:
    """A term's (k, copies, ...) columns times its root, as (k × copies, ...)."""
    return matmul(root, columns.reshape(len(root), -1)).reshape(-1, *columns.shape[2:])


def combine(patterns: Sequence[Floats], term_covariances: Sequence[Array]) -> Array | int:
    """The covariance that the terms add to a space. Terms beyond the last pattern are ignored."""
    return sum(
        (covariance[:, :, None, None] * pattern).sum((0, 1))
        for pattern, covariance in zip(patterns, term_covariances, strict=False)
    )


def _symmetric_basis(width: int) -> Floats:
    """An orthonormal basis of the symmetric (width, width) matrices."""
    rows, columns = np.triu_indices(width)
    basis = np.zeros((len(rows), width, width))
    index = np.arange(len(rows))
    basis[index, rows, columns] = basis[index, columns, rows] = np.where(rows == columns, 1, 0.5**0.5)
    return basis
