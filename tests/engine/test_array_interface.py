import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dense import Model, Term
from numpy.testing import assert_allclose

import gsmixed as gs
from gsmixed import engine

RNG = np.random.default_rng(0)
FIXED = np.column_stack([np.ones(60), RNG.uniform(0, 9, 60)])
FIRST, SECOND = RNG.integers(0, 9, 60), RNG.integers(0, 5, 60)
DESIGN = engine.build_design(FIXED, [engine.random_term(SECOND, FIXED), engine.random_term(FIRST, FIXED)])
RESPONSES = (
    RNG.normal(size=(3, 60)) + RNG.normal(size=(3, 9))[:, FIRST] + RNG.normal(size=(3, 5))[:, SECOND] * FIXED[:, 1]
)
WEIGHTS = RNG.uniform(0.3, 3, (3, 60))


def test_it_runs_under_the_callers_transformations_and_equals_the_dense_model():
    def analyse(response, weights):
        fitted = engine.fit(DESIGN, response, weights)
        slopes = jax.grad(engine.criterion, (0, 2))(fitted.parameters, DESIGN, response, weights)
        return fitted, engine.test(DESIGN, fitted, [0, 1]), slopes

    with jax.enable_x64():
        results = jax.tree.map(np.asarray, jax.jit(jax.vmap(analyse))(RESPONSES, WEIGHTS))
    for place in range(3):
        fitted, test, (to_parameters, to_response) = jax.tree.map(lambda leaf, place=place: leaf[place], results)
        model = Model(
            RESPONSES[place], FIXED, [Term.grouped(SECOND, FIXED), Term.grouped(FIRST, FIXED)], WEIGHTS[place]
        )
        criterion, coefficients, covariance, inverse = model.at(fitted.variances, fitted.residual_variance)
        assert_allclose(fitted.criterion, criterion)
        assert_allclose([*test.estimate, *test.se], [coefficients[1], covariance[1, 1] ** 0.5])
        assert_allclose(to_parameters, 0, atol=1e-5)
        assert_allclose(to_response, 2 * inverse @ (RESPONSES[place] - FIXED @ coefficients), atol=1e-8)
        blups = model.predict(fitted.variances, fitted.residual_variance, np.zeros((1, 2)), np.eye(28))[0]
        assert_allclose(np.concatenate(fitted.blups).ravel(), blups, atol=1e-8)
        assert fitted.criterion < model.lowest_criterion() + 1e-6


def test_single_precision_is_refused():
    with pytest.raises(gs.InputError, match="enable_x64"):
        engine.fit(DESIGN, jnp.zeros(60))
