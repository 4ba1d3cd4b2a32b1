"""Chooses where GlobalANCOVA's p-values come from, for a design."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from gsmixed.arrays import Floats, new_directions
from gsmixed.engine.sandwich import Replication
from gsmixed.errors import InputError
from gsmixed.formula.permutations import Scheme, SignFlips, build_scheme
from gsmixed.formula.random_effects import grouping_columns, level_codes
from gsmixed.methods.ancova_fit import AncovaFit, StudentizedTest
from gsmixed.methods.question import Question
from gsmixed.sets.noise import SampleNoise

Method = Literal["permutation", "analytic", "hummel", "hummel-permutation"]

FEWEST_FLIPPED = 14  # subjects: fewer have too few patterns of signs to give small p-values


@dataclass(frozen=True)
class Options:
    method: Method
    permutations: int
    strata: list[str]
    seed: int
    scale: bool
    heterogeneity: bool


@dataclass(frozen=True)
class Tester:
    """Gives p-values for the sets of any fit on one design."""

    method: Method
    replication: Replication
    noise: SampleNoise
    strata: Floats  # (n, levels) indicators
    draws: Scheme | SignFlips | None

    def __call__(self, fit: AncovaFit, max_t: bool = False) -> tuple[Floats, Floats | None]:
        """Each set's own p-value, and max-T's."""
        if self.method == "hummel":
            return fit.hummel_pvalues(), None
        if self.strata.size:
            nuisance = np.hstack([fit.nuisance, new_directions(fit.nuisance, self.strata)])
            fit = replace(fit, nuisance=nuisance, tested=new_directions(nuisance, fit.tested))
        test = StudentizedTest(fit, self.replication, self.noise)
        return (
            (test.analytic_pvalues(), None)
            if self.draws is None
            else test.resampled_pvalues(self.draws, max_t, self.method == "permutation")
        )


def build_tester(question: Question, options: Options) -> Tester:
    _, coder, hypothesis, subjects = question
    draws: Scheme | SignFlips | None = None
    if options.method == "hummel":
        _refuse_repeated_subjects(question)
    if options.method.endswith("permutation"):
        draws = build_scheme(coder, hypothesis, subjects, options.strata, options.permutations, options.seed)
        if options.method == "permutation" and subjects is not None and len(subjects.first_samples) >= FEWEST_FLIPPED:
            draws = SignFlips(len(subjects.first_samples), options.permutations, options.seed)
    layers = level_codes(coder, grouping_columns(coder, tuple(options.strata)))
    strata = 1.0 * (layers[:, None] == np.arange(layers.max() + 1 if options.strata else 0))
    units = question.units()
    noise = SampleNoise(None, np.ones(len(layers))) if "hummel" in options.method else question.noise(units)
    return Tester(options.method, units.replication, noise, strata, draws)


def _refuse_repeated_subjects(question: Question) -> None:
    """They are harmless if each has a level of its own, and what is left of its samples is exchangeable."""
    _, coder, hypothesis, subjects = question
    if subjects is None:
        return
    all_within = all(subjects.within_part(coder, term) == term for term in hypothesis.terms)
    if not subjects.are_fixed_in(hypothesis.untested) or not (all_within or np.bincount(subjects.codes).max() == 2):
        raise InputError(
            "method='hummel' takes samples as independent, but subjects repeat. Use 'permutation' or 'analytic'"
            + (f", or add C({subjects.name}) to the formula." if all_within else ".")
        )
