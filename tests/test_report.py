"""The report, as a reader meets it in a browser."""

import re
import shutil
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from urllib.parse import urlencode
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from examples import cells, counts, whole
from numpy.testing import assert_allclose
from playwright.sync_api import expect, sync_playwright
from shown import CLOCK_SETS, GENES, HOSTILE, NOISY, ODD_GENE, SETS, TREATED, UP, ancova, liver, mixed, trial, unpaired

import gsmixed as gs
from gsmixed.report import page_data, write_report

FALLERS = "T cell tRNA processing by MX1 (Reactome)"
VIEWS = ["findings", "table", "checks", "untested", "methods"]


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser, tmp_path):
    @contextmanager
    def open_report(result, width=1200, **options):
        """Fails if the page has an error, runs a user's text, or asks for anything but itself."""
        path = tmp_path / "report.html"
        getattr(result, "report", partial(write_report, result))(path, **options)
        page, problems = browser.new_page(offline=True, viewport={"width": width, "height": 800}), []
        page.set_default_timeout(20_000)
        page.on("request", lambda request: request.url.startswith(("file:", "blob:")) or problems.append(request.url))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.goto(path.as_uri())
        yield page
        assert (problems, page.locator("img, i").count()) == ([], 0)
        page.close()

    return open_report


def visit(page, **state):
    """Returns once the view is drawn."""
    script = "hash => new Promise(done => { addEventListener('hashchange', () => done()); location.hash = hash; })"
    page.evaluate(script, urlencode(state))


def names(page, table="sets"):
    return page.locator(f"#{table} td:first-child a").all_inner_texts()


def labels(result, chosen):
    return result.labels[chosen].tolist()


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path()


def test_it_opens_with_the_study_the_question_and_the_finding(opened):
    found = (mixed().table["padj"] <= 0.9).sum()
    assert found > (mixed().table["padj"] <= 0.05).sum()
    with opened(mixed(), title=HOSTILE, time_unit="hours", alpha=0.9, plots=2) as page:
        assert page.title() == page.inner_text("h1") == HOSTILE
        text = page.inner_text("main")
        assert "32 samples from 8 subjects" in text
        assert "0, 2, 8 and 24 hours" in text
        assert f"change differently over time in {TREATED} and control" in text
        assert f"{found} of 67 sets are significant, with an adjusted p of 0.9" in text
        assert f"{NOISY} is much noisier" in text
        assert "log units per hour" in text
        assert "p of 0.05" not in page.inner_text(".opening") + page.text_content("#methods")
        assert page.locator(".card").count() == 2
        assert "a private street" not in page.content()
    with opened(mixed()) as page:
        rising, falling = sorted(page.locator(".finding p").all_inner_texts()[1:], key=lambda line: " fall" in line)
        assert f"rise in {TREATED} relative to control" in rising
        assert "T cell" not in rising
        assert "T cell" in falling


def test_search_finds_phrases_and_any_gene(opened):
    with opened(mixed()) as page:

        def search(text):
            page.fill("#search", text)
            return set(names(page))

        assert search("G20") == {HOSTILE, "apart"}  # the last of its genes
        assert search("RAN") == {"cell cycle, not T"}
        assert search("t-cell") == {FALLERS}
        assert search("transp") == search("transport mast") == {"mast cell transport"}
        assert search(ODD_GENE) == {HOSTILE, "half of the risers", "fallers with some risers"}
        assert search("ONERROR") == {HOSTILE}
        for query, answer in {
            "tiny": "A skipped set matches: “tiny and skipped”, which has fewer than 5",
            "G71": "measured, but in no tested set",
            "<img src=y>zz": "No set or measured gene matches “<img src=y>zz”",
        }.items():
            assert search(query) == set()
            assert answer in page.inner_text(".view")
        visit(page, view="table", theme=mixed().themes()[HOSTILE], q="mast")
        assert "The filters hide 1 matching set" in page.inner_text(".view")


