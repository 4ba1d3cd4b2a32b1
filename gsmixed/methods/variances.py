"""Variance components, from the engine's parameters to the user's columns."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gsmixed.arrays import Floats
from gsmixed.engine.covariance import term_matrices
from gsmixed.engine.likelihood import Fit
from gsmixed.engine.linalg import symmetric_eigen
from gsmixed.formula.random_effects import RandomEffect

_SINGULAR = 1e-4  # lme4's threshold on a standard deviation relative to the residual one


def is_singular(fit: Fit, widths: Sequence[int]) -> NDArray[np.bool_]:
    """Whether a variance is zero, or a correlation ±1."""
    finite = (np.nan_to_num(root) for root in term_matrices(fit.parameters, widths))
    smallest = [np.abs(symmetric_eigen(root)[0]).min(axis=1) for root in finite]
    return np.asarray((np.min(smallest, axis=0) < _SINGULAR) & fit.converged)


def covariances(fit: Fit, widths: Sequence[int]) -> list[Floats]:
    return [
        np.asarray(root @ root * fit.residual_variance[:, None, None]) for root in term_matrices(fit.parameters, widths)
    ]


def variance_columns(effect: RandomEffect, covariance: Floats) -> dict[str, Floats]:
    """Named as `time | gene`, and `Intercept, time | gene` for a covariance."""
    in_user_units, names = effect.to_user @ covariance @ effect.to_user.T, effect.names
    return {
        f"{names[i] if i == j else f'{names[i]}, {names[j]}'} | {effect.grouping}": in_user_units[:, i, j]
        for i, j in zip(*np.triu_indices(len(names)), strict=True)
    }
