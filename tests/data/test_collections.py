"""Collections of gene sets that resemble another layout, or hide their signs."""

import numpy as np
import pandas as pd
import pytest

import gsmixed as gs
from gsmixed.methods.membership import match_sets

SETS = {"one": ("Dbp", "Per1", "Nr1d1"), "two": ("Per1", "Cry2", "Tef"), "three": ("Hlf", "Rorc", "Npas2")}
NAMES = [name for name, genes in SETS.items() for _ in genes]
GENES = [gene for genes in SETS.values() for gene in genes]
JOINED = [";".join(genes) for genes in SETS.values()]
SIGNS = np.array([1, -1, 1] * 3)
DOWN = {"one": {"Per1"}, "two": {"Cry2"}, "three": {"Rorc"}}


@pytest.fixture(params=["frame", "csv", "tsv"])
def read(request, save):
    def from_columns(**columns):
        table = pd.DataFrame(columns)
        if request.param != "frame":
            table = save("sets.txt", table.to_csv(sep="," if request.param == "csv" else "\t", index=False))
        return gs.read_gene_sets(table)

    return from_columns


def words(up, down):
    return np.where(SIGNS > 0, up, down)


def lines(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def matched(source, genes, **annotation):
    values = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (len(genes), 4)), list(genes), list("abcd"))
    study = gs.Study(values.assign(**annotation), pd.DataFrame({"time": range(4)}, list("abcd")))
    membership = match_sets(study, source, 1, 99)
    return {name: set(genes) for name, genes in membership.as_mapping().items()}, membership.sets


@pytest.mark.parametrize(
    "columns",
    [
        {"Gene_set": "KEGG_2021", "Term": list(SETS), "Overlap": "3/20", "Genes": JOINED},
        {"Gene_set": ["KEGG", "GO", "Reactome"], "Term": list(SETS), "Genes": JOINED},
        {"source": ["GO:BP", "GO:BP", "KEGG"], "name": list(SETS), "genes": JOINED},
        {"pathway": list(SETS), "external_id": list("abc"), "source": "KEGG", "hgnc_symbol_ids": JOINED},
        {"pathway": NAMES, "gene": GENES, "source": ["KEGG"] * 4 + ["Reactome"] * 5},
        {"source": "KEGG", "pathway": NAMES, "target": GENES},
        {"source": NAMES, "target": GENES, "pathway": "clock"},
        {"source": NAMES, "target": GENES, "set_id": range(9)},
    ],
)
def test_a_category_is_not_the_set_and_the_notes_say_so(columns, read):
    sets = read(**columns)
    assert dict(sets) == SETS
    assert "was read as the set (not " in sets.log.notes[0]


def test_two_databases_sets_of_one_name_stay_apart(read):
    sets = read(Gene_set=["KEGG", "GO", "GO", "GO"], Term=["one", "one", "two", "three"], Genes=[*JOINED, "A;B"])
    assert list(sets) == ["one (KEGG)", "one (GO)", "two", "three"]


@pytest.mark.parametrize(
    "columns",
    [
        {"weight": 0.7, "sign": SIGNS},
        {"weight": 0.7, "direction": words("up", "down")},
        {"weight": 0.7, "mode": SIGNS},
        {"weight": 0.7 * SIGNS, "sign": SIGNS},
        {"weight": SIGNS, "flag": -SIGNS},
        {"weight": SIGNS, "direction": words("", "down")},
        {"anything": SIGNS},
        {"effect": words("Activates", "Represses")},
        {"regulation": words("+", "-")},
        {"tfmode": 0.4 * SIGNS, "likelihood": 0.9},
        {"edge_weight": 2.5 * SIGNS},
        {"is_stimulation": SIGNS > 0, "is_inhibition": SIGNS < 0},
        {"is_inhibition": words(0, 1)},
    ],
)
def test_signs_are_found_in_any_column(columns, read):
    sets = read(source=NAMES, target=GENES, **columns)
    assert (dict(sets), sets.negative) == (SETS, DOWN)


def test_what_only_resembles_a_sign_turns_no_gene_over(read):
    sets = read(source=NAMES, target=GENES, strand=SIGNS, pubmed="-", logFC=1.5 * SIGNS, is_inhibition=False)
    assert (dict(sets), sets.negative) == (SETS, {})
    assert "negative numbers in 'logFC' were not read as signs" in sets.log.notes[0]
    assert not read(term=list(SETS), genes=JOINED, regulation=["up", "down", "up"]).negative


def test_unclear_signs_are_refused(read):
    with pytest.raises(gs.InputError, match="'weight', 'sign' give some genes opposite signs"):
        read(source=NAMES, target=GENES, weight=SIGNS, sign=-SIGNS)
    with pytest.raises(gs.InputError, match="no weight: 'binding'"):
        read(source=NAMES, target=GENES, effect=[*words("activation", "inhibition")[:-1], "binding"])


