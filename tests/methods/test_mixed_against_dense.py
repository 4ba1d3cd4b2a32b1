import numpy as np
import pandas as pd
import pytest
from dense import gene_set_model
from numpy.testing import assert_allclose

import gsmixed as gs


def random_study(seed, genes=7, samples=12):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"time": rng.uniform(0, 3, samples), "site": rng.permutation(np.arange(samples) % 4)})
    values = rng.normal(size=(genes, samples)) + 2 * rng.normal(size=(genes, 1)) + rng.normal(size=samples)
    values += rng.normal(0.3, 0.7, (genes, 1)) * table["time"].to_numpy() + rng.normal(size=4)[table["site"]]
    return gs.Study(pd.DataFrame(values, [f"g{i}" for i in range(genes)]), table)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("covariance", ["eigen", "studentized", None])
def test_fit_and_blups_equal_the_dense_model(covariance, seed):
    study = random_study(seed)
    genes = study.expression.index
    formula = "~ time + (1 | site)"
    result = gs.mixed_model(study, {"all": genes}, formula, gene_covariance=covariance, scale=False)
    row, variances = result.table.loc["all"], result.variances.loc["all"]

    fixed = np.column_stack([np.ones(len(study.samples)), study.samples["time"]])
    site = (study.samples["site"].to_numpy(), fixed[:, :1], False)
    model = gene_set_model(study.expression.to_numpy(), fixed, fixed, covariance, [site])
    gene = variances[["Intercept | gene", "Intercept, time | gene", "Intercept, time | gene", "time | gene"]]
    scalars = variances[["Intercept | site", "array", *([covariance] if covariance else [])]]
    covariances = [gene.to_numpy().reshape(2, 2), *scalars.to_numpy().reshape(-1, 1, 1)]
    criterion, coefficients, uncertainty, _ = model.at(covariances, variances["residual"])
    assert_allclose([row["reml"], row["estimate"], row["se"]], [criterion, coefficients[1], uncertainty[1, 1] ** 0.5])
    assert row["reml"] < model.lowest_criterion() + 1e-6

    own_slopes = np.eye(model.random.shape[1])[1 : 2 * len(genes) : 2]
    blups, errors = model.predict(covariances, variances["residual"], np.array([[0.0, 1.0]]), own_slopes)
    assert_allclose(result.genes("all").loc[genes, ["blup", "se"]], np.column_stack([blups, errors]), atol=1e-8)
