"""Linear algebra for batches of small matrices, under NumPy or JAX.

A *stack* is (problems, rows, columns, levels): with the levels last, tiny products run along them.

On the CPU, JAX calls no LAPACK here: two batched LAPACK calls that run side by side can wait for each other's
threads for ever.
"""

from math import prod

import numpy as np

from gsmixed.batch.namespaces import Array, load_jax, namespace

_SMALL = 4  # matrices up to this size are handled entry by entry
_JACOBI_SWEEPS = 6


def outer(left: Array, right: Array) -> Array:
    return left[..., :, None] * right[..., None, :]


def symmetrised(matrix: Array) -> Array:
    """M + Mᵀ"""
    return matrix + matrix.mT


def matvec(matrix: Array, vector: Array) -> Array:
    xp = namespace(matrix, vector)
    return np.einsum("...ij,...j->...i", matrix, vector) if xp is np else (matrix * vector[..., None, :]).sum(-1)


def dot(left: Array, right: Array) -> Array:
    return np.einsum("...i,...i->...", left, right) if namespace(left, right) is np else (left * right).sum(-1)


def flat(matrices: Array) -> Array:
    """The last two axes as one."""
    return matrices.reshape(*matrices.shape[:-2], matrices.shape[-2] * matrices.shape[-1])


def combine(weights: Array, patterns: Array) -> Array:
    """(..., k) weights times (k, n, n) patterns."""
    return transform(weights, flat(patterns)).reshape(*weights.shape[:-1], *patterns.shape[1:])


def transform(rows: Array, matrix: Array) -> Array:
    """(..., a) times one (a, b) matrix, as a single product."""
    return (rows.reshape(prod(rows.shape[:-1]), len(matrix)) @ matrix).reshape(*rows.shape[:-1], matrix.shape[1])


def trace_products(left: Array, right: Array) -> Array:
    """(problems, a, b): tr(left[a] right[b]) of (problems, a, n, n) and (problems, b, n, n)."""
    return flat(left) @ flat(right.mT).mT


def stack_product(left: Array, right: Array) -> Array:
    xp = namespace(left, right)
    if left.shape[2] > _SMALL:
        sides = (xp.moveaxis(side, 3, 1) for side in (left, right))
        return xp.moveaxis(xp.matmul(*(map(np.ascontiguousarray, sides) if xp is np else sides)), 1, 3)
    return (
        np.einsum("...ijl,...jkl->...ikl", left, right) if xp is np else (left[:, :, :, None] * right[:, None]).sum(2)
    )


def times_stack(matrix: Array, stack: Array) -> Array:
    """The same (problems, r, rows) matrix times every level."""
    product = matrix @ flat(stack)
    return product.reshape(*product.shape[:2], *stack.shape[2:])


def stack_inverse(stack: Array) -> tuple[Array, Array]:
    """The inverses of positive definite matrices, and their summed log determinants."""
    xp, size = namespace(stack), stack.shape[1]
    if size > _SMALL:
        inverse, logdets = inverse_and_logdet(xp.moveaxis(stack, 3, 1))
        return xp.moveaxis(inverse, 1, 3), logdets.sum(1)
    determinant = xp.ones((len(stack), stack.shape[3]))
    for index in range(size):  # sweeps each pivot in turn
        at_pivot = (np.arange(size) == index)[:, None]
        pivot, column = stack[:, index, index], xp.where(at_pivot, -1.0, stack[:, index])
        stack = stack * ~(at_pivot[:, None] | at_pivot) - column[:, :, None] * (column / pivot[:, None])[:, None]
        determinant *= pivot
    return -stack, xp.log(determinant).sum(1)


