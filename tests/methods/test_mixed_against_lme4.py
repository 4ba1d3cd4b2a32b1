from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dense import gene_set_model
from examples import some_sets
from numpy.testing import assert_allclose
from peers.lme4_cases import CASES

import gsmixed as gs

STORED = pd.read_csv(Path(__file__).parents[1] / "peers" / "lme4.tsv", sep="\t", index_col=["case", "set"])


def fit(case):
    study, formula, covariance, count = CASES[case]
    return gs.mixed_model(study(), some_sets(count), formula, gene_covariance=covariance, df="satterthwaite")


def at_same_optimum(result, case):
    theirs = STORED.loc[case]
    ours = result.table.loc[theirs.index]
    excess = ours["reml"] - theirs["reml"]
    if case == "polynomial":  # lme4 normalises poly's two columns over all genes' rows
        excess -= 2 * np.log(ours["size"])
    assert (ours["status"] == "ok").all()
    assert excess.max() < 1e-4
    same = excess > -1e-4
    assert same.mean() > 0.7
    for name in ours.index[~same]:
        check_against_dense(result, name, some_sets(CASES[case][-1])[name])
    return ours[same], theirs[same]


def check_against_dense(result, name, genes):
    """Where lme4 stopped at a higher minimum, the plain model confirms our lower one, and its test."""
    values, fixed = result.study.expression.loc[genes].to_numpy(), result._hypothesis.columns.raw
    model = gene_set_model(values / values.std(axis=1, ddof=1, keepdims=True), fixed, fixed, "eigen")
    variances, gene = result.variances.loc[name], np.zeros((fixed.shape[1],) * 2)
    gene[np.triu_indices(len(gene))] = variances.filter(like="| gene")
    covariances = [gene + np.triu(gene, 1).T, *variances[["array", "eigen"]].to_numpy().reshape(2, 1, 1)]
    criterion, coefficients, covariance, _ = model.at(covariances, variances["residual"])
    row = result.table.loc[name]
    tested = slice(-int(row["df_num"]), None)
    f = coefficients[tested] @ np.linalg.solve(covariance[tested, tested], coefficients[tested]) / row["df_num"]
    assert_allclose([row["reml"], row["stat"] ** (2 if row["df_num"] == 1 else 1)], [criterion, f], rtol=1e-6)


@pytest.mark.parametrize("case", CASES)
def test_criterion_and_test_match(case):
    ours, theirs = at_same_optimum(fit(case), case)
    if case == "polynomial":
        assert_allclose(ours["stat"], theirs["f"], rtol=4e-3)
        return
    assert_allclose(ours["estimate"], theirs["estimate"], rtol=1e-3, atol=1e-5)
    assert_allclose(ours["se"], theirs["se"], rtol=2e-3)
    assert_allclose(ours[["df", "pvalue"]], theirs[["df", "pvalue"]], rtol=0.02)


@pytest.mark.parametrize("case", ["model 1", "no gene covariance", "studentized", "covariate and batch", "weights"])
def test_variances_and_blups_match(case):
    result = fit(case)
    _, theirs = at_same_optimum(result, case)
    assert_allclose(
        result.variances.loc[theirs.index, ["residual", "array", "time | gene"]],
        theirs[["residual_variance", "array_variance", "gene_variance"]],
        atol=1e-3,
    )
    sets = some_sets(CASES[case][-1])
    for name, deviations in theirs["deviations"].items():
        assert_allclose(result.genes(name).loc[sets[name], "deviation"], np.array(deviations.split(), float), atol=2e-3)
