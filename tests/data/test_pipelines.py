"""Expression tables in the layouts that tools write."""

import numpy as np
import pandas as pd
import pytest
from examples import counts
from numpy.testing import assert_allclose

import gsmixed as gs

NAMES = ["s1", "s2", "s10", "s11"]
SHEET = pd.DataFrame({"sample": NAMES, "time": [0, 1, 2, 3]})
GENES = ["ENSG00000000001", "ENSG00000000002", "ENSG00000000003", "ENSG00000000004"]
SYMBOLS = ["Dbp", "Per1", "Cry2", "Nr1d1"]
VALUES = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (4, 4)).round(3), GENES, NAMES)
TABLE = VALUES.rename_axis("gene_id").reset_index()


def assert_values(study, genes=GENES):
    assert (study.expression.index.tolist(), study.samples.index.tolist()) == (genes, NAMES)
    assert_allclose(study.expression, VALUES)


@pytest.mark.parametrize(
    "header", ["bam/{}.bam", "{}.genes.results", "{0}/{0}_ReadsPerGene.out.tab", "D:\\raw\\{}.raw", "{}_S{}_L001"]
)
def test_the_sample_table_picks_the_sample_columns(header, save):
    table = TABLE.rename(columns={name: header.format(name, 31 + k) for k, name in enumerate(NAMES)})
    table.insert(1, "Chr", "1;1")
    table.insert(2, "Length", [7, 8, 9, 8])
    for source in (table, save("counts.txt", "# Program:featureCounts\n" + table.to_csv(sep="\t", index=False))):
        study = gs.Study(source, SHEET[::-1])
        assert_values(study)
        assert "'Chr', 'Length'" in " ".join(study.notes)


@pytest.mark.parametrize("name", ["s12", "spare"])
def test_a_sample_that_the_table_forgets_does_not_vanish(name):
    table = TABLE.assign(**{name: VALUES["s1"].to_numpy()})
    with pytest.raises(gs.InputError, match=f"expression table: '{name}'.*drop_unlisted"):
        gs.Study(table, SHEET)
    assert f"does not list: '{name}'" in gs.Study(table, SHEET, drop_unlisted=True).preparation[0]


def test_a_doubtful_column_is_reported_and_another_quantity_is_not():
    with pytest.warns(gs.InputWarning, match="does not list 'failed'"):
        assert_values(gs.Study(TABLE.assign(failed=0.5), SHEET))
    assert_values(gs.Study(VALUES.add_suffix("_TPM").join((VALUES + 0.5).add_suffix("_FPKM")), SHEET, quantity="TPM"))


def test_row_numbers_do_not_pass_for_numbered_samples(save):
    values = VALUES.set_axis([1, 2, 3, 4], axis=1)
    sheet = ",{},time\n1,4,40\n2,3,30\n3,2,20\n4,1,10\n"
    assert gs.Study(values, save("a.csv", sheet.format("sample"))).samples["time"].tolist() == [10, 20, 30, 40]
    with pytest.raises(gs.InputError, match="row numbers and its 'mouse'"):
        gs.Study(values, save("a.csv", sheet.format("mouse")))


def test_a_study_does_not_share_its_values_with_the_callers_table():
    table = VALUES.mask(VALUES > 8.5, -999)
    study = gs.Study(table, SHEET)
    assert (table == -999).any(axis=None)
    assert not np.shares_memory(study.expression.to_numpy(), table.to_numpy())


def test_text_far_down_a_column_is_found(save, monkeypatch):
    monkeypatch.setattr("gsmixed.data.tables._CELLS_A_THREAD", 10_000)
    text = pd.concat([VALUES] * 1500, ignore_index=True).rename("g{}".format).to_csv()
    assert gs.Study(save("a.csv", text + "last,1,2,−3,NA"), SHEET).expression.iloc[-1, 2] == -3
    with pytest.raises(gs.InputError, match="'high' for 'last'"):
        gs.Study(save("a.csv", text + "last,1,2,high,4"), SHEET)


