import pandas as pd
import pytest
from examples import independent

import gsmixed as gs

SETS = {"cell cycle": ("A", "B"), "007": ("NA", "7157")}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("sets.gmt", "cell cycle\tna\tA\tB\n007\t\tNA\t7157\n"),
        ("sets.gmt", "cell cycle\t\tA\tB\t\t\r\r007\t\tNA\t7157\r"),
        ("enrichr.txt", "cell cycle\t\tA,1.0\tB,1.0\t\n007\t\tNA,1.0\t7157,1.0\t\n"),
        ("long.csv", "Source;Target\ncell cycle;A\ncell cycle;B\n007;NA\n007;7157\n"),
    ],
)
def test_files_read_alike(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert dict(gs.read_gene_sets(tmp_path / name)) == SETS


def test_a_long_table_and_numeric_ids_are_read_as_text():
    assert dict(gs.read_gene_sets(pd.DataFrame({"source": [1, 1], "target": [7157, 2]}))) == {"1": ("7157", "2")}


def test_a_repeated_set_name_is_refused(tmp_path):
    (tmp_path / "sets.gmt").write_text("one\t\tA\none\t\tB\n")
    with pytest.raises(gs.InputError, match="'one' is empty or repeated"):
        gs.read_gene_sets(tmp_path / "sets.gmt")


def test_sets_that_match_nothing_show_ids_from_both_sides():
    first = independent().expression.index[0]
    with pytest.raises(gs.InputError, match=f"list 'ENSG1'; the study has '{first}'"):
        gs.mixed_model(independent(), {"set": ["ENSG1"]}, "~ time")
    with pytest.raises(gs.InputError, match="letter case"):
        gs.mixed_model(independent(), {"set": ["Stat1"]}, "~ time")
