"""Builds the columns of a list of terms, in the user's coding and in a centred one.

A factor is centred wherever the model also has the term without it. That changes neither the
span nor its volume, so fits and the REML criterion are those of the user's columns. It makes
each coefficient a type III effect, and keeps epoch seconds from ruining the arithmetic.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from gsmixed.arrays import RANK_TOLERANCE, Floats, new_directions
from gsmixed.data.samples import may_be_codes
from gsmixed.errors import InputError, examples
from gsmixed.formula.aliasing import AliasedError, reason_and_cure
from gsmixed.formula.factors import Factor, Points, Reader, evaluate_factor
from gsmixed.formula.parsing import Bar, Term, label
from gsmixed.formula.terms import mask_quoted

MAX_COLUMNS = 500
_MOST_NAMED = 4


class Coded(NamedTuple):
    """One factor within one term. Its centred columns are `(read(points) - offset)[:, kept]`."""

    factor: Factor
    about_mean: bool
    offset: Floats | float
    kept: slice

    @property
    def read(self) -> Reader:
        return (self.about_mean and self.factor.read_about_mean) or self.factor.read

    def centred(self, points: Points | None = None) -> Floats:
        """Where `points` set none of the factor's variables, its average: levels weigh the same."""
        if points is None:
            values = self.read(None)
        elif any(name in points for name in self.factor.variables):
            values = self.read(points)
        elif self.factor.categorical:
            values = np.full((1, len(self.factor.names)), 1 / len(self.factor.names))
        else:
            values = self.read(None).mean(axis=0, keepdims=True)
        return (values - self.offset)[:, self.kept]


@dataclass(frozen=True)
class Columns:
    """Columns that a combination with no sample makes redundant are left out, as in R."""

    coded: list[list[Coded]]  # each term's factors
    names: list[str]
    terms: list[Term]  # of each column
    n_samples: int
    left_out: tuple[int, ...] = ()  # places among the columns of `every_product`
    gaps: tuple[dict[str, str], ...] = ()  # the combinations that have no sample

    @property
    def empty_cells(self) -> str:
        """As in "group treated with time 0"."""
        cells = [
            " with ".join(f"{name} {level.removesuffix('.0')}" for name, level in gap.items()) for gap in self.gaps
        ]
        more = len(cells) - _MOST_NAMED
        return ", or ".join(cells[:_MOST_NAMED]) + (f", or {more:,} more such" if more > 0 else "")

    @property
    def gap_variables(self) -> list[str]:
        return list(dict.fromkeys(name for gap in self.gaps for name in gap))

    def of(self, terms: list[Term]) -> list[int]:
        return [place for place, term in enumerate(self.terms) if term in terms]

    @property
    def factors(self) -> list[Factor]:
        return [each.factor for term in self.coded for each in term]

    @property
    def coded_terms(self) -> list[Term]:
        return list(dict.fromkeys(self.terms))

    @property
    def every_name(self) -> list[list[str]]:
        """For each term, those of its columns, none left out."""
        return [_names(factors) for factors in self.coded]

    @property
    def widths(self) -> list[int]:
        return list(map(len, self.every_name))

    def every_product(self, of_factor: Callable[[Coded], Floats], rows: int | None = None) -> Floats:
        """For each term, every product of one column from each of its factors."""
        ones: Floats = np.ones((rows or self.n_samples, 1))
        return np.hstack([reduce(_cross, map(of_factor, factors), ones) for factors in self.coded])

    def product(self, of_factor: Callable[[Coded], Floats], rows: int | None = None) -> Floats:
        """(rows, p): those of `every_product` that are kept."""
        return self.kept(self.every_product(of_factor, rows))

    def kept(self, values: Floats) -> Floats:
        return np.delete(values, self.left_out, axis=1) if self.left_out else values

    @cached_property
    def unknown(self) -> Floats:
        """(every column, those left out): the changes of coefficients that no sample would show."""
        changes = np.eye(sum(self.widths))[:, list(self.left_out)]
        if self.left_out:
            basis, triangle = self.factorisation
            shares = np.linalg.solve(triangle, basis.T @ self.every_product(Coded.centred) @ changes)
            shares[np.abs(shares) * np.linalg.norm(triangle, axis=0)[:, None] < 1e-9] = 0
            changes[np.delete(np.arange(len(changes)), self.left_out)] = -shares
        return changes

    @cached_property
    def centred(self) -> Floats:
        return self.product(Coded.centred)

    @cached_property
    def extents(self) -> Floats:
        """The largest size in each of `every_product`'s centred columns."""
        return np.asarray(np.abs(self.every_product(Coded.centred)).max(axis=0))

    @cached_property
    def raw(self) -> Floats:
        """Treatment coding, as in R."""
        return self.product(lambda coded: coded.factor.values[:, coded.kept])

    @cached_property
    def factorisation(self) -> tuple[Floats, Floats]:
        """Q and R of the centred columns."""
        basis, triangle = np.linalg.qr(self.centred)
        return basis, triangle

    @cached_property
    def to_raw(self) -> Floats:
        """(p, p) turns coefficients of Q into those of the raw columns."""
        return np.asarray(np.linalg.inv(self.factorisation[0].T @ self.raw), float)

    @property
    def log_volume(self) -> float:
        """The engine's columns are orthonormal, and lme4's REML criterion has the volume of the user's."""
        return float(2 * np.log(np.abs(np.diag(self.factorisation[1]))).sum())


