"""Kenward and Roger's test against pbkrtest, and the sandwich against clubSandwich."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gsmixed as gs
from gsmixed.engine.sandwich import Replication, Sandwich
from gsmixed.sets.gene_scores import gene_scores

PEERS = Path(__file__).parents[1] / "peers"
STORED = pd.read_csv(PEERS / "robust.tsv", sep="\t")


def thinned(name):
    data = pd.read_csv(PEERS / "standard" / f"{name}.tsv", sep="\t")
    return data[(data.index % 7 != 2) & (data.index % 11 != 3)]


def stored(*peers):
    return [pytest.param(row, id=f"{row.peer}: {row.formula}") for row in STORED.itertuples() if row.peer in peers]


@pytest.mark.parametrize("theirs", stored("pbkrtest", "clubSandwich"))
def test_lmm(theirs):
    fit = gs.lmm(theirs.formula, thinned(theirs.data), df="kenward-roger" if theirs.peer == "pbkrtest" else "robust")
    test = {"Intercept": 1} if "~ 1" in theirs.formula else "recipe" if "recipe +" in theirs.formula else None
    ours = fit.test(test)
    assert_allclose([ours["stat"] ** (1 + (ours["df_num"] == 1)), ours["df"]], [theirs.f, theirs.df], rtol=1e-4)


@pytest.mark.parametrize("weights", [None, 3.0])
@pytest.mark.parametrize("theirs", stored("clubSandwich, working"))
def test_a_genes_own_test(theirs, weights):
    data = thinned(theirs.data)
    n, replication = len(data), Replication.independent(len(data))
    if theirs.formula == "subjects":
        replication = replication._replace(units=pd.factorize(data["Subject"])[0], within=np.full((1, n, 1), 10**0.5))
    values, days = data[["Reaction"]].to_numpy().T, data[["Days"]].to_numpy(float)
    f, _, df = gene_scores(values, weights and np.full((1, n), weights), np.ones((n, 1)), days, replication).tests()
    assert_allclose([f[0], df[0]], [theirs.f, theirs.df], rtol=1e-6)


def test_the_sandwichs_moments_equal_those_of_simulated_errors():
    rng, units = np.random.default_rng(0), np.repeat(np.arange(9), [2, 3, 4] * 3)
    sandwich = Sandwich(rng.normal(size=(27, 4)), Replication.independent(27)._replace(units=units))
    directions, variances = np.eye(4)[None, :, 1:], rng.uniform(0.3, 3, 27)
    estimates, residuals = sandwich.regress(rng.normal(size=(1, 27, 100_000)) * np.sqrt(variances)[:, None])
    traces = (sandwich.unit_scores(directions, residuals) ** 2).sum(axis=(0, 1, 2))
    moments = sandwich.score_covariances(directions, variances).moments()
    assert_allclose(moments.share, traces.mean() / estimates[0, 1:].var(axis=1).sum(), rtol=0.02)
    assert_allclose(moments.df, 2 * traces.mean() ** 2 / traces.var(), rtol=0.02)
