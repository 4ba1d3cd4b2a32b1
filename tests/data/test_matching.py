"""Collections as their makers write them, and the ids that join them to a study."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gsmixed as gs

SETS = {"one": ("Dbp", "Per1"), "two": ("Per1", "Cry2")}
PAIRS = [(name, gene) for name, genes in SETS.items() for gene in genes]
ENSEMBL = {"Dbp": "ENSMUSG00000000001", "Per1": "ENSMUSG00000000002", "Cry2": "ENSMUSG00000000003"}
TERMS = gs.Ontology({"GO:1": [], "GO:2": []})


def study_of(genes, values=None):
    values = np.random.default_rng(0).normal(8, 1, (len(genes), 8)) if values is None else values
    return gs.Study(pd.DataFrame(values, list(genes)), pd.DataFrame({"time": range(8)}))


def members(sets, study):
    result = gs.fisher(study, sets, "~ time", min_size=1)
    return {name: sorted(result.genes(name).index) for name in result.table.index}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.gmt", "one\tDbp\tPer1\ntwo\tPer1\tCry2\n"),
        ("a.txt", "".join(f"{name}\t{gene}\n" for name, gene in PAIRS)),
        ("a.csv", pd.DataFrame(PAIRS, [2, 5, 6, 9], ["term", "gene"]).to_csv()),
        ("a.csv", "Term,Overlap,Genes\none,2/9,Dbp;Per1\ntwo,2/7,Per1;Cry2\n"),
        ("a.tsv", "gene_symbol\tgs_id\tgs_name\n" + "".join(f"{gene}\tM{name}\t{name}\n" for name, gene in PAIRS)),
        ("a.json", json.dumps({name: {"pmid": "1", "geneSymbols": genes} for name, genes in SETS.items()})),
        ("a", json.dumps(SETS, indent=1)),
    ],
)
def test_collections_read_alike(name, text, save):
    assert dict(gs.read_gene_sets(save(name, text))) == SETS


def test_the_studys_ids_pick_a_collections_column(save):
    table = pd.DataFrame(PAIRS, columns=["gs_name", "gene_symbol"])
    table["ensembl_gene"] = table["gene_symbol"].map(ENSEMBL)
    assert members(table, study_of(ENSEMBL.values()))["one"] == [ENSEMBL["Dbp"], ENSEMBL["Per1"]]
    gaf = "".join(
        f"DB\tS{k}\t{symbol}\t\tGO:1\tref\tIDA\t\tP\ta name\tY{k}|old\tgene\n"
        for k, symbol in enumerate(["a", "S1", "c"])
    )
    sets = TERMS.gene_sets(save("associations", gaf))
    assert sets["GO:1"] == ("S1", "a", "c")
    for ids in (["S0", "S1", "S2"], ["Y0", "Y1", "Y2"]):
        assert members(sets, study_of(ids)) == {"GO:1": ids}


def test_gene2go_and_several_terms_a_row(save):
    rows = [
        "#tax_id\tGeneID\tGO_ID\tQualifier",
        "9606\t1\tGO:1\tenables",
        "9606\t2\tGO:1\tNOT enables",
        "10090\t3\tGO:1\t-",
    ]
    path = save("gene2go", "\n".join(rows))
    assert (TERMS.gene_sets(path)["GO:1"], TERMS.gene_sets(path, taxon=9606)["GO:1"]) == (("1", "3"), ("1",))
    listed = TERMS.gene_sets(save("a.txt", "a\tGO:1;GO:2\nb\tGO:1\nc\tGO:2, GO:1\n"))
    assert dict(listed) == {"GO:1": ("a", "b", "c"), "GO:2": ("a", "c")}


def test_replaced_terms_and_a_default_namespace(save):
    obsolete = "".join(f"\n[Term]\nid: X:{k}\nis_obsolete: true\nreplaced_by: X:{k - 1}\n" for k in (2, 3))
    terms = gs.read_ontology(
        save("a.obo", f"default-namespace: x\n\n[Term]\nid: X:1\nname: a\n{obsolete}"), namespace="x"
    )
    assert dict(terms.gene_sets(pd.DataFrame({"gene": ["a"], "term": ["X:3"]}))) == {"X:1": ("a",)}


def test_row_numbers_in_an_id_map_are_not_ids(save):
    table = pd.DataFrame({"ENSEMBL": ENSEMBL.values(), "ENTREZID": [3, 2, 1]}, [1, 2, 3])
    for id_map in (table, save("a.csv", table.to_csv()), save("b.csv", table.to_csv(index_label="n"))):
        assert gs.match_ids({"set": [1]}, study_of(ENSEMBL.values()), id_map=id_map)["set"] == (ENSEMBL["Cry2"],)


def test_an_id_map_labels_genes_and_its_message_gives_every_step():
    study, lower = study_of([f"{gene}.12_3" for gene in ENSEMBL.values()]), {"set": ["dbp", "per1"]}
    with pytest.raises(gs.InputError, match="--id-map --strip-versions --fold-case"):
        gs.match_ids(lower, study, id_map=ENSEMBL)
    with pytest.raises(gs.InputError, match="--id-map --strip-versions --fold-case"):
        members(gs.match_ids(lower, study, id_map=ENSEMBL, strip_versions=True), study)
    sets = gs.match_ids(SETS, pickle.loads(pickle.dumps(study)), id_map=ENSEMBL, strip_versions=True)
    result = gs.fisher(study, sets, "~ time", min_size=1)
    assert result.gene_labels.tolist() == list(ENSEMBL)
    assert "through an id map, ignoring version numbers: 3 of the sets' 3" in result.summary()


def test_ncbis_gene_info_is_an_id_map():
    links = [f"MGI:MGI:{k}|Ensembl:{gene}" for k, gene in enumerate(ENSEMBL.values())]
    table = pd.DataFrame({"#tax_id": 10090, "GeneID": [11, 12, 13], "Symbol": list(ENSEMBL), "dbXrefs": links})
    sets = gs.match_ids({"set": [12]}, study_of(ENSEMBL.values()), id_map=table)
    assert (sets["set"], sets.labels[ENSEMBL["Per1"]]) == ((ENSEMBL["Per1"],), "Per1")


def test_a_probe_counts_for_each_of_its_genes(save):
    study = study_of(["p1", "p2", "p3", "p4"])
    probes = save("a.tsv", "Title\tGene Symbol\tID\nx y\tA /// B\tp1\nx z\tC;D\tp2\nx\tNA\tp3\nx\tARG5,6\tp4\n")
    merged = gs.collapse_probes(study.expression, probes)
    assert merged.index.tolist() == ["A", "B", "C", "D", "ARG5,6"]
    assert "Left out 1 row with no gene." in gs.Study(merged, study.samples).preparation


def test_a_negative_weight_turns_a_gene_over():
    study = study_of([*"abcd"])
    network = pd.DataFrame({"source": [*"xxxxyy"], "target": [*"abcdcd"], "weight": [1, 2, -1, -0.5, 1, 1]})
    turned = study_of([*"abcd"], study.expression.to_numpy() * [[1], [1], [-1], [-1]])
    options = {"min_size": 2, "method": "analytic", "heterogeneity": True}
    for sets in (network, gs.match_ids(network.assign(target=[*"ABCDCD"]), study, fold_case=True)):
        result = gs.global_ancova(study, sets, "~ time", **options)
        for name, plain, genes in (("x", turned, [*"abcd"]), ("y", study, [*"cd"])):
            expected = gs.global_ancova(plain, {name: genes}, "~ time", **options)
            assert_allclose(result.values(name), expected.values(name), atol=1e-12)
            assert result.row(name)["stat"] == pytest.approx(expected.row(name)["stat"])
