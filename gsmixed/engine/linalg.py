"""Linear algebra for the small matrices of a batch, in plain `jnp`.

No LAPACK here: on the CPU, two batched LAPACK calls that run side by side can wait for each
other's threads for ever. Plain operations also fuse, which is faster at these sizes.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gsmixed.arrays import Floats

_FUSED_SIZE = 8
_BLOCK = 12
_JACOBI_SWEEPS = 30


def matmul(left: Array | Floats, right: Array | Floats) -> Array:
    """Of the first two axes; further ones are a stack. Small products are written as sums, so that they fuse."""
    if left.shape[1] > _FUSED_SIZE:
        return jnp.einsum("ab...,bc...->ac...", left, right)
    return jnp.sum(left[:, :, None] * right[None], axis=1)


def matvec(matrix: Array | Floats, vector: Array) -> Array:
    return (vector * matrix).sum(-1)


@jax.custom_jvp
def inverse_and_logdet(matrix: Array) -> tuple[Array, Array]:
    """Of a symmetric positive definite matrix in the first two axes, by sweeping each pivot in turn."""
    size, stack = matrix.shape[0], matrix.shape[2:]
    if size == 0:
        return matrix, jnp.zeros(stack, matrix.dtype)
    if size == 1:
        return 1 / matrix, jnp.log(matrix[0, 0])
    if size == 2:
        determinant = matrix[0, 0] * matrix[1, 1] - matrix[0, 1] ** 2
        signs = np.array([[1.0, -1.0], [-1.0, 1.0]]).reshape(2, 2, *(1,) * len(stack))
        return matrix[::-1, ::-1] * signs / determinant, jnp.log(determinant)
    if size > 2 * _BLOCK and not stack:
        return _sweep_blocks(matrix)

    def sweep(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        swept, logdet = state
        at_pivot = (jnp.arange(size) == index).reshape(size, *(1,) * len(stack))
        pivot = swept[index, index]
        column = jnp.where(at_pivot, -1.0, swept[index])
        kept = jnp.where(at_pivot[:, None] | at_pivot, 0.0, swept)
        return kept - column[:, None] * (column / pivot), logdet + jnp.log(pivot)

    swept, logdet = jax.lax.fori_loop(0, size, sweep, (matrix, jnp.zeros(stack, matrix.dtype)))
    return -swept, logdet


def _sweep_blocks(matrix: Array) -> tuple[Array, Array]:
    """The same sweep on blocks of pivots, so that the work is in matrix products."""
    size = len(matrix)
    blocks = -(-size // _BLOCK)
    places = jnp.arange(blocks * _BLOCK)
    padded = jnp.pad(matrix, (0, len(places) - size)) + jnp.diag(places >= size)

    def sweep(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        swept, logdet = state
        rows = jax.lax.dynamic_slice_in_dim(swept, index * _BLOCK, _BLOCK)
        inverse, more = inverse_and_logdet(jax.lax.dynamic_slice_in_dim(rows, index * _BLOCK, _BLOCK, axis=1))
        rows = jax.lax.dynamic_update_slice_in_dim(rows, -jnp.eye(_BLOCK, dtype=rows.dtype), index * _BLOCK, axis=1)
        at_pivot = places // _BLOCK == index
        return jnp.where(at_pivot[:, None] | at_pivot, 0.0, swept) - rows.T @ (inverse @ rows), logdet + more

    swept, logdet = jax.lax.fori_loop(0, blocks, sweep, (padded, jnp.zeros((), matrix.dtype)))
    return -swept[:size, :size], logdet


@inverse_and_logdet.defjvp
def _inverse_and_logdet_jvp(
    primals: tuple[Array], tangents: tuple[Array]
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    inverse, logdet = inverse_and_logdet(*primals)
    (change,) = tangents
    return (inverse, logdet), (-matmul(matmul(inverse, change), inverse), (inverse * change).sum((0, 1)))


@jax.custom_jvp
def quadratic_and_logdet(matrix: Array, columns: Array) -> tuple[Array, Array]:
    """Cᵀ M⁻¹ C and log|M|. With few columns, its derivative needs no product of two large matrices."""
    inverse, logdet = inverse_and_logdet(matrix)
    return columns.T @ inverse @ columns, logdet


@quadratic_and_logdet.defjvp
def _quadratic_and_logdet_jvp(
    primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    (matrix, columns), (change, moved) = primals, tangents
    inverse, logdet = inverse_and_logdet(matrix)
    solved = inverse @ columns
    half = solved.T @ (moved - change @ solved / 2)
    return (columns.T @ solved, logdet), (half + half.T, (inverse * change).sum())


def symmetric_eigen(matrix: Array) -> tuple[Array, Array]:
    """Eigenvalues, unordered, and eigenvectors as rows, by cyclic Jacobi rotations."""
    size = matrix.shape[0]
    identity = jnp.eye(size, dtype=matrix.dtype)
    if size == 1:
        return matrix[0], identity
    pairs = jnp.asarray(np.transpose(np.triu_indices(size, 1)))

    def rotate(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        rotated, vectors = state
        i, j = pairs[index]
        gap = rotated[i, i] - rotated[j, j]
        angle = 0.5 * jnp.arctan2(jnp.where(gap < 0, -2.0, 2.0) * rotated[i, j], jnp.abs(gap))
        cos, sin = jnp.cos(angle), jnp.sin(angle)
        row = jnp.arange(size)[:, None]

        def turn(rows: Array) -> Array:
            first, second = cos * rows[i] + sin * rows[j], cos * rows[j] - sin * rows[i]
            return jnp.where(row == i, first, jnp.where(row == j, second, rows))

        return turn(turn(rotated).T), turn(vectors)

    def unfinished(state: tuple[Array, Array, Array]) -> Array:
        rotated, _, sweeps = state
        off_diagonal = jnp.abs(rotated * (1 - identity)).max()
        return (off_diagonal > 1e-14 * jnp.abs(rotated).max()) & (sweeps < _JACOBI_SWEEPS)

    def sweep(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        rotated, vectors = jax.lax.fori_loop(0, len(pairs), rotate, state[:2])
        return rotated, vectors, state[2] + 1

    rotated, vectors, _ = jax.lax.while_loop(unfinished, sweep, (matrix, identity, jnp.zeros((), int)))
    return (rotated * identity).sum(-1), vectors