@pytest.mark.parametrize(
    "rows",
    [
        [("a", "CDKN1A", "MDM2", "BAX")],
        [("a", "HLA-A", "MDM2", "BAX"), ("b", "C1orf43", "MX1", "OAS1")],
        [("a", "STAT1", "MX1", "OAS1"), ("b", "STAT1", "CXCL10", "GBP1")],
        [("a", "7157", "1", "22"), ("b", "55555", "4", "66")],
    ],
)
def test_the_study_tells_a_first_gene_from_a_description(rows, save):
    path, expected = save("sets.gmt", lines(rows)), {name: set(genes) for name, *genes in rows}
    assert "was read as its description" in gs.read_gene_sets(path).log.notes[0]
    found, sets = matched(path, sorted(set().union(*expected.values())))
    assert (found, sets.descriptions) == (expected, {})
    assert ["no descriptions" in note for note in sets.log.notes] == [True]


def test_the_studys_symbols_tell_a_first_gene_too(save):
    ids, path = ["ENSG000001", "ENSG000002", "ENSG000003"], save("sets.gmt", "a\tCDKN1A\tMDM2\tBAX\n")
    assert matched(path, ids, symbol=["CDKN1A", "MDM2", "BAX"])[0] == {"a": set(ids)}


@pytest.mark.parametrize(("name", "word"), [("a", "BIOCARTA"), ("CDKN1A_targets", "CDKN1A")])
def test_a_word_that_describes_a_set_stays_its_description(name, word, save):
    found, sets = matched(save("sets.gmt", f"{name}\t{word}\tMDM2\tBAX\n"), ["CDKN1A", "MDM2", "BAX"])
    assert (found, sets.descriptions) == ({name: {"MDM2", "BAX"}}, {name: word})
    assert not sets.log.notes


def test_a_weighted_gene_is_no_description(save):
    assert gs.read_gene_sets(save("sets.gmt", "a\tCDKN1A,1.0\tBAX,1.0\n"))["a"] == ("CDKN1A", "BAX")


@pytest.mark.parametrize(
    "kind",
    [list, tuple, set, np.array, lambda genes: list(np.array(genes)), lambda genes: 'c("' + '", "'.join(genes) + '")'],
)
def test_a_cell_may_hold_a_list(kind, read):
    sets = read(term=list(SETS), genes=list(map(kind, SETS.values())))
    assert {name: sorted(genes) for name, genes in sets.items()} == {name: sorted(SETS[name]) for name in SETS}


def test_annotations_may_hold_lists():
    sets = gs.Ontology({"GO:1": []}).gene_sets(pd.DataFrame({"term": ["GO:1"], "genes": [["A", "B"]]}))
    assert sets["GO:1"] == ("A", "B")


def test_lists_of_numbers_of_sets_and_of_nothing(read):
    assert dict(read(term=list("abc"), genes=[[7157, 1], [], [2, 3]])) == {"a": ("7157", "1"), "c": ("2", "3")}
    assert dict(read(gene=["A", "B"], pathways=[["x, y", "z"], ["z"]])) == {"x, y": ("A",), "z": ("A", "B")}


@pytest.mark.parametrize("cell", [{"A": 1, "B": -1}, "['A' 'B' ... 'Y' 'Z']", [("A", 1), ("B", -1)]])
def test_a_cell_with_more_or_less_than_ids_is_refused(cell, read):
    with pytest.raises(gs.InputError, match="cut short, or holds more than ids"):
        read(term=["a"], genes=[cell])


@pytest.mark.parametrize(
    ("entry", "genes", "negative"),
    [
        (pd.Series([1.5, -2], ["A", "B"]), ("A", "B"), {"B"}),
        (pd.Series([0.5, -1], [7157, 22]), ("7157", "22"), {"22"}),
        (pd.Series([1, 1], ["A", "B"]), ("A", "B"), None),
        (pd.Series([True, False], ["A", "B"]), ("A",), None),
        (pd.Series(["up", "down"], ["A", "B"]), ("A", "B"), {"B"}),
        ([("A", 1.5), ("B", -2)], ("A", "B"), {"B"}),
        (pd.Series([7157, 22], ["TP53", "ABCB7"]), ("7157", "22"), None),
        (pd.Series(["A", "B"], [4, 9]), ("A", "B"), None),
        (["A", 7157], ("A", "7157"), None),
    ],
)
def test_a_sets_weights_are_not_its_genes(entry, genes, negative):
    sets = gs.read_gene_sets({"a": entry, "plain": ["X"]})
    assert (dict(sets), sets.negative.get("a")) == ({"a": genes, "plain": ("X",)}, negative)


@pytest.mark.parametrize("entry", [pd.DataFrame({"gene": ["A"]}), [("A", "B")], [["A"]], {"A": np.nan}])
def test_a_set_of_other_things_is_refused(entry):
    with pytest.raises(gs.InputError, match="Gene set 'a'"):
        gs.read_gene_sets({"a": entry})