class Coder:
    """Codes terms on one sample table, and evaluates each factor once."""

    def __init__(self, samples: pd.DataFrame, subject: str | None = None) -> None:
        self.samples, self.subject = samples, subject
        self._factors: dict[str, Factor] = {}

    def factor(self, text: str) -> Factor:
        if text not in self._factors:
            self._factors[text] = evaluate_factor(text, self.samples, self.subject)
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

    def variables(self, terms: Iterable[Term]) -> list[str]:
        return list(dict.fromkeys(name for term in terms for text in term for name in self.factor(text).variables))

    def check_grouping(self, bar: Bar) -> None:
        """A measurement after the bar is more likely a slip than a set of labels."""
        names = {text.strip("`").lower() for text in bar.grouping if not bar.declared}
        for name, values in self.samples.items():
            is_grouping = str(name).lower() in names and name != self.subject
            if is_grouping and values.dtype.kind == "f" and (values % 1 > 0).any():
                raise InputError(
                    f"{bar} groups samples by {name}, which holds fractional numbers: {examples(values.unique(), 3)}. "
                    f"Make a continuous variable a fixed term. If they are labels, write C({name}) after the bar."
                )

    def columns(self, terms: tuple[Term, ...], description: str) -> Columns:
        """Fewer columns than samples, and none aliased. `description` names the terms in messages."""
        n = len(self.samples)
        margins = {term[:place] + term[place + 1 :] for term in terms if len(term) > 1 for place in range(len(term))}
        absorbed = [self.powers(margin) for margin in margins if self._is_absorbed(margin, terms)]
        terms = tuple(term for term in terms if self.powers(term) not in absorbed)
        present = [*map(self.powers, terms), *absorbed]
        coded = []
        for term in terms:
            coded.append([self._code(text, term, present) for text in term])
            if len(term) == 1 and self.factor(term[0]).categorical:  # all its levels stand in for an intercept
                present.append({})
        count = sum(prod(len(each.factor.names[each.kept]) for each in factors) for factors in coded)
        if count > MAX_COLUMNS:
            raise InputError(f"{description} has {count:,} columns, and the limit is {MAX_COLUMNS}. Use fewer terms.")
        names = [_names(factors) for factors in coded]
        of_column = [term for term, group in zip(terms, names, strict=True) for _ in group]
        columns = _without_empty_cells(Columns(coded, [name for group in names for name in group], of_column, n))
        if (count := len(columns.names)) >= n:
            raise InputError(
                f"Too few samples: {description} has {count} columns, so it needs at least {count + 1} samples, "
                f"and there are {n}. Use fewer terms, or numeric time in place of one level a time."
            )
        _refuse_aliasing(columns, description)
        return columns

    def coded_labels(self, terms: Iterable[Term], time: str | None) -> list[str]:
        """Columns that stand bare in the terms, and whose numbers may only be codes for groups."""
        bare = [self.factor(text) for term in terms for text in term if "(" not in mask_quoted(text)]
        names = dict.fromkeys(factor.variables[0] for factor in bare if factor.variables and not factor.categorical)
        return [name for name in names if name != time and may_be_codes(self.samples[name])]

    def _is_absorbed(self, margin: Term, terms: tuple[Term, ...]) -> bool:
        """Whether a finer factor stands in for part of an interaction, as subject does for arm in arm:time."""
        for finer in (self.factor(term[0]) for term in terms if len(term) == 1 and term[0] not in margin):
            if finer.categorical and len(finer.names) > 2:
                values = np.hstack([self.factor(text).values for text in margin])
                with_level = np.column_stack([finer.values.argmax(axis=1), values])
                if len(np.unique(values, axis=0)) < len(finer.names) == len(np.unique(with_level, axis=0)):
                    return True
        return False

    def _code(self, text: str, term: Term, present: list[dict[str, int]]) -> Coded:
        factor = self.factor(text)
        others = self.powers(tuple(other for other in term if other != text))
        if others not in present:
            return Coded(factor, False, 0.0, slice(None))
        if factor.categorical:  # each level weighs the same, whatever its number of samples
            return Coded(factor, False, 1 / len(factor.names), slice(1, None))
        has_lower_powers = all(others | {factor.base: degree} in present for degree in range(1, factor.degree))
        coded = Coded(factor, has_lower_powers, 0.0, slice(None))
        return coded._replace(offset=coded.read(None).mean(axis=0))


