"""Checks of the samples: their principal components, how well each fits the model, and which are outliers."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gsmixed.arrays import Floats, Indices, new_directions
from gsmixed.batch.parallel import serial_blas
from gsmixed.formula.units import repeated_subjects
from gsmixed.methods.scaling import scaled_cells
from gsmixed.study import Study

GENES_USED = 2_000
_ROUNDS = 10
_OUTLIER_RATIO, _OUTLIER_SDS = 2.0, 3.5  # its variance against the median sample's, and in robust SDs of their logs
_MAD_TO_SD = 1.4826


class Components(NamedTuple):
    scores: pd.DataFrame  # samples × components
    shares: pd.Series  # of the variance
    n_genes: int


@serial_blas
def principal_components(study: Study, count: int = 4) -> Components:
    """Of the genes that vary most, centred but not scaled. A missing cell counts as its gene's mean."""
    values = scaled_cells(study, _varying(study), scale=False).values
    values = values - values.mean(axis=1, keepdims=True)
    values = values[np.argsort(-np.einsum("gi,gi->g", values, values), kind="stable")[:GENES_USED]]
    wide = values.shape[1] > len(values)  # decompose the smaller cross-product
    squares, vectors = np.linalg.eigh(values @ values.T if wide else values.T @ values)
    squares, vectors = squares[::-1].clip(0), vectors[:, ::-1][:, :count]
    scores = values.T @ vectors if wide else vectors * np.sqrt(squares[:count])
    scores *= np.where(scores.max(axis=0) < -scores.min(axis=0), -1, 1)  # the same sign on every machine
    names = [f"PC{number + 1}" for number in range(scores.shape[1])]
    shares = pd.Series(squares[:count] / squares.sum(), names)
    return Components(pd.DataFrame(scores, study.samples.index, names), shares, len(values))


@serial_blas
def sample_quality(study: Study, basis: Floats, used: Floats | None = None) -> pd.DataFrame:
    """One row a sample, for the model whose orthonormal columns are `basis`.

    `weight` is the inverse of the sample's residual variance, relative to the median sample's, as in Ritchie et
    al. (2006). It is NaN where the model fits the sample exactly. An `outlier` is far noisier than the others,
    or was weighted down by the test, whose own weights are `used`.
    """
    if subjects := repeated_subjects(study):
        wider = np.hstack([basis, new_directions(basis, subjects.indicators)])
        basis = wider if wider.shape[1] < len(basis) - 1 else basis
    rows = _varying(study)
    values, weights = scaled_cells(study, rows[:: -(-len(rows) // GENES_USED)], scale=True)
    logs = np.log(_sample_variances(values, np.ones(values.shape) if weights is None else weights, basis))
    logs -= pd.Series(logs).median()
    spread = _MAD_TO_SD * pd.Series(np.abs(logs)).median()
    used = np.ones(len(logs)) if used is None else used
    table = {
        "weight": np.exp(-logs),
        "used": used,
        "outlier": (logs > max(np.log(_OUTLIER_RATIO), _OUTLIER_SDS * spread)) | (used < 1),
        "missing": study.expression.isna().mean().to_numpy(),
    }
    return pd.DataFrame(table, study.samples.index)


def _varying(study: Study) -> Indices:
    return np.fromiter(study.gene_rows.values(), np.intp)


def _sample_variances(values: Floats, weights: Floats, basis: Floats) -> Floats:
    """Refits with each sample weighted by the last round's estimate, so that an outlier does not taint its peers."""
    observed, variances = weights > 0, np.ones(len(basis))
    # The fit must know each sample's usual weight, or two samples that only check each other drift apart.
    usual = np.where(observed.any(axis=0), weights.sum(axis=0) / observed.sum(axis=0).clip(1), 1)
    weights = weights / usual
    for _ in range(_ROUNDS):
        roots = np.sqrt(np.nan_to_num(variances, nan=1) / usual)
        whitened = np.linalg.qr(basis / roots[:, None]).Q
        fitted = (values / roots) @ whitened @ whitened.T * roots
        values = np.where(observed, values, fitted)
        squares = weights * (values - fitted) ** 2
        gene_variances = (squares / roots**2).sum(axis=1, keepdims=True) / observed.sum(axis=1, keepdims=True)
        usable = observed & (gene_variances > 1e-12)
        df = usable.sum(axis=0) * (1 - (whitened**2).sum(axis=1))
        totals = np.where(usable, squares / gene_variances.clip(1e-12), 0).sum(axis=0)
        variances = np.where(df > 1e-6, usual * totals / df.clip(1e-6), np.nan).clip(1e-3)
    return variances
