"""What can be tested when some combination of levels has no sample, as with a shared baseline.

The coefficients are then known only up to `Columns.unknown`, and a row of weights is estimable if it ignores those.
"""

import numpy as np
from numpy.typing import NDArray

from gsmixed.arrays import Floats
from gsmixed.formula.columns import Coded, Columns
from gsmixed.formula.parsing import Term

_TOLERANCE = 1e-8


def is_estimable(rows: Floats, columns: Columns) -> NDArray[np.bool_]:
    """`rows` weigh every coefficient, those left out included."""
    leak = np.abs(rows @ columns.unknown)
    return np.asarray((leak <= _TOLERANCE * (np.abs(rows) @ np.abs(columns.unknown))).all(axis=1))


def term_rows(terms: list[Term], columns: Columns) -> Floats:
    """Estimable rows, on every coefficient, that test as much of the terms as the samples allow."""
    of_column = [term for term, size in zip(columns.coded_terms, columns.widths, strict=True) for _ in range(size)]
    tested = np.array([term in terms for term in of_column])
    rows = np.eye(len(of_column))[tested]
    if is_estimable(rows, columns).all():
        return rows
    rows = _over_observed_cells(rows, terms, columns)
    leak = np.where(np.abs(leak := rows @ columns.unknown) > _TOLERANCE, leak, 0)
    directions, sizes, _ = np.linalg.svd(leak)
    if leak.any():
        rows = directions[:, (sizes > _TOLERANCE).sum() :].T @ rows
    rows[np.abs(rows) < _TOLERANCE] = 0
    return rows / rows[0, np.flatnonzero(rows[0] * tested)[-1]] if leak.any() and len(rows) == 1 else rows


def _over_observed_cells(rows: Floats, terms: list[Term], columns: Columns) -> Floats:
    """A main effect averages over the other factors' levels. This moves the least weight to avoid empty cells."""
    size = len(columns.unknown)
    balanced = np.zeros((size, size))  # cross-products of the containing terms' columns, were every cell filled
    for term, coded, end in zip(columns.coded_terms, columns.coded, np.cumsum(columns.widths), strict=True):
        if term not in terms and any(set(tested) < set(term) for tested in terms):
            block: Floats = np.ones((1, 1))
            for each in coded:
                block = np.asarray(np.kron(block, _balanced_products(each)))
            balanced[end - len(block) : end, end - len(block) : end] = block
    shifts = columns.unknown.T @ balanced
    return np.asarray(
        rows - rows @ columns.unknown @ np.linalg.pinv(shifts @ columns.unknown, rtol=_TOLERANCE) @ shifts
    )


def _balanced_products(coded: Coded) -> Floats:
    identity = np.eye(len(coded.factor.names))
    values = (identity - coded.offset)[:, coded.kept] if coded.factor.categorical else identity
    return np.asarray(values.T @ values / len(values))
