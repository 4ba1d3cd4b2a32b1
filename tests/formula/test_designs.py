"""What is tested by default, and where a combination has no sample."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gsmixed as gs
from gsmixed.formula.columns import Coder
from gsmixed.formula.contrasts import against_first, estimable_contrasts, estimable_points
from gsmixed.formula.hypothesis import build_hypothesis, hypothesis_of
from gsmixed.formula.parsing import label, parse_formula

CELLS = [("ctl", 0), *((group, time) for group in ("ctl", "trt") for time in (1, 2))]
SHARED = pd.DataFrame([*CELLS, *CELLS, ("trt", 2)], columns=["group", "time"])


def hypothesis(samples, formula, test=None):
    study = gs.Study(pd.DataFrame(np.random.default_rng(0).normal(size=(2, len(samples)))), samples, subject=False)
    return build_hypothesis(study, Coder(study.samples), parse_formula(formula), test)


def estimate(tested, values):
    return tested.unit * (values @ tested.tested).item()


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("a * b * c - a:b:c - b:c", "Intercept a b c a:b a:c"),
        ("(a + b + c)^2 + 0", "a b c a:b a:c b:c"),
        ("a / (b + c) + b:a", "Intercept a a:b a:c"),
        ("x + (1 | g) - 1", "x"),
        ("yield + C(class) + log(`in`) + a.b", "Intercept yield C(class) log(in) `a.b`"),
    ],
)
def test_terms_expand_as_in_r(formula, terms):
    assert " ".join(map(label, parse_formula(formula).fixed)) == terms


@pytest.mark.parametrize("curve", ["(sin(pi * time / 12) + cos(pi * time / 12))", "(time + I(time^2))"])
def test_the_default_test_does_not_depend_on_where_time_starts(curve):
    samples = pd.DataFrame({"diet": [*"ab"] * 6, "time": np.repeat(np.arange(0, 24, 4), 2)})
    first, second = (
        hypothesis(samples.assign(time=samples["time"] + shift), f"~ diet * {curve}").tested for shift in (0, 5)
    )
    assert first.shape[1] == 2
    assert_allclose(first @ first.T, second @ second.T, atol=1e-9)


def test_a_shared_baseline_leaves_the_estimable_part():
    values = np.random.default_rng(1).normal(size=len(SHARED))
    means = pd.Series(values).groupby([SHARED["time"], SHARED["group"]]).mean().unstack()
    gaps = means["trt"] - means["ctl"]
    interaction = hypothesis(SHARED, "~ group * C(time)")
    assert estimate(interaction, values) == pytest.approx(gaps[2] - gaps[1])
    assert interaction.meaning == "group[trt]:C(time)[2] - group[trt]:C(time)[1]"
    assert "No sample has group trt with time 0" in interaction.note
    assert estimate(hypothesis(SHARED, "~ group * C(time)", "group"), values) == pytest.approx(gaps.mean())
    change = gs.at(group="trt", time=2) - gs.at(group="ctl", time=0)
    assert estimate(hypothesis(SHARED, "~ group * C(time)", change), values) == pytest.approx(
        means["trt"][2] - means["ctl"][0]
    )


def test_a_baseline_may_have_a_group_of_its_own():
    own = SHARED.assign(group=SHARED["group"].mask(SHARED["time"] == 0, "before"))
    first, second = (hypothesis(samples, "~ group * C(time)").tested for samples in (own, SHARED))
    assert_allclose(first @ first.T, second @ second.T, atol=1e-9)
    main, shared = (hypothesis(samples, "~ group * C(time)", "group").tested for samples in (own, SHARED))
    assert_allclose(main @ main.T, shared @ shared.T, atol=1e-9)


def test_what_needs_an_empty_cell_is_refused_or_left_out():
    columns = hypothesis(SHARED, "~ group * C(time)").columns
    for contrast in (gs.at(time=2) - gs.at(time=0), gs.at(group="trt", time=0) - gs.at(group="ctl", time=0)):
        with pytest.raises(gs.InputError, match="cannot be estimated"):
            hypothesis_of(contrast, columns, Coder(SHARED))
    kept = estimable_contrasts(columns, SHARED, against_first(SHARED, ["group"], ["time"]))
    assert list(kept) == ["group trt vs ctl, at time 1", "group trt vs ctl, at time 2"]
    assert estimable_points(columns, SHARED, pd.DataFrame({"group": "trt", "time": [0, 1, 2]}))["time"].tolist() == [
        1,
        2,
    ]


@pytest.mark.parametrize(("name", "codes"), [("group", [10, 20, 30]), ("diet", [1, 2, 3])])
def test_numbers_that_may_be_labels_are_asked_about(name, codes):
    samples = pd.DataFrame({name: codes * 3, "time": np.repeat([0, 1, 2], 3)})
    with pytest.raises(gs.InputError, match=rf"C\({name}\).*I\({name}\)"):
        hypothesis(samples, f"~ time + {name}")
    assert [len(hypothesis(samples, f"~ time + {kind}({name})").contrasts) for kind in "CI"] == [2, 1]


def test_fractional_numbers_are_no_grouping():
    table = pd.DataFrame({"age": [31.5, 44.2, 50.1] * 3, "y": range(9)})
    with pytest.raises(gs.InputError, match=r"fractional.*C\(age\)"):
        gs.lmm("y ~ 1 + (1 | age)", table)
