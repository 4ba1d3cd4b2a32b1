"""Refits every set under the permutations that the design allows, and counts how often p is as small."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from gsmixed.ancova.tally import count_max_t, step_down
from gsmixed.arrays import Floats, Indices
from gsmixed.batch.parallel import in_parallel
from gsmixed.errors import InputError
from gsmixed.formula.columns import Coder
from gsmixed.formula.hypothesis import Hypothesis
from gsmixed.formula.permutations import Scheme
from gsmixed.formula.units import Subjects
from gsmixed.least_squares import fit_genes
from gsmixed.methods.scaling import Cells

_TIE = 1e-5  # in log p: the optimiser's error


def permutation_pvalues(
    refit: Callable[[Coder, Callable[[Hypothesis], Cells]], Floats],
    observed: Floats,
    cells: Cells,
    coder: Coder,
    hypothesis: Hypothesis,
    subjects: Subjects | None,
    scheme: Scheme,
) -> tuple[Floats, Floats, int]:
    """Each set's own p-value, max-T's, and the number of failed refits.

    `refit` gives the model's p-values under other labels.

    As in Freedman and Lane's scheme, each gene keeps its residuals, and its fit under the null follows the labels.
    """
    null_fit = fit_genes(*cells, hypothesis.untested).fitted
    coefficients = np.linalg.solve(hypothesis.columns.factorisation[1], (null_fit @ hypothesis.basis).T).T
    residuals = cells.values - null_fit
    with np.errstate(divide="ignore"):
        threshold = -np.log(observed) - _TIE

    variables = [name for name in coder.variables(hypothesis.columns.terms) if name != coder.subject]

    def tally(draw: int) -> Indices:
        labels = _relabel(coder.samples, variables, subjects, scheme, draw)
        try:
            pvalues = refit(
                Coder(labels, coder.subject),
                lambda moved: cells._replace(values=residuals + coefficients @ moved.columns.centred.T),
            )
        except InputError:  # these labels cannot carry the model
            pvalues = np.full(len(observed), np.nan)
        with np.errstate(divide="ignore"):
            drawn = -np.log(pvalues)
        own = ~(drawn < threshold)  # a failed refit counts against its set
        return np.stack([own, count_max_t(drawn[:, None], threshold), np.isnan(drawn) & ~np.isnan(observed)])

    counts = sum(in_parallel(tally, range(scheme.count)), np.zeros((3, len(observed)), np.intp))
    own, family = (
        scheme.pvalues(each) + 0 * observed for each in (counts[0], step_down(counts[:2].max(axis=0), threshold))
    )
    return own, family, int(counts[2].sum())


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
