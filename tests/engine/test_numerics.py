import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gsmixed.engine.linalg import inverse_and_logdet, symmetric_eigen
from gsmixed.engine.optimise import minimise


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64():
        yield


@pytest.mark.parametrize("size", [1, 3, 12])
def test_small_linear_algebra_equals_lapack(size):
    root = np.random.default_rng(size).normal(size=(size, size + 2))
    matrix = root @ root.T
    inverse, logdet = inverse_and_logdet(jnp.asarray(matrix))
    assert_allclose(inverse, np.linalg.inv(matrix))
    assert_allclose(logdet, np.linalg.slogdet(matrix)[1])
    assert_allclose(jax.grad(lambda m: inverse_and_logdet(m)[1])(jnp.asarray(matrix)), inverse)
    values, rows = symmetric_eigen(jnp.asarray(matrix))
    assert_allclose((rows.T * values) @ rows, matrix)


def test_the_optimiser_solves_a_batch_from_a_saddle_with_one_trace():
    @jax.jit
    @jax.vmap
    @chex.assert_max_traces(n=1)
    def solve(target):
        return minimise(lambda x: (x[0] ** 2 - target) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2, jnp.zeros((1, 2)))

    for targets in (jnp.array([1.0, 4.0, -1.0]), jnp.array([9.0, 0.5, -3.0])):
        found = solve(targets)
        assert found.converged.all()
        assert_allclose(found.point[:, 1], jnp.maximum(targets, 0), atol=1e-6)
