"""Both of the engine's paths against the plain model, on random designs."""

import numpy as np
import pandas as pd
import pytest
from dense import gene_set_model
from numpy.testing import assert_allclose

import gsmixed as gs

GENES, SAMPLES = [f"g{i}" for i in range(7)], 12
FORMULA = "~ time + (1 | site) + (1 | gene:site)"


def random_study(seed, kind):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"time": rng.uniform(0, 3, SAMPLES), "site": rng.permutation(np.arange(SAMPLES) % 4)})
    values = rng.normal(size=(7, SAMPLES)) + 2 * rng.normal(size=(7, 1)) + rng.normal(size=SAMPLES)
    values += rng.normal(0.3, 0.7, (7, 1)) * table["time"].to_numpy()
    values += (rng.normal(size=4) + rng.normal(size=(7, 4)))[:, table["site"]]
    weights = {"complete": None, "equal weights": np.full(values.shape, 3.0)}.get(
        kind, rng.lognormal(2, 1, values.shape)
    )
    if kind == "uneven":
        values[rng.random(values.shape) < 0.1] = np.nan
        values[:, 0] = np.nan  # a sample that the set lacks altogether
    expression = pd.DataFrame(np.vstack([values, rng.normal(size=SAMPLES)]), [*GENES, "other"])
    return gs.Study(expression, table, weights=None if weights is None else np.vstack([weights, np.ones(SAMPLES)]))


def fit(study, covariance):
    return gs.mixed_model(study, {"all": GENES}, FORMULA, gene_covariance=covariance, scale=False, df="satterthwaite")


@pytest.mark.parametrize("kind", ["complete", "uneven"])
@pytest.mark.parametrize("covariance", ["eigen", "studentized", None])
def test_fit_and_blups_equal_the_dense_model(covariance, kind):
    for seed in range(3):
        study = random_study(seed, kind)
        result = fit(study, covariance)
        row, variances = result.table.loc["all"], result.variances.loc["all"]

        fixed = np.column_stack([np.ones(SAMPLES), study.samples["time"]])
        sites = [(study.samples["site"].to_numpy(), fixed[:, :1], by_gene) for by_gene in (True, False)]
        weights = None if study.weights is None else study.weights.to_numpy()[:-1]
        model = gene_set_model(study.expression.to_numpy()[:-1], fixed, fixed, covariance, sites, weights)
        gene = variances[["Intercept | gene", "Intercept, time | gene", "Intercept, time | gene", "time | gene"]]
        scalars = variances[["Intercept | gene:site", "Intercept | site", "array", *filter(None, [covariance])]]
        covariances = [gene.to_numpy().reshape(2, 2), *scalars.to_numpy().reshape(-1, 1, 1)]
        criterion, coefficients, uncertainty, _ = model.at(covariances, variances["residual"])
        assert_allclose(
            row[["reml", "estimate", "se"]].tolist(), [criterion, coefficients[1], uncertainty[1, 1] ** 0.5]
        )
        assert row["reml"] < model.lowest_criterion() + 1e-6

        own_slopes = np.eye(model.random.shape[1])[1 : 2 * len(GENES) : 2]
        blups, errors = model.predict(covariances, variances["residual"], np.array([[0.0, 1.0]]), own_slopes)
        assert_allclose(result.genes("all").loc[GENES, ["blup", "se"]], np.column_stack([blups, errors]), atol=1e-7)


@pytest.mark.parametrize("covariance", ["eigen", "studentized", None])
def test_the_weighted_path_equals_the_collapsed_one(covariance):
    for seed in range(10):
        collapsed, weighted = (fit(random_study(seed, kind), covariance) for kind in ("complete", "equal weights"))
        columns = ["estimate", "se", "df", "pvalue", "reml"]
        assert_allclose(weighted.table[columns], collapsed.table[columns], rtol=1e-5)
        assert_allclose(*(each.genes("all").loc[GENES, ["blup", "se"]] for each in (weighted, collapsed)), atol=1e-5)
