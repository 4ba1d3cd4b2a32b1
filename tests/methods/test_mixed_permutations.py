from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from examples import changed, independent, repeated, some_sets
from numpy.testing import assert_allclose

import gsmixed as gs

SETS = some_sets(12)


def test_all_permutations_equal_refitting_each_by_hand():
    study = independent().subset(independent().samples.index[:4])
    result = gs.mixed_model(study, SETS, "~ time", permutations=100, adjust="maxt").table
    every = pd.concat(
        [
            gs.mixed_model(changed(study, time=times), SETS, "~ time").table["pvalue"]
            for times in permutations(study.samples["time"])
        ],
        axis=1,
    ).loc[result.index]
    observed = result["pvalue_model"] * (1 + 1e-6)
    assert_allclose(result["pvalue"], every.le(observed, axis=0).mean(axis=1))
    assert result["padj"].min() == pytest.approx((every.min() <= observed.min()).mean())


def test_whole_subjects_move_and_the_null_stays_null_beside_a_time_effect():
    rng, samples, count = np.random.default_rng(0), repeated().samples, 150
    samples = samples[samples["subject"] < "flu011"]
    slopes = 3 + rng.normal(size=(count, 10))[:, pd.factorize(samples["subject"])[0]]
    values = np.repeat(slopes * samples["time"].to_numpy(), 5, axis=0) + rng.normal(size=(5 * count, len(samples)))
    study = gs.Study(pd.DataFrame(values, columns=samples.index), samples, subject="subject")
    sets = {number: range(5 * number, 5 * number + 5) for number in range(count)}
    result = gs.mixed_model(
        study,
        sets,
        "~ group * time + (1 | gene) + (1 | subject)",
        gene_covariance=None,
        df="satterthwaite",
        permutations=39,
    )
    assert "whole subjects" in result.summary()
    assert (result.table["pvalue_model"] <= 0.1).mean() > 0.2  # this model lacks the subjects' slopes
    assert 0.03 < (result.table["pvalue"] <= 0.1).mean() < 0.17
