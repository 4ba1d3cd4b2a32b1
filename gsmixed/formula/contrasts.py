"""Contrasts: sums and differences of the model's fitted means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from gsmixed.arrays import Floats
from gsmixed.data.samples import column, levels, numbers
from gsmixed.errors import InputError, examples
from gsmixed.formula.columns import Columns
from gsmixed.formula.estimable import is_estimable
from gsmixed.formula.factors import Points

MAX_CONTRASTS = 500


@dataclass(frozen=True)
class Contrast:
    """A weighted sum of fitted means. Make one with `at`, then add, subtract, multiply or divide."""

    parts: tuple[tuple[float, Mapping[str, Any]], ...]

    def __add__(self, other: "Contrast") -> "Contrast":
        return Contrast(self.parts + other.parts)

    def __sub__(self, other: "Contrast") -> "Contrast":
        return self + other * -1

    def __mul__(self, factor: float) -> "Contrast":
        return Contrast(tuple((weight * factor, settings) for weight, settings in self.parts))

    __rmul__ = __mul__

    def __neg__(self) -> "Contrast":
        return self * -1

    def __radd__(self, start: int) -> "Contrast":
        """For `sum`."""
        return self if start == 0 else NotImplemented

    def __truediv__(self, divisor: float) -> "Contrast":
        return self * (1 / divisor)

    def __str__(self) -> str:
        text = ""
        for weight, settings in self.parts:
            size = "" if abs(weight) == 1 else f"{abs(weight):g} * "
            text += f" {'-' if weight < 0 else '+'} {size}at({', '.join(f'{k}={v}' for k, v in settings.items())})"
        return text.removeprefix(" +").strip()


def at(**settings: Any) -> Contrast:
    """The fitted mean where sample columns have these values, averaged over the model's other variables.

    `at(time=24) - at(time=0)` is the change in the first day.
    """
    if several := [name for name, value in settings.items() if np.ndim(value)]:
        raise InputError(f"at() takes one value of {examples(several)}. Average several: (at(x=1) + at(x=2)) / 2.")
    return Contrast(((1.0, settings),))


def rows_at(columns: Columns, samples: pd.DataFrame, points: Points) -> Floats:
    """(points, p): what gives each point's fitted mean, from the coefficients of the centred columns."""
    return _checked(every_row_at(columns, samples, points), columns, "The mean at one of these points")


def estimable_points(columns: Columns, samples: pd.DataFrame, points: pd.DataFrame) -> pd.DataFrame:
    """Those rows of `points` whose mean the samples tell."""
    rows = every_row_at(columns, samples, {str(name): values.tolist() for name, values in points.items()})
    estimable = is_estimable(rows, columns)
    _checked(rows[estimable] if estimable.any() else rows, columns, "The trajectory")
    return points[estimable].reset_index(drop=True)


def estimable_contrasts(
    columns: Columns, samples: pd.DataFrame, contrasts: Mapping[str, Contrast]
) -> dict[str, Contrast]:
    """Those that need no combination without a sample. If all do, they stay, to be refused with the reason."""
    rows = {name: _summed_row(columns, samples, each)[None] for name, each in contrasts.items() if columns.left_out}
    return {name: contrasts[name] for name, row in rows.items() if is_estimable(row, columns)[0]} or dict(contrasts)


def contrast_row(columns: Columns, samples: pd.DataFrame, contrast: Contrast) -> Floats:
    """(p,) on the coefficients of the centred columns."""
    row = _checked(_summed_row(columns, samples, contrast)[None], columns, f"The contrast {contrast}")[0]
    if not row.any():
        raise InputError(f"The contrast {contrast} is zero in this model. Compare points that the formula tells apart.")
    return np.asarray(row)


def every_row_at(columns: Columns, samples: pd.DataFrame, points: Points) -> Floats:
    """As `rows_at`, but on every coefficient, those left out included. A row need not be estimable."""
    named = {str(column(samples, name).name): values for name, values in points.items()}
    known = dict.fromkeys(name for factor in columns.factors for name in factor.variables)
    if unknown := [name for name in named if name not in known]:
        raise InputError(f"{examples(unknown)} is not in the formula. Choose from {examples(known, 20)}.")
    return columns.every_product(lambda coded: coded.centred(named), max(map(len, named.values()), default=1))


def _summed_row(columns: Columns, samples: pd.DataFrame, contrast: Contrast) -> Floats:
    rows = np.vstack(
        [
            weight * every_row_at(columns, samples, {name: [value] for name, value in settings.items()})
            for weight, settings in contrast.parts
        ]
    )
    row = rows.sum(axis=0)
    row[np.abs(row) <= 1e-10 * (np.abs(rows).sum(axis=0) + columns.extents)] = 0
    return np.asarray(row)


def _checked(rows: Floats, columns: Columns, what: str) -> Floats:
    if not is_estimable(rows, columns).all():
        raise InputError(
            f"{what} cannot be estimated: no sample has {columns.empty_cells}. Use only combinations that "
            "have samples, such as at(group='treated', time=6) - at(group='control', time=0)."
        )
    return columns.kept(rows)


def observed_values(samples: pd.DataFrame, name: str) -> list[Any]:
    """A column's distinct values, in their natural order."""
    values = column(samples, name)
    parsed = numbers(values)
    return levels(values)[1] if parsed is None else [int(x) if x % 1 == 0 else x for x in np.unique(parsed).tolist()]


def _shown(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def against_first(samples: pd.DataFrame, compared: Sequence[str], by: Sequence[str]) -> dict[str, Contrast]:
    """Each value of a column against its first, at each combination of `by`.

    With several columns, the difference of those differences.
    """
    values = {name: observed_values(samples, name) for name in (*compared, *by)}
    if len(values) < len(compared) + len(by):
        raise InputError("A column is named twice. Compare one column by another, as in contrasts('time', by='group').")
    if np.prod([float(len(each)) for each in values.values()]) > MAX_CONTRASTS:
        raise InputError(f"That makes over {MAX_CONTRASTS} contrasts. Name the ones you need, with gsmixed.at.")
    contrasts = {}
    for where in product(*(values[name] for name in by)):
        fixed = dict(zip(by, where, strict=True))
        for later in product(*(values[name][1:] for name in compared)):
            pairs = [((1, value), (-1, values[name][0])) for name, value in zip(compared, later, strict=True)]
            parts = tuple(
                (float(np.prod(signs)), fixed | dict(zip(compared, corner, strict=True)))
                for signs, corner in (zip(*choice, strict=True) for choice in product(*pairs))
            )
            names = [
                f"{name} {_shown(value)} vs {_shown(values[name][0])}"
                for name, value in zip(compared, later, strict=True)
            ]
            contrasts[", ".join([*names, *(f"at {name} {_shown(value)}" for name, value in fixed.items())])] = Contrast(
                parts
            )
    return contrasts