def _names(factors: list[Coded]) -> list[str]:
    return [label(parts) for parts in product(*(each.factor.names[each.kept] for each in factors))]


def _empty_cells(factors: list[Coded]) -> list[dict[str, str]]:
    labelled = [each.factor for each in factors if each.factor.categorical]
    filled = set(zip(*(factor.values.argmax(axis=1).tolist() for factor in labelled), strict=True))
    cells = product(*(range(len(factor.names)) for factor in labelled)) if len(labelled) > 1 else ()
    return [
        {f.variables[0]: f.levels[k] for f, k in zip(labelled, cell, strict=True)}
        for cell in cells
        if cell not in filled
    ]


def _without_empty_cells(columns: Columns) -> Columns:
    """A term that would lose all its columns keeps them, to be refused as aliased."""
    empty = dict(zip(columns.coded_terms, map(_empty_cells, columns.coded), strict=True))
    if not any(empty.values()):
        return columns
    basis, redundant = np.empty((columns.n_samples, 0)), []
    for place, values in enumerate(columns.centred.T):
        added = new_directions(basis, values[:, None])
        basis = np.hstack([basis, added])
        redundant += [] if added.size else [place]
    gapped = [term for term in empty if empty[term]]
    # Main effects overlap too, where the baseline has a group of its own.
    touched = [term for term in empty if any(set(term) <= set(each) for each in gapped)]
    partly = [term for term in touched if not set(columns.of([term])) <= set(redundant)]
    left_out = tuple(place for place in redundant if columns.terms[place] in partly)
    kept = [place for place in range(len(columns.names)) if place not in left_out]
    cells = tuple(empty[gapped[0]]) if left_out else ()
    names, terms = [columns.names[place] for place in kept], [columns.terms[place] for place in kept]
    return Columns(columns.coded, names, terms, columns.n_samples, left_out, cells)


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
    partners.pop(label(columns.terms[place]), None)
    terms = [[each.factor for each in term] for term in columns.coded]
    reason = reason_and_cure(terms[columns.coded_terms.index(columns.terms[place])], terms)
    raise AliasedError(
        f"In {description}, {label(columns.terms[place])!r} is aliased with {examples(partners) or 'the other terms'}: "
        f"these samples cannot tell them apart. {reason}"
    )
