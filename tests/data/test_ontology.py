import pandas as pd
import pytest

import gsmixed as gs

OBO = """format-version: 1.2

[Term]
id: GO:1
name: top
namespace: biological_process

[Term]
id: GO:2
name: middle
namespace: biological_process
alt_id: GO:9
is_a: GO:1 ! top

[Term]
id: GO:3
name: leaf
namespace: biological_process
relationship: part_of GO:2
relationship: regulates GO:4

[Term]
id: GO:4
name: elsewhere
namespace: cellular_component
"""
ANNOTATIONS = [("A", "", "GO:1"), ("B", "enables", "GO:9"), ("C", "", "GO:3"), ("D", "NOT|enables", "GO:3")]
EXPECTED = {"GO:1": ("A", "B", "C"), "GO:2": ("B", "C"), "GO:3": ("C",)}


@pytest.fixture
def ontology(tmp_path):
    (tmp_path / "go.obo").write_text(OBO)
    return gs.read_ontology(tmp_path / "go.obo")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.gaf", "!gaf-version: 2.2\n" + "".join(f"DB\tid\t{g}\t{q}\t{t}\tref\tIEA\n" for g, q, t in ANNOTATIONS)),
        ("a.csv", "Gene,Qualifier,GO\n" + "".join(",".join(row) + "\n" for row in ANNOTATIONS)),
        ("bare.tsv", "".join(f"{term}\t{gene}\n" for gene, _, term in ANNOTATIONS[:3])),
    ],
)
def test_annotations_propagate_without_those_marked_not(ontology, name, text, tmp_path):
    (tmp_path / name).write_text(text)
    sets = ontology.gene_sets(tmp_path / name)
    assert dict(sets) == EXPECTED
    assert sets.descriptions["GO:2"] == "middle"


def test_pruning_drops_a_term_whose_parent_is_within_the_limits(ontology):
    study = gs.Study(pd.DataFrame([[0.5, 1.5]] * 3, [*"ABC"]), pd.DataFrame({"time": [0, 1]}))
    assert list(ontology.prune(EXPECTED, study, 1, 2)) == ["GO:2"]


def test_a_cycle_is_named():
    with pytest.raises(gs.InputError, match="cycle: a > c > b > a"):
        gs.Ontology({"a": ["b"], "b": ["c"], "c": ["a"]})
