from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from examples import counts, independent
from numpy.testing import assert_allclose

import gsmixed as gs

SAMPLES = pd.DataFrame({"group": [*"aaaaabbbbb"]}, counts().columns)


def test_filter_tmm_and_weights_equal_edger_and_limma():
    theirs = pd.read_csv(Path(__file__).parents[1] / "peers" / "voom.tsv", sep="\t", header=None, index_col=0)
    study = gs.Study.from_counts(counts(), SAMPLES, formula="~ group")
    assert study.expression.index.tolist() == theirs.index.tolist()
    assert_allclose(study.expression, theirs.iloc[:, :10], rtol=1e-7)
    assert_allclose(study.weights, theirs.iloc[:, 10:], rtol=1e-5)


def test_unlogged_values_are_refused_with_the_cure():
    with pytest.raises(gs.InputError, match=r"raw counts.*from_counts.*check_scale=False"):
        gs.Study(counts(), SAMPLES)
    study = independent()
    with pytest.raises(gs.InputError, match=r"unlogged.*from_intensities"):
        gs.Study(2**study.expression, study.samples)
    assert_allclose(
        gs.Study.from_intensities(2**study.expression, study.samples, offset=0).expression, study.expression
    )
    assert gs.Study(counts(), SAMPLES, check_scale=False).expression.equals(counts().astype(float))


@pytest.mark.parametrize(("table", "message"), [(-counts(), "negative"), (np.log2(counts() + 1), "look like logs")])
def test_what_is_not_counts_is_refused(table, message):
    with pytest.raises(gs.InputError, match=message):
        gs.Study.from_counts(table, SAMPLES)


def test_negative_weights_are_refused():
    with pytest.raises(gs.InputError, match="negative weights"):
        gs.Study(independent().expression, independent().samples, weights=-independent().expression)
