"""Bases for curves in one variable. Each is set up on the samples, and can then be read anywhere."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial.legendre import legvander

from gsmixed.arrays import Floats
from gsmixed.errors import InputError

Basis = Callable[[Floats], Floats]  # from (n,) values to (n, k) columns, the constant left out

USAGE = {
    "poly": "poly(time, 2)",
    "bs": "bs(time, df=4) or bs(time, knots=[24, 48], degree=3)",
    "ns": "ns(time, df=3) or ns(time, knots=[24, 48])",
    "cr": "cr(time, df=4)",
    "rhythm": "rhythm(time, period=24)",
}


def curve_basis(name: str, text: str, values: Floats, arguments: list[Any], options: dict[str, Any]) -> Basis:
    builders: dict[str, Callable[..., Basis]] = {"poly": _polynomial, "bs": _b_spline, "ns": _natural, "cr": _cubic}
    builders["rhythm"] = _rhythm
    try:
        return builders[name](text, values, *arguments, **options)
    except TypeError:
        raise InputError(f"Cannot read {text}. Write it as {USAGE[name]}.") from None


@dataclass(frozen=True)
class Rhythm:
    """A cosine and a sine."""

    period: float

    def __call__(self, points: Floats) -> Floats:
        angles = 2 * np.pi * (points % self.period) / self.period
        return np.column_stack([np.cos(angles), np.sin(angles)])


def _rhythm(text: str, values: Floats, period: float = 24) -> Basis:
    if not 0 < period < np.inf:
        raise InputError(f"The period of {text} must be above 0, in the unit of its column.")
    phases = len(np.unique(np.round(values / period % 1, 6) % 1))
    if phases < 3:
        raise InputError(
            f"{text} needs samples at 3 or more times of the cycle, and they are at {phases}. Check that the period "
            "is in the unit of its column; dates count in days."
        )
    return Rhythm(float(period))


def _polynomial(text: str, values: Floats, degree: int) -> Basis:
    """Orthonormal over the samples, as R's `poly`."""
    _check_columns(text, values, degree, 1)

    def legendre(points: Floats) -> Floats:
        return np.asarray(legvander(2 * (points - values.min()) / np.ptp(values) - 1, degree), float)

    triangle = np.linalg.qr(legendre(values)).R
    to_orthonormal = (np.linalg.inv(triangle) * np.sign(np.diag(triangle)))[:, 1:]
    return lambda points: legendre(points) @ to_orthonormal


def _b_spline(text: str, values: Floats, df: int | None = None, knots: Any = None, degree: int = 3) -> Basis:
    """The columns of R's `bs`."""
    from scipy.interpolate import BSpline

    _check_columns(text, values, degree, 1)
    inner = _knots(text, values, degree if df is None else df, knots, degree)
    every = np.r_[[values.min()] * (degree + 1), inner, [values.max()] * (degree + 1)]
    return BSpline(every, np.eye(len(every) - degree - 1)[:, 1:], degree)


def _natural(text: str, values: Floats, df: int | None = None, knots: Any = None) -> Basis:
    """The curves of R's `ns`. A coefficient is the value at a knot, less that at the first time."""
    from scipy.interpolate import CubicSpline

    every = np.r_[values.min(), _knots(text, values, df, knots, 1), values.max()]
    spline = CubicSpline(every, np.eye(len(every))[:, 1:], bc_type="natural")

    def straight_beyond_the_ends(points: Floats) -> Floats:
        inside = points.clip(every[0], every[-1])
        return spline(inside) + (points - inside)[:, None] * spline(inside, 1)

    return straight_beyond_the_ends


def _cubic(text: str, values: Floats, df: int, constraints: str | None = None) -> Basis:
    """patsy's and formulaic's name for a natural spline. Their df count the constant, unless it is centred."""
    return _natural(text, np.unique(values), df - (constraints != "center"))


def _knots(text: str, values: Floats, df: int | None, given: Any, without_knots: int) -> Floats:
    """The inner knots: at quantiles of the samples or, if ties make those meet, of the distinct values."""

    def apart(knots: Floats) -> bool:
        return bool((np.diff(np.r_[values.min(), knots, values.max()]) > 0).all())

    if given is not None:
        knots = np.sort(np.array([knot + 0.0 for knot in np.atleast_1d(given).tolist()]))
        _check_columns(text, values, len(knots) + without_knots, 1)
        if not apart(knots):
            raise InputError(f"The knots of {text} must differ, and lie between {values.min():g} and {values.max():g}.")
        return knots
    if df is None:
        raise TypeError
    _check_columns(text, values, df, without_knots)
    levels = np.linspace(0, 1, df - without_knots + 2)[1:-1]
    knots = np.quantile(values, levels)
    return knots if apart(knots) else np.quantile(np.unique(values), levels)


def _check_columns(text: str, values: Floats, count: int, fewest: int) -> None:
    if not isinstance(count, int):
        raise TypeError
    if count < fewest:
        raise InputError(f"{text} has too few columns. Raise its df or degree by {fewest - count}.")
    distinct = len(np.unique(values))
    if distinct <= count:
        raise InputError(
            f"{text} needs {count + 1} distinct values, and there are only {distinct}. Lower its df or degree."
        )
