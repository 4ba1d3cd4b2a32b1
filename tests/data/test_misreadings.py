"""Tables that could be read wrongly without a word. Each gives the clean table's result, or a question."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gsmixed as gs
from gsmixed.data.samples import levels

NAMES = [f"s{k}" for k in range(1, 9)]
NUMBERS = list(range(1, 9))
GENES = [f"GEN{k}" for k in range(200)]
ENSEMBL = [f"ENSG{k:011}" for k in range(200)]
SHEET = pd.DataFrame({"sample": NAMES, "group": [*"AAAABBBB"], "time": [0, 0, 6, 6] * 2})
RNG = np.random.default_rng(0)
LOGS = pd.DataFrame(RNG.normal(8, 1, (200, 8)).round(3), GENES, NAMES)
COUNTS = pd.DataFrame(RNG.integers(50, 3000, (200, 8)), GENES, NAMES)


def assert_same_counts(source, clean=COUNTS, sheet=SHEET):
    study = gs.Study.from_counts(source, sheet)
    assert_allclose(study.expression, gs.Study.from_counts(clean, SHEET).expression)
    return study


def grouped(counts, mark):
    return counts.map(lambda count: f"{count:,}".replace(",", mark))


def size(study, genes):
    return gs.fisher(study, {"set": genes}, "~ time").table["size"].item()


@pytest.mark.parametrize("names", [NUMBERS, NAMES])
@pytest.mark.parametrize("header", ["{}", "bam/{}.bam"])
def test_of_two_columns_that_name_the_samples_a_clear_one_wins(names, header, save):
    values = LOGS.set_axis([header.format(name) for name in names], axis=1)
    sheet = SHEET.assign(sample=names)
    sheet.insert(0, "mouse_id", names[4:] + names[:4])
    for source in (sheet, save("a.csv", sheet.to_csv(index=False))):
        study = gs.Study(values, source)
        assert study.samples["group"].tolist() == [*"AAAABBBB"]
        assert "'sample', not by its 'mouse_id'" in study.notes[0]


def test_two_columns_that_name_the_samples_are_asked_about_only_if_they_differ():
    sheet = SHEET.rename(columns={"sample": "library"})
    assert not gs.Study(LOGS, sheet.assign(old_name=NAMES)).notes
    with pytest.raises(gs.InputError, match=r"'old_name' and its 'library'.*header 'sample'"):
        gs.Study(LOGS, sheet.assign(old_name=NAMES[::-1]))


def test_an_anndatas_samples_are_its_own_rows():
    anndata = pytest.importorskip("anndata")
    obs = SHEET.assign(sample=range(7, -1, -1)).rename(index=str)
    study = gs.Study(anndata.AnnData(LOGS.to_numpy().T, obs, pd.DataFrame(index=GENES)))
    assert study.samples["group"].tolist() == [*"AAAABBBB"]


@pytest.mark.parametrize(
    ("counts", "mark", "separator"),
    [
        (COUNTS, ".", ";"),
        (COUNTS, ",", ";"),
        (COUNTS + 1000, ",", "\t"),
        (pd.concat([COUNTS[:150] % 1000, COUNTS[150:151], COUNTS[151:] % 1000]), ".", "\t"),
        (pd.concat([COUNTS[:100] + 1000, COUNTS[100:] % 1000]), ".", ";"),
    ],
)
def test_marks_that_may_set_off_thousands_are_asked_about(counts, mark, separator, save):
    text = grouped(counts, mark)
    for source in (text, save("a.csv", text.to_csv(sep=separator))):
        for read in (gs.Study.from_counts, gs.Study.from_intensities):
            with pytest.raises(gs.InputError, match="decimals or thousands"):
                read(source, SHEET)


@pytest.mark.parametrize("mark", ".,")
def test_a_million_settles_the_mark_for_all_columns(mark, save):
    counts = COUNTS + 1000
    counts.iloc[0, 0] = 1_234_567
    for source in (grouped(counts, mark), save("a.csv", grouped(counts, mark).to_csv(sep=";"))):
        assert_same_counts(source, counts)


@pytest.mark.parametrize("decimal", ".,")
def test_logs_with_three_decimals_are_not_thousands(decimal, save):
    text = LOGS.assign(Length=982 if decimal == "." else "long").to_csv(sep="\t", decimal=decimal, float_format="%.3f")
    assert_allclose(gs.Study(save("a.tsv", text), SHEET).expression, LOGS)


def test_decimal_commas_survive_an_odd_cell_far_down(save, monkeypatch):
    monkeypatch.setattr("gsmixed.data.tables._CELLS_A_THREAD", 500)
    text = LOGS.to_csv(sep=";", decimal=",") + "last" + ";−1,5" * 8
    assert_allclose(gs.Study(save("a.csv", text), SHEET).expression[:-1], LOGS)


def times(labels):
    return gs.Study(LOGS.iloc[:, :3], pd.DataFrame({"time": labels}, NAMES[:3])).samples["time"]


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        (["T-30min", "T0", "T30min"], [-30, 0, 30]),
        (["T-1h", "T0h", "T+2h"], [-1, 0, 2]),
        (["T-0h", "T-1h", "T-2h"], [0, 1, 2]),
        (["15-01-24", "22-01-24", "05-02-24"], [0, 7, 21]),
        (["00:30", "05:00", "15:00"], [0.5, 5, 15]),
        (["02:00", "00:00", "01:00"], [2, 0, 1]),
    ],
)
def test_times_with_one_reading(labels, numbers):
    assert times(labels).tolist() == numbers


@pytest.mark.parametrize(
    "labels",
    [["untreated", "30min", "2h"], ["ctrl", "2h", "12h"], ["Mock", "12hpi", "2dpi"], ["30min", "2h", "recovery"]],
)
def test_a_word_among_durations(labels):
    assert levels(times(labels[::-1]))[1] == labels


def test_groups_keep_their_order():
    assert levels(pd.Series(["vehicle", "E2"]))[1] == ["E2", "vehicle"]


def test_zeros_under_a_wide_range_are_asked_about_and_those_of_counts_are_not():
    rng = np.random.default_rng(0)
    logs = pd.DataFrame(rng.normal(13, 3.3, LOGS.shape), GENES, NAMES)
    absent = rng.random(LOGS.shape) < 0.1
    for read, values in ((gs.Study.from_intensities, 2**logs), (gs.Study, logs)):
        with pytest.raises(gs.InputError, match="zeros='missing'"):
            read(values.mask(absent, 0), SHEET)
    deep = pd.DataFrame(rng.poisson(2 ** rng.normal(10, 6, LOGS.shape)), GENES, NAMES)
    assert gs.Study.from_intensities(deep, SHEET).expression.notna().all(axis=None)


def test_old_htseqs_tallies_are_no_genes():
    tallies = ["no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique"]
    assert_same_counts(pd.concat([COUNTS, 500 * COUNTS[:5].set_axis(tallies)]))


@pytest.mark.parametrize("rows", [{"time": "time"}, {"elapsed": "time"}, {"": "group", "Time (h)": "time"}])
def test_further_headers_are_no_genes(rows, save):
    headers = pd.DataFrame({label: SHEET[name].to_numpy() for label, name in rows.items()}, NAMES).T
    study = gs.Study(save("a.csv", pd.concat([headers, LOGS]).to_csv()), SHEET)
    assert_allclose(study.expression, LOGS)
    assert "about the samples" in study.notes[0]


def test_covariates_beside_genes_are_no_genes():
    table = LOGS.T.assign(BMI=LOGS.iloc[1] + 17)
    table.insert(0, "RIN", LOGS.iloc[0] + 0.1)
    table.insert(0, "Age (years)", range(30, 38))
    assert gs.Study(table, SHEET).expression.index.tolist() == GENES
    with pytest.warns(gs.InputWarning, match="'parity' holds only whole numbers"):
        gs.Study(table.rename(columns={"Age (years)": "parity"}).drop(columns="RIN"), SHEET)


def test_a_gene_that_the_sample_table_copies_stays():
    assert_allclose(gs.Study(LOGS, SHEET.assign(GEN0=LOGS.iloc[0].to_numpy())).expression, LOGS)
    assert_same_counts(COUNTS, sheet=SHEET.assign(GEN0=["wt", "ko"] * 4))


@pytest.mark.parametrize(
    ("names", "header"),
    [
        (NAMES, "/d/{}Aligned.sortedByCoord.out.bam"),
        (NAMES, "{}ReadsPerGene.out.tab"),
        ([f"CD4{sign}_{k}" for sign in "+-" for k in range(4)], "{}.bam"),
        ([f"m{k}_CD4{sign}" for sign in "+-" for k in range(4)], "{}.bam"),
    ],
)
def test_names_inside_real_headers(names, header):
    table = COUNTS.set_axis(list(map(header.format, names)), axis=1)
    assert assert_same_counts(table, sheet=SHEET.assign(sample=names)[::-1]).samples.index.tolist() == names


@pytest.mark.parametrize(
    "sheet", [SHEET.assign(channel=NUMBERS), SHEET.assign(sample=NUMBERS).rename(columns={"sample": "tmt"})]
)
def test_tmt_channels(sheet):
    kinds = {"": 3e4, "corrected ": 1e4, "count ": 0.01}
    parts = [
        (scale * 2**LOGS).set_axis([f"Reporter intensity {kind}{k} exp1" for k in NUMBERS], axis=1)
        for kind, scale in kinds.items()
    ]
    study = gs.Study.from_intensities(pd.concat(parts, axis=1), sheet[::-1])
    assert_allclose(study.expression, LOGS + np.log2(1e4), rtol=1e-6)
    assert study.samples["group"].tolist() == [*"AAAABBBB"]


def test_sorted_entrez_row_names_get_a_step_that_works(save):
    entrez = list(range(10, 80_000, 400))
    path = save("a.csv", LOGS.set_axis(entrez).assign(symbol=GENES).to_csv())
    with pytest.raises(gs.InputError, match="gene_id='row names'"):
        size(gs.Study(path, SHEET), entrez[:10])
    assert size(gs.Study(path, SHEET, gene_id="row names"), entrez[:10]) == 10


def test_transcripts_answer_to_their_genes():
    table = COUNTS.rename_axis("tx").assign(gene_id=np.repeat(ENSEMBL[:50], 4))
    study = gs.Study.from_counts(table, SHEET)
    assert size(study, ENSEMBL[:10]) == 40
    assert "gene_id='gene_id' and merge_genes=True" in study.notes[-1]
    assert size(gs.Study.from_counts(table, SHEET, gene_id="gene_id", merge_genes=True), ENSEMBL[:10]) == 10


def test_an_id_with_its_symbol_appended_answers_to_both():
    study = gs.Study(LOGS.set_axis([f"{a}.3_{b}" for a, b in zip(ENSEMBL, GENES, strict=True)]), SHEET)
    assert study.labels.tolist() == GENES
    assert size(study, GENES[:10]) == size(study, gs.match_ids({"a": ENSEMBL[:10]}, study, strip_versions=True)["a"])
    assert gs.Study(LOGS.set_axis([f"{a}.3_6" for a in ENSEMBL]), SHEET).aliases.empty


def test_a_gene_that_is_named_like_a_covariate_is_kept():
    values = np.random.default_rng(0).normal(8, size=(5, 4))
    table = pd.DataFrame(values, ["rin", "per", "tim", "cyc", "Pmi"], [*"abcd"])
    assert len(gs.Study(table, pd.DataFrame({"time": range(4)}, [*"abcd"])).expression) == 5
