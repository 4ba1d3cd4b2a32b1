import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from examples import changed, go, independent, some_sets
from numpy.testing import assert_allclose
from scipy import stats

import gsmixed as gs

SETS = some_sets(40)


@pytest.fixture(scope="module")
def result():
    return gs.mixed_model(independent(), SETS, "~ time")


def test_every_go_set_converges_and_many_are_singular():
    table = gs.mixed_model(independent(), go(), "~ time").table
    assert len(table) == len(go())
    assert (table["status"] == "ok").all()
    assert 0.05 < table["singular"].mean() < 0.95


def test_the_table_is_consistent(result):
    table = result.table
    assert result.formula == "~ time + (time | gene) + (1 | array)"
    assert table["pvalue"].is_monotonic_increasing
    assert_allclose(table["pvalue"], 2 * stats.t.sf(table["stat"].abs(), table["df"]))
    assert_allclose(table["padj"], stats.false_discovery_control(table["pvalue"]))
    assert_allclose(table["stat"], table["estimate"] / table["se"])


def test_containment_df_are_those_of_the_gene_slopes():
    table = gs.mixed_model(independent(), SETS, "~ time", df="containment").table
    assert (table["df"] == table["size"] - 1).all()


def test_influential_genes_lie_beyond_the_estimate_in_its_direction(result):
    for name, row in result.table.iterrows():
        genes = result.genes(name)
        beyond = np.sign(row["estimate"]) * (genes["blup"] - row["estimate"])
        assert (np.diff(beyond) <= 1e-12).all()
        assert genes["influential"].sum() == row["n_influential"] == (beyond > 1e-6 * genes["se"]).sum()
        assert row["influential"] == ", ".join(genes.index[genes["influential"]][:5])


@pytest.mark.parametrize("formula", ["~ time", "~ poly(time, 2)"])
def test_a_planted_response_and_its_strongest_gene_are_found(formula):
    study, (name, genes) = independent(), max(SETS.items(), key=lambda item: len(item[1]))
    expression = study.expression.copy()
    slopes = np.r_[2, np.linspace(0.2, 0.8, len(genes) - 1)]
    expression.loc[genes] -= np.outer(slopes, study.samples["time"])
    found = gs.mixed_model(changed(study, expression), SETS, formula, scale=False)
    assert found.table.loc[name, "pvalue"] < 0.05
    assert found.genes(name).index[0] == genes[0]


def test_a_set_that_cannot_be_fitted_gets_a_status(result):
    study = independent()
    copies = pd.DataFrame([study.expression.iloc[0]] * 5, [f"copy{i}" for i in range(5)])
    with_copies = changed(study, pd.concat([study.expression, copies]))
    table = gs.mixed_model(with_copies, SETS | {"copies": copies.index}, "~ time").table
    assert "copies of each other" in table.loc["copies", "status"]
    assert np.isnan(table.loc["copies", "pvalue"])
    assert_allclose(table["padj"].iloc[:-1], result.table["padj"], rtol=1e-3)


def test_sizes_count_measured_genes_and_constant_ones_are_reported():
    study = independent()
    genes = study.expression.index[:6].tolist()
    expression = study.expression.copy()
    expression.loc[genes[0]] = 7.0
    sets = {"kept": [*genes, *genes, "absent"], "small": genes[:5], "large": study.expression.index, "none": ["x"]}
    found = gs.mixed_model(changed(study, expression), sets, "~ time")
    assert found.table["size"].to_dict() == {"kept": 5}
    assert found.skipped["size"].to_dict() == {"small": 4, "large": 4146, "none": 0}
    assert genes[0] in found.summary()
    with pytest.raises(gs.InputError, match="fewer than 5"):
        found.genes("small")


def test_no_global_jax_setting_changes():
    script = """
import os, jax
os.environ["GSMIXED_BACKEND"] = "jax"
before = dict(jax.config.values)
import gsmixed as gs
study, sets = gs.datasets.flu(independent=True)
gs.mixed_model(study, sets, "~ time", max_size=5, df="satterthwaite", gene_covariance=None)
assert before == {name: jax.config.values[name] for name in before}
print(jax.numpy.ones(1).dtype)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "float32"
