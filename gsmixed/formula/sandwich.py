"""Measures an estimate's uncertainty directly, from how much subjects or genes disagree about it.

docs/model.md says when a test needs this, and derives it.
"""

from typing import NamedTuple

import numpy as np

from gsmixed.arrays import Floats
from gsmixed.formula.units import Subjects

_WORKING_RATIO = 10.0  # of the variance between subjects to that within: it sets efficiency, not validity


class Scatter(NamedTuple):
    """One source's share of the covariance of f estimates, (problems, f, f), and the df behind it."""

    covariance: Floats
    df: Floats | float


class Estimator:
    """Least squares that compares samples within a subject, where the design allows."""

    def __init__(self, basis: Floats, subjects: Subjects | None) -> None:
        self._basis = basis
        self._members = np.zeros((len(basis), 0)) if subjects is None else subjects.indicators
        shrinkage = _WORKING_RATIO / (1 + _WORKING_RATIO * self._members.sum(axis=0))
        weighted = basis - (self._members * shrinkage) @ (self._members.T @ basis)
        self.rows: Floats = np.asarray(np.linalg.solve(basis.T @ weighted, weighted.T), float)  # (p, n)

    def between_subjects(self, profiles: Floats, contrasts: Floats) -> Scatter:
        """`profiles` are (problems, n)."""
        n, n_subjects = self._members.shape
        parts = ((contrasts @ self.rows)[:, :, None] * self._members).transpose(1, 0, 2).reshape(n, -1)
        on_residuals = parts - self.rows.T @ (self._basis.T @ parts)

        def expected(columns: Floats) -> Floats:
            squares = (columns**2).sum(axis=0) + _WORKING_RATIO * ((self._members.T @ columns) ** 2).sum(axis=0)
            return np.asarray(squares.reshape(-1, n_subjects).sum(axis=0))

        shares = expected(parts)
        kept = max(expected(on_residuals).sum() / shares.sum(), 1e-9)  # residuals are smaller than errors
        pulls = (profiles @ on_residuals).reshape(len(profiles), -1, n_subjects)
        return Scatter(pulls @ pulls.mT / kept, max(kept * shares.sum() ** 2 / (shares**2).sum(), 1.0))


def box_df(total: Floats, sources: list[Scatter]) -> tuple[Floats, Floats]:
    """Numerator and denominator df of a sum of squares over its expectation, the trace of `total`.

    `total` includes the `sources`, whose sampling error would make it look more uneven than it is.
    """
    trace, squares = np.trace(total, axis1=1, axis2=2), (total**2).sum(axis=(1, 2))
    noise, slack = np.zeros((2, len(total)))
    for covariance, df in sources:
        own_trace, own_squares = np.trace(covariance, axis1=1, axis2=2), (covariance**2).sum(axis=(1, 2))
        unbiased = (own_squares - own_trace**2 / df) * np.square(df) / np.maximum((df - 1) * (df + 2), 1e-9)
        unbiased = np.where(np.greater(df, 2), unbiased.clip(own_trace**2 / total.shape[1]), own_squares)
        squares += unbiased - own_squares
        noise += 2 * unbiased / df
        slack += own_trace**2 / df
    with np.errstate(divide="ignore", invalid="ignore"):
        df_num = np.where(squares > 0, (trace**2 - noise) / squares, np.inf).clip(1, total.shape[1])
        return df_num, df_num * np.maximum(trace, 1e-150) ** 2 / slack
