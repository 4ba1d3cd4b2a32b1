"""The engine's pieces, under NumPy and under JAX."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gsmixed.engine.linalg import inverse_and_logdet, stack_inverse, symmetric_eigen
from gsmixed.engine.optimise import minimise


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64():
        yield


@pytest.mark.parametrize("xp", [np, jnp])
@pytest.mark.parametrize("size", [1, 2, 3, 12])
def test_small_linear_algebra_equals_lapack(size, xp):
    root = np.random.default_rng(size).normal(size=(3, size, size + 2))
    matrices = root @ root.mT
    inverse, logdet = inverse_and_logdet(xp.asarray(matrices))
    assert_allclose(inverse, np.linalg.inv(matrices))
    assert_allclose(logdet, np.linalg.slogdet(matrices)[1])
    by_level, summed = stack_inverse(xp.asarray(matrices.T[None]))
    assert_allclose(by_level[0].T, inverse)
    assert_allclose(summed, logdet.sum())
    values, vectors = symmetric_eigen(xp.asarray(matrices))
    assert_allclose(vectors * values[:, None] @ vectors.mT, matrices)


def valley(points, targets):
    """(x² - target)² + 100 (y - x²)², with its gradient and Hessian."""
    xp, (x, y) = points.__array_namespace__(), points.T
    gradient = xp.stack([4 * x * (x**2 - targets) - 400 * x * (y - x**2), 200 * (y - x**2)], 1)
    hessian = xp.stack([1212 * x**2 - 4 * targets - 400 * y, -400 * x, -400 * x, 200 + 0 * x], 1)
    return (x**2 - targets) ** 2 + 100 * (y - x**2) ** 2, gradient, hessian.reshape(-1, 2, 2)


@pytest.mark.parametrize("xp", [np, jnp])
def test_the_optimiser_solves_a_batch_from_a_saddle_with_one_trace(xp):
    def solve(targets):
        return minimise(valley, targets, xp.zeros((len(targets), 2)))

    solve = solve if xp is np else jax.jit(chex.assert_max_traces(solve, n=1))
    for targets in (xp.array([1.0, 4.0, -1.0]), xp.array([9.0, 0.5, -3.0])):
        found = solve(targets)
        assert found.converged.all()
        assert_allclose(found.point[:, 1], np.maximum(targets, 0), atol=1e-6)
