import anndata
import numpy as np
import pandas as pd
import pytest
from examples import changed, independent, repeated, some_sets
from scipy.sparse import csr_matrix

import gsmixed as gs

EXPRESSION = pd.DataFrame([[1.5, 2.25, 4.5, 3.5], [5.5, 3.25, 1.5, 2.5]], ["NA", "007"], [*"abcd"])
SAMPLES = pd.DataFrame({"group": [*"xxyy"], "time": [0.0, 6, 0, 6]}, [*"abcd"])
ROWS = ["1.5\t2.25\t4.5\t3.5", "5.5\t3.25\t1.5\t2.5"]
GCT = f"#1.2\n2\t4\nName\tDescription\ta\tb\tc\td\nNA\t1\t{ROWS[0]}\n007\t2\t{ROWS[1]}\n"
GEO = """!Series_title\t"A study"
!Sample_geo_accession\t"a"\t"b"\t"c"\t"d"
!Sample_characteristics_ch1\t"group: x"\t"group: x"\t"group: y"\t"time: 6h"
!Sample_characteristics_ch1\t"time: 0h"\t"time: 6h"\t"time: 0h"\t"group: y"
!series_matrix_table_begin
"ID_REF"\t"a"\t"b"\t"c"\t"d"
{}!series_matrix_table_end
"""


def assert_clean(study, columns=("group", "time")):
    loosely = {"check_names": False, "check_dtype": False, "check_index_type": False, "check_categorical": False}
    pd.testing.assert_frame_equal(study.expression, EXPRESSION, **loosely)
    pd.testing.assert_frame_equal(study.samples[list(columns)], SAMPLES[list(columns)], **loosely)


def test_gct_with_cls(save):
    for labels in ("x x y y", "0 0 1 1"):
        assert_clean(gs.Study(save("a.gct", GCT), save("a.cls", f"4 2 1\n# x y\n{labels}\n")), ["group"])
    assert_clean(gs.Study(save("a.gct", GCT), save("a.cls", "#numeric\n#time\n0 6 0 6\n")), ["time"])
    with pytest.raises(gs.InputError, match="unclear which"):
        gs.Study(save("a.gct", GCT), save("a.cls", "4 2 1\n# x y\n1 1 0 0\n"))
    with pytest.raises(gs.InputError, match="cut short"):
        gs.Study(save("a.gct", GCT.rpartition("007")[0]), SAMPLES)


def test_gct_that_describes_its_samples(save):
    traits = "group\tna\tx\tx\ty\ty\ntime\tna\t0\t6\t0\t6\nNA"
    assert_clean(gs.Study(save("a.gct", GCT.replace("#1.2\n2\t4", "#1.3\n2\t4\t1\t2").replace("NA", traits))))


def test_geo_series_matrix(save):
    assert_clean(gs.Study(save("series.txt", GEO.format(f'"NA"\t{ROWS[0]}\n"007"\t{ROWS[1]}\n'))))
    empty = save("empty.txt", GEO.format(""))
    with pytest.raises(gs.InputError, match="supplementary"):
        gs.Study(empty)
    assert_clean(gs.Study(EXPRESSION, empty))


def test_workbook(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        EXPRESSION.to_excel(book, sheet_name="Values", startrow=2)
        SAMPLES.to_excel(book, sheet_name="Samples")
    assert_clean(gs.Study(f"{path}#Values", f"{path}#Samples"))
    with pytest.raises(gs.InputError, match="sheets 'Values', 'Samples'"):
        gs.Study(path, SAMPLES)


@pytest.mark.filterwarnings("ignore:::anndata")
def test_anndata(tmp_path):
    data = anndata.AnnData(np.zeros((4, 2)), SAMPLES.copy(), pd.DataFrame(index=EXPRESSION.index))
    data.layers["log"] = csr_matrix(EXPRESSION.T)
    assert_clean(gs.Study(data, layer="log"))
    data.write_h5ad(tmp_path / "a.h5ad")
    assert_clean(gs.Study(tmp_path / "a.h5ad", layer="log"))
    with pytest.raises(gs.InputError, match="layers are: 'log'"):
        gs.Study(data, layer="counts")


def test_gmx(save):
    assert dict(gs.read_gene_sets(save("a.gmx", "one set\ttwo\nna\tna\nA\tB\n\tC\n"))) == {
        "one set": ("A",),
        "two": ("B", "C"),
    }


@pytest.mark.parametrize(
    ("labels", "order"),
    [
        (["12h", "6h", "30min", "2d"], "30min 6h 12h 2d"),
        (["V10", "baseline", "V2", "V1"], "baseline V1 V2 V10"),
        (["Post-op", "Pre-op"], "Pre-op Post-op"),
        (["1d", "0", "2h"], "0 2h 1d"),
    ],
)
def test_visits_keep_their_natural_order(labels, order):
    study = changed(independent(), visit=np.resize(labels, 17))
    pairs = (
        gs.global_ancova(study, some_sets(1), "~ visit", method="analytic")
        .pairwise("visit")
        .index.get_level_values("pair")
    )
    first, *later = order.split()
    assert pairs[: len(later)].tolist() == [f"{visit} vs {first}" for visit in later]


def test_other_ids_are_explained_and_can_be_matched():
    study = gs.Study(EXPRESSION.set_axis(["ENSG001.17", "ENSG002.3"]), SAMPLES)
    with pytest.raises(gs.InputError, match="2 would match but for version numbers"):
        gs.fisher(study, {"set": ["ENSG001", "ENSG002"]}, "~ time")
    matched = gs.match_ids(
        {"set": ["Tp53", "other"]}, study, strip_versions=True, fold_case=True, id_map={"TP53": "ENSG001"}
    )
    assert matched["set"] == ("ENSG001.17", "other")


def test_dates_are_reported_and_kept():
    with pytest.warns(gs.InputWarning, match="'2-Sep'"):
        study = gs.Study(EXPRESSION.set_axis(["2-Sep", "SEPT9"]), SAMPLES)
    assert study.expression.index[0] == "2-Sep"


@pytest.mark.parametrize("name", ["Patient ID", "code"])
def test_an_undeclared_subject_is_pointed_out(name):
    study = gs.Study(repeated().expression, repeated().samples.rename(columns={"subject": name}))
    assert f"share a value of {name!r}" in gs.fisher(study, some_sets(3), "~ time").summary()
