import numpy as np
import pandas as pd
import pytest
from examples import changed, independent, some_sets
from numpy.testing import assert_allclose

import gsmixed as gs

SETS = some_sets(60)
FORMULAS = ["~ time", "~ group * time", "~ poly(time, 2)"]


def pvalues(study, formula, sets=SETS, **options):
    return gs.mixed_model(study, sets, formula, **options).table["pvalue"].sort_index()


@pytest.mark.parametrize("formula", [*FORMULAS, "~ time + I(time^2)"])
def test_times_unit_and_origin_do_not_matter(formula):
    study = independent()
    epoch_seconds = changed(study, time=1.7e9 + 3600 * study.samples["time"])
    assert_allclose(pvalues(epoch_seconds, formula), pvalues(study, formula), rtol=1e-4)


@pytest.mark.parametrize("test", ["group:time", "time", "group"])
def test_the_reference_level_does_not_matter(test):
    study = independent()
    flipped = changed(study, group=pd.Categorical(study.samples["group"], ["sx", "asx"]))
    assert_allclose(*(pvalues(each, "~ group * time", test=test) for each in (flipped, study)), rtol=1e-4)


@pytest.mark.parametrize("formula", FORMULAS)
def test_order_does_not_matter(formula):
    study, rng = independent(), np.random.default_rng(0)
    expression = study.expression.sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng)
    backwards = {name: genes[::-1] for name, genes in reversed(SETS.items())}
    assert_allclose(pvalues(changed(study, expression), formula, backwards), pvalues(study, formula), rtol=1e-4)


@pytest.mark.parametrize("formula", FORMULAS)
def test_the_fitted_formula_can_be_typed_back(formula):
    first = gs.mixed_model(independent(), SETS, formula)
    pd.testing.assert_frame_equal(gs.mixed_model(independent(), SETS, first.formula).table, first.table)


def test_only_a_sets_error_depends_on_the_others():
    name = next(iter(SETS))
    alone, among = (
        gs.mixed_model(independent(), sets, "~ time").table.loc[name] for sets in ({name: SETS[name]}, SETS)
    )
    assert alone[["estimate", "reml"]].tolist() == pytest.approx(among[["estimate", "reml"]].tolist())
    assert alone["df"] < among["df"]
    assert among["pvalue"] >= alone["pvalue"] - 0.02 - 1e-9
