"""Denominator degrees of freedom that follow from the design alone."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from gsmixed.arrays import Floats, new_directions
from gsmixed.engine.layout import Layout
from gsmixed.formula.hypothesis import Hypothesis
from gsmixed.formula.random_effects import RandomEffect

DfRule = Literal["capped", "satterthwaite", "containment"]


def containment_df(
    sizes: NDArray[np.intp], hypothesis: Hypothesis, effects: list[RandomEffect], layout: Layout
) -> Floats:
    n = len(hypothesis.basis)
    containing = [np.full(len(sizes), df) for df in between_levels(hypothesis, effects)]
    own = new_directions(np.empty((n, 0)), np.hstack([effect.span for effect in effects if effect.term.in_blup]))
    for term in hypothesis.terms:
        columns = hypothesis.columns.centred[:, hypothesis.columns.of([term])]
        if not new_directions(own, columns).size:
            containing.append((sizes - 1) * columns.shape[1])
    residual = (sizes - 1) * (n - layout.gene_to_mean.shape[1]) - (layout.gene_covariance == "studentized")
    return np.min(containing or [residual], axis=0).astype(float)


def between_levels(hypothesis: Hypothesis, effects: list[RandomEffect]) -> list[int]:
    """The df of each shared grouping, such as batch or subject, between whose levels the test is judged.

    It is judged there if, with the grouping's effects held fixed, it could no longer be made.
    """
    found = []
    for grouping in {effect.grouping for effect in effects if not effect.term.by_gene}:
        members = [effect for effect in effects if effect.grouping == grouping]
        columns = np.hstack([effect.span for effect in members])
        added = new_directions(hypothesis.basis, columns).shape[1]
        if new_directions(hypothesis.untested, columns).shape[1] > added:
            found.append(max(added // sum(effect.term.effects[0].size for effect in members), 1))
    return found