def test_the_table_filters_sorts_and_saves_and_back_works(opened):
    result, table = mixed(), mixed().table
    with opened(result) as page:
        page.click("nav >> text=All sets")
        expect(page.locator("#sets tbody tr")).to_have_count(50)
        assert names(page) == labels(result, table.index[:50])
        page.click("text=Show more")
        page.click("#sets th >> text=Genes")
        assert list(map(int, page.locator("#sets td:nth-child(2)").all_inner_texts())) == sorted(table["size"])
        page.click("#sets th >> text=Adjusted p")
        page.select_option("[name=show]", "significant")
        page.select_option("[name=direction]", "down")
        down = table[(table["padj"] <= 0.05) & (table["estimate"] < 0)]
        assert names(page) == labels(result, down.index)

        page.click(f"#sets >> text={FALLERS}")
        expect(page.locator(".view h2")).to_have_text(FALLERS)
        page.reload()
        expect(page.locator(".view h2")).to_have_text(FALLERS)
        page.go_back()
        expect(page.locator("#sets td:first-child a")).to_have_text(labels(result, down.index))
        page.go_back()
        expect(page.locator("[name=direction]")).to_have_value("")

        file = pd.read_csv(saved(page, page.get_by_text("Save TSV")), sep="\t", index_col="set")
        significant = table[table["padj"] <= 0.05]
        assert file.index.tolist() == [f"'{name}" if name == HOSTILE else name for name in significant.index]
        assert_allclose(file[["estimate", "pvalue", "padj"]], significant[["estimate", "pvalue", "padj"]], rtol=1e-9)


def drawn_values(page, figure):
    """What each sample's point says of itself."""
    titles = page.locator(f"figure:has(h3:text-is('{figure}')) title").all_text_contents()
    return pd.Series({text.split()[0]: float(text.split(": ")[-1].replace("−", "-")) for text in titles}).sort_index()


def test_a_set_and_a_gene_open_to_their_own_numbers(opened):
    result = mixed()
    with opened(result) as page:
        visit(page, view="set", name=HOSTILE)
        assert page.inner_text(".view h2") == HOSTILE
        genes = result.genes(HOSTILE)
        assert names(page, "members") == genes.index.tolist()
        members = pd.read_csv(saved(page, page.locator("[title*=members]")), sep="\t")
        assert members["influential"].tolist() == genes["influential"].tolist()
        assert_allclose(members["effect"], 2, atol=0.6)
        assert_allclose(drawn_values(page, "Samples"), result.values(HOSTILE).mean(), atol=0.011)
        assert names(page, "overlapping") == ["half of the risers", "apart", "fallers with some risers"]
        curve = page.evaluate(
            "name => ((a) => a.fittedCurve(a.rowProfile(a.rows.names.indexOf(name))))(analyses[0])", HOSTILE
        )
        assert_allclose([point["y"] for point in curve], result.trajectory(HOSTILE)["estimate"], atol=0.02)

        for button in page.get_by_text("Save SVG").all():
            file = saved(page, button)
            assert "#view" not in file.read_text()
            text = "".join(ElementTree.parse(file).getroot().itertext())
            assert TREATED in text
            assert HOSTILE[:30] in text

        page.click("#members >> text=MX1")
        expect(page.locator(".view h2")).to_have_text("MX1")
        assert_allclose(drawn_values(page, "Samples"), trial().expression.loc["MX1"], atol=0.06)
        assert set(names(page)) == {HOSTILE, "half of the risers", "fallers with some risers"}
        visit(page, view="set", name="<img src=x>")
        assert "There is no tested set of this name" in page.inner_text(".view")


def test_samples_can_be_checked_and_skipped_sets_are_listed(opened):
    with opened(mixed()) as page:
        visit(page, view="checks")
        assert [text.count("Look for") for text in page.locator("figcaption").all_inner_texts()] == [1] * 4
        worst = page.locator("#samples tbody tr").first.locator("td").all_inner_texts()
        assert (worst[0], worst[-1]) == (NOISY, "yes")
        assert float(worst[-2]) == pytest.approx(mixed().sample_weights.min(), rel=0.05)
        page.select_option("[name=colour]", "subject")
        assert "p7" in page.text_content("figure svg")
        visit(page, view="untested")
        assert page.locator("#skipped td").all_inner_texts() == [
            "tiny and skipped",
            "2",
            "2",
            "fewer than 5 measured genes",
        ]


