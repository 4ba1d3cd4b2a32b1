"""Tail probabilities of weighted sums of χ² variables, with small relative error however far out."""

import numpy as np

from gsmixed.arrays import Floats

_STEP = 0.2
_NODES = np.arange(0, 22, _STEP)
_BEND = 0.35  # toward large s, where e^(-sx) stops the oscillation; below 1, or a normal integrand would grow


def weighted_chi_square_tail(weights: Floats, df: Floats, threshold: Floats) -> Floats:
    """P(Σ weights χ²(df) > threshold), for (sets, terms) weights of any sign and thresholds ≥ 0.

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


def projection_tail(
    eigenvalues: Floats, dimensions: int, rank: int, observed: Floats, widening: Floats | float = 1.0
) -> Floats:
    """P(tr(ΛP) ≥ observed) for a uniformly random projection P of this rank. docs/globalancova.md derives it.

    `eigenvalues` (sets, up to `dimensions`) are the largest of Λ; the rest are zero. `widening` multiplies
    the variance.
    """
    total = eigenvalues.sum(axis=1, keepdims=True)
    centred = np.pad(eigenvalues, ((0, 0), (0, int(eigenvalues.shape[1] < dimensions)))) - total / dimensions
    repeats = np.append(np.ones(eigenvalues.shape[1]), dimensions - eigenvalues.shape[1])[: centred.shape[1]]
    df, scale = _dirichlet_match(dimensions, rank)
    concentration = (df * dimensions / 2 + 1) / np.reshape(widening, (-1, 1)) - 1
    weights = scale * centred - (observed[:, None] - total * rank / dimensions)
    tail = weighted_chi_square_tail(
        weights, 2 * np.maximum(concentration, 0.1) / dimensions * repeats, np.zeros(len(weights))
    )
    return np.where(np.abs(centred).max(axis=1) > 1e-10 * total[:, 0], tail, 1.0)  # else no projection differs


def permutation_widening(diagonals: Floats, eigenvalues: Floats, tested: Floats) -> Floats:
    """The variance of ⟨G, TTᵀ⟩ when samples are permuted, over that when they are rotated.

    G's rows sum to 0; `diagonals` (sets, n) and `eigenvalues` are its own. Permutations move its diagonal
    and its other entries apart, and rotations mix them.
    """
    n = len(tested)
    if n < 5:
        return np.ones(len(diagonals))

    def on_diagonal(diagonal: Floats, spectrum: Floats) -> Floats:
        spread = (spectrum**2).sum(axis=-1) - spectrum.sum(axis=-1) ** 2 / (n - 1)
        return np.asarray(n**2 / (n - 2) * diagonal.var(axis=-1) / np.maximum(spread, 1e-300)).clip(0, 1)

    data, design = on_diagonal(diagonals, eigenvalues), on_diagonal((tested**2).sum(axis=1), np.ones(tested.shape[1]))
    diagonal, others = n - 1, n * (n - 3) / 2
    return (diagonal + others) * (data * design / diagonal + (1 - data) * (1 - design) / others)


def _dirichlet_match(dimensions: int, rank: int) -> tuple[float, float]:
    """k and c such that P's diagonal has the second and third moments of c times a Dirichlet(k / 2)."""
    sign = 1 if 2 * rank <= dimensions else -1
    if rank in (1, dimensions - 1):
        return 1.0, sign
    spread = rank * (dimensions - rank) / (dimensions - 1)
    ratio = (
        abs(dimensions - 2 * rank) / (dimensions - 2) * np.sqrt((dimensions / 2 + 1) / spread) / (dimensions / 2 + 2)
    )
    ratio = max(ratio, 1e-3)  # at no skew the match is a normal limit
    root = (1 + np.sqrt(1 - 4 * ratio**2)) / (2 * ratio)  # √(concentration + 1)
    return 2 * (root**2 - 1) / dimensions, sign * root * np.sqrt(spread / (dimensions / 2 + 1))
