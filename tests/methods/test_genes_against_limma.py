from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from peers.limma_cases import FOLD_CHANGE, cases

import gsmixed as gs

LIMMA = pd.read_csv(Path(__file__).parents[1] / "peers" / "limma.tsv", sep="\t", index_col=[0, 1])
FORMULA = "~ group + age"


@pytest.mark.parametrize("name", cases())
def test_moderated_t_threshold_and_contrast_equal_limmas(name):
    study, theirs = cases()[name], LIMMA.loc[name]
    result = gs.gene_tests(study, FORMULA)
    columns = ["estimate", "stat", "df", "pvalue", "mean"]
    assert_allclose(result.table.loc[theirs.index, columns], theirs[columns], rtol=1e-6)
    beyond = gs.gene_tests(study, FORMULA, fold_change=FOLD_CHANGE).table
    assert_allclose(beyond["pvalue"][theirs.index], theirs["treat"], rtol=1e-6)
    contrast = result.contrasts("group").xs("group b vs a", level="contrast")
    assert_allclose(contrast["stat"][theirs.index], theirs["b_vs_a"], rtol=1e-6)


def test_moderated_f_equals_limmas():
    table, theirs = gs.gene_tests(cases()["plain"], FORMULA, test="group").table, LIMMA.loc["plain"]
    assert_allclose(table["stat"][theirs.index], theirs["f"], rtol=1e-6)
    assert (table["df_num"] == 2).all()


def test_a_gene_without_a_group_is_tested_on_the_others():
    result = gs.gene_tests(cases()["weights and gaps"], FORMULA, test="group")
    row, contrasts = result.table.loc["g0"], result.contrasts("group").loc["g0"]
    assert (row["df_num"], row["n"]) == (1, 8)
    assert_allclose(row["stat"], LIMMA.loc[("weights and gaps", "g0"), "b_vs_a"] ** 2, rtol=1e-4)
    assert contrasts["pvalue"].isna().tolist() == [False, True]
