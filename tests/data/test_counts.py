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


def test_weights_are_those_of_the_noise_within_subjects():
    rng = np.random.default_rng(0)
    samples = pd.DataFrame({"subject": np.repeat([*"abcdefgh"], 4), "time": [0, 1, 2, 3] * 8})
    means = rng.lognormal(6, 1, (1000, 1)) * rng.lognormal(0, 0.7, (1000, 8)).repeat(4, axis=1)
    reads = pd.DataFrame(rng.poisson(means * rng.gamma(50, 1 / 50, means.shape)))
    study = gs.Study.from_counts(reads, samples, formula="~ time")
    true = np.log(2) ** 2 / (1 / 50 + 1 / means[study.expression.index.astype(int)])
    assert np.median(np.abs(np.log(study.weights / true))) < 0.15
    fixed, independent_too = (
        gs.Study.from_counts(reads, samples, formula="~ subject + time", subject=name) for name in ("subject", False)
    )
    assert_allclose(fixed.weights, independent_too.weights)