def test_it_fits_a_phone_and_works_by_keyboard(opened):
    with opened(mixed(), width=360) as page:
        for state in [*({"view": view} for view in VIEWS), {"view": "set", "name": HOSTILE}, {"view": "findings"}]:
            visit(page, **state)
            assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator(".view h2")).to_have_text(mixed().label(mixed().table.index[0]))


def test_back_and_more_rows_keep_the_keyboards_place(opened):
    focused = "document.activeElement.href"
    with opened(mixed()) as page:
        visit(page, view="table")
        links = page.locator(".view tbody a[href*='view=set']")
        links.nth(15).focus()
        followed = page.evaluate(focused)
        page.keyboard.press("Enter")
        expect(page.locator(".view h2")).to_have_text(mixed().label(mixed().table.index[15]))
        page.go_back()
        expect(links.nth(15)).to_be_focused()
        assert page.evaluate(focused) == followed
        shown = page.locator(".view tbody tr").count()
        page.get_by_text("Show more").press("Enter")
        expect(page.locator(".view tbody tr").nth(shown).locator("a").first).to_be_focused()


def test_print_has_every_significant_set_and_the_methods(opened):
    with opened(mixed(), alpha=1) as page:
        assert not page.is_visible("#methods")
        page.emulate_media(media="print")
        expect(page.locator("#significant tbody tr")).to_have_count(67)
        assert len(names(page, "themes")) == mixed().themes(1).nunique() > 20
        assert page.is_visible("#methods")
        assert page.evaluate("[...document.querySelectorAll('table')].every((each) => each.offsetWidth <= 680)")


def test_nothing_significant_and_failed_sets_are_said_plainly(opened):
    values = trial().expression.copy()
    values.loc[UP] = np.where(np.arange(32) < 2, values.loc[UP], np.nan)
    result = gs.fisher(unpaired(values), {"empty": UP, "null 0": SETS["null 0"]}, "~ arm * time")
    with opened(result) as page:
        text = page.inner_text("main")
        assert "No set is significant" in text
        assert "There is no result for 1 set" in text
        assert page.locator(".card h3").all_inner_texts() == ["null 0"]
        for state in [
            *({"view": view} for view in VIEWS),
            {"view": "gene", "name": "MX1"},
            {"view": "set", "name": "empty"},
        ]:
            visit(page, **state)
            assert "NaN" not in page.inner_html("main")
        assert result.table["status"]["empty"][1:] in page.inner_text(".facts")


def test_a_mixed_model_that_fails_for_one_set_still_shows_it(opened):
    values = trial().expression.copy()
    values.loc[SETS["null 0"]] = values.loc["G80"].to_numpy()
    result = gs.mixed_model(gs.Study(values, trial().samples, subject="subject"), SETS, "~ arm * time", scale=False)
    with opened(result) as page:
        visit(page, view="untested")
        assert page.locator("#failed td").all_inner_texts() == ["null 0", result.table["status"]["null 0"]]
        page.click("#failed a")
        expect(page.locator("#members tbody tr")).to_have_count(15)
        assert all(words in page.text_content("#methods") for words in ("no result for 1 set", "Wang L", "is a sample"))


def test_too_few_permutations_are_named_as_the_cause(opened):
    with opened(gs.global_ancova(unpaired(), SETS, "~ arm * time", permutations=20)) as page:
        assert "No set is significant" in page.inner_text(".finding")
        assert "More permutations may help" in page.inner_text(".opening")


def test_counts_with_no_time_and_their_methods(opened):
    samples = pd.DataFrame({"arm": ["a"] * 5 + ["b"] * 5}, counts().columns)
    study = gs.Study.from_counts(counts(), samples, formula="~ arm")
    sets = {"responds": counts().index[:40], "others": counts().index[100:200], "too few": ["g1"]}
    with opened(gs.global_ancova(study, sets, "~ arm", adjust="holm")) as page:
        assert "higher in b than in a" in page.inner_text(".finding")
        visit(page, view="methods")
        text = page.inner_text("#methods")
        for words in (
            "TMM (Robinson",
            "Robinson MD",
            "Chen Y",
            "Law CW",
            "1 set with fewer than 5",
            "permutations",
            "Holm S",
        ):
            assert words in text


