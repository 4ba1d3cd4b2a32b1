"""Finds the genes that drive a set, by the rule of Wang et al. (2009, section 2.3).

A gene is influential if its BLUP lies beyond the set's estimate, in the estimate's direction.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsmixed.arrays import Floats
from gsmixed.formula.hypothesis import Hypothesis
from gsmixed.methods.membership import Membership
from gsmixed.sets.batching import Batch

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


def gene_effects(batch: Batch, hypothesis: Hypothesis, membership: Membership, estimate: Floats) -> GeneEffects:
    """`estimate` is the table's. A joint effect has no coefficient's unit: it gets its root mean square."""
    sizes, unit = membership.sizes, hypothesis.unit
    if len(hypothesis.contrasts) > 1:
        unit = len(hypothesis.basis) ** -0.5
        estimate = unit * np.linalg.norm(batch.fit.coefficients @ hypothesis.contrasts.T, axis=1)
    deviation = np.where(np.abs(batch.deviations) <= _ROUNDING * batch.errors, 0, unit * batch.deviations)
    estimate = np.repeat(estimate, sizes)
    beyond = np.where(estimate < 0, -deviation, deviation)
    by_size = np.argsort(-beyond)
    owners = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)
    ranking = by_size[np.argsort(owners[by_size], kind="stable")]

    counts = np.add.reduceat(beyond > 0, membership.starts, dtype=np.intp)
    return GeneEffects(
        rows=membership.rows[ranking],
        blup=(estimate + deviation)[ranking],
        se=abs(unit) * batch.errors[ranking],
        deviation=deviation[ranking],
        influential=beyond[ranking] > 0,
        counts=counts,
        leading=first_names(membership.labels[membership.rows[ranking[beyond[ranking] > 0]]], counts),
    )


def first_names(names: NDArray[np.object_], counts: NDArray[np.intp]) -> list[str]:
    """`names` has `counts` entries for one set after another."""
    starts, listed = counts.cumsum() - counts, names.tolist()
    spans = zip(starts.tolist(), (starts + np.minimum(counts, LISTED)).tolist(), strict=True)
    return [", ".join(listed[start:end]) for start, end in spans]
