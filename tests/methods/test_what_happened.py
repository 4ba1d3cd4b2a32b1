"""Largest effects, the genes that stand out, sets' levels and trends."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.stats import false_discovery_control, ttest_ind

import gsmixed as gs
from gsmixed.report.parts import parts_of

GENES = [f"g{number}" for number in range(1_200)]
NAMES = ["dip", "few", "shapes", "apart", *(f"null{number}" for number in range(56))]
SETS = dict(zip(NAMES, np.reshape(GENES, (60, 20)).tolist(), strict=True))
JOINT = "~ arm * C(time)"


@cache
def trial():
    """Eight subjects an arm, each at four times. Only the drug arm responds."""
    rng = np.random.default_rng(0)
    subject, visit = np.divmod(np.arange(64), 4)
    drug = subject >= 8
    samples = pd.DataFrame({"subject": subject, "arm": np.where(drug, "drug", "control"), "time": 6 * visit})
    curves = np.zeros((1_200, 4))
    curves[:20] = [0, -0.3, -1, 0]
    curves[20:23] = [0, 1, 2, 3]
    curves[40:48], curves[48:54], curves[54:58] = [0, 2, 0, 0], [0, 0, 0, 2], [0, -1, -2, -2]
    curves[60:70], curves[70:80] = [0, 0.5, 1, 1.5], [0, -0.5, -1, -1.5]
    values = rng.normal(8, 0.25, (1_200, 64)) + rng.normal(0, 0.5, (1_200, 16))[:, subject] + curves[:, visit] * drug
    samples = samples.rename(index="s{}".format)
    return gs.Study(pd.DataFrame(values, GENES, samples.index), samples, subject="subject")


@cache
def mixed(formula=JOINT):
    return gs.mixed_model(trial(), SETS, formula, scale=False)


@pytest.mark.parametrize("method", ["mixed_model", "global_ancova", "gene_tests"])
def test_a_joint_tests_row_says_which_way_how_much_and_when(method):
    if method == "gene_tests":
        row = gs.gene_tests(trial(), JOINT).row("g0")
    else:
        row = (mixed() if method == "mixed_model" else gs.global_ancova(trial(), SETS, JOINT, method="analytic")).row(
            "dip"
        )
    assert (row["direction"], row["when"], row["comparison"]) == ("down", 12, "drug vs control, time 12 vs time 0")
    assert row["largest_effect"] == row.get("estimate", row["largest_effect"]) == pytest.approx(-1, abs=0.3)


def test_the_largest_effect_is_the_contrast_at_that_time():
    contrasts = mixed().contrasts(["arm", "time"]).loc["dip", "estimate"]
    assert mixed().row("dip")["estimate"] == pytest.approx(contrasts.min())


@pytest.mark.parametrize("formula", [JOINT, "~ arm * time"])
def test_the_data_single_out_a_short_list(formula):
    table, genes = mixed(formula).table, mixed(formula).genes("few")
    assert set(genes.index[genes["driver"]]) == set(table.loc["few", "drivers"].split(", ")) == {"g20", "g21", "g22"}
    assert table.loc["apart", ["direction", "n_drivers"]].tolist() == ["both", 0]
    assert_allclose(genes["padj"], false_discovery_control(genes["pvalue"]))
    every = mixed(formula).genes()
    assert 0.03 < (every.loc[NAMES[4:], "pvalue"] < 0.05).mean() < 0.065
    counts = every.assign(responds=every["padj"] <= 0.05).groupby("set")[["responds", "driver"]].sum()
    assert_allclose(counts.loc[table.index], table[["n_responding", "n_drivers"]])


def test_a_genes_own_test_is_the_t_test_of_its_subjects_slopes():
    slopes = np.polyfit([0, 6, 12, 18], trial().expression.loc["g30"].to_numpy().reshape(16, 4).T, 1)[0]
    expected = [slopes[8:].mean() - slopes[:8].mean(), *ttest_ind(slopes[8:], slopes[:8])]
    assert_allclose(
        mixed("~ arm * time").genes("few").loc["g30", ["estimate", "stat", "pvalue"]].tolist(), expected, 1e-6
    )


def test_scores_are_the_means_of_centred_genes():
    values = trial().expression.loc[SETS["dip"]]
    assert mixed().scores().index.equals(mixed().table.index)
    assert_allclose(mixed().scores().loc["dip"], values.mean() - values.to_numpy().mean(), atol=1e-12)


def test_trends_group_genes_by_shape():
    trends = mixed().trends("shapes").loc[SETS["shapes"]]
    assert trends["trend"].tolist() == [1] * 8 + [2] * 6 + [3] * 4 + [0] * 2
    assert trends.filter(like="drug").loc["g40"].idxmax() == "drug, time 6"
    assert set(mixed().trends("dip")["trend"]) == {1}
    assert mixed().trends("shapes", max_trends=2)["trend"].max() == 2


def test_the_figures_of_genes_and_of_a_competitive_test():
    genes = gs.gene_tests(trial(), "~ arm * time")
    ax = gs.plot.volcano(genes, label=3, ax=Figure().add_subplot())
    found = genes.table[(genes.table["padj"] <= 0.05) & (genes.table["estimate"] > 0)]
    assert_allclose(ax.collections[2].get_offsets(), np.column_stack([found["estimate"], -np.log10(found["pvalue"])]))
    assert {text.get_text() for text in ax.texts} == set(genes.table.index[:3])
    for result, name in ((genes, "g20"), (gs.competitive(trial(), SETS, JOINT), "dip")):
        ax = gs.plot.trajectory(result, name, ax=Figure().add_subplot())
        assert f"p = {result.row(name)['pvalue']:.2g}" in ax.get_title()
        ax = gs.plot.heatmap(result, 4, ax=Figure().add_subplot())
        assert [text.get_text() for text in ax.get_yticklabels()] == list(map(result.label, result.table.index[:4]))


@pytest.mark.parametrize("formula", [JOINT, "~ arm * time"])
def test_the_report_has_the_tables_directions(formula):
    (part,) = parts_of(mixed(formula), 0.05, None)
    assert np.array(["both", "up", "down"])[part.directions].tolist() == part.table["direction"].tolist()
    assert set(part.directions) == {-1, 0, 1}


def test_scaling_does_not_hide_the_genes_that_respond_most():
    values = trial().expression.copy()
    response = (trial().samples["arm"] == "drug") * trial().samples["time"] / 6
    values.iloc[100:120] += np.outer([12, 12, *[2] * 18], response)
    result = gs.mixed_model(gs.Study(values, trial().samples), SETS, "~ arm * time")
    assert set(result.row("null1")["drivers"].split(", ")) == {"g100", "g101"}


def test_a_curve_follows_the_observed_means_when_weights_depend_on_the_level():
    """As voom's do."""
    values, samples = trial().expression, trial().samples
    weights = np.exp(values.T.groupby([samples["arm"], samples["time"]]).transform("mean").T)
    result = gs.mixed_model(gs.Study(values, samples, weights=weights), SETS, JOINT)
    observed = result.scores().loc["shapes"].groupby([samples["arm"], samples["time"]]).mean()
    assert_allclose(result.trajectory("shapes")["estimate"], observed, atol=1e-6)
