from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from examples import changed, independent, repeated, some_sets, weighted, whole, with_gaps
from numpy.testing import assert_allclose
from scipy import stats

import gsmixed as gs
from gsmixed.ancova import resampling

SETS = some_sets(25)
NAME = next(iter(SETS))
STORED = pd.read_csv(Path(__file__).parents[1] / "peers" / "globalancova.tsv", sep="\t", index_col=[0, 1])


def null_study(samples, sets, genes=6, seed=0, **options):
    """Normal genes that are correlated within each set."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(sets, genes, len(samples))) + rng.normal(size=(sets, 1, len(samples)))
    study = gs.Study(pd.DataFrame(values.reshape(-1, len(samples)), columns=samples.index), samples, **options)
    return study, {str(number): range(genes * number, genes * (number + 1)) for number in range(sets)}


@pytest.mark.parametrize("formula", STORED.index.levels[0])
def test_f_and_the_papers_test_equal_the_r_package(formula):
    theirs = STORED.loc[formula]
    ours = gs.global_ancova(independent(), SETS, formula, method="hummel").table.loc[theirs.index]
    assert_allclose(ours["stat"], theirs["f"], rtol=1e-8)
    assert_allclose(ours["pvalue"], theirs["hummel"], atol=0.002)
    assert_allclose(gs.global_ancova(independent(), SETS, formula).table.loc[theirs.index, "stat"], ours["stat"])
    permuted = gs.global_ancova(independent(), SETS, formula, method="hummel-permutation", permutations=50_000).table
    assert_allclose(
        permuted.loc[theirs.index, "pvalue"], theirs["permutation"], atol=0.04
    )  # R's shuffle is not uniform


def test_few_permutations_are_enumerated():
    study = independent().subset(independent().samples.index[4:12])
    values, size = study.expression.loc[SETS[NAME]].to_numpy(), (study.samples["group"] == "asx").sum()
    centred = values - values.mean(axis=1, keepdims=True)
    every = np.array([(centred[:, chosen].sum(axis=1) ** 2).sum() for chosen in combinations(range(8), size)])
    result = gs.global_ancova(study, SETS, "~ group")
    assert "all 70 permutations" in result.summary()
    assert result.floor == 2 / 70  # swapping two groups of one size changes nothing
    assert f"floor, is 0.0286; {(result.table['pvalue'] == 2 / 70).sum()} sets" in result.summary()
    assert result.table.loc[NAME, "pvalue"] == (every >= every[0] * (1 - 1e-12)).mean()


@pytest.mark.parametrize("study", [independent, repeated])
def test_one_seed_gives_one_result(study, monkeypatch):
    def table(study, sets):
        return gs.global_ancova(study, sets, "~ group * time", permutations=700, adjust="maxt").table[
            ["pvalue", "padj"]
        ]

    first = table(study(), SETS)
    monkeypatch.setattr(resampling, "chunk_length", lambda *_: 64)
    monkeypatch.setattr(resampling, "_GRAM_FLOATS", 0)
    backwards = changed(study(), study().expression.iloc[::-1, ::-1])
    pd.testing.assert_frame_equal(table(backwards, dict(reversed(SETS.items()))).loc[first.index], first)
    assert (first["padj"] >= first["pvalue"]).all()
    assert first["pvalue"].min() >= 1 / 701


@pytest.mark.parametrize("method", ["permutation", "analytic"])
@pytest.mark.parametrize("formula", ["~ time", "~ group * C(time)"])
def test_null_pvalues_are_uniform(method, formula):
    samples = pd.DataFrame({"group": [*"ab"] * 8, "time": np.repeat(np.arange(4), 4)})
    pvalues = gs.global_ancova(*null_study(samples, 4000), formula, method=method).table["pvalue"]
    assert (0.03 if formula == "~ time" else 0.01) < (pvalues <= 0.05).mean() < 0.06  # duplicates get a margin
    assert stats.kstest(pvalues, "uniform").statistic < (0.06 if method == "permutation" else 0.15)


@pytest.mark.parametrize(
    ("last", "formula", "scheme"),
    [
        ("flu012", "~ time", "permutations of samples within subjects"),
        ("flu012", "~ group * time", "permutations of whole subjects"),
        ("flu017", "~ time", "sign flips of whole subjects"),
        ("flu017", "~ group * time", "sign flips of whole subjects"),
    ],
)
def test_permutations_respect_subjects(last, formula, scheme):
    samples = repeated().samples.query("subject <= @last")
    study, sets = null_study(samples, 2000, subject="subject")
    rng, subject = np.random.default_rng(1), pd.factorize(samples["subject"])[0]
    level, slope = 3 * np.repeat(rng.normal(size=(2, 2000, 17)), 6, axis=1)[..., subject]
    study = changed(study, study.expression + level + ("group" in formula) * (slope + 5) * samples["time"].to_numpy())
    result = gs.global_ancova(study, sets, formula, permutations=999)
    assert scheme in result.summary()
    assert 0.03 < (result.table["pvalue"] <= 0.05).mean() < 0.065


@pytest.mark.parametrize(
    "options", [{"adjust": "maxt", "permutations": 199}, {"adjust": "focus", "method": "analytic"}]
)
def test_the_family_wise_rate_holds_beside_true_effects(options):
    samples = pd.DataFrame({"time": np.arange(12.0)})
    sets = {f"{start}+{size}": range(start, start + size) for size in (3, 6, 12, 24) for start in range(0, 48, size)}
    true = [name for name, genes in sets.items() if 0 in genes]
    errors = found = 0
    for seed in range(120):
        study = null_study(samples, 8, seed=seed)[0]
        study = changed(study, study.expression + np.outer(np.arange(48) < 3, samples["time"]))
        rejected = gs.global_ancova(study, sets, "~ time", min_size=3, seed=seed, **options).table["padj"] <= 0.1
        errors, found = errors + rejected.drop(true).any(), found + rejected[true].all()
    assert errors <= stats.binom.ppf(0.99, 120, 0.1)
    assert found > 108


def test_focus_level_is_holm_on_a_flat_collection_and_closed_testing_below_a_focus():
    genes = independent().expression.index
    flat = {f"set{i}": genes[10 * i : 10 * i + 10] for i in range(5)}
    options = {"formula": "~ time", "method": "analytic"}
    holm = gs.global_ancova(independent(), flat, adjust="holm", **options)
    assert_allclose(holm.focus_level().loc[holm.table.index, "padj"], holm.table["padj"])
    nested = gs.global_ancova(independent(), {"all": genes[:30], "a": genes[:10], "b": genes[10:20]}, **options)
    union = gs.global_ancova(independent(), {"ab": genes[:20]}, **options).table["pvalue"].item()
    assert nested.focus_level(["all"]).loc["a", "padj"] == pytest.approx(
        max(union, *nested.table["pvalue"][["all", "a"]])
    )


@pytest.mark.parametrize("study", [independent, weighted, with_gaps])
def test_heterogeneity_sees_opposite_genes_and_ignores_a_common_response(study):
    study, genes = study(), max(SETS.values(), key=len)
    pvalues = []
    for slopes in (0, 5, np.resize([0.5, -0.5], len(genes))):
        expression = study.expression.copy()
        expression.loc[genes] += np.outer(slopes, study.samples["time"])
        moved = gs.Study(expression, study.samples, weights=study.weights)
        pvalues.append(gs.global_ancova(moved, {"set": genes}, "~ time", heterogeneity=True).table["pvalue"].item())
    assert pvalues[1] == pytest.approx(pvalues[0], abs=2e-4)
    assert pvalues[2] < 0.001


def test_weights_count_and_equal_ones_change_nothing():
    study = independent()
    equal = gs.Study(study.expression, study.samples, weights=np.full(study.expression.shape, 4.0))
    plain, same, other = (
        gs.global_ancova(each, SETS, "~ time").table["stat"].sort_index() for each in (study, equal, weighted())
    )
    assert_allclose(same, plain)
    assert (abs(other / plain - 1) > 1e-4).all()


def test_contributions_and_terms_add_up():
    result = gs.global_ancova(independent(), SETS, "~ group + time + batch", method="analytic")
    anova, terms = result.anova(NAME), result.decompose(NAME)
    assert_allclose(
        [each["explained"].sum() for each in (result.genes(NAME), result.samples(NAME))], anova["sum_sq"].iloc[0]
    )
    assert terms["sum_sq"].sum() == pytest.approx(16 * independent().expression.loc[SETS[NAME]].var(axis=1).sum())
    assert_allclose(terms.loc["batch"], anova.loc["batch"])
    pair = independent().subset(independent().samples["batch"].isin(["a", "c"]))
    alone = gs.global_ancova(pair, SETS, result.formula, method="analytic").table.loc[NAME, "pvalue"]
    assert result.pairwise("batch", NAME).loc["c vs a", "pvalue"] == pytest.approx(alone)
    assert len(result.pairwise("batch")) == 6 * len(SETS)


def test_one_gene_has_the_sandwich_t_test_far_into_the_tail():
    """With two equal groups, that is Student's."""
    rng, samples = np.random.default_rng(0), pd.DataFrame({"group": [*"ab"] * 8})
    values = pd.DataFrame(rng.normal(size=(400, 16)))
    values.iloc[0, ::2] += 20
    found = gs.global_ancova(gs.Study(values, samples), {"one": [0]}, "~ group", method="analytic", min_size=1)
    classical = stats.ttest_ind(values.iloc[0, ::2], values.iloc[0, 1::2]).pvalue
    assert classical < 1e-14
    assert classical <= found.table["pvalue"].item() < classical**0.97


