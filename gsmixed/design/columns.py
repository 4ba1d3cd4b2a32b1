"""Builds the columns of a list of terms, in the user's coding and in a centred one.

A factor is centred wherever the model also has the term without it. That changes neither the
span nor its volume, so fits and the REML criterion are those of the user's columns. It makes
each coefficient a type III effect, and keeps epoch seconds from ruining the arithmetic.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from math import prod

import numpy as np
import pandas as pd

from gsmixed.design.factors import Factor, evaluate_factor
from gsmixed.design.formula import Term, label
from gsmixed.engine.layout import RANK_TOLERANCE, Floats
from gsmixed.errors import InputError, examples


@dataclass(frozen=True)
class Columns:
    centred: Floats  # (n, p)
    raw: Floats  # (n, p) treatment coding, as in R
    names: list[str]
    terms: list[Term]  # of each column

    def of(self, terms: list[Term]) -> list[int]:
        return [place for place, term in enumerate(self.terms) if term in terms]

    @cached_property
    def factorisation(self) -> tuple[Floats, Floats]:
        """Q and R of the centred columns."""
        basis, triangle = np.linalg.qr(self.centred)
        return basis, triangle


class Coder:
    """Codes terms on one sample table, and evaluates each factor once."""

    def __init__(self, samples: pd.DataFrame) -> None:
        self.samples = samples
        self._factors: dict[str, Factor] = {}

    def factor(self, text: str) -> Factor:
        if text not in self._factors:
            self._factors[text] = evaluate_factor(text, self.samples)
        return self._factors[text]

    def powers(self, term: Term) -> dict[str, int]:
        """The term's identity, whatever its spelling and the order of its factors."""
        powers: dict[str, int] = {}
        for factor in map(self.factor, term):
            powers[factor.base] = powers.get(factor.base, 0) + factor.degree
        return powers

    def contains(self, outer: Term, inner: Term) -> bool:
        powers = self.powers(outer)
        return all(degree <= powers.get(base, 0) for base, degree in self.powers(inner).items())

    def columns(self, terms: tuple[Term, ...], description: str) -> Columns:
        """Fewer columns than samples, and none aliased. `description` names the terms in messages."""
        n = len(self.samples)
        present = [self.powers(term) for term in terms]
        coded = [[self._code(text, term, present) for text in term] for term in terms]
        count = sum(prod(len(names) for _, _, names in factors) for factors in coded)
        if count >= n:
            raise InputError(
                f"Too few samples: {description} has {count} columns, so it needs at least {count + 1} samples, "
                f"and the study has {n}. Use fewer terms, or numeric time in place of one level a time."
            )
        ones: Floats = np.ones((n, 1))
        centred = np.hstack([reduce(_cross, (factor[0] for factor in factors), ones) for factors in coded])
        raw = np.hstack([reduce(_cross, (factor[1] for factor in factors), ones) for factors in coded])
        names = [[label(parts) for parts in product(*(names for _, _, names in factors))] for factors in coded]
        columns = Columns(
            centred,
            raw,
            [name for group in names for name in group],
            [term for term, group in zip(terms, names, strict=True) for _ in group],
        )
        _refuse_aliasing(columns, description)
        return columns

    def _code(self, text: str, term: Term, present: list[dict[str, int]]) -> tuple[Floats, Floats, list[str]]:
        """One factor's centred columns, raw columns and names, within `term`."""
        factor = self.factor(text)
        others = self.powers(tuple(other for other in term if other != text))
        if others not in present:
            return factor.values, factor.values, factor.names
        if factor.categorical:  # each level weighs the same, whatever its number of samples
            return factor.values[:, 1:] - 1 / len(factor.names), factor.values[:, 1:], factor.names[1:]
        has_lower_powers = all(others | {factor.base: degree} in present for degree in range(1, factor.degree))
        values = factor.about_mean if factor.about_mean is not None and has_lower_powers else factor.values
        return values - values.mean(axis=0), factor.values, factor.names


def _cross(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def _refuse_aliasing(columns: Columns, description: str) -> None:
    triangle = columns.factorisation[1]
    lengths = np.linalg.norm(triangle, axis=0)
    dependent = np.abs(np.diag(triangle)) <= 10 * RANK_TOLERANCE * lengths
    if not dependent.any():
        return
    place = int(np.argmax(dependent))
    shares = np.abs(np.linalg.solve(triangle[:place, :place], triangle[:place, place])) * lengths[:place]
    partners = dict.fromkeys(label(columns.terms[other]) for other in np.flatnonzero(shares > 1e-6 * lengths[place]))
    raise InputError(
        f"In {description}, {label(columns.terms[place])!r} is aliased with {examples(partners) or 'the other terms'}: "
        "these samples cannot tell them apart. The terms are confounded, or there are too few distinct times, "
        "or a combination has no sample. Remove one of the terms."
    )
