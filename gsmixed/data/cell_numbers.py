"""How much less precise a sum of few cells is, beyond what its few reads already say."""

import numpy as np

from gsmixed.arrays import Floats

_SHARES = (0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)  # never 0, since cells always differ
_USUAL_SHARE, _FEWEST_DF = 0.2, 4
_GENES = 300


def cell_precisions(values: Floats, weights: Floats, basis: Floats, n_cells: Floats) -> tuple[Floats, float]:
    """(n,) factors for the (genes, n) weights, and the share of the variance that falls as 1 / cells.

    Weighing by cells outright would count their reads twice, and forget that donors differ however many cells they
    give. So the share is the one that fits best, by REML over the genes. `basis` is the design's.
    """
    step = max(len(values) // _GENES, 1)
    values, weights = values[::step], weights[::step]
    df = len(basis) - basis.shape[1]

    def precisions(share: float) -> Floats:
        return np.asarray(1 / (1 - share + share / n_cells / np.mean(1 / n_cells)))

    def criterion(share: float) -> float:
        weighted = weights * precisions(share)
        gram = (basis.T * weighted[:, None]) @ basis
        fitted = np.linalg.solve(gram, ((weighted * values) @ basis)[..., None])[..., 0] @ basis.T
        rss = np.maximum((weighted * (values - fitted) ** 2).sum(axis=1), 1e-12)
        return float((df * np.log(rss) + np.linalg.slogdet(gram)[1] - np.log(weighted).sum(axis=1)).sum())

    # With few residuals, or equal numbers of cells, the data cannot tell.
    share = min(_SHARES, key=criterion) if df >= _FEWEST_DF and np.ptp(n_cells) else _USUAL_SHARE
    return precisions(share), share