def test_trrust_leaves_out_the_targets_of_unknown_sign(save):
    rows = [
        *zip(NAMES, GENES, words("Activation", "Repression"), ["12;34"] * 9, strict=True),
        ("two", "X", "Unknown", 5),
    ]
    sets = gs.read_gene_sets(save("trrust.tsv", lines(rows)))
    assert (dict(sets), sets.negative) == (SETS, DOWN)
    assert "Left out 1 set member" in sets.preparation[0]


def test_reactomes_own_file(save):
    rows = [
        (7157 + k, f"R-HSA-{k // 2}", "https://reactome.org/x", f"Step {k // 2}", "TAS", "Homo sapiens")
        for k in range(4)
    ]
    sets = gs.read_gene_sets(save("NCBI2Reactome.txt", lines(rows)))
    assert dict(sets) == {"R-HSA-0": ("7157", "7158"), "R-HSA-1": ("7159", "7160")}
    assert sets.descriptions["R-HSA-1"] == "Step 1"


@pytest.mark.parametrize("order", [1, -1])
def test_keggs_links_match_entrez_ids(order, save):
    path = save("links", lines((f"hsa:{gene}", "path:hsa04110")[::order] for gene in (7157, 22)))
    assert matched(path, ["7157", "22", "5"])[0] == {"path:hsa04110": {"7157", "22"}}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.grp", "one\n> Genes up, by day\nDbp\nPer1\nNr1d1"),
        ("one.grp", "# a remark\nDbp\nPer1\n\nNr1d1\n"),
        ("a.tsv", "STANDARD_NAME\tone\nPMID\t\nDESCRIPTION_BRIEF\tUp, by day\nGENE_SYMBOLS\tDbp,Per1,,Nr1d1\n"),
    ],
)
def test_files_of_one_set(name, text, save):
    assert dict(gs.read_gene_sets(save(name, text))) == {"one": SETS["one"]}


def test_a_matrix_with_gaps_is_read_and_a_full_one_refused(read):
    matrix = pd.Series(0.5 * SIGNS, [GENES, NAMES]).unstack().rename_axis("gene")
    for table, negative in [
        (matrix, DOWN),
        (matrix.fillna(0), DOWN),
        (matrix.notna(), {}),
        (matrix.T.rename_axis("id"), DOWN),
    ]:
        sets = read(**table.reset_index())
        assert {name: set(genes) for name, genes in sets.items()} == {name: set(SETS[name]) for name in SETS}
        assert sets.negative == negative
    with pytest.raises(gs.InputError, match="does not say which genes are members"):
        read(**matrix.fillna(0.1).reset_index())


@pytest.mark.parametrize(
    "rows",
    [
        [("Interferon", "Hypoxia", "Other"), *((f"A{k}", f"B{k}", f"C{k}") for k in range(5))],
        [(f"A{k}", "P1", "https://example.org", "a name") for k in range(3)],
        [(f"A{k}", "P1", "0.25", "IEA", "IDA") for k in range(3)],
    ],
)
def test_other_tables_are_not_taken_for_gmt(rows, save):
    with pytest.raises(gs.InputError, match="unclear which"):
        gs.read_gene_sets(save("sets.txt", lines(rows)))


def test_an_id_map_tells_that_a_gmt_file_has_no_descriptions(tmp_path):
    symbols, ids = ["HIF1A", "VEGFA", "ALDOA", "PGK1"], [f"ENSG0000000000{number}" for number in range(4)]
    (path := tmp_path / "one.gmt").write_text("\t".join(["hypoxia", "Gapdhs", *symbols[1:]]) + "\n")
    study = gs.Study(pd.DataFrame(np.eye(4), ids), pd.DataFrame({"time": range(4)}))
    id_map = pd.DataFrame({"id": ids, "symbol": ["Gapdhs", *symbols[1:]]})
    assert gs.read_gene_sets(path).may_lack_descriptions
    assert set(gs.match_ids(path, study, id_map=id_map)["hypoxia"]) == set(ids)


def test_a_regulator_that_describes_its_targets_is_not_one_of_them(tmp_path):
    (path := tmp_path / "targets.gmt").write_text("ESR1_targets\tESR1\tTFF1\tGREB1\nMYC1_targets\tMYC1\tESR1\tODC1\n")
    assert gs.read_gene_sets(path)["ESR1_targets"] == ("TFF1", "GREB1")


@pytest.mark.parametrize(
    "extra",
    [
        {"Orientation": [*"+-+"] * 3},
        {"target": ["yes", "no", "yes"] * 3},
        {"gene_biotype": ["protein_coding"] * 9},
    ],
)
def test_columns_that_describe_the_genes_change_nothing(extra):
    sets = gs.read_gene_sets(pd.DataFrame({"term": NAMES, **extra, "ensembl_gene_id": GENES}))
    assert (dict(sets), sets.negative) == (SETS, {})


def test_a_space_that_does_not_break_is_a_space():
    table = pd.DataFrame({"term": ["clock genes", "clock\xa0genes", "clock genes"], "gene": SETS["one"]})
    assert dict(gs.read_gene_sets(table)) == {"clock genes": SETS["one"]}
