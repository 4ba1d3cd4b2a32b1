"""The units of replication: which samples belong together, and so how many independent pieces of evidence exist.

Every method asks here. The answer follows from how the groupings nest, and never from what they are called.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from gsmixed.arrays import Floats, Indices, new_directions
from gsmixed.data.samples import column, levels
from gsmixed.engine.covariance import RandomTerm
from gsmixed.engine.sandwich import Blocks, Replication
from gsmixed.formula.columns import Coded, Coder, Columns
from gsmixed.formula.hypothesis import Hypothesis
from gsmixed.formula.parsing import Term

WORKING_RATIO = 10.0  # of the variance between a grouping's levels to that within: it sets efficiency, not validity
_FEWEST_RESPONDING = 4


@dataclass(frozen=True)
class Subjects:
    name: str
    codes: Indices  # of each sample

    @cached_property
    def first_samples(self) -> Indices:
        return np.unique(self.codes, return_index=True)[1]

    @property
    def indicators(self) -> Floats:
        return 1.0 * (self.codes[:, None] == np.arange(len(self.first_samples)))

    def changes(self, values: Floats) -> bool:
        """Whether (n, k) columns differ between any subject's samples."""
        return bool((np.abs(values - values[self.first_samples[self.codes]]) > 1e-9 * np.ptp(values, axis=0)).any())

    def within_part(self, coder: Coder, term: Term) -> Term:
        return tuple(text for text in term if self.changes(coder.factor(text).values))

    def part(self, columns: Columns, changing: bool) -> Floats:
        """Each column with only its factors that change within subjects, or only the others."""

        def of_factor(coded: Coded) -> Floats:
            values = coded.centred()
            return values if self.changes(coded.factor.values) == changing else np.ones_like(values)

        return columns.product(of_factor)

    def are_fixed_in(self, basis: Floats) -> bool:
        """Whether the orthonormal `basis` gives each subject a level of its own."""
        within = _rank_within(basis, self.codes, np.ones((len(basis), 1)))
        return basis.shape[1] - within == len(self.first_samples)


class Sampled(Protocol):
    """A Study is one, and so is a Coder."""

    samples: pd.DataFrame
    subject: str | None


def repeated_subjects(study: Sampled) -> Subjects | None:
    """None if each sample has a subject of its own, or all have the same."""
    if study.subject is None:
        return None
    codes, names = levels(column(study.samples, study.subject))
    return Subjects(study.subject, codes) if 1 < len(names) < len(codes) else None


class Grouping(NamedTuple):
    """A random term of the formula, and the sample columns that it groups by."""

    name: str
    term: RandomTerm


class Units(NamedTuple):
    """`subjects` are the independent units, or None if the samples are. `others` cut across them."""

    subjects: Subjects | None
    others: list[RandomTerm]
    n_samples: int

    @property
    def description(self) -> str:
        return (
            "samples"
            if self.subjects is None
            else f"the {len(self.subjects.first_samples):,} groups of samples that share a {self.subjects.name}"
        )

    @property
    def replication(self) -> Replication:
        """With a working covariance that needs no fit: comparisons are made within levels wherever they can be."""
        if self.subjects is None:
            return Replication.independent(self.n_samples)
        crossed = [np.sqrt(WORKING_RATIO * self.n_samples / term.levels) * term.columns[None] for term in self.others]
        return self.with_covariance(np.full((1, self.n_samples, 1), WORKING_RATIO**0.5), crossed)

    def with_covariance(self, within: Floats, crossed: Sequence[Floats]) -> Replication:
        """`crossed` has each of the `others`' (B, n, levels × copies, k) columns, for effects of variance 1."""
        assert self.subjects is not None
        columns, codes = [np.zeros((len(within), self.n_samples, 0))], [np.zeros(0, np.intp)]
        firsts: dict[bytes, int] = {}
        for term, scaled in zip(self.others, crossed, strict=True):
            first = firsts.setdefault(term.codes.tobytes(), max(each.max(initial=-1) for each in codes) + 1)
            columns.append(scaled.reshape(len(within), self.n_samples, -1))
            codes.append(first + np.repeat(np.arange(term.levels), term.effects[0].size))
        return Replication(self.subjects.codes, within, np.concatenate(columns, axis=2), np.concatenate(codes))


def find_units(hypothesis: Hypothesis, subjects: Subjects | None, groupings: Sequence[Grouping] = ()) -> Units:
    """The subjects or, without any, the finest grouping.

    A grouping that holds those whole takes their place if the test compares its levels, as litters do for a diet
    that the mothers ate. So it does if the finer one has only repeats of one measurement, as lanes are.
    """
    by_size = sorted(groupings, key=lambda grouping: -grouping.term.levels)
    unit = subjects or next((Subjects(name, term.codes) for name, term in by_size), None)
    if unit is None:
        return Units(None, [], len(hypothesis.basis))
    for name, term in by_size:
        if term.levels < len(unit.first_samples) and is_nested(unit.codes, term.codes):
            only_repeats = unit is not subjects and not unit.changes(hypothesis.columns.centred)
            if only_repeats or df_between(hypothesis, term.codes, _possible_terms(hypothesis, unit, term, groupings)):
                unit = Subjects(name, term.codes)
    return Units(unit, [term for _, term in groupings if not is_nested(term.codes, unit.codes)], len(unit.codes))


def _possible_terms(
    hypothesis: Hypothesis, unit: Subjects, coarser: RandomTerm, groupings: Sequence[Grouping]
) -> list[RandomTerm]:
    """The typed terms, and the coarser levels' own responses: a litter may have its own slope, typed or not.

    A trend that all of two or three sites share is judged within them.
    """
    tested, terms = hypothesis.columns.of(hypothesis.terms), [each.term for each in groupings]
    traits, responses = (unit.part(hypothesis.columns, changing)[:, tested] for changing in (False, True))
    if coarser.levels < _FEWEST_RESPONDING and (traits == 1).all():
        return terms
    return [*terms, RandomTerm(coarser.codes, new_directions(responses[:, :0], responses)[:, None])]


def is_nested(inner: Indices, outer: Indices) -> bool:
    return bool((outer == outer[np.unique(inner, return_index=True)[1]][inner]).all())


def df_between(hypothesis: Hypothesis, codes: Indices, terms: Sequence[RandomTerm]) -> int | None:
    """The df between a grouping's levels if the test is judged there, and otherwise None.

    It is judged there if, with the effects of those `terms` that have this grouping held fixed, it could not be made.
    """
    effects = np.hstack([term.effects.reshape(len(codes), -1) for term in terms if np.array_equal(term.codes, codes)])
    full, null = (_rank_within(basis, codes, effects) for basis in (hypothesis.basis, hypothesis.untested))
    if full - null == len(hypothesis.contrasts):
        return None
    spanned = np.linalg.matrix_rank(Blocks(codes).products(effects[None], effects[None])[0], hermitian=True).sum()
    return max(int(spanned - hypothesis.basis.shape[1] + full) // effects.shape[1], 1)


def _rank_within(basis: Floats, codes: Indices, effects: Floats) -> int:
    """Of what is left of an orthonormal basis, once each level's own effects are taken out."""
    left = Blocks(codes).function(effects[None], lambda values: (values < 1e-10).astype(float))(basis[None])[0]
    return int(np.count_nonzero(np.linalg.svd(left, compute_uv=False) > 1e-7))
