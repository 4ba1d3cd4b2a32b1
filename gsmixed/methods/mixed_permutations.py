"""Tests every set again under the permutations that the design allows, and counts how often p is as small.

As in Freedman and Lane's scheme, each gene keeps its residuals under the null model, and the labels move.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from gsmixed.ancova.tally import count_max_t, step_down
from gsmixed.arrays import Floats, Indices, new_directions
from gsmixed.batch.parallel import in_parallel
from gsmixed.errors import InputError
from gsmixed.formula.columns import Coder
from gsmixed.formula.hypothesis import Test, hypothesis_of
from gsmixed.formula.parsing import Formula
from gsmixed.formula.permutations import Scheme
from gsmixed.formula.units import Subjects
from gsmixed.least_squares import fit_genes
from gsmixed.methods.mixed_fit import MixedFit, Outcome
from gsmixed.methods.question import Question
from gsmixed.methods.scaling import Cells
from gsmixed.sets.noise import sample_noise

_TIE = 1e-5  # in log p: the optimiser's error

Redo = Callable[[int], Floats]  # from a draw's number to the sets' p-values


def permutation_pvalues(redo: Redo, observed: Floats, scheme: Scheme) -> tuple[Floats, Floats, int]:
    """Each set's own p-value, max-T's, and the number of failed refits."""
    with np.errstate(divide="ignore"):
        threshold = -np.log(observed) - _TIE

    def tally(draw: int) -> Indices:
        try:
            pvalues = redo(draw)
        except InputError:  # these labels cannot carry the model
            pvalues = np.full(len(observed), np.nan)
        with np.errstate(divide="ignore"):
            drawn = -np.log(pvalues)
        own = ~(drawn < threshold)  # a failed refit counts against its set
        return np.stack([own, count_max_t(drawn[:, None], threshold), np.isnan(drawn) & ~np.isnan(observed)])

    counts = sum(in_parallel(tally, range(scheme.count), "Permuting"), np.zeros((3, len(observed)), np.intp))
    own, family = (scheme.pvalues(each) for each in (counts[0], step_down(counts[:2].max(axis=0), threshold)))
    return np.where(np.isnan(observed), np.nan, own), np.where(np.isnan(observed), np.nan, family), int(counts[2].sum())


def rescored(fit: MixedFit, scheme: Scheme) -> Redo:
    """The robust test needs no fit, and its columns move without being coded again."""
    hypothesis, units, genes_vary = fit.question.hypothesis, fit.question.units(fit.groupings), fit.genes_vary
    cells, noise_cells = (
        each._replace(values=each.values - fit_genes(*each, hypothesis.untested).fitted)
        for each in (fit.cells, fit.question.noise_cells())
    )
    on_columns = np.linalg.solve(
        hypothesis.columns.factorisation[1], np.linalg.qr(hypothesis.contrasts.T, "complete").Q
    )
    f = len(hypothesis.contrasts)

    def redo(draw: int) -> Floats:
        moved = scheme.design(draw, hypothesis.columns.centred) @ on_columns
        nuisance = new_directions(moved[:, :0], moved[:, f:])
        tested = new_directions(nuisance, moved[:, :f])
        if nuisance.shape[1] + tested.shape[1] < moved.shape[1]:
            raise InputError("The permuted columns are aliased.")
        moved_fit = replace(fit, noise=sample_noise(*noise_cells, nuisance, tested, units.replication))
        return moved_fit.robust_test(hypothesis, cells, (nuisance, tested), units, genes_vary).pvalue

    return redo


def refitted(
    fit: MixedFit,
    scheme: Scheme,
    formula: Formula,
    test: Test,
    fit_model: Callable[[Question, Cells], tuple[MixedFit, Outcome]],
) -> Redo:
    """Each gene's fit under the null model follows the labels."""
    question, cells = fit.question, fit.cells
    _, coder, hypothesis, subjects = question
    null_fit = fit_genes(*cells, hypothesis.untested).fitted
    coefficients = np.linalg.solve(hypothesis.columns.factorisation[1], (null_fit @ hypothesis.basis).T).T
    residuals = cells.values - null_fit
    variables = [name for name in coder.variables(hypothesis.columns.terms) if name != coder.subject]

    def redo(draw: int) -> Floats:
        relabelled = Coder(_relabel(coder.samples, variables, subjects, scheme, draw), coder.subject)
        moved = hypothesis_of(test, relabelled.columns(formula.fixed, "a permutation"), relabelled)
        if moved.basis.shape != hypothesis.basis.shape:
            raise InputError("The permuted columns are aliased.")
        values = residuals + coefficients @ moved.columns.centred.T
        return fit_model(question._replace(coder=relabelled, hypothesis=moved), cells._replace(values=values))[1].pvalue

    return redo


def _relabel(
    samples: pd.DataFrame, variables: list[str], subjects: Subjects | None, scheme: Scheme, draw: int
) -> pd.DataFrame:
    of_samples, of_subjects = scheme.donors(draw, 1)
    moved = {}
    for name in variables:
        donors = np.arange(len(samples)) if of_samples is None else of_samples[0]
        if (
            subjects
            and of_subjects is not None
            and not subjects.changes(pd.factorize(samples[name])[0][:, None].astype(float))
        ):
            donors = subjects.first_samples[of_subjects[0][subjects.codes]]
        moved[name] = samples[name].array.take(donors)
    return samples.assign(**moved)
