"""Completes a gene set formula with its default random terms: for genes, arrays and subjects."""

from dataclasses import replace

import numpy as np

from gsmixed.engine.design import blocked_terms
from gsmixed.errors import InputError
from gsmixed.formula import random_effects as effects_of
from gsmixed.formula.aliasing import AliasedError
from gsmixed.formula.columns import Coder
from gsmixed.formula.hypothesis import Hypothesis
from gsmixed.formula.parsing import Bar, Formula, Term, quote
from gsmixed.formula.random_effects import RandomEffect, grouping_columns
from gsmixed.formula.units import Subjects
from gsmixed.sets.design import SetTerms

GENE, ARRAY = "gene", "array"
MAX_UNSTRUCTURED_GENE, MAX_UNSTRUCTURED_SUBJECT = 4, 2  # columns of a default term
MAX_EFFECTS = 1_500  # columns of the gene terms, but for the largest of the form (1 | gene:subject)

_ARRAY_BAR = Bar(((),), (ARRAY,))


def complete_formula(formula: Formula, coder: Coder, hypothesis: Hypothesis, subjects: Subjects | None) -> Formula:
    """The formula that is fitted: gene terms, the array term, then the others."""
    bars = [bar for bar in formula.bars if bar != _ARRAY_BAR]
    varying = tuple(term for term in formula.fixed if any(coder.contains(tested, term) for tested in hypothesis.terms))
    if not any(bar.grouping == (GENE,) for bar in bars):
        bars.append(Bar(varying, (GENE,), len(hypothesis.columns.of(list(varying))) > MAX_UNSTRUCTURED_GENE))
    if subjects and not any(subjects.name in grouping_columns(coder, bar.grouping, (GENE, ARRAY)) for bar in bars):
        bars += _subject_bars(coder, varying, subjects, hypothesis)
    bars.append(_ARRAY_BAR)
    bars.sort(key=lambda bar: (bar.grouping != (GENE,), bar != _ARRAY_BAR))
    return replace(formula, bars=tuple(bars))


def _subject_bars(coder: Coder, varying: tuple[Term, ...], subjects: Subjects, hypothesis: Hypothesis) -> list[Bar]:
    """Whatever part of the tested term changes within a subject does so at the subject's own rate.

    A term that would give each visit an effect of its own is left to the array term.
    """
    name = quote(subjects.name)
    within = tuple(sorted(dict.fromkeys(subjects.within_part(coder, term) for term in varying), key=len))
    while (width := _width(coder, within)) >= np.bincount(subjects.codes).max():
        within = within[:-1]
    bars = [Bar(within, (name,), width > MAX_UNSTRUCTURED_SUBJECT), Bar(((),), (GENE, name))]
    fixed_subjects = len(within) == 1 and subjects.are_fixed_in(hypothesis.basis)
    return bars[fixed_subjects:]


def _width(coder: Coder, terms: tuple[Term, ...]) -> float:
    """Infinite if they overlap, as group and time do where the baseline has a group of its own."""
    try:
        return len(coder.columns(terms, "the subject term").names)
    except AliasedError:
        return np.inf


def build_effects(formula: Formula, coder: Coder, hypothesis: Hypothesis) -> list[RandomEffect]:
    """In the order of `SetTerms`. The engine adds the array term itself."""
    effects: list[RandomEffect] = []
    for bar in sorted(formula.bars, key=_role):
        if bar == _ARRAY_BAR:
            continue
        if ARRAY in bar.grouping:
            raise InputError(f"{bar} cannot be estimated: a gene is measured once on an array. Use (1 | array).")
        codes = effects_of.level_codes(coder, grouping_columns(coder, bar.grouping, (GENE,)))
        effects += (added := effects_of.bar_effects(bar, codes, coder))
        if bar.grouping != (GENE,):
            effects_of.check_levels(bar, codes)
        if GENE not in bar.grouping:
            effects_of.check_beyond_fixed(added, hypothesis.basis)
    own, nested, shared = set_terms(effects)
    largest = max((term.levels for term in nested if term.effects[0].size == 1), default=0)
    if sum(term.n_effects for term in (*own, *nested)) - largest > MAX_EFFECTS:
        raise InputError(f"The gene terms of {formula} have over {MAX_EFFECTS:,} random effects. Use fewer terms.")
    blocked_terms([*nested, *shared], hypothesis.basis.shape[1])
    effects_of.check_parameters(effects)
    for typed in (effects[: len(own) + len(nested)], effects[len(own) + len(nested) :]):
        if any(effect.term.levels > 1 for effect in typed) or len({effect.bar for effect in typed}) > 1:
            effects_of.check_identified(typed, with_residual=False)
    return effects


def set_terms(effects: list[RandomEffect]) -> SetTerms:
    return SetTerms._make([effect.term for effect in effects if _role(effect.bar) == role] for role in range(3))


def _role(bar: Bar) -> int:
    """The field of `SetTerms`."""
    return 0 if bar.grouping == (GENE,) else 1 if GENE in bar.grouping else 2
