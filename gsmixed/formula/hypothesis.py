"""The fixed part of a model, and what is tested in it: terms, a contrast, or all beyond a smaller model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from gsmixed.arrays import Floats, new_directions
from gsmixed.errors import InputError, examples
from gsmixed.formula.columns import Coder, Columns
from gsmixed.formula.contrasts import Contrast, contrast_row
from gsmixed.formula.estimable import term_rows
from gsmixed.formula.gaps import gap_note
from gsmixed.formula.parsing import Formula, Term, label, parse_formula, parse_terms, quote

Test = str | Sequence[str] | Contrast | Sequence[Contrast] | Mapping[str, float] | None


class Experiment(Protocol):
    """What a hypothesis needs to know beyond the sample table. A Study is one."""

    time: str | None
    baseline_groups: pd.Series | None  # of each sample, if groups were standardized to their own baselines


@dataclass(frozen=True)
class Hypothesis:
    columns: Columns
    terms: list[Term]  # those that the test touches
    contrasts: Floats  # (f, p) orthonormal rows, on the coefficients of `basis`
    unit: float  # for one row: turns its estimate into the user's coefficient or contrast
    label: str
    difference: str | None = None  # of coefficients, where only that much of a term is estimable
    note: str | None = None  # what a combination with no sample changes

    @property
    def meaning(self) -> str | None:
        """For one coefficient of labels: its name, and the levels that it is measured from."""
        if self.columns.left_out:
            return self.difference
        places = self.columns.of(self.terms)
        coded = dict(zip(dict.fromkeys(self.columns.terms), self.columns.coded, strict=True))[self.terms[0]]
        first = [each.factor.names[0] for each in coded if each.factor.categorical and each.kept.start]
        single = len(places) == 1 and self.label == label(self.terms[0])
        return f"{self.columns.names[places[0]]}, against {' and '.join(first)}" if single and first else None

    @property
    def basis(self) -> Floats:
        """(n, p), orthonormal."""
        return self.columns.factorisation[0]

    @property
    def tested(self) -> Floats:
        """(n, f), orthonormal: what the model has beyond the null hypothesis."""
        return self.basis @ self.contrasts.T

    @property
    def term_columns(self) -> Floats:
        """The centred columns of `terms`."""
        return self.columns.centred[:, self.columns.of(self.terms)]

    @cached_property
    def untested(self) -> Floats:
        """(n, p - f), orthonormal: the model under the null hypothesis."""
        return new_directions(self.tested, self.basis)


def build_hypothesis(
    study: Experiment, coder: Coder, formula: Formula, test: Test, reduced: str | None = None
) -> Hypothesis:
    """For a gene set method, which has no use for the genes' level."""
    if () not in formula.fixed:
        raise InputError("The formula needs its intercept, since genes are not centred at 0. Remove '0 +' or '- 1'.")
    if len(formula.fixed) == 1:
        raise InputError("The formula has no term to test. Add one, as in '~ time'.")
    for name in coder.coded_labels(formula.fixed, study.time):
        raise InputError(
            f"Column {name!r} holds {examples(np.unique(coder.samples[name]))}, which may be labels or amounts. In the "
            f"formula, write C({quote(name)}) to compare them as groups, or I({quote(name)}) to fit a slope."
        )
    columns = coder.columns(formula.fixed, f"the formula ~ {formula.fixed_text}")
    if reduced is None:
        hypothesis = hypothesis_of(test, columns, coder)
    elif test is None:
        hypothesis = _beyond(parse_formula(reduced), columns, coder)
    else:
        raise InputError("test and reduced both say what is tested. Give one of them.")
    check_difference(study, hypothesis)
    return replace(hypothesis, note=gap_note(coder, columns, hypothesis.terms, len(hypothesis.contrasts), study.time))


def check_difference(study: Experiment, hypothesis: Hypothesis) -> None:
    if () in hypothesis.terms:
        raise InputError(f"{hypothesis.label} is a level, not a difference. Its weights must sum to 0.")
    if study.baseline_groups is not None:
        _refuse_baseline_shift(study.baseline_groups.to_numpy(), hypothesis)


