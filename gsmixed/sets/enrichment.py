"""How often a set of correlated genes would hold as many selected ones by chance.

The genes' statistics are taken to share one normal factor. Given that factor, each is selected independently.
"""

from dataclasses import replace

import numpy as np
from scipy.special import bdtrc, chdtri, chndtr

from gsmixed.arrays import Floats, Indices
from gsmixed.batch.profiles import SetProfiles
from gsmixed.engine.sandwich import squared_norm

_CORRELATIONS = np.linspace(0, 0.98, 50)
_TAILS = np.r_[1, 0.8, np.geomspace(0.6, 1e-3, 14), np.geomspace(3e-4, 1e-30, 30)]  # cut the factor's distribution


def shared_correlation(profiles: SetProfiles, dimensions: float) -> Floats:
    """The root mean square correlation between each set's profiles, beyond chance; it errs upward."""
    lengths = np.linalg.norm(profiles.values, axis=1, keepdims=True)
    unit = replace(profiles, values=profiles.values / np.where(lengths > 0, lengths, 1))
    sizes = profiles.sizes
    pairs = np.maximum(sizes * (sizes - 1), 1)
    squares = (unit.each(lambda stack, *_: squared_norm(stack, stack)) - sizes) / pairs
    if dimensions < 1.5:
        return np.ones(len(sizes))
    excess = ((dimensions * squares - 1) / (dimensions - 1)).clip(0)
    return np.asarray(np.sqrt(excess * (1 + 3 / np.sqrt(dimensions)) + 2 / (dimensions * np.sqrt(pairs))).clip(0, 1))


def correlated_tail(hits: Indices, sizes: Indices, share: float, correlation: Floats, df_num: float) -> Floats:
    """P(at least `hits` of `sizes` genes), if each is selected with probability `share` by a χ² of `df_num`."""
    if not 0 < share < 1:
        return np.ones(len(hits))
    factors = chdtri(df_num, np.r_[np.sqrt(_TAILS[:-1] * _TAILS[1:]), _TAILS[-1]])
    own = 1 - _CORRELATIONS[:, None]
    given_factor = 1 - chndtr(chdtri(df_num, share) / own, df_num, factors * (1 - own) / own)
    chances = given_factor[np.searchsorted(_CORRELATIONS[:-1], correlation)].clip(0, 1)
    return np.asarray(bdtrc(hits[:, None] - 1, sizes[:, None], chances) @ -np.diff(_TAILS, append=0))
