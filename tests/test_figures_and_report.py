import numpy as np
import pytest
from examples import changed, independent, some_sets, with_gaps
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import gsmixed as gs

HOSTILE = r"</script><img src=x onerror='document.title=1'> $\frac$ {{ 7*7 }}"
SETS = some_sets(60)
GENES = max(SETS.values(), key=len)


@pytest.fixture(scope="module")
def inputs():
    study = independent()
    expression = study.expression.copy()
    expression.loc[GENES] += np.outer(np.linspace(3, 0.2, len(GENES)), study.samples["time"])
    genes = ["_$a^$<b>", *GENES[1:]]
    sets = SETS | {HOSTILE: genes, "its half": genes[::2]}
    return changed(study, expression.rename({GENES[0]: genes[0]})), {k: v for k, v in sets.items() if v != GENES}


@pytest.fixture(scope="module")
def mixed(inputs):
    return gs.mixed_model(*inputs, "~ time", scale=False)


def draw(function, *arguments, **options):
    ax = Figure().add_subplot()
    assert function(*arguments, ax=ax, **options) is ax
    ax.figure.draw_without_rendering()  # a name taken for a formula would fail here
    return ax


def test_the_trajectory_and_blups_show_the_results_numbers(mixed):
    ax = draw(gs.plot.trajectory, mixed, HOSTILE)
    assert_allclose(ax.lines[0].get_ydata(), mixed.trajectory(HOSTILE)["estimate"])
    assert len(ax.texts) == 5
    genes = mixed.genes(HOSTILE)
    assert_allclose(draw(gs.plot.blups, mixed, HOSTILE, top=5).lines[0].get_xdata().astype(float), genes["blup"][:5])


def test_figures_of_all_sets(mixed):
    assert sum(bar.get_height() for bar in draw(gs.plot.pvalues, mixed).patches) == len(mixed.table)
    assert sum(len(points.get_offsets()) for points in draw(gs.plot.overview, mixed).collections) == len(mixed.table)
    assert len(draw(gs.plot.heatmap, mixed, 7).images[0].get_array()) == 7


def test_globalancova_figures():
    result, name = gs.global_ancova(with_gaps(), SETS, "~ group * time", method="analytic"), next(iter(SETS))
    for function, options in (
        (gs.plot.gene_contributions, {"top": 99}),
        (gs.plot.sample_contributions, {"colour_by": "time"}),
    ):
        bars = draw(function, result, name, **options).patches
        assert sum(bar.get_width() for bar in bars) == pytest.approx(result.anova(name)["sum_sq"].iloc[0])
    for kind in ("qq", "fitted", "samples"):
        assert (
            len(draw(gs.plot.residuals, result, name, kind=kind).lines[0].get_xdata())
            == result.values(name).count().sum()
        )
    with pytest.raises(gs.InputError, match="mixed_model"):
        gs.plot.trajectory(result, name)


def test_the_ontology_shows_significant_terms_and_their_ancestors(mixed):
    terms = gs.Ontology({"its half": [HOSTILE], HOSTILE: ["root"], mixed.table.index[-1]: ["root"]})
    assert len(draw(gs.plot.ontology, mixed, terms).texts) == 3


def test_overlapping_sets_share_a_theme_and_names_stay_text_in_a_notebook(mixed):
    assert mixed.themes()[HOSTILE] == mixed.themes()["its half"]
    assert "<img" not in mixed._repr_html_()


@pytest.mark.parametrize("method", [gs.global_ancova, gs.fisher])
def test_a_report_never_replaces_an_input(inputs, method, tmp_path):
    study, sets = inputs
    study.samples.to_csv(tmp_path / "samples.csv")
    result = method(gs.Study(study.expression, tmp_path / "samples.csv"), sets, "~ time")
    for save in (result.report, result.to_tsv):
        with pytest.raises(gs.InputError, match="one of the inputs"):
            save(tmp_path / "samples.csv")
    result.report(tmp_path / "report.html", plots=1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", "samples.csv"]
    assert "seed" in (tmp_path / "report.html").read_text()