def hypothesis_of(test: Test, columns: Columns, coder: Coder) -> Hypothesis:
    """A mapping gives weights to coefficients, by name."""
    triangle = columns.factorisation[1]
    tests = [test] if isinstance(test, str | Contrast) else test
    if isinstance(tests, Mapping):
        if unknown := [name for name in tests if name not in columns.names]:
            raise InputError(f"There is no coefficient {examples(unknown)}. Choose from {examples(columns.names, 30)}.")
        row = np.array([tests.get(name, 0.0) for name in columns.names]) @ columns.to_raw @ triangle
        sizes = np.abs(row) / np.linalg.norm(triangle, axis=0)
        text = " + ".join(f"{weight:g} * {name}" for name, weight in tests.items())
        return from_rows(np.where(sizes > 1e-10 * sizes.max(), row, 0)[None], columns, text)
    if isinstance(tests, Sequence) and tests and all(isinstance(each, Contrast) for each in tests):
        rows = [contrast_row(columns, coder.samples, each) for each in tests if isinstance(each, Contrast)]
        return from_rows(np.array(rows), columns, "; ".join(map(str, tests)))
    terms = _default_terms(coder, columns) if tests is None else _find_terms(coder, columns, tests)
    text, weights = " + ".join(map(label, terms)), term_rows(terms, columns)
    if not len(weights):
        raise InputError(f"Cannot test {text}: no sample has {columns.empty_cells}. Test a contrast instead.")
    hypothesis = from_rows(columns.kept(weights), columns, text)
    if not columns.left_out or len(weights) > 1 or hypothesis.terms != terms:
        return hypothesis
    named = zip(weights[0], (name for names in columns.every_name for name in names), strict=True)
    parts = [f"{weight:+g} * {name}" for weight, name in named if weight][::-1]
    return replace(hypothesis, difference=" ".join(parts).replace("+1 * ", "+ ").replace("-1 * ", "- ").lstrip("+ "))


def _default_terms(coder: Coder, columns: Columns) -> list[Term]:
    """The last term, and all others in the same variables: a sine alone would depend on where time starts."""
    terms = columns.coded_terms
    last = ([term for term in terms if term and coder.variables([term]) != [coder.subject]] or terms)[-1]
    return [term for term in terms if set(coder.variables([term])) == set(coder.variables([last]))]


def from_rows(rows: Floats, columns: Columns, text: str) -> Hypothesis:
    """`rows` (f, p) apply to the coefficients of the centred columns."""
    on_basis = np.linalg.inv(columns.factorisation[1]).T @ rows.T
    contrasts = new_directions(on_basis[:, :0], on_basis).T
    if not len(contrasts):
        raise InputError(f"The test {text!r} has no weight that is not zero. Give it one.")
    terms = dict.fromkeys(columns.terms[place] for place in np.flatnonzero(rows.any(axis=0)))
    return Hypothesis(columns, list(terms), contrasts, float(contrasts[0] @ on_basis[:, 0]), text)


def _find_terms(coder: Coder, columns: Columns, texts: Sequence[object]) -> list[Term]:
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        raise InputError("test must be a term of the formula, such as 'group:time', a list of terms, or a contrast.")
    candidates = [term for term in dict.fromkeys(columns.terms) if term]

    def matches(asked: Term) -> list[Term]:
        """A bare column also names a function of it: `group:time` finds `group:ns(time, df=3)`."""
        exact = [term for term in candidates if coder.powers(term) == coder.powers(asked)]
        bare = all(text.strip("`") in coder.samples for text in asked)
        variables = set(coder.variables([asked]))
        return exact or [term for term in candidates if bare and set(coder.variables([term])) == variables]

    asked = {term: matches(term) for text in texts for term in parse_terms(str(text)) if term}
    unknown = [label(term) for term, found in asked.items() if not found]
    if unknown or not asked:
        raise InputError(
            f"Cannot test {examples(unknown or [texts])}: not a term of the formula. "
            f"Choose from {examples(map(label, candidates), 20)}."
        )
    return [term for term in candidates if any(term in found for found in asked.values())]


def _beyond(reduced: Formula, columns: Columns, coder: Coder) -> Hypothesis:
    if () not in reduced.fixed or reduced.bars:
        raise InputError(f"The reduced model {reduced} needs its intercept, and no random terms. An example is '~ 1'.")
    basis = columns.factorisation[0]
    smaller = coder.columns(reduced.fixed, f"the reduced model {reduced}")

    def outside(model: Columns, other: Columns) -> list[Term]:
        terms = dict.fromkeys(model.terms)
        return [
            term for term in terms if new_directions(other.factorisation[0], model.centred[:, model.of([term])]).size
        ]

    if missing := outside(smaller, columns):
        raise InputError(
            f"The models are not nested: the reduced one has {examples(map(label, missing))}, which the full one "
            "lacks. Add that to the formula, or remove it from the reduced model."
        )
    if not (terms := outside(columns, smaller)):
        raise InputError("The reduced model is the same as the full one. Remove from it the terms to test.")
    tested = new_directions(smaller.factorisation[0], basis)
    return Hypothesis(columns, terms, tested.T @ basis, np.nan, f"{' + '.join(map(label, terms))} beyond {reduced}")


def _refuse_baseline_shift(groups: "np.typing.NDArray[np.intp]", hypothesis: Hypothesis) -> None:
    """Subtracting a baseline moves a whole group by its noise, which a test would take for an effect."""
    indicators = groups[:, None] == np.unique(groups)
    shifts = indicators / np.sqrt(indicators.sum(axis=0))
    tested = hypothesis.term_columns
    if new_directions(shifts, tested).shape[1] < tested.shape[1]:
        raise InputError(
            f"Cannot test {hypothesis.label!r}: each group was standardized to its own baseline, so the groups' "
            "levels no longer compare. Test time or its interaction with the group, or use the original study."
        )
