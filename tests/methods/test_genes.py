import numpy as np
import pandas as pd
import pytest
from examples import changed, repeated
from null_designs import DESIGNS, simulate, trial
from numpy.testing import assert_allclose

import gsmixed as gs
from gsmixed.formula.contrasts import contrast_row


def few(count=150):
    return changed(repeated(), repeated().expression.iloc[:count])


@pytest.mark.parametrize(
    "name",
    [
        "serial correlation, every visit",
        "whole sets respond",
        "a small, noisy arm",
        "drop-outs in one arm",
        "subjects, and two lanes",
        "subjects called anything",
        "libraries on two lanes",
        "unequal groups and variances",
        "variance grows with time",
        "early cells missing",
    ],
)
def test_size(name):
    design = DESIGNS[name]
    pvalues = gs.gene_tests(simulate(design, 1000, 3)[0], design.formula).table["pvalue"]
    assert 0.03 < (pvalues <= 0.05).mean() < 0.07
    assert (pvalues <= 0.001).mean() <= 0.005


def test_borrowing_finds_more_than_each_gene_alone():
    """Three subjects a group give a gene's own test 4 df."""
    rng, samples = np.random.default_rng(0), trial(3, 3, 4)
    values = (
        rng.normal(size=(1000, 6)).repeat(4, axis=1)
        + rng.normal(size=(1000, 24))
        + 4 * (samples["arm"] == "b").to_numpy()
    )
    study = gs.Study(pd.DataFrame(values), samples)
    alone = gs.lmm("~ time + arm + (1 | subject)", study.samples, responses=study.expression, df="satterthwaite").test()
    table = gs.gene_tests(study, "~ time + arm").table
    assert (table["pvalue"] < 0.001).mean() > 3 * (alone["pvalue"] < 0.001).mean()
    assert_allclose(table["estimate"][alone.index], alone["estimate"], rtol=1e-6)


def test_a_gene_with_equal_weights_is_tested_as_one_without():
    study = few()
    weighted = gs.Study(study.expression, study.samples, weights=study.expression * 0 + 7, subject="subject")
    for formula in ("~ group * time", "~ group * C(time)"):
        plain, found = (gs.gene_tests(each, formula).table.select_dtypes("number") for each in (study, weighted))
        assert_allclose(found.loc[plain.index], plain, rtol=1e-4)


def test_contrasts_and_estimates_agree_with_the_test():
    change = gs.at(group="sx", time=1.02) - gs.at(group="asx", time=1.02)
    result = gs.gene_tests(few(), "~ group * time", test=change)
    table, columns = result.table, ["estimate", "se", "df", "pvalue"]
    assert_allclose(result.contrasts(change)[columns], table[columns], rtol=1e-6)
    row = contrast_row(result.time_course().hypothesis.columns, result.study.samples, change)
    (found,) = result.estimates([np.array([row, -2 * row])])
    own = table.loc[result.tested_genes]
    assert_allclose(found.estimate, np.outer(own["estimate"], [1, -2]), rtol=1e-6)
    assert_allclose(found.covariance[:, 0, 1], -2 * own["se"] ** 2, rtol=1e-6)


def test_the_covariance_of_several_estimates_is_that_of_their_errors():
    design = DESIGNS["serial correlation, every visit"]
    result = gs.gene_tests(simulate(design, 2000, 1)[0], design.formula)
    columns, samples = result.time_course().hypothesis.columns, result.study.samples
    rows = np.array([contrast_row(columns, samples, gs.at(time=time) - gs.at(time=0)) for time in (1, 7)])
    (found,) = result.estimates([rows])
    assert_allclose(found.covariance.mean(axis=0), np.cov(found.estimate.T), rtol=0.15)


def test_shares_of_variance_are_those_of_the_genes_own_mixed_model():
    study, formula = few(30), "~ time + (1 | subject)"
    shares = gs.gene_tests(study, formula).variance_shares
    fit = gs.lmm(formula, study.samples, responses=study.expression)
    slopes = fit.coefficients["estimate"].xs("time", level=1)
    expected = fit.variances.assign(time=slopes**2 * study.samples["time"].var()).loc[shares.index]
    assert shares.columns.tolist() == ["time", "subject", "residual"]
    assert_allclose(shares, expected.div(expected.sum(axis=1), axis=0).iloc[:, [2, 0, 1]], atol=1e-5)


@pytest.mark.parametrize("subject", ["subject", False])
def test_a_gene_that_cannot_be_tested_gets_a_status(subject):
    study = few()
    values = study.expression.copy()
    values.iloc[0], values.iloc[1] = 5.0, np.nan
    values.iloc[2] = values.iloc[2].mask(study.samples["group"] == "sx")
    result = gs.gene_tests(gs.Study(values, study.samples, subject=subject), "~ time + group")
    table = result.table.loc[values.index]
    assert table["status"].tolist()[:4] == ["it never varies", *["too few samples have a value"] * 2, "ok"]
    assert table["pvalue"].count() == len(table) - 3
    assert table["n"].tolist() == values.count(axis=1).tolist()
    assert "No result for 2: too few" in result.summary()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("~ time", {"fold_change": 0.58}, "not its log"),
        ("~ C(time)", {"fold_change": 2}, "one difference"),
        ("~ time + (time | gene)", {}, "belongs to mixed_model"),
        ("~ time", {"adjust": "maxt"}, "Choose from"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(gs.InputError, match=message):
        gs.gene_tests(few(), formula, **options)


def test_two_paired_donors_borrow_from_other_genes():
    rng, samples = np.random.default_rng(0), pd.DataFrame({"donor": [*"aabb"], "treated": ["no", "yes"] * 2})
    values = rng.normal(size=(4000, 2)).repeat(2, axis=1) + rng.normal(size=(4000, 4))
    values[:400, 1::2] += 20
    table = gs.gene_tests(gs.Study(pd.DataFrame(values), samples), "~ treated").table
    responds = table.index.astype(int) < 400
    assert (table["padj"][responds] <= 0.05).mean() > 0.9
    assert 0.015 < (table["pvalue"][~responds] <= 0.05).mean() < 0.06


def test_limmas_test_gives_way_only_where_the_noisy_samples_are_compared():
    rng, samples = np.random.default_rng(0), pd.DataFrame({"group": np.repeat([*"abcd"], 5)})
    study = gs.Study(pd.DataFrame(rng.normal(size=(3000, 20)) * np.repeat([1, 1, 1, 3], 5)), samples)
    result, limma = (gs.gene_tests(study, "~ group", robust=robust) for robust in (None, False))
    noisy, quiet = ({"only": gs.at(group=name) - gs.at(group="a")} for name in "db")
    assert (limma.contrasts(noisy)["pvalue"] <= 0.05).mean() > 0.1
    assert 0.03 < (result.contrasts(noisy)["pvalue"] <= 0.05).mean() < 0.07
    pd.testing.assert_frame_equal(result.contrasts(quiet), limma.contrasts(quiet))
    assert "robust=False" in gs.gene_tests(study, "~ group", test=noisy["only"]).summary()
