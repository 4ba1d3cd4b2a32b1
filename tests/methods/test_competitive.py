from functools import cache

import numpy as np
import pandas as pd
import pytest
from examples import changed, go, repeated
from null_designs import DESIGNS, simulate, trial
from numpy.testing import assert_allclose

import gsmixed as gs

SETS = {f"set{number}": [f"g{20 * number + place}" for place in range(20)] for number in range(100)}


@cache
def planted():
    """Strong study-wide factors load on whole sets. Set 0, the noisiest, rises, set 1 splits, and all genes drift."""
    rng, samples = np.random.default_rng(1), trial(6, 6, 4)
    loadings = rng.normal(size=(100, 3)).repeat(20, axis=0) + rng.normal(size=(2000, 3))
    loadings[:20] += 2
    values = 0.7 * loadings @ rng.normal(size=(3, 48)) + rng.normal(size=(2000, 48))
    slopes = np.r_[[0.45] * 20, [1.5, -1.5] * 10, np.zeros(1960)] + 0.05
    return gs.Study(pd.DataFrame(values + np.outer(slopes, samples["time"])).rename(index="g{}".format), samples)


@pytest.mark.parametrize("effect", ["direction", "size"])
@pytest.mark.parametrize(
    ("name", "responding"),
    [
        ("unequal groups and variances", 0),
        ("early cells missing", 0),
        ("whole sets respond", 0),
        ("serial correlation, every visit", 0.2),
        ("serial correlation, trend", 0.2),
    ],
)
def test_size(name, responding, effect):
    design, rng = DESIGNS[name], np.random.default_rng(1)
    study, sets = simulate(design, 1000, 6)
    slopes = 0.1 * (rng.random(6000) < responding) * rng.exponential(size=6000)
    study = changed(study, study.expression + np.outer(slopes, study.samples["time"]))
    pvalues = gs.competitive(study, sets, design.formula, effect=effect).table["pvalue"]
    assert 0.02 < (pvalues <= 0.05).mean() < 0.075
    assert (pvalues <= 0.001).mean() <= 0.005


@pytest.mark.parametrize("formula", ["~ time", "~ C(time)"])
def test_a_set_is_found_under_shared_noise_and_a_drift_of_all_genes_is_not(formula):
    table = gs.competitive(planted(), SETS, formula).table
    assert table.index[table["padj"] < 0.05].tolist() == ["set0"]


def test_the_size_of_effects_finds_genes_that_move_apart():
    table = gs.competitive(planted(), SETS, "~ time", effect="size").table
    assert table.index[0] == "set1" and table["padj"].iloc[0] < 1e-3 and table["padj"].iloc[2] > 0.05


def test_negative_weights_turn_genes_over():
    weighted = pd.DataFrame({"set": "signed", "gene": SETS["set1"], "weight": [-1, 1] * 10})
    row = gs.competitive(planted(), weighted, "~ time").table.loc["signed"]
    assert row["stat"] < -5 and row["estimate"] < 0


def test_order_and_units_of_the_data_do_not_matter():
    study = planted()
    other = changed(study, (3 * study.expression + 5).iloc[::-1, ::-1])
    first, second = (gs.competitive(each, SETS, "~ arm * time").table["pvalue"] for each in (study, other))
    assert_allclose(second[first.index], first, rtol=1e-3)


def test_interferon_leads_in_influenza():
    table = gs.competitive(repeated(), go(), "~ group * C(time)", min_size=20).table
    assert any(word in table["description"].iloc[0] for word in ("interferon", "virus", "viral"))


def test_a_set_needs_other_genes():
    genes = planted().expression.index.tolist()
    table = gs.competitive(planted(), {"all": genes, "some": genes[:20]}, "~ time", max_size=5000).table
    assert table["status"].to_dict() == {"some": "ok", "all": "too few genes lie outside it"}
    with pytest.raises(gs.InputError, match="whole expression table"):
        gs.competitive(changed(planted(), planted().expression[:20]), SETS, "~ time")
