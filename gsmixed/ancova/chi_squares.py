"""Tail probabilities of weighted sums of χ² variables, with small relative error however far out."""

import numpy as np

from gsmixed.arrays import Floats

_STEP = 0.2
_NODES = np.arange(0, 22, _STEP)
_BEND = 0.35  # toward large s, where e^(-sx) stops the oscillation; below 1, or a normal integrand would grow


def weighted_chi_square_tail(weights: Floats, df: Floats, threshold: Floats) -> Floats:
    """P(Σ weights χ²(df) > threshold), for (sets, terms) weights and thresholds ≥ 0.

    It integrates the inverse Laplace transform along a hyperbola through the integrand's saddle point.
    """
    largest = weights.max(axis=1)
    possible = largest > 0
    # In these units the integrand's nearest singularities are 0 and 1.
    unit = np.where(possible, largest, 1.0)
    weights, half, threshold = np.where(possible[:, None], weights / unit[:, None], 1.0), df / 2, threshold / unit / 2

    low, high = np.full(len(weights), -40.0), np.full(len(weights), 30.0)
    for _ in range(14):  # on the logit of s; any point near the saddle will do
        middle = (low + high) / 2
        saddle = 1 / (1 + np.exp(-middle))
        pulls = weights / (1 - saddle[:, None] * weights)
        rising = (half * pulls).sum(axis=1) > threshold + 1 / saddle
        low, high = np.where(rising, low, middle), np.where(rising, middle, high)
    width = np.minimum(((half * pulls**2).sum(axis=1) + saddle**-2) ** -0.5, 1 - saddle)
    log_peak = -(half * np.log1p(-saddle[:, None] * weights)).sum(axis=1) - saddle * threshold

    total = np.zeros(len(weights))
    pulls *= width[:, None]
    for node in _NODES:
        move = _BEND * (np.cosh(node) - 1) + 1j * np.sinh(node)
        real, imaginary = 1 - move.real * pulls, -move.imag * pulls
        logs = (half * np.log(real**2 + imaginary**2)).sum(axis=1) / 2 + 1j * (half * np.arctan2(imaginary, real)).sum(
            1
        )
        term = np.exp(-logs - move * width * threshold) * width / (saddle + move * width)
        term *= _BEND * np.sinh(node) + 1j * np.cosh(node)
        total += term.imag / (2 if node == 0 else 1)
        if (np.abs(term) < 1e-6 * np.abs(total)).all():
            break
    return np.where(possible, np.exp(log_peak) * total * _STEP / np.pi, 0).clip(np.finfo(float).tiny, 1)
