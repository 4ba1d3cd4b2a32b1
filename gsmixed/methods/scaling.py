"""A study's values and weights as the engine takes them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsmixed.arrays import Floats
from gsmixed.methods.membership import Membership
from gsmixed.study import Study


class Cells(NamedTuple):
    """(genes, n). A missing cell has weight 0, and holds its gene's mean only to stay finite."""

    values: Floats
    weights: Floats | None  # None if all are 1


def scaled_cells(study: Study, rows: NDArray[np.intp], scale: bool) -> Cells:
    """`scale` divides each gene by the SD of its observed values, and its weights by their mean."""
    values = study.expression.to_numpy()[rows]
    observed = ~np.isnan(values)
    if study.weights is None and observed.all():
        return Cells(values / values.std(axis=1, ddof=1, keepdims=True) if scale else values, None)
    weights = observed.astype(float) if study.weights is None else study.weights.to_numpy()[rows]
    if scale:
        values = values / np.nanstd(values, axis=1, ddof=1, keepdims=True)
        weights = weights / np.mean(weights, axis=1, where=observed, keepdims=True)
    return Cells(np.where(observed, values, np.nanmean(values, axis=1, keepdims=True)), weights)


def set_cells(study: Study, membership: Membership, scale: bool) -> Cells:
    """The rows that `membership.rows` index. A gene with a negative weight is turned over about its mean."""
    cells = scaled_cells(study, membership.study_rows, scale)
    turned = cells.values[membership.signs < 0]
    cells.values[membership.signs < 0] = 2 * turned.mean(axis=1, keepdims=True) - turned
    return cells
