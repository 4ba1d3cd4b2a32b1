"""Computes the arithmetic in a formula by walking its syntax tree, so that no other code can run."""

import ast
import keyword
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from gsmixed.errors import InputError

QUOTED = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'""")
_WORD = re.compile(rf"{QUOTED.pattern}|(?<![\w.])(?:[^\W\d]|\.[^\W\d])[\w.]*|\^")
_MAX_DEGREE = 20
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "I": lambda values: values,
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "sin", "cos")},
}


def quote(name: str) -> str:
    """A column's name as a formula spells it."""
    return name if name.isidentifier() else f"`{name}`"


def parse_expression(text: str) -> ast.expr:
    """Column names become plain `Name` nodes: those in backticks, with dots as in R, or that Python reserves."""
    names: dict[str, str] = {}

    def stand_in(match: re.Match[str]) -> str:
        word = match[0]
        is_reserved = keyword.iskeyword(word) and word not in ("True", "False", "None")
        if word[0] in "'\"" or (word.isidentifier() and word.isascii() and not is_reserved):
            return word
        if word == "^":  # which Python binds more loosely
            return "**"
        names[f"_quoted_{len(names)}_"] = word[1:-1] if word[0] == "`" else word.removeprefix("np.")
        return next(reversed(names))

    try:
        tree = ast.parse(_WORD.sub(stand_in, text).strip(), mode="eval").body
    except (SyntaxError, RecursionError, ValueError, MemoryError):
        raise InputError(f"Cannot read {text!r} in the formula. If it is a column, put it in `backticks`.") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return tree


def respell(text: str) -> str:
    """With one spacing, so that a call is the same factor however it was typed."""
    tree = parse_expression(text)
    functions = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node not in functions:
            node.id = quote(node.id)
    try:
        return ast.unparse(tree)
    except RecursionError:
        raise InputError(f"{text[:30]}... is too long for a formula. Add its values to the sample table.") from None


def function_name(node: ast.expr) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def compute(node: ast.expr, lookup: Callable[[str], Any], n_samples: int | None = None) -> Any:
    """`lookup` gives a column's values. Those past `n_samples` are new points, which move no mean."""

    def inner(operand: ast.expr) -> Any:
        return compute(operand, lookup, n_samples)

    match node:
        case ast.Name(id="pi"):
            return np.float64(np.pi)
        case ast.Name(id=name):
            return lookup(name)
        case ast.Constant(value=int() | float() as number) if abs(number) < 1e300:
            return np.float64(number)
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](inner(operand))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            result = _OPERATORS[type(op)](inner(left), inner(right))
            if isinstance(result, Polynomial) and result.degree() > _MAX_DEGREE:
                raise ValueError("degree too high")
            return result
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in _FUNCTIONS:
            return _FUNCTIONS[name](inner(argument))
        case ast.Call(func=ast.Name(id="center" | "scale" as name), args=[argument], keywords=[]):
            values = inner(argument)
            if np.ndim(values):
                return (values - values[:n_samples].mean()) / (values[:n_samples].std(ddof=1) if name == "scale" else 1)
    raise InputError(
        f"{ast.unparse(node)!r} is not allowed in a formula. Use columns, numbers, + - * / ^ and the functions "
        f"C, poly, bs, ns, cr, center, scale, {', '.join(_FUNCTIONS)}; "
        "or add the values to the sample table as a column."
    )


def leading_power(node: ast.expr) -> tuple[int, float] | None:
    """The degree and leading coefficient of an expression in one column, if it is a polynomial."""
    try:
        polynomial = compute(node, lambda _: Polynomial([0.0, 1.0])).trim()
    except (TypeError, ValueError, AttributeError):  # an InputError is a ValueError too
        return None
    return polynomial.degree(), polynomial.coef[-1]
