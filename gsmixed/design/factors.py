"""Turns one factor of a formula, such as `group` or `poly(time, 2)`, into columns."""

import ast
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gsmixed.data.samples import column, levels, numbers
from gsmixed.design.arithmetic import compute, function_name, leading_power, parse_expression
from gsmixed.engine.layout import Floats
from gsmixed.errors import InputError, examples


@dataclass(frozen=True)
class Factor:
    """`base` and `degree` say which factors contain which: `I(time^2)` contains `time`."""

    base: str
    degree: int
    values: Floats  # (n, k); an indicator for each level, if categorical
    names: list[str]
    categorical: bool = False
    about_mean: Floats | None = None  # a power, taken about its column's mean


def evaluate_factor(text: str, samples: pd.DataFrame) -> Factor:
    node = ast.Name(text) if text.isidentifier() else parse_expression(text)
    if isinstance(node, ast.Name) and numbers(values := column(samples, node.id)) is None:
        return _categorical(text, values)
    if function_name(node) in ("C", "factor", "as.factor"):
        return _declared_categorical(text, node, samples)
    if function_name(node) == "poly":
        return _polynomial(text, node, samples)

    result, used = _numeric(text, node, samples)
    power = leading_power(node) if len(used) == 1 else None
    if power is None:
        return Factor(text, 1, result[:, None], [text])
    (name, variable), (degree, coefficient) = used.popitem(), power
    about_mean = coefficient * (variable - variable.mean()) ** degree
    return Factor(name, degree, result[:, None], [text], about_mean=about_mean[:, None])


def _numeric(text: str, node: ast.expr, samples: pd.DataFrame) -> tuple[Floats, dict[str, Floats]]:
    """The expression's values, and those of the columns in it."""
    used: dict[str, Floats] = {}

    def lookup(name: str) -> Floats:
        values = column(samples, name)
        parsed = numbers(values)
        if parsed is None:
            raise InputError(f"{text} needs numbers, but column {name!r} holds labels: {examples(values.unique())}.")
        return used.setdefault(str(values.name), parsed)

    with np.errstate(all="ignore"):
        result = np.broadcast_to(compute(node, lookup), len(samples))
    if not np.isfinite(result).all():
        raise InputError(
            f"{text} is infinite or undefined for sample {examples(samples.index[~np.isfinite(result)])}. "
            "Correct the column, or use log1p where there are zeros."
        )
    if np.ptp(result) <= 1e-13 * np.abs(result).max():
        raise InputError(f"{text} has the same value in every sample. Remove it, or add samples where it differs.")
    return result, used


def _categorical(text: str, values: pd.Series, reference: object = None) -> Factor:
    codes, names = levels(values)
    if len(names) < 2:
        raise InputError(f"{text} is {names[0]!r} in every sample. Remove it, or add samples where it differs.")
    order = list(range(len(names)))
    if reference is not None:
        spellings = [str(reference), f"{reference}.0"]
        if not any(name in spellings for name in names):
            raise InputError(f"{text} has no level {reference!r}. Choose one of {examples(names)}.")
        order.sort(key=lambda level: names[level] not in spellings)
    indicators = (codes[:, None] == np.array(order)).astype(float)
    return Factor(f"C({values.name})", 1, indicators, [f"{text}[{names[level]}]" for level in order], categorical=True)


def _declared_categorical(text: str, node: ast.expr, samples: pd.DataFrame) -> Factor:
    match node:
        case ast.Call(args=[ast.Name(id=name)], keywords=[]):
            return _categorical(text, column(samples, name))
        case ast.Call(args=[ast.Name(id=name)], keywords=[ast.keyword(arg="ref", value=ast.Constant(value=level))]):
            return _categorical(text, column(samples, name), level)
    raise InputError(f"Cannot read {text}. Write C(column), or C(column, ref='level') to choose the reference level.")


def _polynomial(text: str, node: ast.expr, samples: pd.DataFrame) -> Factor:
    """Orthonormal polynomials, as R's `poly` gives them."""
    match node:
        case (
            ast.Call(args=[argument, ast.Constant(value=int(degree))], keywords=[])
            | ast.Call(args=[argument], keywords=[ast.keyword(arg="degree", value=ast.Constant(value=int(degree)))])
        ) if degree > 0:
            values = _numeric(text, argument, samples)[0]
        case _:
            raise InputError(f"Cannot read {text}. Write poly(column, degree), such as poly(time, 2).")
    distinct = len(np.unique(values))
    if distinct <= degree:
        raise InputError(f"{text} needs {degree + 1} distinct values, and there are only {distinct}. Lower the degree.")
    scaled = 2 * (values - values.min()) / np.ptp(values) - 1
    basis, triangle = np.linalg.qr(np.polynomial.legendre.legvander(scaled, degree))
    columns = (basis * np.sign(np.diag(triangle)))[:, 1:]
    return Factor(text, 1, columns, [f"{text}[{power}]" for power in range(1, degree + 1)])