@pytest.mark.parametrize("row", [0, 1, 1023, 1024, 1025])
def test_a_row_with_a_cell_too_many_is_refused_anywhere(row, save):
    lines = [f"g{k}{',1' * (600 + (k == row))}" for k in range(1100)]
    with pytest.raises(gs.InputError, match=f"'g{row},.*602 cells"):
        gs.Study(save("a.csv", "\n".join([",".join(["gene", *NAMES * 150]), *lines])), SHEET)


def test_names_that_r_changed_still_match():
    sheet = SHEET.assign(sample=["1-a", "1-b", "wt 2", "wt 3"])
    assert gs.Study(VALUES.set_axis(["X1.b", "X1.a", "wt.2", "wt.3"], axis=1), sheet).samples["time"].tolist() == [
        1,
        0,
        2,
        3,
    ]


@pytest.mark.parametrize("rows", [[0, 2, 3, 7], [900, 4, 15_000, 77]])
def test_row_numbers_are_not_ids(rows, save):
    assert_values(gs.Study(TABLE.set_axis(rows), SHEET))
    assert_values(gs.Study(save("a.csv", TABLE.set_axis(rows).to_csv()), save("b.csv", SHEET.set_axis(rows).to_csv())))


def test_entrez_ids_are_not_row_numbers():
    entrez = [7157, 672, 1956, 100_507_436]
    assert_values(gs.Study(VALUES.set_axis(entrez).assign(symbol=SYMBOLS), SHEET), list(map(str, entrez)))
    assert_values(gs.Study(TABLE.assign(gene_id=entrez), SHEET), list(map(str, entrez)))


def test_a_studys_own_symbols_label_its_genes_and_match_sets():
    study = gs.Study(TABLE.assign(gene_name=[*SYMBOLS[:3], None]), SHEET)
    result = gs.fisher(study, {"clock": SYMBOLS}, "~ time", min_size=2)
    assert result.gene_labels.tolist() == [*SYMBOLS[:3], GENES[3]]
    assert sorted(result.genes("clock").index) == GENES[:3]
    assert "through the expression table's column 'gene_name'" in result.summary()
    assert_values(gs.Study(TABLE.assign(gene_name=SYMBOLS), SHEET, gene_id="gene_name"), SYMBOLS)


def test_maxquant():
    table = pd.DataFrame({"Protein IDs": ["P04637", "P38398;P38399", "REV__P1", "P02769"], "Gene names": SYMBOLS})
    for quantity, scale in {"Peptides": 0.01, "Intensity": 7e4, "iBAQ": 3e3, "LFQ intensity": 1e4}.items():
        table[[f"{quantity} {name}" for name in NAMES]] = (scale * 2**VALUES).round().to_numpy()
    table["Potential contaminant"] = ["", "", "", "+"]
    table.loc[0, "LFQ intensity s2"] = 0
    study = gs.Study.from_intensities(table, SHEET)
    expected = VALUES.to_numpy()[:2] + np.log2(1e4)
    expected[0, 1] = np.nan
    assert_allclose(study.expression, expected, rtol=1e-6)
    assert gs.match_ids({"set": ["P38399"]}, study)["set"] == ("P38398;P38399",)
    assert_allclose(
        gs.Study.from_intensities(table, SHEET, quantity="iBAQ").expression, VALUES[:2] + np.log2(3e3), rtol=1e-5
    )
    with pytest.raises(gs.InputError, match=r"quantity=.*'peptides', 'ibaq'"):
        gs.Study.from_intensities(table.filter(regex="^(?!.*ntensity)"), SHEET)


def test_a_long_table(save):
    long = TABLE.assign(Assay=SYMBOLS, LOD=0.5).melt(["gene_id", "Assay", "LOD"], var_name="SampleID", value_name="NPX")
    long = long.rename(columns={"gene_id": "OlinkID"}).assign(Count=range(16))
    assert_values(gs.Study(save("npx.csv", long[long.columns[::-1]].to_csv(sep=";", index=False)), SHEET), SYMBOLS)
    with pytest.warns(gs.InputWarning, match="does not list 'CONTROL'"):
        assert_values(gs.Study(pd.concat([long, long[:4].assign(SampleID="CONTROL")]), SHEET), SYMBOLS)
    two_panels = gs.Study(long.replace("Per1", "Dbp"), SHEET)
    assert_values(two_panels)
    assert two_panels.labels.tolist()[:2] == ["Dbp", "Dbp"]
    with pytest.raises(gs.InputError, match=r"quantity=.*'a', 'b'"):
        gs.Study(long.rename(columns={"NPX": "a", "Count": "b"}), SHEET)


