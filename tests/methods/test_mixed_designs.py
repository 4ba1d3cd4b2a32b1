"""Subjects, curves, contrasts and incomplete data."""

import numpy as np
import pandas as pd
import pytest
from examples import changed, go, independent, repeated, some_sets, whole, with_gaps
from numpy.testing import assert_allclose
from scipy import stats

import gsmixed as gs

SETS = some_sets(20)


@pytest.fixture(scope="module")
def visits():
    return gs.mixed_model(repeated(), SETS, "~ group * C(time)")


def test_antiviral_sets_lead_in_people_who_fell_ill():
    sets = {name: genes for name, genes in go().items() if len(genes) in (22, 33)}
    result = gs.mixed_model(whole(), sets, "~ group * time")
    assert result.formula.endswith("(time | subject) + (1 | gene:subject)")
    assert len(sets) > 100
    assert result.table.index[:2].map(go().descriptions).str.contains("negative regulation of viral").all()


@pytest.mark.parametrize("formula", ["~ group * time", "~ group * C(time)", "~ group * ns(time, df=2)"])
def test_null_sets_are_rejected_no_more_than_promised_when_subjects_wander(formula):
    """Each subject follows a random walk of its own, which all of a set's genes share."""
    rng, samples, count = np.random.default_rng(0), repeated().samples, 1500
    subject, visit = (pd.factorize(samples[name], sort=True)[0] for name in ("subject", "time"))
    walks = (rng.normal(size=(count, 17, 4)) * [1, 0.2, 0.2, 3]).cumsum(axis=2)[:, subject, visit]
    values = np.repeat(walks, 5, axis=0) + rng.normal(size=(5 * count, len(samples)))
    study = gs.Study(pd.DataFrame(values, columns=samples.index), samples, subject="subject")
    sets = {number: range(5 * number, 5 * number + 5) for number in range(count)}
    pvalues = gs.mixed_model(study, sets, formula).table["pvalue"]
    assert 0.01 < (pvalues < 0.05).mean() < 0.065
    assert (pvalues < 0.001).mean() <= 0.005


def test_joint_tests_hold_when_genes_scatter_about_a_flat_mean():
    rng, count = np.random.default_rng(0), 1000
    samples = pd.DataFrame({"time": np.repeat(np.arange(6), 3)})
    values = rng.normal(size=(8 * count, 18)) + 4 * rng.normal(size=(8 * count, 1)) * (samples["time"] == 2).to_numpy()
    sets = {number: range(8 * number, 8 * number + 8) for number in range(count)}
    result = gs.mixed_model(gs.Study(pd.DataFrame(values), samples), sets, "~ C(time)", scale=False)
    assert 0.01 < (result.table["pvalue"] < 0.05).mean() < 0.07
    assert 0.01 < (result.contrasts("time")["pvalue"].xs("time 2 vs 0", level="contrast") < 0.05).mean() < 0.07


def test_contrasts_are_differences_of_the_trajectory(visits):
    name = visits.table.index[0]
    curve = visits.trajectory(name).pivot(index="time", columns="group", values="estimate")
    changes = visits.contrasts("time", by="group").loc[name]
    assert changes.index[0] == "time -0.58 vs -1, at group asx"
    assert_allclose(changes["estimate"], (curve - curve.iloc[0]).iloc[1:].T.stack())
    assert_allclose(visits.contrasts("group", by="time").loc[name, "estimate"], curve["sx"] - curve["asx"])
    assert_allclose(
        visits.contrasts(["group", "time"]).loc[name, "estimate"],
        np.diff(changes["estimate"].to_numpy().reshape(2, 3), axis=0)[0],
    )
    assert_allclose(changes["upper"] - changes["estimate"], stats.t.ppf(0.975, changes["df"]) * changes["se"])


def test_a_contrast_can_be_the_test():
    slope = gs.mixed_model(independent(), SETS, "~ time").table
    change = gs.mixed_model(independent(), SETS, "~ time", test=gs.at(time=3) - gs.at(time=1)).table
    assert_allclose(change[["estimate", "pvalue"]], slope[["estimate", "pvalue"]] * [2, 1])
    with pytest.raises(gs.InputError, match="not a difference"):
        gs.mixed_model(independent(), SETS, "~ time", test=gs.at(time=3))


def test_the_reference_visit_does_not_matter(visits):
    other = gs.mixed_model(repeated(), SETS, "~ C(group, ref='sx') * C(time, ref=1.02)", test="group:time")
    assert_allclose(other.table["pvalue"], visits.table["pvalue"], rtol=1e-3)


def test_a_cubic_b_spline_is_a_cubic_polynomial():
    spline, polynomial = (
        gs.mixed_model(independent(), SETS, f"~ {term}") for term in ("bs(time, df=3)", "poly(time, 3)")
    )
    name = spline.table.index[0]
    assert_allclose(spline.table["pvalue"], polynomial.table["pvalue"], rtol=1e-4)
    assert_allclose(spline.trajectory(name), polynomial.trajectory(name), rtol=1e-4)


def test_no_gene_is_lost_to_a_missing_cell_and_an_unmeasured_set_gets_a_status():
    study, (name, genes) = with_gaps(), next(iter(SETS.items()))
    assert gs.mixed_model(study, SETS, "~ time").table["size"].to_dict() == {k: len(v) for k, v in SETS.items()}
    expression = study.expression.copy()
    expression.loc[genes] = independent().expression.loc[genes]
    expression.loc[genes, expression.columns[2:]] = np.nan
    assert "too few samples" in gs.mixed_model(changed(study, expression), SETS, "~ time").table.loc[name, "status"]


def test_a_missing_subject_id_is_refused():
    with pytest.raises(gs.InputError, match="'subject' is empty"):
        changed(repeated(), subject=repeated().samples["subject"].replace("flu001", None))


def test_a_set_that_lacks_a_visit_has_no_result_but_its_other_visits_compare():
    study, (name, genes) = repeated(), next(iter(SETS.items()))
    expression = study.expression.copy()
    expression.loc[genes, study.samples["time"] == -1] = np.nan
    result = gs.mixed_model(changed(study, expression), SETS, "~ group * C(time)")
    assert "too few samples" in result.table.loc[name, "status"]
    assert result.contrasts("group", by="time").loc[name, "pvalue"].isna().tolist() == [True, False, False, False]
    expression.loc[genes, study.samples["group"] == "sx"] = np.nan
    assert "too few samples" in gs.global_ancova(changed(study, expression), SETS, "~ group * time").row(name)["status"]