def test_signed_sets_show_each_genes_own_effect_and_symbol(opened):
    sets = gs.GeneSets({"signed": UP[:5] + GENES[21:26]}, negative={"signed": GENES[21:26]})
    sets.labels = {"G3": "NAMED"}
    with opened(ancova(sets=sets)) as page:
        visit(page, view="set", name="signed")
        assert "up" in page.inner_text(".facts")
        members = pd.read_csv(saved(page, page.locator("[title*=members]")), sep="\t", index_col="gene")
        assert_allclose(members["effect"][list(sets["signed"])], [2] * 5 + [-2] * 5, atol=0.7)
        page.fill("#search", "named")
        page.click(".notice >> text=NAMED")
        expect(page.locator(".view")).to_contain_text("G3")


def test_cell_types_share_a_page_and_an_adjustment(opened):
    results = {"B <i>": ancova(), "T": ancova(study=unpaired(trial().expression.iloc[41:]))}
    table = pd.concat({name: each.table for name, each in results.items()}, names=["type"])
    table["padj"] = (table["pvalue"] * len(table)).clip(upper=1)
    with opened(SimpleNamespace(results=results, table=table, failed={"NK": "too few cells"})) as page:
        assert "5 in B <i> and 0 in T. There is no result for NK: too few cells." in page.inner_text("#across")
        visit(page, view="set", name="null 0")
        page.select_option("#type", "T")
        expect(page.locator(".facts >> text=B <i>")).to_be_visible()
        page.click("nav >> text=All sets")
        expect(page.locator("#sets td:first-child a").first).to_have_text(results["T"].table.index[0])
        file = pd.read_csv(saved(page, page.get_by_text("Save TSV")), sep="\t")
        assert_allclose(file["padj"], table.loc["T", "padj"])


@pytest.mark.parametrize("method", ["mixed_model", "competitive", "gene_tests"])
def test_a_method_over_cell_types_has_one_page(opened, method):
    types = gs.pseudobulk(cells(), sample=["donor", "state"], by="type")
    sets = {f"set{start}": [f"g{number}" for number in range(start, start + 20)] for start in range(0, 200, 20)}
    result = getattr(gs, method)(types, *[sets] * (method != "gene_tests"), "~ state")
    with opened(result) as page:
        assert f"{(result['T'].table['padj'] <= 0.05).sum()} in T. There is no result for NK" in page.inner_text(
            "#across"
        )
        page.select_option("#type", "T")
        page.fill("#search", "g1")
        for view in VIEWS:
            visit(page, view=view)


def test_a_result_may_have_genes_and_no_sets(opened):
    genes = gs.gene_tests(trial(), "~ arm * time")
    with opened(genes) as page:
        assert f"{(genes.table['padj'] <= 0.05).sum()} of 400 genes are significant" in page.inner_text(".finding")
        for view in VIEWS:
            visit(page, view=view)
        page.fill("#search", "mx1")
        page.click("#genes >> text=MX1")
        expect(page.locator(".facts")).to_contain_text("Significant")


def test_a_competitive_result_says_what_it_asks(opened):
    with opened(gs.competitive(trial(), SETS, "~ arm * time")) as page:
        assert "more than the other genes" in page.inner_text(".opening")
        visit(page, view="set", name=HOSTILE)
        assert "▲ up" in page.inner_text(".facts")
        assert set(names(page, "members")) == set(UP)


def test_past_the_limit_genes_keep_their_means(opened, monkeypatch):
    monkeypatch.setattr(page_data, "MAX_GENE_VALUES", 1000)
    with opened(mixed()) as page:
        visit(page, view="gene", name="MX1")
        assert page.locator("figure h3").all_inner_texts() == ["Curves"]
        means = trial().expression.loc["MX1"].groupby([trial().samples["arm"], trial().samples["time"]]).mean()
        assert_allclose(page.evaluate("analyses[0].geneProfile(0).means"), means, atol=0.01)


def test_six_thousand_sets_make_a_small_file(tmp_path):
    result = gs.fisher(whole(), gs.datasets.flu().gene_sets, "~ group * time")
    result.report(tmp_path / "report.html")
    assert len(result.table) > 6000
    assert (tmp_path / "report.html").stat().st_size < 10e6


