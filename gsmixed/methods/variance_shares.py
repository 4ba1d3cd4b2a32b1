"""How much of each gene's variance the terms of its model account for."""

import numpy as np

from gsmixed.arrays import Floats
from gsmixed.formula.parsing import label
from gsmixed.least_squares import fit_genes
from gsmixed.methods.gene_model import GeneModel
from gsmixed.methods.scaling import scaled_cells
from gsmixed.sets.gene_estimates import GeneCells


def variance_shares(model: GeneModel) -> dict[str, Floats]:
    """From each gene's own REML fit. A fixed term has the variance, over the samples, of its part of the fit."""
    study, _, hypothesis, _ = model.question
    cells, columns = scaled_cells(study, model.rows, scale=False), hypothesis.columns
    random: dict[str, Floats] = {}
    if model.effects:
        fit = model.fit(cells)
        coefficients, residual = fit.coefficients, fit.residual_variance
        by_term = model.mean_variances(model.relative_covariances(fit))
        for effect, variance in zip(model.effects, by_term, strict=True):
            random[effect.grouping] = random.get(effect.grouping, 0) + variance * residual
    else:
        fits = fit_genes(*cells, hypothesis.basis)
        df = study.expression.count(axis=1).to_numpy()[model.rows] - fits.rank
        df = np.where((df > 0) & (fits.rank == len(columns.terms)), df, np.nan)
        coefficients, residual = fits.fitted @ hypothesis.basis, fits.rss / df / GeneCells(*cells).typical_weights
    coefficients = coefficients @ np.linalg.inv(columns.factorisation[1]).T
    variances = {}
    for term in filter(None, columns.coded_terms):
        places = columns.of([term])
        variances[label(term)] = (coefficients[:, places] @ columns.centred[:, places].T).var(axis=1, ddof=1)
    for name, variance in (random | {"residual": residual}).items():
        variances[name] = variances.get(name, 0) + variance
    total = np.sum(list(variances.values()), axis=0)
    return {name: variance / total for name, variance in variances.items()}
