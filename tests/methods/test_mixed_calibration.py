"""Real arrays with shuffled labels. benchmarks/calibration.py does the same at length."""

import numpy as np
import pandas as pd
import pytest
from examples import independent, some_sets

import gsmixed as gs


def null_pvalues(formula, design, planted=False, draws=60):
    rng, sets = np.random.default_rng(0), some_sets(64, largest=10 if planted else 60)
    expression = independent().expression.loc[sorted(set().union(*sets.values()))]
    found = []
    for _ in range(draws):
        values = expression.sample(len(design), axis=1, random_state=rng).set_axis(design.index, axis=1)
        if planted:
            response = (design["time"] - 1) * (np.where(design["group"] == "a", 1, -1) if "group" in formula else 1)
            values.loc["planted"] = 8 + response + rng.normal(0, 0.02, len(design))
        drawn = {name: genes + ["planted"] * planted for name, genes in sets.items()}
        found.append(gs.mixed_model(gs.Study(values, design), drawn, formula).table["pvalue"])
    return np.concatenate(found)


@pytest.mark.parametrize("planted", [False, True])
@pytest.mark.parametrize(("formula", "arrays"), [("~ time", 4), ("~ time", 6), ("~ group * time", 6)])
def test_null_sets_are_rejected_no_more_than_promised(formula, arrays, planted):
    design = pd.DataFrame({"group": [*"aaabbb"], "time": [0, 1, 2] * 2}).head(arrays)
    pvalues = null_pvalues(formula, design, planted)
    assert not np.isnan(pvalues).any()
    assert 0.001 < (pvalues < 0.05).mean() <= 0.06
    assert (pvalues < 0.001).mean() <= 0.002
