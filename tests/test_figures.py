import io
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from examples import some_sets, with_gaps
from matplotlib import pyplot
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from shown import CLOCK_SETS, HOSTILE, NOISY, SETS, TIMES, TREATED, UP, ancova, liver, mixed, trial, unpaired

import gsmixed as gs
from gsmixed.methods.diagnostics import principal_components

OF_ONE_SET = ["trajectory", "gene_contributions", "sample_contributions", "residuals"]
LONG = "REACTOME_" + "_".join(["REGULATION_OF_SOMETHING_VERY_LONG"] * 4)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def draw(function, *arguments, **options):
    ax = Figure().add_subplot()
    assert function(*arguments, ax=ax, **options) is ax
    ax.figure.draw_without_rendering()  # a name taken for a formula would fail here
    return ax


def shown(texts):
    return [text.get_text().replace("\\$", "$").strip() for text in texts]


def observed(arm):
    samples = trial().samples
    return mixed().values(HOSTILE).T[samples["arm"] == arm].groupby(samples["time"]).mean()


def test_the_trajectory_shows_the_fit_and_names_each_line_with_its_group():
    result = mixed()
    ax, fitted = draw(gs.plot.trajectory, result, HOSTILE, time_unit="hours"), result.trajectory(HOSTILE)
    assert_allclose(ax.lines[0].get_ydata(), fitted["estimate"][fitted["arm"] == "control"])
    assert (ax.get_xticks().tolist(), ax.get_xlabel()) == (TIMES, "Time (hours)")
    genes = result.genes(HOSTILE).index[:3]
    named = [(gene, arm) for arm in ("control", TREATED) for gene in genes]
    assert shown(ax.texts) == [f"{gene} ({arm})" for gene, arm in named]
    for line, (gene, arm) in zip(ax.lines[4:], named, strict=True):
        assert_allclose(line.get_ydata(), observed(arm)[gene])


def test_subjects_are_drawn_on_request():
    ax = draw(gs.plot.trajectory, mixed(), HOSTILE, subjects=True)
    lines = ax.collections[-1].get_segments()
    assert len(lines) == 4
    assert_allclose(lines[-1][:, 1], mixed().values(HOSTILE).mean()[-4:])
    with pytest.raises(gs.InputError, match="no subjects"):
        gs.plot.trajectory(ancova(), HOSTILE, subjects=True)


def test_other_methods_have_the_least_squares_curve():
    ax = draw(gs.plot.trajectory, ancova("~ arm * C(time)"), HOSTILE)
    assert_allclose(ax.lines[2].get_ydata(), observed(TREATED).mean(axis=1))


def test_a_method_that_ranks_no_genes_names_those_that_move_most():
    sets = SETS | {"one mover": ["MX1", *SETS["null 0"]]}
    ax = draw(gs.plot.trajectory, gs.competitive(trial(), sets, "~ arm * time"), "one mover", label=1)
    assert shown(ax.texts) == ["MX1 (control)", f"MX1 ({TREATED})"]


def test_the_heatmap_and_dots_show_the_difference_and_its_significance():
    names, difference = [HOSTILE, "null 0"], observed(TREATED) - observed("control")
    ax = draw(gs.plot.heatmap, mixed(), names)
    assert_allclose(ax.images[0].get_array()[0, -4:], difference.mean(axis=1))
    assert shown(ax.texts)[-1].replace("\n", " ") == f"{TREATED} − control"
    cells, stars = (line.get_xydata().tolist() for line in ax.lines)
    assert [13, 0] in cells
    assert [10, 0] not in cells
    assert {row for _, row in cells} == {row for _, row in stars} == {0}

    points = draw(gs.plot.dots, mixed(), names).collections[0]
    assert_allclose(points.get_array()[:4], difference.mean(axis=1))
    agreeing = (difference.T * difference.mean(axis=1) > 0).mean()
    assert_allclose(points.get_sizes()[:4] / points.get_sizes()[3], agreeing)
    assert (points.get_edgecolors()[[0, 3, 7], 0] == 0).tolist() == [False, True, False]


def test_figures_of_all_sets_and_blups():
    result = mixed()
    assert sum(bar.get_height() for bar in draw(gs.plot.pvalues, result).patches) == len(result.table)
    ax = draw(gs.plot.overview, result, time_unit="hours")
    assert sum(len(points.get_offsets()) for points in ax.collections) == len(result.table)
    assert "log units per hour" in ax.get_xlabel().replace("\n", " ")
    blups = draw(gs.plot.blups, result, HOSTILE, top=5).lines[0].get_xdata().astype(float)
    assert_allclose(blups, result.genes(HOSTILE)["blup"][:5])


def test_figures_of_samples():
    ax = draw(gs.plot.components, trial(), colour_by="arm", pcs=(1, 3))
    drawn = np.vstack([points.get_offsets() for points in ax.collections])
    assert_allclose(drawn, principal_components(trial()).scores[["PC1", "PC3"]])
    for function in (gs.plot.components, gs.plot.sample_weights):
        assert shown(draw(function, mixed()).texts) == [NOISY]
    with pytest.raises(gs.InputError, match="pcs cannot be"):
        gs.plot.components(trial(), pcs=(0, 1))


def test_globalancova_figures():
    sets = some_sets(60)
    result, name = gs.global_ancova(with_gaps(), sets, "~ group * time", method="analytic"), next(iter(sets))
    for function, options in (
        (gs.plot.gene_contributions, {"top": 99}),
        (gs.plot.sample_contributions, {"colour_by": "time"}),
    ):
        bars = draw(function, result, name, **options).patches
        assert sum(bar.get_width() for bar in bars) == pytest.approx(result.anova(name)["sum_sq"].iloc[0])
    for kind in ("qq", "fitted", "samples"):
        points = draw(gs.plot.residuals, result, name, kind=kind).lines[0]
        assert len(points.get_xdata()) == result.values(name).count().sum()
    with pytest.raises(gs.InputError, match="mixed_model"):
        gs.plot.blups(result, name)


