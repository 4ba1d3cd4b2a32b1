"""`lmm`'s default test: the sandwich, with each response's fitted covariance as its working model."""

import numpy as np

from gsmixed.arrays import Floats, Indices
from gsmixed.batch.chunks import even_slices
from gsmixed.batch.parallel import in_parallel, serial_blas
from gsmixed.engine.covariance import RandomTerm, term_matrices
from gsmixed.engine.likelihood import Fit
from gsmixed.engine.sandwich import Sandwich, own_box_df
from gsmixed.formula.hypothesis import Hypothesis
from gsmixed.formula.random_effects import RandomEffect
from gsmixed.formula.units import Grouping, Units, df_between, find_units, is_nested
from gsmixed.methods.mixed_fit import Outcome

_LEAST_SHARE = 0.5  # of the fitted model's variance: a few units can agree by chance


def robust_outcomes(
    hypotheses: list[Hypothesis], values: Floats, weights: Floats | None, fit: Fit, effects: list[RandomEffect]
) -> list[Outcome]:
    """`values` are (responses, n), with NaN where they are missing."""
    terms, groupings = [each.term for each in effects], [Grouping(each.grouping, each.term) for each in effects]
    units = [find_units(hypothesis, None, groupings) for hypothesis in hypotheses]
    outcomes = {}
    for shared in {each.description: each for each in units}.values():  # tests on the same units share their work
        places = [place for place, own in enumerate(units) if own.description == shared.description]
        found = _measure([hypotheses[place] for place in places], values, weights, fit, terms, shared)
        for place, (variance, f, df_num, df) in zip(places, found, strict=True):
            hypothesis = hypotheses[place]
            # A grouping that cuts across the units has no say if its variance is estimated as 0, yet bounds the df.
            bound = min((df_between(hypothesis, term.codes, terms) or np.inf for term in shared.others), default=np.inf)
            estimate = fit.coefficients @ hypothesis.contrasts[0]
            outcomes[place] = Outcome.of(hypothesis, estimate, variance, f, df_num, np.minimum(df, bound * df_num))
    return [outcomes[place] for place in range(len(hypotheses))]


def _measure(
    hypotheses: list[Hypothesis],
    values: Floats,
    weights: Floats | None,
    fit: Fit,
    terms: list[RandomTerm],
    units: Units,
) -> Floats:
    """(hypotheses, 4, responses): the summed variance of the estimates, F, and its two df."""
    assert units.subjects is not None
    basis, codes, n = hypotheses[0].basis, units.subjects.codes, values.shape[1]
    roots = term_matrices(np.nan_to_num(fit.parameters), [term.width for term in terms])
    nested = [is_nested(term.codes, codes) for term in terms]
    columns = [
        (numbered_within(term, codes) if inside else term).columns for term, inside in zip(terms, nested, strict=True)
    ]

    def of_responses(rows: slice) -> Floats:
        seen = ~np.isnan(values[rows]) & fit.converged[rows, None]
        scaled = [own @ root[rows, None] for own, root in zip(columns, roots, strict=True)]
        within = [own.reshape(len(seen), n, -1) for own, inside in zip(scaled, nested, strict=True) if inside]
        crossed = [own for own, inside in zip(scaled, nested, strict=True) if not inside]
        precisions = np.where(seen, 1.0 if weights is None else weights[rows], ~fit.converged[rows, None])
        sandwich = Sandwich(basis, units.with_covariance(np.concatenate(within, axis=2), crossed), precisions)
        residuals = sandwich.regress(np.where(seen, values[rows] - fit.coefficients[rows] @ basis.T, 0)[..., None])[1]
        return np.array(
            [
                _test(sandwich, residuals, fit.coefficients[rows], fit.residual_variance[rows], each.contrasts)
                for each in hypotheses
            ]
        )

    floats = n * (basis.shape[1] + sum(own[0].size for own in columns))
    with serial_blas:
        return np.concatenate(list(in_parallel(of_responses, even_slices(len(values), floats))), axis=2)


def _test(
    sandwich: Sandwich, residuals: Floats, coefficients: Floats, residual_variance: Floats, contrasts: Floats
) -> tuple[Floats, ...]:
    """Several estimates are first made independent, and of one variance, under the fitted model."""
    directions, estimates = sandwich.estimating(contrasts), coefficients @ contrasts.T
    if len(contrasts) > 1:
        standardising = np.linalg.inv(np.linalg.cholesky(directions.mT @ directions))
        directions, estimates = directions @ standardising.mT, (standardising @ estimates[..., None])[..., 0]
    moments, scores = sandwich.moments(directions), sandwich.unit_scores(directions, residuals)[..., 0]
    covariance = scores.mT @ scores
    variance = np.einsum("bff->b", covariance) / moments.share
    variance = np.maximum(variance, _LEAST_SHARE * residual_variance * (directions**2).sum(axis=(1, 2)))
    df_num, df = own_box_df(moments, covariance)
    return variance, (estimates**2).sum(axis=1) / variance, df_num, np.where(np.isnan(variance), np.nan, df)


def numbered_within(term: RandomTerm, units: Indices) -> RandomTerm:
    """A nested term, with its levels numbered anew in each unit."""
    unit_of_level = units[np.unique(term.codes, return_index=True)[1]]
    order = np.argsort(unit_of_level, kind="stable")
    numbers = np.empty_like(order)
    numbers[order] = np.arange(len(order)) - np.searchsorted(unit_of_level[order], unit_of_level[order])
    return term._replace(codes=numbers[term.codes])
