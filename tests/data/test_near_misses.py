"""Inputs that resemble another kind."""

import numpy as np
import pandas as pd
import pytest

import gsmixed as gs


def times(labels):
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 3)))
    return gs.Study(values, pd.DataFrame({"time": labels})).samples["time"].tolist()


@pytest.mark.parametrize("kind", [int, str])
def test_dates_without_dashes_count_in_days(kind):
    assert times(list(map(kind, [20240130, 20240131, 20240202]))) == [0, 1, 3]


def test_a_comma_in_a_time_is_asked_about_unless_it_is_plainly_decimal():
    assert times(["0", "0,5", "1,25"]) == [0, 0.5, 1.25]
    with pytest.raises(gs.InputError, match="decimals or thousands"):
        times(["500", "1,000", "2,000"])


def test_a_table_of_results_is_not_a_gmt_file(tmp_path):
    (path := tmp_path / "sets.tsv").write_text("ID\tDescription\tRatio\tgeneID\nGO:1\ta\t3/9\tA;B\nGO:2\tb\t2/9\tC;D\n")
    with pytest.raises(gs.InputError, match="unclear which"):
        gs.read_gene_sets(path)