def test_the_ontology_shows_significant_terms_and_their_ancestors():
    terms = gs.Ontology({"half of the risers": [HOSTILE], HOSTILE: ["root"], "null 0": ["root"]})
    assert len(draw(gs.plot.ontology, mixed(), terms).texts) == 3


def test_an_ontologys_edges_pass_behind_no_other_term():
    terms = gs.Ontology({"half of the risers": [HOSTILE, "root"], HOSTILE: ["root"]})
    ax = draw(gs.plot.ontology, mixed(), terms)
    (depth, height), (edge,) = ax.texts[1].get_position(), [line for line in ax.lines if np.ptp(line.get_xdata()) == 2]
    assert abs(np.interp(depth, *edge.get_data()) - height) > 0.4


def label_boxes(figure):
    """Of the labels that are drawn, without their lines."""
    boxes, original = [], Text.draw

    def note(text, renderer):
        if text.get_visible() and text.get_text().strip():
            boxes.append((text.get_text(), Text.get_window_extent(text, renderer)))
        original(text, renderer)

    figure.draw_without_rendering()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", note)
        figure.draw_without_rendering()
    return boxes


@pytest.mark.parametrize(
    "figure",
    [*OF_ONE_SET, "heatmap", "dots", "overview", "components", "sample_weights"],
)
def test_no_label_is_clipped_or_overprinted(figure):
    samples = trial().samples
    crowded = samples.assign(
        time=samples["time"].map({0: 1000, 2: 1001, 8: 1002, 24: 9000}), arm=samples["arm"] + " with a long name"
    )
    study = gs.Study(trial().expression, crowded, subject=False)
    result, function = ancova(study=study, sets={LONG: UP, **SETS}), getattr(gs.plot, figure)
    page = function(result, *[LONG] * (figure in OF_ONE_SET)).figure
    boxes = label_boxes(page)
    assert len(boxes) > 5
    assert not any("REACTOME_" in text for text, _ in boxes)
    assert [text for text, box in boxes if (box.min < 0).any() or (box.max > page.bbox.max).any()] == []
    assert [(a, b) for (a, first), (b, second) in combinations(boxes, 2) if first.padded(-0.5).overlaps(second)] == []


def test_pdfs_embed_truetype_and_no_setting_changes():
    before = dict(matplotlib.rcParams)
    for ax in (gs.plot.pvalues(mixed()), draw(gs.plot.pvalues, mixed())):
        ax.figure.savefig(file := io.BytesIO(), format="pdf")
        assert b"/FontFile2" in file.getvalue()
        assert b"/Type3" not in file.getvalue()
    with PdfPages(file := io.BytesIO()) as pages:
        pages.savefig(ax.figure)
    assert b"/Type3" in file.getvalue()  # whole, in the user's own setting
    assert dict(matplotlib.rcParams) == before


def test_marks_are_of_the_tested_effect_in_significant_sets():
    treated, values = trial().samples["arm"] == TREATED, trial().expression.copy()
    values.loc[[*UP, *SETS["null 0"]]] += 3 * treated
    study, names = gs.Study(values, trial().samples, subject="subject"), [HOSTILE, "null 0"]

    def marked(formula, **options):
        result = gs.mixed_model(study, SETS, formula, scale=False, **options)
        return draw(gs.plot.heatmap, result, names).lines[0].get_xydata().tolist()

    assert marked("~ arm * time") == [[11, 0], [12, 0], [13, 0]]
    assert marked("~ arm * time", test=["arm", "arm:time"]) == [[x, y] for y in (0, 1) for x in range(10, 14)]


def test_a_studys_components_show_its_arms():
    legend = shown(draw(gs.plot.components, trial()).get_legend().get_texts())
    assert legend[-2:] == ["control", TREATED]
    assert "p7" in shown(draw(gs.plot.components, trial(), marker_by="subject").get_legend().get_texts())


def test_the_overview_says_which_sets_it_names():
    assert "named: each theme's best set" in shown(draw(gs.plot.overview, mixed()).get_legend().get_texts())


def test_a_rhythms_effect_is_its_amplitude():
    formula = "~ group * rhythm(time)"
    ax = draw(gs.plot.volcano, gs.gene_tests(liver(), formula), alpha=1e-4)
    assert shown(ax.get_legend().get_texts())[1:] == ["weaker (10)", "stronger (10)", "later (10)", "earlier (10)"]
    assert_allclose(ax.collections[1].get_offsets()[:, 0], -2, atol=0.25)
    ax = draw(gs.plot.overview, gs.global_ancova(liver(), CLOCK_SETS, formula, method="analytic"), alpha=1e-4)
    assert_allclose(np.sort(ax.collections[1].get_offsets()[:, 0]), [-2, 0, 0, 1], atol=0.1)


@pytest.mark.parametrize("figure", sorted(set(gs.plot.__all__) - {"pvalues"}))
def test_a_figure_of_all_cell_types_asks_for_one(figure):
    types = {"B": unpaired(), "T": unpaired()}
    needs_more = figure in (*OF_ONE_SET, "blups", "ontology")
    with pytest.raises(gs.InputError, match=r"as in result\['B'\]"):
        getattr(gs.plot, figure)(ancova(study=types), *[HOSTILE] * needs_more)
    with pytest.raises(gs.InputError, match=r"as in types\['B'\]"):
        gs.plot.components(types)