def test_a_zero_is_missing_only_far_below_the_rest():
    def first(values, read=gs.Study.from_intensities, **options):
        return read(values.mask(np.eye(4, dtype=bool), 0), SHEET, **options).expression.iloc[0, 0]

    assert np.isnan([first(1e4 * 2**VALUES), first(VALUES + 14, gs.Study), first(VALUES, zeros="missing")]).all()
    assert first(2**VALUES / 100) == first(VALUES, gs.Study) == first(1e4 * 2**VALUES, zeros="value") == 0
    with pytest.raises(gs.InputError, match="zeros='missing'"):
        first(2 ** (VALUES + 1))


def test_numbers_that_mark_no_value(save):
    study = gs.Study(
        save(
            "a.gct", "#1.3\n2\t3\t1\t1\nid\tsym\ta\tb\tc\ndose\t-666\t-666\t1\t2\ng\tA\t-666\t-500\t3\nh\tB\t1\t2\t3\n"
        )
    )
    assert_allclose([study.expression.iloc[0], study.samples["dose"]], [[np.nan, -500, 3], [np.nan, 1, 2]])
    assert gs.Study(VALUES.mask(VALUES > 8, -999), SHEET).expression.isna().equals(VALUES > 8)


@pytest.mark.parametrize("name", ["Total", "Summe"])
def test_a_row_of_totals_is_no_gene(name):
    study = gs.Study(pd.concat([VALUES, VALUES.sum().to_frame(name).T]), SHEET)
    assert_values(study)
    assert name in study.preparation[0]


def test_counts_are_merged_by_their_sum():
    table, sheet = counts(), pd.DataFrame({"time": range(10)}, counts().columns)
    split = pd.concat([table - table // 9, 0 * table, table // 9])
    study = gs.Study.from_counts(split, sheet, merge_genes=True)
    assert_allclose(study.expression, gs.Study.from_counts(table, sheet).expression)
    assert study.preparation[0] == "1,200 rows became 400 genes, by their sum."
    with pytest.raises(gs.InputError, match="how='sum'"):
        gs.Study.from_counts(gs.collapse_probes(split), sheet)


def test_numbered_subjects_get_the_weights_of_named_ones():
    sheet = pd.DataFrame({"subject": [1, 2, 3, 4, 5] * 2, "time": [0] * 5 + [1] * 5}, counts().columns)
    named = sheet.assign(subject=sheet["subject"].map("p{}".format))
    assert_allclose(
        *(
            gs.Study.from_counts(counts(), each, formula="~ subject + time", subject=False).weights
            for each in (sheet, named)
        )
    )


def test_geo_soft_and_files_cut_short(save):
    subsets = "".join(
        f"^SUBSET = GDS1_{k}\n!subset_description = {k} h\n!subset_sample_id = {name}\n!subset_type = time\n"
        for k, name in enumerate(NAMES)
    )
    text = f"^DATASET = GDS1\n{subsets}#s1 = a value\n!dataset_table_begin\n{TABLE.to_csv(sep=chr(9), index=False)}"
    study = gs.Study(save("a.soft", text + "!dataset_table_end\n"))
    assert_values(study)
    assert (study.samples["time"].tolist(), study.time_unit) == ([0, 1, 2, 3], "hours")
    with pytest.raises(gs.InputError, match="cut short"):
        gs.Study(save("a.soft", text))


def test_numbered_classes_are_labels(save):
    study = gs.Study(VALUES, save("a.cls.txt", "4 3 1\n# 1 2 3\n1 2 3 3\n"))
    assert gs.global_ancova(study, {"all": GENES}, "~ group", min_size=4, method="analytic").table["df_num"].item() == 8
