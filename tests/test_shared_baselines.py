"""Studies whose arms start from one baseline: what runs, and how it is described."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gsmixed as gs
from gsmixed.report.opening import opening_of
from gsmixed.report.parts import parts_of

GENES = [f"g{number}" for number in range(120)]
SETS = {f"set{start}": GENES[start : start + 10] for start in range(0, 120, 10)}
ANY_TIME = ["group", "group:time"]


def study(baseline="ctrl", times=(0, 6, 12, 24), donors=False):
    """`set0` is induced at once, by 3, and fades to 1."""
    cells = [(baseline, times[0]), *((group, time) for group in ("ctrl", "lps") for time in times[1:])]
    samples = pd.DataFrame([(*cell, f"d{k}") for k in range(4) for cell in cells], columns=["group", "time", "donor"])
    samples = samples.rename(index="s{}".format)
    values = pd.DataFrame(np.random.default_rng(0).normal(8, 0.2, (120, len(samples))), GENES, samples.index)
    values.iloc[:10] += (samples["group"] == "lps") * samples["time"].map(dict(zip(times, (0, 3, 2, 1), strict=True)))
    return gs.Study(values, samples, subject="donor" if donors else False)


def opening(result):
    return opening_of(parts_of(result, 0.05, "hours")[0])


@pytest.mark.parametrize("formula", ["~ group * C(time)", "~ group * time", "~ group * ns(time, df=2)"])
def test_a_response_that_fades_is_not_said_to_fall_in_the_treated(formula):
    result = gs.global_ancova(study(), SETS, formula, method="analytic")
    said = opening(result)
    assert said.title == "Which gene sets differ between lps and ctrl by an amount that changes after 6 hours?"
    assert "a difference (lps minus ctrl) that falls after 6 hours: “set0”" in said.finding[1]
    for text in (result.summary(), " ".join(said.cautions)):
        assert "first sampled together at time 6" in text
        assert """test=["group", "group:time"] (--test 'group + group:time')""" in text


def test_arms_that_both_have_a_baseline_need_no_note():
    later = study().subset(study().samples["time"] > 0)
    assert opening(gs.gene_tests(later, "~ group * C(time)")).cautions == []


@pytest.mark.parametrize("baseline", ["ctrl", "none", "baseline"])
def test_the_call_that_the_note_gives_finds_the_induction(baseline):
    result = gs.mixed_model(study(baseline, donors=True), SETS, "~ group * C(time)", test=ANY_TIME, scale=False)
    row = result.row("set0")
    assert (row["direction"], row["comparison"]) == ("up", "lps vs ctrl, at time 6")
    assert row["largest_effect"] == pytest.approx(3, abs=0.2)
    assert "higher in lps than in ctrl at some time" in " ".join(opening(result).finding)
    assert "first sampled together" not in result.summary()


@pytest.mark.parametrize("baseline", ["ctrl", "none", "baseline"])
def test_a_main_effect_averages_over_the_shared_times(baseline):
    result = gs.gene_tests(study(baseline), "~ group * C(time)", test="group")
    assert result.row("g0")["estimate"] == pytest.approx(2, abs=0.25)
    assert opening(result).title == "Which genes differ between lps and ctrl?"


@pytest.mark.parametrize("test", [None, "group", "time", ANY_TIME])
@pytest.mark.parametrize(("baseline", "times"), [("ctrl", ("untreated", "2h", "6h", "9h")), ("baseline", (0, 2, 6, 9))])
def test_any_baseline_has_a_report_and_figures(baseline, times, test, tmp_path):
    result = gs.mixed_model(study(baseline, times), SETS, "~ group * C(time)", test=test, scale=False)
    result.report(tmp_path / "report.html")
    for figure, names in ((gs.plot.overview, []), (gs.plot.heatmap, []), (gs.plot.trajectory, ["set0"])):
        figure(result, *names, ax=Figure().add_subplot())
    if test is None:
        assert result.row("set0")["largest_effect"] == pytest.approx(-2, abs=0.2)
        assert "changes after 2" in opening(result).title
        course = result.time_course()
        assert {course.difference_label(pair) for pair in course.differences} == {"lps − ctrl"}


@pytest.mark.parametrize(
    ("baseline", "formula", "reason", "cures"),
    [
        ("none", "group * time", "'none' have 1 value of time.*C.time.*control's label", ["group * time"]),
        ("none", "group * ns(time, df=3)", "'none' have 1 value of time.*C.time.*control's label", []),
        ("none", "group + C(time)", "time '0' are those of group 'none'.*control's label", ["group + C(time)"]),
        ("ctrl", "group * ns(time, df=3)", "'lps' have 3 values.*C.time.*df=2", ["group * ns(time, df=2)"]),
    ],
)
def test_a_curve_that_a_group_cannot_carry_is_refused_with_a_cure(baseline, formula, reason, cures):
    with pytest.raises(gs.InputError, match=reason):
        gs.gene_tests(study(baseline), f"~ {formula}")
    for own, cure in [(baseline, "group * C(time)"), *(("ctrl", each) for each in cures)]:
        assert gs.gene_tests(study(own), f"~ {cure}").row("g0")["padj"] < 0.05
