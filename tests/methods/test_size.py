"""Size and power where samples are not exchangeable. benchmarks/size.py does the same at length."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from examples import changed, some_sets, whole
from null_designs import DESIGNS, can_express, pvalues, simulate

import gsmixed as gs

NULLS = [name for name, design in DESIGNS.items() if design.effect is None]


@cache
def simulated(name, count=1000):
    return simulate(DESIGNS[name], count, size=12 if name.startswith("power") else 6)


def found(method, name, count=1000):
    design = DESIGNS[name]
    return pvalues(method, *simulated(name, count), design.formula, design.test, design.bar)


def holds(rejected, lowest=0.01):
    """Two-sided, so that a test that never rejects fails too."""
    return lowest <= (rejected <= 0.05).mean() <= 0.075 and (rejected <= 0.001).mean() <= 0.005


@pytest.mark.parametrize("name", NULLS)
def test_each_method_holds_its_size(name):
    for method in ("mixed", "permutation", "analytic", "lmm", "fisher"):
        if can_express(method, DESIGNS[name]):
            coarse = method == "fisher" or name == "one completer an arm"  # counts of 6, and next to no replication
            assert holds(found(method, name), 0 if coarse else 0.005), method


@pytest.mark.parametrize("method", ["mixed", "permutation", "analytic"])
def test_the_few_sets_with_responses_of_their_own_hold_it_too(method):
    assert 0.02 < (found(method, "one set in ten responds", 4000)[::10] <= 0.05).mean() < 0.095


@pytest.mark.parametrize("method", ["heterogeneity", "refits"])
@pytest.mark.parametrize("name", ["unequal groups and variances", "serial correlation, trend"])
def test_heterogeneity_and_refits_hold_it(method, name):
    assert holds(found(method, name, 600))


@pytest.mark.parametrize("name", ["variance grows with time", "subjects, and two lanes"])
def test_contrasts_hold_it(name):
    result = gs.mixed_model(*simulated(name), "~ arm * C(time)")
    assert holds(result.contrasts(["arm", "time"])["pvalue"])


@pytest.mark.parametrize("options", [{"adjust": "maxt", "permutations": 99}, {"adjust": "focus", "method": "analytic"}])
@pytest.mark.parametrize("name", ["unequal groups and variances", "four subjects, whole sets respond"])
def test_the_family_wise_rate_holds(name, options):
    design = DESIGNS[name]
    tables = (gs.global_ancova(*simulate(design, 10, 6, seed), design.formula, **options).table for seed in range(100))
    assert 2 <= sum(table["padj"].min() <= 0.2 for table in tables) <= 29


@pytest.mark.parametrize(("name", "least"), [("36 arrays", 0.6), ("12 subjects", 0.65), ("one visit", 0.78)])
def test_power(name, least):
    assert (found("mixed", f"power: {name}", 2000)[::5] <= 0.001).mean() >= least
    assert (found("permutation", f"power: {name}")[::5] <= 0.05).mean() >= 0.88


@pytest.mark.parametrize("method", ["mixed", "permutation", "analytic"])
def test_real_residuals_with_signs_flipped_by_subject(method):
    study, sets, rng = whole(), some_sets(60, largest=30), np.random.default_rng(0)
    values, samples = study.expression.loc[sorted(set().union(*sets.values()))], study.samples
    residuals = values - values.T.groupby([samples["group"], samples["time"]]).transform("mean").T
    subject = pd.factorize(samples["subject"])[0]
    nulls = (changed(study, residuals * rng.choice([-1, 1], 17)[subject]) for _ in range(40))
    assert holds(np.concatenate([pvalues(method, null, sets, "~ group * ns(time, df=3)") for null in nulls]))


@pytest.mark.parametrize("method", ["mixed", "permutation", "analytic"])
def test_replicates_that_are_copies_do_not_pass_for_precision(method):
    samples = pd.DataFrame({"arm": np.repeat([*"ab"], 12), "time": np.tile(np.repeat(np.arange(6), 2), 2)})
    values = np.random.default_rng(0).normal(size=(4000, 24))
    values[:, 1:16:2] = values[:, 0:16:2]
    sets = {str(number): range(10 * number, 10 * number + 10) for number in range(400)}
    assert holds(pvalues(method, gs.Study(pd.DataFrame(values), samples), sets, "~ arm * C(time)"), 0)


def test_an_outlier_array_is_weighted_down_and_named():
    design = DESIGNS["one outlier array"]._replace(effect=DESIGNS["power: 36 arrays"].effect)
    study, sets = simulate(design, 500)
    result = gs.mixed_model(study, sets, design.formula)
    assert "weighted down: '35'." in result.summary()
    assert (result.table["pvalue"][list(sets)[::5]] <= 0.05).mean() > 0.8


def test_fishers_exact_test_is_what_the_default_corrects():
    study, sets = simulate(DESIGNS["whole sets respond"], 1000)
    exact = gs.fisher(study, sets, "~ arm * time", method="exact").table["pvalue"]
    default = gs.fisher(study, sets, "~ arm * time").table["pvalue"]
    assert (exact <= 0.001).mean() > 0.01
    assert holds(default)
