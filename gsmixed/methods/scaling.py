"""A study's values and weights as the engine takes them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsmixed.arrays import Floats
from gsmixed.engine.linalg import dot
from gsmixed.methods.membership import Membership
from gsmixed.study import Study


class Cells(NamedTuple):
    """(genes, n). A missing cell has weight 0, and holds its gene's mean only to stay finite."""

    values: Floats
    weights: Floats | None  # None if all are 1


def gene_sds(values: Floats) -> Floats:
    """(genes, 1), of the observed values."""
    if np.isnan(values).any():
        return np.asarray(np.nanstd(values, axis=1, ddof=1, keepdims=True))
    centred = values - np.einsum("gi->g", values)[:, None] / values.shape[1]  # faster than `std` on short rows
    return np.sqrt(dot(centred, centred) / (values.shape[1] - 1))[:, None]


def scaled_cells(study: Study, rows: NDArray[np.intp], scale: bool) -> Cells:
    """`scale` divides each gene by the SD of its observed values, and its weights by their mean."""
    values = study.expression.to_numpy()[rows]
    observed = ~np.isnan(values)
    if study.weights is None and observed.all():
        return Cells(values / gene_sds(values) if scale else values, None)
    weights = observed.astype(float) if study.weights is None else study.weights.to_numpy()[rows]
    if scale:
        values = values / gene_sds(values)
        weights = weights / np.mean(weights, axis=1, where=observed, keepdims=True)
    return Cells(np.where(observed, values, np.nanmean(values, axis=1, keepdims=True)), weights)


def with_sample_weights(cells: Cells) -> Cells:
    """Every gene gets the samples' typical weights, so that a mean over genes is the same mean in each sample."""
    if cells.weights is None:
        return cells
    observed = cells.weights > 0
    logs = np.log(cells.weights, where=observed, out=np.zeros(observed.shape))
    return cells._replace(weights=observed * np.exp(logs.sum(axis=0) / np.maximum(observed.sum(axis=0), 1)))


def set_cells(study: Study, membership: Membership, scale: bool) -> Cells:
    """The rows that `membership.rows` index. A gene with a negative weight is turned over about its mean."""
    cells = scaled_cells(study, membership.study_rows, scale)
    turned = cells.values[membership.signs < 0]
    cells.values[membership.signs < 0] = 2 * turned.mean(axis=1, keepdims=True) - turned
    return cells
