"""Trials with subjects, as people really write them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gsmixed as gs

SAMPLES = pd.DataFrame({"subject": np.repeat(np.arange(12), 4), "time": np.tile(np.arange(4), 12)})
SAMPLES = SAMPLES.assign(
    arm=np.array([*"ab"])[SAMPLES["subject"] % 2], sex=np.array([*"fm"])[SAMPLES["subject"] // 2 % 2]
)


def trial(sets, samples=SAMPLES, effect=0, **options):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(5 * sets, len(samples))) + 3 * rng.normal(size=(5 * sets, 12))[:, samples["subject"]]
    study = gs.Study(pd.DataFrame(values + effect, columns=samples.index), samples, **options)
    return study, {str(number): range(5 * number, 5 * number + 5) for number in range(sets)}


@pytest.mark.parametrize("formula", ["~ arm * time", "~ arm * C(time)"])
def test_drop_outs_in_one_arm_do_not_pass_for_a_change(formula):
    samples = SAMPLES[~((SAMPLES["arm"] == "b") & (SAMPLES["time"] >= 2) & (SAMPLES["subject"] > 4))]
    pvalues = gs.global_ancova(*trial(3000, samples, subject="subject"), formula, permutations=500).table["pvalue"]
    assert 0.001 < (pvalues <= 0.05).mean() < 0.065  # with two completers, the test is cautious


def test_a_fixed_subject_is_a_label_absorbs_the_arm_and_is_not_tested():
    arguments = trial(5, subject="subject")
    formulas = ["~ subject + arm * C(time)", "~ C(subject) + C(time) + arm:C(time)"]
    first, second = (gs.global_ancova(*arguments, formula) for formula in formulas)
    assert_allclose(first.table[["stat", "pvalue"]], second.table[["stat", "pvalue"]])
    assert first.table["df"].iloc[0] == 5 * (48 - 12 - 6)
    assert first.decompose("0")["pvalue"].isna().tolist() == [True, False, False, True]
    assert gs.global_ancova(*arguments, "~ time + subject").test == "time"
    assert "taken to come from one subject" in gs.global_ancova(*trial(5), "~ subject + time").summary()


def test_a_bar_on_the_subject_declares_it():
    typed, declared = (
        gs.mixed_model(*trial(20, **given), "~ arm * time + (1 | subject)") for given in ({}, {"subject": "subject"})
    )
    pd.testing.assert_frame_equal(typed.table, declared.table)
    assert "arm[b]:time, against arm[a]" in typed.summary()


def test_exact_refits_move_a_balanced_covariate_too():
    samples = SAMPLES[(SAMPLES["subject"] < 6) & (SAMPLES["time"] < 3)]
    arguments = trial(2, samples, effect=30 * (samples["arm"] == "b").to_numpy(), subject="subject")
    result = gs.mixed_model(*arguments, "~ sex + arm", gene_covariance=None, permutations=1000)
    assert "all 180 permutations" in result.summary()
    assert (result.table["pvalue"] <= 0.1).all()


def test_pairs_of_a_curve_or_of_levels_beside_the_reference():
    result = gs.global_ancova(*trial(2, subject="subject"), "~ arm + poly(time, 2)", permutations=99)
    assert (result.pairwise("time")["status"] == "ok").sum() == 2 * 6
