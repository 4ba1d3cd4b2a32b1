"""Directions, themes, labels, words and checks of samples."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from shown import DOWN, HOSTILE, NOISY, SETS, TREATED, UP, ancova, mixed, trial, unpaired

import gsmixed as gs
from gsmixed.methods.diagnostics import principal_components, sample_quality
from gsmixed.methods.set_labels import set_labels
from gsmixed.methods.themes import group_into_themes
from gsmixed.methods.wording import estimate_unit, phrases_of

FALLERS = "REACTOME_T_CELL_TRNA_PROCESSING_BY_MX1"
RELATIVE = f"rise in {TREATED} relative to control"


def of(result, values, name):
    return values[result.responses.membership.place(name)]


@pytest.mark.parametrize(
    ("formula", "options", "up", "where", "effect"),
    [
        ("~ arm * time", {}, RELATIVE, f"{TREATED} vs control, time 24 vs time 0", 2),
        ("~ C(time) * arm", {}, RELATIVE, f"{TREATED} vs control, time 24 vs time 0", 2),
        ("~ arm * ns(time, df=2)", {"reduced": "~ arm + ns(time, df=2)"}, RELATIVE, "time 24 vs time 0", 2),
        (
            "~ arm * C(time)",
            {"test": ["arm", "arm:time"]},
            f"are higher in {TREATED} than in control at some time",
            "at time 24",
            2,
        ),
        (
            "~ arm * time",
            {"test": ["time", "arm:time"]},
            "rise over time in some arm",
            f"time 24 vs time 0, in {TREATED}",
            2,
        ),
        ("~ arm + arm:time", {}, "rise over time in some arm", f"time 24 vs time 0, in {TREATED}", 2),
        ("~ C(time)", {"test": [gs.at(time=t) - gs.at(time=0) for t in (2, 8)]}, "go up", "time 8 vs time 0", 1 / 3),
        ("~ time + arm", {}, f"are higher in {TREATED} than in control", f"{TREATED} vs control", 17 / 24),
        ("~ arm + time", {}, "rise over time", "time 24 vs time 0", 1),
        (f"~ C(arm, ref='{TREATED}') * time", {}, f"rise in control relative to {TREATED}", "control vs treated", -2),
        ("~ arm + time", {"test": gs.at(time=0) - gs.at(time=12)}, "have a positive effect", "at(time=0)", -0.5),
        ("~ arm + time", {"test": ["arm", "time"]}, "go up", "time 24 vs time 0", 1),
    ],
)
def test_an_effect_is_described_as_it_was_planted(formula, options, up, where, effect):
    result = ancova(formula, **options)
    responses = result.responses
    assert phrases_of(responses.course, responses.comparisons).up == up
    assert where in responses.comparisons.labels[of(result, responses.peaks[0], HOSTILE)]
    assert of(result, responses.peaks[1], HOSTILE) == pytest.approx(effect, abs=0.12)
    directions = [of(result, responses.directions, name) for name in (HOSTILE, FALLERS, "apart")]
    assert directions == [np.sign(effect), -np.sign(effect), 0]


def test_a_slope_is_per_unit_of_time_and_agrees_with_the_effect():
    result = mixed()
    assert estimate_unit(result.time_course(time_unit="hours"), True) == "gene SDs per hour"
    assert estimate_unit(result.time_course(), False) == "log units per unit of time"
    assert estimate_unit(ancova("~ time + arm").time_course(time_unit="hours"), False) == "log units"
    assert_allclose(result.responses.peaks[1], 24 * result.table["estimate"][result.responses.membership.names])


def test_a_missed_visit_is_not_taken_for_a_change():
    study = trial()
    shifted = study.expression + 5 * (study.samples["subject"] == "p0")
    kept = study.samples.index.drop("s03")  # that subject's last visit
    dropout = gs.Study(shifted[kept], study.samples.loc[kept], subject="subject")
    result = gs.fisher(dropout, SETS, "~ C(time)")
    unscaled = result.responses.comparisons.effects(result.time_course(), shifted.loc[SETS["null 0"], kept].to_numpy())
    assert np.abs(unscaled.mean(axis=0)).max() < 0.15


def test_arms_are_compared_where_both_have_samples():
    samples = trial().samples
    shared_baseline = unpaired().subset((samples["arm"] == "control") | (samples["time"] > 0))
    assert ancova(study=shared_baseline).responses.comparisons.labels[-1].endswith("time 24 vs time 2")


def test_a_gene_that_an_arm_lacks_has_no_effect():
    values = trial().expression.copy()
    values.loc[UP[0], trial().samples["arm"] == "control"] = np.nan
    values.loc[UP[1], "s00"] = np.nan
    responses = ancova(study=unpaired(values)).responses
    effects = responses.comparisons.effects(responses.course, values.loc[UP[:2]].to_numpy())[:, -1]
    assert np.isnan(effects[0])
    assert effects[1] == pytest.approx(2, abs=0.5)


def test_a_theme_shares_genes_with_its_leader_and_moves_with_it():
    themes = ancova().themes()
    assert themes["half of the risers"] == themes[HOSTILE]
    assert themes["fallers with some risers"] == themes[FALLERS] != themes[HOSTILE]
    assert themes["apart"] == "apart"
    quiet = SETS["null 0"]
    chain = {
        "first": UP[:12],
        "second": UP[8:17] + quiet[:9],
        "third": UP[14:] + quiet[5:],
        "other way": DOWN[:12] + UP[:5],
    }
    themes = group_into_themes(ancova(sets=chain).responses, pd.Index(chain))
    assert all(set(chain[name]) & set(chain[leader]) for name, leader in themes.items())
    assert themes["first"] == themes["second"] != themes["third"]
    assert (themes == "other way").sum() == 1


def test_alpha_reaches_the_summary_and_must_be_a_probability():
    assert f"{(mixed().table['padj'] <= 0.9).sum()} have an adjusted p of 0.9 or less" in mixed().summary(0.9)
    with pytest.raises(gs.InputError, match="alpha cannot be 5"):
        mixed().themes(5)


def test_sets_are_named_in_words():
    def labels(*pairs):
        return set_labels(*zip(*pairs, strict=True), {"MYC", "SET"})

    assert labels(("REACTOME_TRNA_SET_BY_MYC_IN_G2", "http://x"), ("REACTOME_NON_CODING_RNA", "na")) == [
        "tRNA set by MYC in G2",
        "Non-coding RNA",
    ]
    assert labels(("HALLMARK_HYPOXIA", ""), ("GO:01", "apoptosis"), ("1221633_Meiotic_Synapsis", "1221633")) == [
        "Hypoxia (Hallmark)",
        "apoptosis",
        "Meiotic Synapsis",
    ]
    assert labels(("B cells (M1)", "A module"), ("T cells (M2)", "A module"), ("Wnt%WP_2020%WP4", "")) == [
        "B cells (M1)",
        "T cells (M2)",
        "Wnt",
    ]


@pytest.mark.parametrize("n_genes", [400, 10])
def test_principal_components_are_those_of_the_svd(n_genes):
    values = trial().expression.iloc[:n_genes]
    found = principal_components(unpaired(values))
    left, singular, _ = np.linalg.svd(values.T - values.T.mean(), full_matrices=False)
    assert_allclose(found.scores.abs(), np.abs(left * singular)[:, :4], atol=1e-8)
    assert_allclose(found.shares, (singular**2 / (singular**2).sum())[:4])


@pytest.mark.parametrize("missing", [0, 0.1])
def test_the_noisy_sample_alone_is_an_outlier(missing):
    values = trial().expression.mask(np.random.default_rng(0).random((400, 32)) < missing)
    quality = sample_quality(
        gs.Study(values, trial().samples, subject="subject"), mixed().time_course().hypothesis.basis
    )
    assert quality.index[quality["outlier"]].tolist() == [NOISY]
    assert quality["weight"][NOISY] == pytest.approx(1 / 9, rel=0.25)
    assert quality["weight"].drop(NOISY).between(0.6, 1.6).all()


def test_a_sample_that_is_fitted_exactly_has_no_weight():
    study = unpaired()
    alone = pd.get_dummies(study.samples.index == "s00").to_numpy(float)
    quality = sample_quality(study, np.linalg.qr(alone).Q)
    assert quality["weight"].isna().tolist() == [True] + [False] * 31


def test_two_samples_that_only_check_each_other_keep_like_weights():
    kept = trial().samples.index[[0, 8, 16, 24]]
    weights = np.random.default_rng(1).lognormal(0, 0.2, (400, 4)) * [1, 2, 1, 2]
    study = gs.Study(trial().expression[kept], trial().samples.loc[kept], weights=weights, subject=False)
    basis = np.linalg.qr(pd.get_dummies(study.samples["arm"]).to_numpy(float)).Q
    assert sample_quality(study, basis)["weight"].between(0.5, 2).all()