def test_coexpression_leaves_the_given_gene_out_of_the_sets():
    gene = SETS[NAME][0]
    result = gs.global_ancova(independent().with_gene_covariates(gene), SETS, f"~ group + `{gene}`", min_size=2)
    assert set(result.genes(NAME).index) == set(SETS[NAME]) - {gene}


def test_a_reduced_model_need_not_be_a_subset_of_terms():
    lack_of_fit = gs.global_ancova(independent(), SETS, "~ poly(time, 2)", reduced="~ time").table
    square = gs.global_ancova(independent(), SETS, "~ time + I(time^2)", test="I(time^2)").table
    assert_allclose(lack_of_fit["stat"], square["stat"])


@pytest.mark.parametrize(
    ("study", "formula", "options", "message"),
    [
        (independent, "~ time", {"reduced": "~ group"}, "not nested"),
        (independent, "~ time", {"reduced": "~ time"}, "same as the full"),
        (independent, "~ subject", {}, "Too few samples"),
        (independent, "~ group", {"strata": "group"}, "No valid permutation"),
        (independent, "~ time + (1 | batch)", {}, "Only the mixed model"),
        (independent, "~ time", {"permutations": 0}, "whole number"),
        (whole, "~ time", {"method": "hummel"}, "subjects repeat"),
        (whole, "~ group", {"strata": "time"}, "No valid permutation"),
    ],
)
def test_bad_input_names_its_cause(study, formula, options, message):
    with pytest.raises(gs.InputError, match=message):
        gs.global_ancova(study(), SETS, formula, **options)
