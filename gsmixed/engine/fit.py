"""Fits and tests one set, as a pure function of arrays."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from gsmixed.engine.blups import Predictor, predictor
from gsmixed.engine.covariance import roots
from gsmixed.engine.inference import Profile, WaldTest, satterthwaite_test
from gsmixed.engine.layout import Layout
from gsmixed.engine.likelihood import evaluate, profile
from gsmixed.engine.linalg import matvec
from gsmixed.engine.optimise import minimise
from gsmixed.engine.starts import moment_starts
from gsmixed.engine.summaries import Summary


class Fit(NamedTuple):
    """NaN throughout, unless it converged."""

    converged: Array
    criterion: Array
    residual_variance: Array
    roots: list[Array]  # of each term's relative covariance, in the order of `Layout.widths`
    test: WaldTest


def fit_set(summary: Summary, layout: Layout, contrasts: Array) -> tuple[Fit, Predictor]:
    """`contrasts` has orthonormal rows. BLUPs are taken along the direction of their estimate."""

    def profile_at(parameters: Array) -> Profile:
        return profile(parameters, summary, layout)

    minimum = minimise(lambda parameters: profile_at(parameters).criterion, moment_starts(summary, layout))
    test = satterthwaite_test(profile_at, minimum.point, minimum.whitening, contrasts)
    at_minimum = profile_at(minimum.point)
    fit = Fit(
        minimum.converged,
        at_minimum.criterion,
        at_minimum.residual_variance,
        roots(minimum.point, layout.widths),
        test,
    )
    direction = jnp.where((test.estimate != 0).any(), test.estimate, 1.0)
    contrast = matvec(contrasts.T, direction / jnp.linalg.norm(direction))
    result = fit, predictor(evaluate(minimum.point, summary, layout), summary, layout, contrast)
    return jax.tree.map(
        lambda leaf: leaf if leaf.dtype == bool else jnp.where(minimum.converged, leaf, jnp.nan), result
    )