def inverse_and_logdet(matrix: Array) -> tuple[Array, Array]:
    """Of positive definite (..., n, n) matrices. Any other gives NaN, or numbers of no meaning."""
    xp, size = namespace(matrix), matrix.shape[-1]
    if size <= 1:
        return 1 / matrix, xp.log(matrix).sum((-2, -1))
    if size == 2:
        determinant = matrix[..., 0, 0] * matrix[..., 1, 1] - matrix[..., 0, 1] ** 2
        adjugate = matrix[..., ::-1, ::-1] * np.array([[1.0, -1.0], [-1.0, 1.0]])
        return adjugate / determinant[..., None, None], xp.log(determinant)
    if xp is not np:
        return load_jax().lax.platform_dependent(matrix, cpu=_sweep, default=_sweep if size <= 12 else _by_cholesky)
    sign, logdet = np.linalg.slogdet(matrix)
    if not (regular := (sign > 0) & np.isfinite(logdet)).all():  # NumPy would raise for the whole batch
        matrix, logdet = np.where(regular[..., None, None], matrix, np.eye(size)), np.where(regular, logdet, np.nan)
    return np.linalg.inv(matrix), logdet


def _sweep(matrix: Array) -> tuple[Array, Array]:
    jax, size = load_jax(), matrix.shape[-1]
    xp = jax.numpy

    def sweep(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        swept, logdet = state
        at_pivot, pivot = xp.arange(size) == index, swept[..., index, index]
        column = xp.where(at_pivot, -1.0, swept[..., index, :])
        kept = xp.where(at_pivot[:, None] | at_pivot, 0.0, swept)
        return kept - outer(column, column / pivot[..., None]), logdet + xp.log(pivot)

    swept, logdet = jax.lax.fori_loop(0, size, sweep, (matrix, xp.zeros(matrix.shape[:-2])))
    return -swept, logdet


def _by_cholesky(matrix: Array) -> tuple[Array, Array]:
    jax = load_jax()
    factor, identity = jax.numpy.linalg.cholesky(matrix), jax.numpy.eye(matrix.shape[-1])
    inverse = jax.scipy.linalg.cho_solve((factor, True), jax.numpy.broadcast_to(identity, matrix.shape))
    return inverse, 2 * jax.numpy.log(jax.numpy.diagonal(factor, axis1=-2, axis2=-1)).sum(-1)


def symmetric_eigen(matrix: Array) -> tuple[Array, Array]:
    """Eigenvalues, in no order, and eigenvectors as columns, of (..., n, n) matrices."""
    xp, size = namespace(matrix), matrix.shape[-1]
    if size == 1:
        return matrix[..., 0], xp.ones_like(matrix)
    if size == 2:
        first, second, both = matrix[..., 0, 0], matrix[..., 1, 1], matrix[..., 0, 1]
        angle, radius = xp.arctan2(2 * both, first - second) / 2, xp.hypot(both, (first - second) / 2)
        cos, sin, middle = xp.cos(angle), xp.sin(angle), (first + second) / 2
        return xp.stack([middle + radius, middle - radius], -1), xp.stack([cos, -sin, sin, cos], -1).reshape(
            matrix.shape
        )
    if xp is np:
        finite = np.isfinite(matrix).all(axis=(-2, -1))
        values, vectors = np.linalg.eigh(np.where(finite[..., None, None], matrix, 0))
        return np.where(finite[..., None], values, np.nan), vectors
    pairs, identity = xp.asarray(np.transpose(np.triu_indices(size, 1))), xp.eye(size)

    def rotate(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        """One of Jacobi's rotations."""
        (rotated, vectors), (i, j) = state, pairs[index % len(pairs)]
        gap = rotated[..., i, i] - rotated[..., j, j]
        angle = 0.5 * xp.arctan2(xp.where(gap < 0, -2.0, 2.0) * rotated[..., i, j], xp.abs(gap))[..., None, None]
        across = outer(identity[j], identity[i])
        turn = identity + (xp.cos(angle) - 1) * xp.diag(identity[i] + identity[j]) + xp.sin(angle) * (across - across.T)
        return turn.mT @ rotated @ turn, vectors @ turn

    first_state = (matrix, xp.broadcast_to(identity, matrix.shape))
    rotated, vectors = load_jax().lax.fori_loop(0, (_JACOBI_SWEEPS + size // 4) * len(pairs), rotate, first_state)
    return (rotated * identity).sum(-1), vectors