def test_a_report_never_replaces_an_input_and_refuses_bad_options(tmp_path):
    trial().samples.to_csv(tmp_path / "samples.csv")
    result = gs.fisher(gs.Study(trial().expression, tmp_path / "samples.csv"), SETS, "~ time")
    for save in (result.report, result.to_tsv):
        with pytest.raises(gs.InputError, match="one of the inputs"):
            save(tmp_path / "samples.csv")
    for options in ({"alpha": 5}, {"alpha": "0.05"}, {"plots": -1}):
        with pytest.raises(gs.InputError, match="cannot be"):
            result.report(tmp_path / "report.html", **options)
    assert [path.name for path in tmp_path.iterdir()] == ["samples.csv"]
    assert "<img" not in result._repr_html_()


@pytest.mark.parametrize("start", [0, 8])
def test_a_change_of_rhythm_is_told_whichever_hour_is_0(opened, start):
    result = gs.mixed_model(liver(start), CLOCK_SETS, "~ group * rhythm(time)", scale=False)
    assert not {"up", "down"} & set(result.table["direction"])
    with opened(result, time_unit="hours") as page:
        assert page.title() == "Which gene sets have a rhythm of 24 hours that differs between ko and ctrl?"
        assert set(page.locator(".finding p").all_inner_texts()[1:]) == {
            "1 set has a weaker rhythm in ko than in ctrl: “lost”.",
            "1 set has a stronger rhythm in ko than in ctrl: “gained”.",
            "1 set peaks later in ko than in ctrl: “late”.",
            "1 set peaks earlier in ko than in ctrl: “early”.",
        }
        assert "stronger or weaker if its amplitude" in page.text_content("#methods")
        visit(page, view="table", direction="later")
        file = pd.read_csv(saved(page, page.get_by_text("Save TSV")), sep="\t", index_col="set")
        assert_allclose(file.loc["late", "peak in ko"], result.rhythms().loc[("late", "ko"), "peak"], rtol=1e-4)
        visit(page, view="set", name="lost")
        members = pd.read_csv(saved(page, page.locator("[title*=members]")), sep="\t")
        assert_allclose(members[["effect", "amplitude in ctrl"]], [[-2, 2]] * 10, atol=0.25)
        for state in [*({"view": view} for view in VIEWS), {"view": "gene", "name": "lost0"}]:
            visit(page, **state)
        assert "In ctrl\nAmplitude 1.99 log units" in page.inner_text(".facts")
        visit(page, view="findings")
        page.emulate_media(media="print")


def test_rhythmic_genes_are_told_by_their_peaks(opened):
    result = gs.gene_tests(liver(), "~ group * rhythm(time)", test="rhythm(time)")
    with opened(result, time_unit="hours") as page:
        assert page.title() == "Which genes have a rhythm of 24 hours?"
        assert "genes peak from 6 hours to 12 hours" in page.inner_text(".finding")
        visit(page, view="gene", name="late0")
        amplitude, peak = re.search(r"Amplitude (\S+) log units, peak at (\S+)", page.inner_text(".facts")).groups()
        assert (float(amplitude), float(peak)) == pytest.approx((np.cos(np.pi / 6), 10), rel=0.08)


def test_drivers_are_marked(opened):
    sets = SETS | {"one mover": ["MX1", *SETS["null 0"]]}
    with opened(gs.mixed_model(trial(), sets, "~ arm * time", scale=False)) as page:
        visit(page, view="set", name="one mover")
        assert page.inner_text("dt:text-is('Drivers') + dd") == "MX1"
        assert page.locator("#members tr:has(td:nth-child(4):text('yes')) a").all_inner_texts() == ["MX1"]


def test_a_search_says_when_no_name_has_the_phrase(opened):
    sets = {"cellular response to heat": UP, "cell cycle, not T": SETS["null 0"]}
    with opened(ancova(sets=sets)) as page:
        page.fill("#search", "T cell")
        assert names(page) == ["cell cycle, not T"]
        assert "No name has the phrase “T cell”" in page.inner_text(".view")
        page.fill("#search", "cell cyc")
        assert "No name has" not in page.inner_text(".view")
