"""Turns one factor of a formula, such as `group` or `poly(time, 2)`, into columns."""

import ast
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gsmixed.arrays import Floats
from gsmixed.data.samples import column, levels, numbers
from gsmixed.errors import InputError, examples
from gsmixed.formula.arithmetic import compute, function_name, leading_power, parse_expression
from gsmixed.formula.curves import USAGE, Rhythm, curve_basis

Points = Mapping[str, Sequence[Any]]  # values of some sample columns, at which to read the model
Reader = Callable[[Points | None], Floats]  # gives (points, k) columns, or the samples' for None

MAX_LEVELS = 1_000


@dataclass(frozen=True)
class Factor:
    """`base` and `degree` say which factors contain which: `I(time^2)` contains `time`."""

    base: str
    degree: int
    variables: tuple[str, ...]  # the sample columns in it
    names: list[str]
    read: Reader  # an indicator for each level, if categorical
    levels: tuple[str, ...] = ()  # of its column, the reference first
    read_about_mean: Reader | None = None  # a power, taken about its column's mean
    period: float | None = None  # of a rhythm, whose columns are a cosine and a sine
    source: tuple[Any, ...] = field(default=(), compare=False, repr=False)  # the arguments of `evaluate_factor`

    @property
    def categorical(self) -> bool:
        return bool(self.levels)

    @cached_property
    def values(self) -> Floats:
        return self.read(None)

    def __reduce__(self) -> tuple[Any, ...]:
        """Its readers are closures, so a pickle holds what made them."""
        return evaluate_factor, self.source


def evaluate_factor(text: str, samples: pd.DataFrame, subject: str | None = None) -> Factor:
    """A subject's id is a label, even if it is a number."""
    return replace(_evaluate(text, samples, subject), source=(text, samples, subject))


def _evaluate(text: str, samples: pd.DataFrame, subject: str | None) -> Factor:
    node = ast.Name(text) if text.isidentifier() else parse_expression(text)
    if isinstance(node, ast.Name) and ((values := column(samples, node.id)).name == subject or numbers(values) is None):
        return _categorical(text, values)
    if function_name(node) in ("C", "factor", "as.factor"):
        return _declared_categorical(text, node, samples)
    if isinstance(node, ast.Call) and (name := function_name(node)) in USAGE:
        return _curve(name, text, node, samples)

    read, used = _numeric(text, node, samples)
    power = leading_power(node) if len(used) == 1 else None
    if power is None:
        return Factor(text, 1, tuple(used), [text], read)
    (name, variable), (degree, coefficient) = next(iter(used.items())), power

    def about_mean(points: Points | None) -> Floats:
        at = variable if points is None else _as_numbers(name, points[name])
        return (coefficient * (at - variable.mean()) ** degree)[:, None]

    return Factor(name, degree, (name,), [text], read, read_about_mean=about_mean)


def _numeric(text: str, node: ast.expr, samples: pd.DataFrame) -> tuple[Reader, dict[str, Floats]]:
    """The expression's reader, and the values of the columns in it."""
    used: dict[str, Floats] = {}
    n = len(samples)

    def lookup(name: str) -> Floats:
        values = column(samples, name)
        parsed = numbers(values)
        if parsed is None:
            raise InputError(f"{text} needs numbers, but column {name!r} holds labels: {examples(values.unique())}.")
        return used.setdefault(str(values.name), parsed)

    with np.errstate(all="ignore"):
        result = np.broadcast_to(compute(node, lookup), n)
    if not np.isfinite(result).all():
        raise InputError(
            f"{text} is infinite or undefined for sample {examples(samples.index[~np.isfinite(result)])}. "
            "Correct the column, or use log1p where there are zeros."
        )
    if np.ptp(result) <= 1e-13 * np.abs(result).max():
        raise InputError(f"{text} has the same value in every sample. Remove it, or add samples where it differs.")

    def read(points: Points | None) -> Floats:
        if points is None:
            return result[:, None]

        def extended(typed: str) -> Floats:
            name, count = str(column(samples, typed).name), len(next(iter(points.values())))
            return np.r_[used[name], _as_numbers(name, points.get(name, [used[name].mean()] * count))]

        return np.asarray(compute(node, extended, n)[n:, None])

    return read, used


def _as_numbers(name: str, values: Sequence[Any]) -> Floats:
    with suppress(TypeError, ValueError):
        if np.asarray(values).dtype.kind not in "mM" and np.isfinite(parsed := np.array(values, float)).all():
            return parsed
    raise InputError(f"{name} cannot be {examples(values)}. Give a number; dates count in days from the first.")


def _categorical(text: str, values: pd.Series, reference: object = None) -> Factor:
    codes, names = levels(values)
    if len(names) < 2:
        raise InputError(f"{text} is {names[0]!r} in every sample. Remove it, or add samples where it differs.")
    if len(names) > MAX_LEVELS:
        raise InputError(f"{text} has {len(names):,} levels, and the limit is {MAX_LEVELS:,}. Make it a random effect.")

    def code_of(level: object) -> int:
        for spelling in (str(level), f"{level}.0", str(level).removesuffix(".0")):
            if spelling in names:
                return names.index(spelling)
        raise InputError(f"{text} has no level {level!r}. Choose one of {examples(names, 20)}.")

    first = 0 if reference is None else code_of(reference)
    order = np.r_[first, np.delete(np.arange(len(names)), first)]
    name = str(values.name)

    def read(points: Points | None) -> Floats:
        at = codes if points is None else np.array([code_of(level) for level in points[name]])
        return (at[:, None] == order).astype(float)

    ordered = tuple(names[level] for level in order)
    return Factor(f"C({name})", 1, (name,), [f"{text}[{level}]" for level in ordered], read, ordered)


def _declared_categorical(text: str, node: ast.expr, samples: pd.DataFrame) -> Factor:
    match node:
        case ast.Call(args=[ast.Name(id=name)], keywords=[]):
            return _categorical(text, column(samples, name))
        case ast.Call(args=[ast.Name(id=name)], keywords=[ast.keyword(arg="ref", value=ast.Constant(value=level))]):
            return _categorical(text, column(samples, name), level)
    raise InputError(f"Cannot read {text}. Write C(column), or C(column, ref='level') to choose the reference level.")


def _curve(name: str, text: str, node: ast.Call, samples: pd.DataFrame) -> Factor:
    try:
        variable, *rest = node.args
        arguments = [ast.literal_eval(argument) for argument in rest]
        options = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in node.keywords}
    except (ValueError, TypeError):
        raise InputError(f"Cannot read {text}. Write it as {USAGE[name]}.") from None
    read, used = _numeric(text, variable, samples)
    basis = curve_basis(name, text, read(None)[:, 0], arguments, options)
    names = [f"{text}[{number + 1}]" for number in range(basis(read(None)[:1, 0]).shape[1])]
    period = basis.period if isinstance(basis, Rhythm) else None
    names = [f"{text}[cos]", f"{text}[sin]"] if period else names
    base = f"rhythm({ast.unparse(variable)}, {period})" if period else text  # however the period is written
    return Factor(base, 1, tuple(used), names, lambda points: basis(read(points)[:, 0]), period=period)
