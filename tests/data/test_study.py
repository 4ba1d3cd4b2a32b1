import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gsmixed as gs

EXPRESSION = pd.DataFrame(
    [[1.5, 2.25, 4.5, 3.5], [5.5, 3.25, 1.5, 2.5], [2.5, 7.5, 1.25, 0.5]], ["NA", "007", "TP53"], [*"abcd"]
)
SAMPLES = pd.DataFrame({"group": [*"xxyy"], "time": [0, 6, 0, 6]}, [*"abcd"])
CLEAN = EXPRESSION.to_csv(sep="\t", index_label="gene")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\t", ","),
        CLEAN.replace("\t", ";").replace(".", ","),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "My experiment\n\n" + CLEAN.replace("TP53", "\t\t\t\t\nTP53"),
        EXPRESSION.T.to_csv(),
        EXPRESSION.assign(gene=EXPRESSION.index).to_csv(index=False),
        EXPRESSION.assign(notes=None).to_csv(),
        "".join(f"\t{line}\n" for line in CLEAN.splitlines()),
        EXPRESSION.reset_index().to_csv(),
        CLEAN.removeprefix("gene\t"),
        CLEAN.replace("\t", " \t "),
        EXPRESSION.assign(description="a gene")[["description", *"abcd"]].to_csv(),
    ],
)
def test_the_usual_ways_of_saving_read_alike(text, tmp_path):
    (tmp_path / "expression.txt").write_bytes(text.encode())
    SAMPLES[::-1].rename(str.upper).to_csv(tmp_path / "samples.csv", index_label="sample")
    study = gs.Study(tmp_path / "expression.txt", tmp_path / "samples.csv")
    pd.testing.assert_frame_equal(study.expression, EXPRESSION, check_names=False)
    pd.testing.assert_frame_equal(study.samples, SAMPLES, check_names=False)


@pytest.mark.parametrize(
    ("expression", "samples", "message"),
    [
        (EXPRESSION, SAMPLES.rename({"d": "e"}), "expression table: 'd'. Only in the sample table: 'e'"),
        (EXPRESSION, SAMPLES.rename({"d": "a"}), "repeated names: 'a'"),
        (EXPRESSION.rename(columns={"d": "a"}), SAMPLES, "repeated names: 'a'"),
        (EXPRESSION.rename({"NA": "TP53"}), SAMPLES, "repeated genes: 'TP53'"),
        (EXPRESSION.replace(7.5, -np.inf), SAMPLES, "infinite.*'TP53' in sample 'b'"),
        (EXPRESSION.assign(b=np.nan), SAMPLES, "missing for sample 'b'"),
        (EXPRESSION.assign(b=[1.5, 2.5, "high"]), SAMPLES, "not a number: 'high'"),
        (EXPRESSION.set_axis(["1-Mar", "1-Mar", "A"]), SAMPLES, "look like dates"),
        ("nowhere.tsv", SAMPLES, "Cannot read nowhere.tsv"),
    ],
)
def test_bad_input_names_its_cause(expression, samples, message):
    with pytest.raises(gs.InputError, match=message):
        gs.Study(expression, samples)


def test_probes_become_their_genes_median():
    genes = gs.collapse_probes(EXPRESSION, {"NA": "A", "007": "A", "TP53": "A"})
    assert genes.loc["A"].tolist() == [2.5, 3.25, 1.5, 2.5]


def test_each_group_is_standardized_to_its_own_baseline():
    study = gs.Study(EXPRESSION, SAMPLES).standardize_to_baseline("group")
    assert_allclose(study.expression.loc["NA"], [0, 2**0.5, 0, -(2**0.5)])
    with pytest.raises(gs.InputError, match="own baseline"):
        gs.mixed_model(study, {"all": EXPRESSION.index}, "~ time + group", min_size=3)
