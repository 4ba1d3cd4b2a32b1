"""Fits sets whose data are complete and unweighted, in chunks of one shape, so that a design is compiled once."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gsmixed.engine.blups import Predictor, predictor
from gsmixed.engine.covariance import parameter_counts
from gsmixed.engine.inference import Fit, Profile, conclude
from gsmixed.engine.layout import Layout
from gsmixed.engine.likelihood import Parts, profile
from gsmixed.engine.linalg import matvec
from gsmixed.engine.optimise import Minimum, minimise
from gsmixed.engine.starts import moment_starts
from gsmixed.engine.summaries import Summary


def fit_set(summary: Summary, layout: Layout, tested: Array) -> tuple[Fit, Predictor, Minimum]:
    """`tested` (p, p) projects on the tested coefficients."""

    def profile_at(parameters: Array) -> tuple[Profile, Parts]:
        return profile(parameters, summary, layout)

    minimum = minimise(lambda parameters: profile_at(parameters)[0].criterion, moment_starts(summary, layout))
    fit, parts = conclude(profile_at, minimum)
    return fit, predictor(parts, summary, layout, effect_direction(fit, tested)), minimum


def fit_chunk(summaries: Summary, layout: Layout, tested: Array) -> tuple[Fit, Predictor, Minimum]:
    return jax.vmap(fit_set, in_axes=(0, None, None))(summaries, layout, tested)


def effect_direction(fit: Fit, tested: Array) -> Array:
    """(p,) of length 1, along the tested part of the estimate: the contrast whose BLUPs rank the genes."""
    effect = matvec(tested, fit.coefficients)
    direction = jnp.where((effect != 0).any(), effect, tested[jnp.argmax(jnp.diag(tested))])
    return jnp.asarray(direction / jnp.linalg.norm(direction))


def floats_per_set(layout: Layout) -> int:
    """The Hessian carries a copy of the mean space's covariance for each parameter."""
    return sum(parameter_counts(layout.widths)) * len(layout.gene_to_mean) ** 2


def is_flat(summary: Summary) -> "np.typing.NDArray[np.bool_]":
    """Whether a stack's genes differ by nothing that could be called a residual."""
    everything = (summary.mean[:, 0] ** 2).sum(-1) + summary.mean_outside[:, 0, 0] + summary.scatter[:, 0, 0, 0, 0]
    return np.asarray(summary.scatter_outside[:, 0, 0] <= 1e-24 * everything)
