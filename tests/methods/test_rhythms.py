import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from rhythm_coverage import DESIGNS, FORMULA, coverage, of_sets, simulate

import gsmixed as gs


def clock(start=0.0):
    """Set `clock` has genes that peak all round the day, and `dawn` genes that peak at 5, and 2 hours later in `ko`."""
    rng = np.random.default_rng(0)
    time, ko = np.tile(np.arange(0.0, 48, 4), 2), np.repeat([False, True], 12)
    values = rng.normal(8, 0.1, (120, 24))
    values[:12] += np.cos(np.pi * (time - 2 * np.arange(12)[:, None]) / 12)
    values[12:24] += np.where(ko, 0.5, 1) * np.cos(np.pi * (time - 5 - 2 * ko) / 12)
    samples = pd.DataFrame({"time": time + start, "genotype": np.where(ko, "ko", "wt")}).rename(index="s{}".format)
    study = gs.Study(pd.DataFrame(values, [f"g{i}" for i in range(120)], samples.index), samples)
    names = ["clock", "dawn", *"abcdefgh"]
    return study, dict(zip(names, study.expression.index.to_numpy().reshape(10, 12).tolist(), strict=True))


BY_GENOTYPE = "~ C(genotype, ref='wt') * rhythm(time, period=24)"


def test_a_rhythm_is_a_sine_and_a_cosine_tested_together():
    spelled = gs.gene_tests(clock()[0], "~ sin(pi * time / 12) + cos(pi * time / 12)").table
    for start in (0.0, 7.5):
        assert_allclose(gs.gene_tests(clock(start)[0], "~ rhythm(time)").table["pvalue"], spelled["pvalue"], 1e-6)


@pytest.mark.parametrize("method", ["gene_tests", "mixed_model", "global_ancova"])
def test_amplitudes_peaks_and_their_changes(method):
    study, sets = clock()
    if method == "gene_tests":
        rows = gs.gene_tests(study, BY_GENOTYPE).rhythms().loc["g12"]
    else:
        result = getattr(gs, method)(study, sets, BY_GENOTYPE, scale=False)
        rows = pickle.loads(pickle.dumps(result)).rhythms().loc["dawn"]
        genes = result.rhythms("clock").xs("wt", level="genotype")
        assert_allclose((genes["peak"] - 2 * np.arange(12) + 12) % 24, 12, atol=0.5)
    assert rows.index.tolist() == ["wt", "ko"]
    assert_allclose(rows[["amplitude", "amplitude_change"]], [[1, np.nan], [0.5, -0.5]], atol=0.12)
    assert_allclose(rows[["peak", "peak_change"]], [[5, np.nan], [7, 2]], atol=0.7)
    assert rows.loc["ko", "padj_change"] < 0.001


def test_a_rhythm_without_groups_and_with_two_periods():
    result = gs.gene_tests(clock()[0], "~ genotype + rhythm(time, 24) + rhythm(time, 12)")
    assert result.rhythms().loc["g3", ["amplitude", "peak"]].tolist() == pytest.approx([1, 6], abs=0.2)
    assert result.rhythms(period=12).loc["g3", "amplitude"] < 0.1


def test_a_set_whose_genes_peak_at_different_times_is_found():
    study, sets = clock()
    assert gs.global_ancova(study, sets, "~ rhythm(time)", method="analytic").table.loc["clock", "padj"] < 1e-6
    assert gs.competitive(study, sets, "~ rhythm(time)", effect="size").table.loc["clock", "padj"] < 0.05
    mixed = gs.mixed_model(study, sets, "~ rhythm(time)")
    assert mixed.row("clock")["pvalue"] > 0.5
    assert mixed.table.index[mixed.table["direction"] == "both"].tolist() == ["clock"]
    assert (mixed.row("clock")["n_responding"], mixed.row("clock")["cancelled"].round(1)) == (12, 1)
    assert "In 1 set, genes respond but partly cancel" in mixed.summary()


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("amplitudes", [(1, 0), (3, 2)])
def test_intervals_cover(design, amplitudes):
    genes = gs.gene_tests(simulate(design, amplitudes, 1_000), FORMULA, robust=design != "independent").rhythms()
    sets = of_sets(simulate(design, amplitudes, 2_500, set_size=5), 5)
    for percent in (*coverage(genes, amplitudes).values(), *coverage(sets, amplitudes).values()):
        assert 92 < percent <= (98.5 if amplitudes[1] else 100)


@pytest.mark.parametrize(
    ("formula", "message"),
    [("~ rhythm(time, period=8)", "3 or more times"), ("~ rhythm(time, 0)", "above 0"), ("~ time", "has no rhythm")],
)
def test_bad_rhythms_are_explained(formula, message):
    with pytest.raises(gs.InputError, match=message):
        gs.gene_tests(clock()[0], formula).rhythms()


def test_the_dial_puts_each_gene_at_its_peak():
    study, sets = clock()
    ax = gs.plot.clock(gs.fisher(study, sets, "~ rhythm(time)"), "clock", ax=Figure().add_subplot())
    assert_allclose(ax.collections[0].get_offsets()[[0, 3, 6]], [[0, 1], [1, 0], [0, -1]], atol=0.1)
    ax = gs.plot.clock(gs.gene_tests(study, BY_GENOTYPE), alpha=1e-4, ax=Figure().add_subplot())
    ax.figure.draw_without_rendering()
    assert sorted(text.get_text() for text in ax.get_legend().texts) == ["ko (24)", "wt (24)"]
