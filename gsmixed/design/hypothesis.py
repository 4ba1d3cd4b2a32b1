"""The fixed part of a model, and the terms of it that are tested."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gsmixed.data.study import Study
from gsmixed.design.columns import Coder, Columns
from gsmixed.design.formula import Formula, Term, label, parse_terms
from gsmixed.engine.layout import Floats, new_directions
from gsmixed.errors import InputError, examples

Test = str | Sequence[str] | None


@dataclass(frozen=True)
class Hypothesis:
    columns: Columns
    terms: list[Term]
    contrasts: Floats  # (f, p) orthonormal rows, on the coefficients of `basis`
    unit: float  # for one column: turns its contrast into the user's coefficient

    @property
    def basis(self) -> Floats:
        """(n, p), orthonormal."""
        return self.columns.factorisation[0]

    @property
    def tested(self) -> Floats:
        """(n, f), orthonormal: what the tested terms add to the others."""
        return self.basis @ self.contrasts.T

    @property
    def label(self) -> str:
        return " + ".join(map(label, self.terms))


def build_hypothesis(study: Study, coder: Coder, formula: Formula, test: Test) -> Hypothesis:
    if () not in formula.fixed:
        raise InputError("The formula needs its intercept, since genes are not centred at 0. Remove '0 +' or '- 1'.")
    if len(formula.fixed) == 1:
        raise InputError("The formula has no term to test. Add one, as in '~ time'.")
    columns = coder.columns(formula.fixed, f"the formula ~ {formula.fixed_text}")
    terms = [formula.fixed[-1]] if test is None else _find_terms(coder, formula, test)
    places = columns.of(terms)
    rows, triangle = np.linalg.qr(np.linalg.inv(columns.factorisation[1])[places].T)
    hypothesis = Hypothesis(columns, terms, rows.T, float(triangle[0, 0]))
    if study.baseline_groups is not None:
        _refuse_baseline_shift(study.baseline_groups.to_numpy(), hypothesis)
    return hypothesis


def _find_terms(coder: Coder, formula: Formula, test: str | Sequence[str]) -> list[Term]:
    texts = [test] if isinstance(test, str) else test
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        raise InputError("test must be a term of the formula, such as 'group:time', or a list of terms.")
    candidates = [term for term in formula.fixed if term]
    asked = [term for text in texts for term in parse_terms(text) if term]
    unknown = [label(term) for term in asked if coder.powers(term) not in map(coder.powers, candidates)]
    if unknown or not asked:
        raise InputError(
            f"Cannot test {examples(unknown or [test])}: not a term of the formula. "
            f"Choose from {examples(map(label, candidates), 20)}."
        )
    return [term for term in candidates if coder.powers(term) in map(coder.powers, asked)]


def _refuse_baseline_shift(groups: "np.typing.NDArray[np.intp]", hypothesis: Hypothesis) -> None:
    """Subtracting a baseline moves a whole group by its noise, which a test would take for an effect."""
    indicators = groups[:, None] == np.unique(groups)
    shifts = indicators / np.sqrt(indicators.sum(axis=0))
    tested = hypothesis.columns.centred[:, hypothesis.columns.of(hypothesis.terms)]
    if new_directions(shifts, tested).shape[1] < tested.shape[1]:
        raise InputError(
            f"Cannot test {hypothesis.label!r}: each group was standardized to its own baseline, so the groups' "
            "levels no longer compare. Test time or its interaction with the group, or use the original study."
        )
