import numpy as np
import pandas as pd
import pytest
from examples import independent, repeated, some_sets, with_gaps
from scipy import stats

import gsmixed as gs

SETS = some_sets(20)


@pytest.mark.parametrize("study", [independent, with_gaps])
def test_both_steps_equal_scipy(study):
    result = gs.fisher(study(), SETS, "~ time", threshold=0.2, method="exact")
    for gene, values in study().expression.head(20).iterrows():
        expected = stats.linregress(study().samples["time"][values.notna()], values.dropna()).pvalue
        assert result.gene_tests.loc[gene, "pvalue"] == pytest.approx(expected)
    for name, genes in SETS.items():
        expected = stats.fisher_exact(
            pd.crosstab(result.gene_tests.index.isin(genes), result.gene_tests["selected"]), "greater"
        )
        assert result.table.loc[name, ["stat", "pvalue"]].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("formula", ["~ group", "~ group * time", "~ group * C(time)"])
def test_gene_tests_allow_for_subjects(formula):
    rng, samples = np.random.default_rng(0), repeated().samples
    level, slope = 3 * rng.normal(size=(2, 4000, 17))[..., pd.factorize(samples["subject"])[0]]
    values = pd.DataFrame(
        level + slope * samples["time"].to_numpy() + rng.normal(size=level.shape), columns=samples.index
    )
    tests = gs.fisher(gs.Study(values, samples, subject="subject"), {"set": range(9)}, formula).gene_tests
    assert 0.03 < tests["selected"].mean() < 0.065
