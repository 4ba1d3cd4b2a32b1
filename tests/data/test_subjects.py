"""Who the subjects are, when no one says."""

import numpy as np
import pandas as pd
import pytest
from null_designs import layout, trial

import gsmixed as gs

TRIAL = trial(4, 4, 3)
CELLS = layout(arm="ab", time=range(3), replicate=range(1, 5))
SETS = {"first": range(8), "second": range(8, 20)}


def analyse(samples, formula="~ arm * time", **options):
    values = np.random.default_rng(0).normal(size=(20, len(samples)))
    return gs.global_ancova(gs.Study(pd.DataFrame(values), samples, **options), SETS, formula, method="analytic")


@pytest.mark.parametrize(
    ("samples", "formula", "subject"),
    [
        (TRIAL, "~ arm * time", "subject"),
        (TRIAL.rename(columns={"subject": "USUBJID"}), "~ time + arm", "USUBJID"),
        (TRIAL.rename(columns={"subject": "x", "time": "visit"}), "~ arm * visit", "x"),
        (TRIAL.assign(time=6 * TRIAL["time"]).rename(columns={"subject": "x", "time": "when"}), "~ arm * when", "x"),
        (TRIAL.rename(columns={"subject": "replicate"}), "~ arm * time", "replicate"),
        (TRIAL.rename(columns={"subject": "x"}), "~ C(x) + arm * time", "x"),
        (TRIAL.assign(subject=TRIAL.index // 3 % 4), "~ arm * time", "subject"),
        (TRIAL.assign(cage=TRIAL.index // 6).rename(columns={"subject": "x"}), "~ arm * time", "x"),
        (TRIAL.assign(time=np.arange(24) * 7 % 24).rename(columns={"subject": "x"}), "~ time", "x"),
        (pd.concat([CELLS.assign(library=[f"L{i}" for i in range(24)])] * 2, ignore_index=True), "~ time", "library"),
        (CELLS, "~ arm * time", None),
        (CELLS.assign(patient_sex=[*"fm"] * 12, age=[31, 45, 52, 60] * 6), "~ arm * time", None),
        (layout(strain="wxyz", time=range(5)), "~ strain * time", None),
        (layout(x="wxyz", time=range(5)), "~ time + x", None),
    ],
)
def test_an_evident_subject_is_used_as_if_declared(samples, formula, subject):
    found, declared = analyse(samples, formula), analyse(samples, formula, subject=subject or False)
    assert found.study.subject == subject
    assert ("taken to come from one subject" in found.summary()) == bool(subject)
    pd.testing.assert_frame_equal(found.table, declared.table)


def test_false_says_that_samples_are_independent():
    without = analyse(TRIAL.drop(columns="subject")).table
    pd.testing.assert_frame_equal(analyse(TRIAL, subject=False).table, without)
    assert not np.allclose(analyse(TRIAL).table["pvalue"], without["pvalue"])


@pytest.mark.parametrize(
    "samples",
    [
        TRIAL.rename(columns={"subject": "x"}).assign(y=(TRIAL.index // 3 + TRIAL["time"]) % 8),
        TRIAL.assign(subject=TRIAL["subject"].mask(TRIAL.index == 5)),
    ],
)
def test_real_doubt_gets_a_question(samples):
    with pytest.raises(gs.InputError, match=r"come from one subject\?.*subject=False"):
        analyse(samples)


def test_one_subject_an_arm_is_no_replication():
    with pytest.raises(gs.InputError, match="no replication"):
        analyse(trial(1, 1, 6))


def test_a_typed_grouping_is_treated_alike_whatever_it_is_called():
    values, samples = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 24))), TRIAL.drop(columns="subject")
    tables = [
        gs.mixed_model(
            gs.Study(values, samples.assign(**{name: TRIAL["subject"]}), subject=False), SETS, f"~ time + (1 | {name})"
        ).table
        for name in ("patient", "batch")
    ]
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize(
    ("formula", "units"),
    [("~ time + arm", "litter"), ("~ arm * time", "litter"), ("~ arm + time", "litter"), ("~ sex * time", "subject")],
)
def test_litters_are_the_units_of_what_differs_between_litters(formula, units):
    samples = trial(6, 6, 3).assign(litter=lambda table: table.index // 6, sex=[*"fffmmm"] * 6)
    study = gs.Study(pd.DataFrame(np.random.default_rng(0).normal(size=(20, 36))), samples)
    assert f"samples that share a {units}." in gs.mixed_model(study, SETS, f"{formula} + (1 | litter)").summary()


def test_a_sample_with_no_replicate_is_named():
    assert "no replicate, so an outlier among them would pass for an effect: '0'." in (
        analyse(CELLS.drop([1, 2, 3]).reset_index(drop=True), "~ arm * C(time)").summary()
    )


def named(samples, ids):
    return samples.drop(columns="subject").assign(x=np.repeat(ids, 3))


@pytest.mark.parametrize("ids", [[1, 2, 4, 7, 9, 11, 13, 14], [12, 17, 23, 31, 44, 58, 61, 79], np.arange(8) / 10 + 1])
def test_any_numbers_that_follow_subjects_are_their_ids(ids):
    assert analyse(named(TRIAL, ids)).study.subject == "x"


def test_an_id_with_an_empty_cell_gets_a_question():
    samples = named(TRIAL, [*"abcdefgh"])
    with pytest.raises(gs.InputError, match="'x' come from one subject"):
        analyse(samples.assign(x=samples["x"].mask(samples.index == 5)))


@pytest.mark.parametrize(
    ("samples", "unit"),
    [
        (trial(6, 6, 3).assign(x=np.arange(36) // 6), np.arange(36) // 6),  # litters of two
        (named(trial(3, 3, 3), [1, 2, 3] * 2), np.arange(18) // 3),  # numbered again in each arm
        (named(trial(3, 3, 3), [*"abcdef"]).assign(time=np.arange(18) * 7 % 18), np.arange(18) // 3),
    ],
)
def test_a_recorded_unit_gets_a_question_if_its_samples_are_alike(samples, unit):
    def run(likeness, formula="~ time + arm", **options):
        rng = np.random.default_rng(0)
        values = rng.normal(size=(200, len(unit))) + likeness * rng.normal(size=(200, 6))[:, unit]
        return gs.mixed_model(gs.Study(pd.DataFrame(values), samples, **options), SETS, formula)

    with pytest.raises(gs.InputError, match=r"'x' are alike.*subject='x'.*\(1 \| x\)"):
        run(1)
    for settled in (run(0), run(1, subject="x"), run(1, "~ time + arm + (1 | x)")):
        assert (settled.table["status"] == "ok").all()


@pytest.mark.parametrize(("people", "times"), [(80, 4), (90, 3), (80, 2), (24, 24)])
def test_values_that_repeat_by_chance_are_no_subjects(people, times):
    for rng in map(np.random.default_rng, range(10)):
        samples = pd.DataFrame({"arm": np.arange(people) * 2 // people, "time": np.arange(people) % times})
        samples = samples.assign(arm=samples["arm"].map("ab".__getitem__), x=rng.integers(20, 20 + people // 2, people))
        assert analyse(samples).study.subject is None


def test_a_plates_rows_and_dates_are_no_subjects():
    samples, rng = layout(arm="ab", time=range(3), replicate=range(3)), np.random.default_rng(0)
    assert analyse(samples.assign(x=[*"ABCDEFGH" * 3][:18])).study.subject is None
    for _ in range(10):
        dates = [f"2022-03-{day}" for day in rng.integers(10, 18, 24)]
        assert analyse(TRIAL.rename(columns={"subject": "x"}).assign(y=dates)).study.subject == "x"
