"""Finds the genes that drive a set, by the rule of Wang et al. (2009, section 2.3).

A gene is influential if its BLUP lies beyond the set's estimate, in the estimate's direction.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsmixed.arrays import Floats
from gsmixed.engine.batching import Batch
from gsmixed.formula.hypothesis import Hypothesis
from gsmixed.methods.membership import Membership

LISTED = 5  # influential genes named in the table, as in the paper's
_ROUNDING = 1e-6  # in standard errors: with no variance between genes, deviations are only noise


class GeneEffects(NamedTuple):
    """The first five follow `Membership.rows`, but with each set's genes in ranked order."""

    rows: NDArray[np.intp]
    blup: Floats
    se: Floats
    deviation: Floats
    influential: NDArray[np.bool_]
    counts: NDArray[np.intp]
    leading: list[str]


def gene_effects(batch: Batch, hypothesis: Hypothesis, membership: Membership) -> GeneEffects:
    estimate, sizes = np.asarray(batch.fit.coefficients) @ hypothesis.contrasts.T, membership.sizes
    if estimate.shape[1] == 1:
        unit = np.where(estimate[:, 0] < 0, -hypothesis.unit, hypothesis.unit)
    else:  # a joint effect has no coefficient's unit: give its root mean square over the samples
        unit = np.full(len(sizes), len(hypothesis.basis) ** -0.5)
    unit = np.repeat(unit, sizes)
    beyond = batch.blups - np.repeat(np.linalg.norm(estimate, axis=1), sizes)
    beyond[np.abs(beyond) <= _ROUNDING * batch.blup_se] = 0

    starts = membership.starts
    counts = np.add.reduceat(beyond > 0, starts, dtype=np.intp)
    names = membership.labels[membership.rows[batch.ranking]].tolist()
    spans = zip(starts.tolist(), (starts + np.minimum(counts, LISTED)).tolist(), strict=True)
    return GeneEffects(
        rows=membership.rows[batch.ranking],
        blup=(unit * batch.blups)[batch.ranking],
        se=(np.abs(unit) * batch.blup_se)[batch.ranking],
        deviation=(unit * beyond)[batch.ranking],
        influential=beyond[batch.ranking] > 0,
        counts=counts,
        leading=[", ".join(names[start:end]) for start, end in spans],
    )
