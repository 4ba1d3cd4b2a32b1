"""The set model on arrays, and the pieces beneath it."""

import jax
import numpy as np
import pytest
from examples import repeated, some_sets
from numpy.testing import assert_allclose

import gsmixed as gs
from gsmixed import engine, sets
from gsmixed.engine.design import cross_products
from gsmixed.engine.likelihood import criterion_derivatives
from gsmixed.sets.likelihood import SetLikelihood, Summary
from gsmixed.sets.summaries import split, summarise

SAMPLES, SETS = repeated().samples, some_sets(5, largest=15)
FIXED = np.column_stack([np.ones(len(SAMPLES)), SAMPLES["time"]])
DESIGN = sets.build_design(
    FIXED,
    FIXED,
    shared=[engine.random_term(SAMPLES["subject"], FIXED)],
    nested=[engine.random_term(SAMPLES["subject"])],
)


def test_it_runs_under_the_callers_transformations_and_equals_mixed_model():
    values = repeated().expression.loc[sorted(set().union(*SETS.values()))]
    members = np.array([[*values.index.get_indexer(genes), *[-1] * (15 - len(genes))] for genes in SETS.values()])

    def analyse(values):
        fitted = sets.fit(DESIGN, values, members, [0, 1])
        return fitted, sets.test(DESIGN, fitted, [[0, 1], [0, 2]])

    with jax.enable_x64():
        fitted, test = jax.tree.map(np.asarray, jax.jit(jax.vmap(analyse))(np.stack([values, -values])))
    result = gs.mixed_model(repeated(), SETS, "~ time", scale=False, df="satterthwaite")
    table = result.table.loc[list(SETS)]
    assert_allclose(fitted.criterion, [table["reml"]] * 2)
    assert_allclose(test.pvalue, [table["pvalue"]] * 2, rtol=1e-3)
    assert_allclose(test.estimate[..., 0], [table["estimate"], -table["estimate"]], rtol=1e-4)
    assert_allclose(fitted.gene_covariance[0, :, 1, 1], result.variances.loc[list(SETS), "time | gene"], atol=1e-6)
    for place, (name, genes) in enumerate(SETS.items()):
        expected = result.genes(name).loc[genes, ["blup", "se"]].T
        assert_allclose([each[0, place, : len(genes)] for each in (fitted.blups, fitted.blup_se)], expected, atol=1e-5)


def test_the_derivatives_equal_differences():
    rng, design, n = np.random.default_rng(0), DESIGN.arranged, len(SAMPLES)
    genes, loadings = rng.normal(size=(1, 9, n)), rng.normal(size=(1, 9, 5))
    parts = split(genes, design.genes), split(genes.mean(1), design.genes), loadings - loadings.mean(1)
    scatter = summarise(*parts, np.ones((1, 9), bool), design.genes.basis.shape[1])[0]
    summary = Summary(scatter, cross_products(design.mean, 3 * genes.mean(1), None)[0])

    def at(point):
        likelihood = SetLikelihood(point[None], summary, design)
        return [
            each[0]
            for each in criterion_derivatives(likelihood.derivatives(), likelihood.df, point[None], design.widths)
        ]

    point = rng.normal(size=9)
    _, gradient, hessian = at(point)
    for place, step in enumerate(1e-5 * np.eye(9)):
        above, below = at(point + step), at(point - step)
        assert (above[0] - below[0]) / 2e-5 == pytest.approx(gradient[place], abs=1e-6)
        assert_allclose((above[1] - below[1]) / 2e-5, hessian[place], atol=1e-6)


def test_gene_columns_outside_the_fixed_ones_are_refused():
    with pytest.raises(gs.InputError, match="must span"):
        sets.build_design(FIXED[:, :1], FIXED)
