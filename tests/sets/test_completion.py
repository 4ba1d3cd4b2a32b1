"""The approximate fit of weights and missing cells, beside the exact one."""

import numpy as np
import pandas as pd
import pytest
from examples import some_sets, weighted, with_gaps

import gsmixed as gs

SETS = some_sets(80)


@pytest.mark.parametrize("study", [weighted, with_gaps])
def test_it_is_near_the_exact_fit_and_says_which_it_is(study):
    near, exact = (gs.mixed_model(study(), SETS, "~ time", df="satterthwaite", exact=each) for each in (False, None))
    assert "approximate fit" in near.summary()
    assert "exact likelihood" in exact.summary()
    assert 0 < np.abs(np.log10(near.table["pvalue"] / exact.table["pvalue"])).quantile(0.95) < 0.35
    assert near.genes()["blup"].corr(exact.genes()["blup"]) > 0.97


def test_the_default_pvalues_do_not_depend_on_it():
    near, exact = (gs.mixed_model(weighted(), SETS, "~ time", exact=each).table for each in (None, True))
    pd.testing.assert_series_equal(near["pvalue"], exact["pvalue"])
    assert not np.allclose(near["reml"], exact["reml"])


def test_an_exact_fit_beyond_the_budget_is_refused():
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4000))).mask(np.eye(20, 4000, dtype=bool))
    study = gs.Study(values, pd.DataFrame({"time": np.arange(4000) % 7}))
    with pytest.raises(gs.InputError, match="exact=False"):
        gs.mixed_model(study, {"all": range(20)}, "~ time", exact=True)
    assert gs.mixed_model(study, {"all": range(20)}, "~ time").table["status"].item() == "ok"
