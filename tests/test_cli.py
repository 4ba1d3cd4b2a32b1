import os
import subprocess
import sys

import pandas as pd
import pytest
from examples import independent, some_sets
from numpy.testing import assert_allclose

import gsmixed as gs

SETS = some_sets(8) | {"=SUM(A1) [bold]x": next(iter(some_sets(9).values()))}
FILES = ["--expression", "expression.csv", "--samples", "samples.csv", "--gene-sets", "sets.gmt"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli")
    independent().expression.to_csv(path / "expression.csv")
    independent().samples.to_csv(path / "samples.csv")
    (path / "sets.gmt").write_text("".join("\t".join([name, "", *genes]) + "\n" for name, genes in SETS.items()))
    return path


def run(folder, *arguments, python=()):
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    command = [sys.executable, *python, "-m", "gsmixed", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_mixed_saves_the_apis_table_and_keeps_names_as_text(folder):
    finished = run(folder, "mixed", *FILES, "--formula", "~ time", "--out", "out.tsv")
    assert (finished.returncode, finished.stderr) == (0, "")
    assert "=SUM(A1) [bold]x" in finished.stdout
    saved = pd.read_csv(folder / "out.tsv", sep="\t", index_col=0)
    assert "'=SUM(A1) [bold]x" in saved.index
    assert_allclose(saved["pvalue"], gs.mixed_model(independent(), SETS, "~ time").table["pvalue"], rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--formula", "~ tme"], "no column 'tme'"), (["--formula", "~ time", "--out", "samples.csv"], "of the inputs")],
)
def test_an_error_is_one_line_and_loses_nothing(folder, arguments, message):
    before = (folder / "samples.csv").read_bytes()
    finished = run(folder, "mixed", *FILES, *arguments)
    assert finished.returncode == 1
    assert message in finished.stderr
    assert finished.stderr.count("\n") == 1
    assert (folder / "samples.csv").read_bytes() == before


def test_the_demo_prints_top_sets(folder):
    finished = run(folder, "demo")
    assert finished.returncode == 0
    assert finished.stdout.count("GO:") == 10


def test_help_imports_no_heavy_library(folder):
    finished = run(folder, "--help", python=["-X", "importtime"])
    assert "mixed" in finished.stdout
    assert not {"jax", "pandas", "matplotlib"} & {line.split("|")[-1].strip() for line in finished.stderr.splitlines()}
