import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from examples import counts, independent, some_sets
from numpy.testing import assert_allclose
from shown import liver

import gsmixed as gs
from gsmixed.cli.shared import Outputs

SETS = some_sets(8) | {"=SUM(A1) [bold]x": next(iter(some_sets(9).values()))}
EXTRAS = ["--genes-out", "genes.tsv", "--compare", "time", "--contrasts-out", "contrasts.tsv"]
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
    assert run(folder, "mixed", *FILES, "--formula", "~ time", "--out", "cached.tsv", *EXTRAS).returncode == 0
    assert (folder / "cached.tsv").read_text() == (folder / "out.tsv").read_text()
    assert len(pd.read_csv(folder / "genes.tsv", sep="\t")) == sum(map(len, SETS.values()))
    assert pd.read_csv(folder / "contrasts.tsv", sep="\t")["lower"].notna().all()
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
    assert "interferon" in finished.stdout
    assert "rise in symptomatic relative to asymptomatic" in (folder / "gsmixed-demo.html").read_text()


def test_the_reports_options_reach_it_and_the_summary(folder):
    options = ["--report", "page.html", "--title", "My study", "--time-unit", "weeks", "--alpha", "0.2"]
    finished = run(folder, "fisher", *FILES, "--formula", "~ time", *options)
    assert "adjusted p of 0.2 or less" in finished.stdout
    page = (folder / "page.html").read_text()
    assert all(text in page for text in ("<h1>My study</h1>", "Time (weeks)", "adjusted p of 0.2 or less"))


def test_help_imports_no_heavy_library(folder):
    finished = run(folder, "--help", python=["-X", "importtime"])
    assert "mixed" in finished.stdout
    assert not {"jax", "pandas", "matplotlib"} & {line.split("|")[-1].strip() for line in finished.stderr.splitlines()}


@pytest.mark.parametrize("command", ["ancova", "fisher"])
def test_counts_with_an_ontology_and_other_ids(command, tmp_path):
    counts().to_csv(tmp_path / "counts.csv")
    pd.DataFrame({"group": [*"aaaaabbbbb"]}, counts().columns).to_csv(tmp_path / "samples.csv")
    (tmp_path / "go.obo").write_text("[Term]\nid: GO:1\nname: responders\n\n[Term]\nid: GO:2\nname: others\n")
    (tmp_path / "genes.tsv").write_text("".join(f"G{gene}\tGO:{1 + (gene >= 40)}\n" for gene in range(80)))
    files = [
        "--expression",
        "counts.csv",
        "--samples",
        "samples.csv",
        "--ontology",
        "go.obo",
        "--annotations",
        "genes.tsv",
    ]
    options = [command, *files, "--formula", "~ group", "--out", "out.tsv"]
    assert "--counts" in run(tmp_path, *options).stderr
    assert "--fold-case" in run(tmp_path, *options, "--counts").stderr
    assert run(tmp_path, *options, "--counts", "--fold-case").returncode == 0
    best = pd.read_csv(tmp_path / "out.tsv", sep="\t").iloc[0]
    assert (best["description"], best["pvalue"] < 0.01) == ("responders", True)


@pytest.mark.parametrize("delay", [0.4, 3])
def test_ctrl_c_ends_with_one_line_and_no_output(folder, delay):
    command = [sys.executable, "-m", "gsmixed", "ancova", *FILES, "--formula", "~ time", "--permutations", "100000000"]
    with subprocess.Popen([*command, "--out", "never.tsv"], cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        time.sleep(delay)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].strip() == "gsmixed: Interrupted."
    assert process.returncode == 130
    assert not list(folder.glob("*never*"))


def test_genes_and_competitive_save_the_apis_tables(folder):
    more = ["--shares-out", "shares.tsv", *EXTRAS[2:], "--report", "genes.html", "--fold-change", "1.1"]
    commands = {"genes": [*FILES[:4], *more], "competitive": [*FILES, "--effect", "size"]}
    results = {
        "genes": gs.gene_tests(independent(), "~ time", fold_change=1.1),
        "competitive": gs.competitive(independent(), SETS, "~ time", effect="size"),
    }
    for name, arguments in commands.items():
        finished = run(folder, name, *arguments, "--formula", "~ time", "--out", "table.tsv")
        assert (finished.returncode, finished.stderr) == (0, "")
        assert_allclose(pd.read_csv(folder / "table.tsv", sep="\t")["pvalue"], results[name].table["pvalue"], rtol=1e-6)
    assert_allclose(pd.read_csv(folder / "shares.tsv", sep="\t", index_col=0).sum(axis=1), 1)
    assert "Which genes" in (folder / "genes.html").read_text()


def test_rhythms_are_saved_and_need_a_rhythm(tmp_path):
    liver().expression.to_csv(tmp_path / "expression.csv")
    liver().samples.to_csv(tmp_path / "samples.csv")
    command = ["genes", *FILES[:4], "--out", "out.tsv", "--rhythms-out", "rhythms.tsv", "--formula"]
    assert "needs a rhythm in the formula" in run(tmp_path, *command, "~ time").stderr
    assert not (tmp_path / "out.tsv").exists()
    assert run(tmp_path, *command, "~ group * rhythm(time)").returncode == 0
    saved = pd.read_csv(tmp_path / "rhythms.tsv", sep="\t", index_col=["gene", "group"])
    assert_allclose(saved, gs.gene_tests(liver(), "~ group * rhythm(time)").rhythms(), rtol=1e-6, atol=1e-12)


def test_a_report_that_fails_loses_no_table(tmp_path):
    result = gs.gene_tests(liver(), "~ group")
    outputs = Outputs(out=tmp_path / "out.tsv", report=tmp_path / "gone" / "report.html")
    with pytest.raises(gs.InputError, match="Cannot write"):
        outputs.deliver(result, (tmp_path / "shares.tsv", lambda: result.variance_shares))
    assert {path.name for path in tmp_path.iterdir()} == {"out.tsv", "shares.tsv"}
