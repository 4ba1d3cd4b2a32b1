"""What every method settles first: who the subjects are, how the formula is coded, and what is tested."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from gsmixed.arrays import Floats
from gsmixed.data.samples import levels
from gsmixed.data.subjects import possible_units, subject_candidates
from gsmixed.engine.sandwich import Sandwich
from gsmixed.errors import InputError
from gsmixed.formula.columns import Coder
from gsmixed.formula.hypothesis import Hypothesis, Test, build_hypothesis
from gsmixed.formula.parsing import Formula
from gsmixed.formula.units import Grouping, Subjects, Units, find_units, is_nested, repeated_subjects
from gsmixed.methods.scaling import Cells, scaled_cells
from gsmixed.sets.noise import SampleNoise, sample_noise, variance_ratio
from gsmixed.study import Study

_NOISE_CELLS, _NOISE_GENES = 2**17, 300  # at least this many of each tell the samples' noise
_ALIKE = 1.5  # the factor by which leaving a grouping out would understate a variance


class Question(NamedTuple):
    study: Study  # with the subject that was settled on
    coder: Coder
    hypothesis: Hypothesis
    subjects: Subjects | None

    def units(self, groupings: Sequence[Grouping] = (), hypothesis: Hypothesis | None = None) -> Units:
        """Refuses a test for which they leave nothing to measure its error by."""
        hypothesis = hypothesis or self.hypothesis
        units = find_units(hypothesis, self.subjects, groupings)
        if units.subjects is not None and not is_replicated(units, hypothesis.untested, hypothesis.tested):
            raise InputError(
                f"{hypothesis.label} has no replication: it rests on single levels of {units.subjects.name}, so "
                "their own variation cannot be told from it. Test another term or, if the samples are independent, "
                "say so with subject=False (--no-subject) and no random term."
            )
        return units

    def noise(self, units: Units) -> SampleNoise:
        return sample_noise(*self.noise_cells(), self.hypothesis.untested, self.hypothesis.tested, units.replication)

    def noise_cells(self) -> Cells:
        """The study's genes, or an even sample of them, so that the choice of sets has no say."""
        study = self.study
        rows = np.fromiter(study.gene_rows.values(), np.intp)
        cells = _NOISE_CELLS if study.weights is None else _NOISE_CELLS // 4
        if (step := len(rows) // max(cells // len(study.samples), _NOISE_GENES)) > 1:
            rows = np.array([study.gene_rows[gene] for gene in sorted(study.gene_rows)[::step]])
        return scaled_cells(study, rows, scale=False)


def ask(study: Study, formula: Formula, test: Test, reduced: str | None = None) -> Question:
    coder = Coder(study.samples, study.subject)
    hypothesis = None
    possible: Sequence[str] = ()
    if not study.subject_given:
        # The default test passes over a subject in the formula, so a guess at the subject must not come first.
        unguessed = Coder(study.samples) if study.subject in coder.variables(formula.fixed) else coder
        hypothesis = _tentative(study, unguessed, formula, test, reduced)
        subject, possible = _infer_subject(study, coder, formula, hypothesis)
        if subject != study.subject or unguessed is not coder:
            study, coder, hypothesis = copy(study), Coder(study.samples, subject), None
            study.subject = subject
    hypothesis = hypothesis or build_hypothesis(study, coder, formula, test, reduced)
    question = Question(study, coder, hypothesis, repeated_subjects(coder))
    if not study.subject_given:
        _ask_about_other_units(question, formula, possible)
    return question


def is_replicated(units: Units, nuisance: Floats, tested: Floats) -> bool:
    sandwich = Sandwich(np.hstack([nuisance, tested]), units.replication)
    return bool(sandwich.moments(np.eye(sandwich.basis.shape[2])[None, :, -tested.shape[1] :]).share[0] > 0)


def _tentative(study: Study, coder: Coder, formula: Formula, test: Test, reduced: str | None) -> Hypothesis | None:
    """A wrong guess at the subject may be all that is wrong with the formula."""
    try:
        return build_hypothesis(study, coder, formula, test, reduced)
    except InputError:
        if study.subject is None:
            raise
        return None


def _infer_subject(
    study: Study, coder: Coder, formula: Formula, hypothesis: Hypothesis | None
) -> tuple[str | None, Sequence[str]]:
    """The formula tells more than the sample table alone: what it tests, or crosses with time, is no subject.

    The columns that might be are returned too.
    """
    conditions = _conditions(coder, formula, hypothesis)
    evident, doubtful, possible = subject_candidates(
        study.samples, study.time, conditions, coder.variables(formula.fixed)
    )
    if answered := [name for name in (*doubtful, *possible) if name.lower() in _typed_groupings(formula)]:
        return answered[0], ()
    if doubtful:
        raise InputError(
            f"Do samples that share a value of {' or '.join(map(repr, doubtful))} come from one subject? The p-values "
            f"depend on it. If so, say subject={doubtful[0]!r} (--subject), with no cell of it empty; if the samples "
            "are independent, say subject=False (--no-subject)."
        )
    return evident, possible


def _ask_about_other_units(question: Question, formula: Formula, followed: Sequence[str]) -> None:
    """Litters, cages and the like count once each if their samples are alike. So do the `followed` columns."""
    study, coder, hypothesis, subjects = question
    typed = [name for name in study.samples.columns if name.lower() in _typed_groupings(formula)]
    modelled = [*coder.variables(formula.fixed), *typed, *filter(None, [study.subject])]
    inner = subjects.codes if subjects else np.arange(len(study.samples))
    possible = possible_units(study.samples, study.time, _conditions(coder, formula, hypothesis), modelled)
    possible |= {name: levels(study.samples[name])[0] for name in followed if name not in modelled}
    for name, codes in possible.items():
        allowed_for = any(is_nested(codes, levels(study.samples[other])[0]) for other in typed)
        if allowed_for or codes.max() >= inner.max() or not is_nested(inner, codes):
            continue
        if variance_ratio(question.noise_cells().values, hypothesis.basis, codes, inner) > _ALIKE:
            own = f"subject={study.subject!r}" if subjects else "subject=False (--no-subject)"
            raise InputError(
                f"Samples that share a value of {name!r} are alike. Are those the subjects, or other units of "
                f"replication? The p-values depend on it. If so, say subject={name!r} (--subject), or "
                f"add (1 | {name}) to a mixed model's formula. If not, say {own}."
            )


def _conditions(coder: Coder, formula: Formula, hypothesis: Hypothesis | None) -> list[str]:
    tested = hypothesis.terms if hypothesis else formula.fixed[-1:]
    return coder.variables([*tested, *(term for term in formula.fixed if len(term) > 1)])


def _typed_groupings(formula: Formula) -> set[str]:
    return {name.strip("`").lower() for bar in formula.bars for name in bar.grouping}
