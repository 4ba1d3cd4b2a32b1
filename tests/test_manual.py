"""Runs the code in the README, the docs and the notebooks, and the package as users install it."""

import os
import re
import subprocess
import sys
from itertools import chain
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from examples import cells, independent, some_sets
from matplotlib import pyplot
from nbclient import NotebookClient
from null_designs import layout

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S))
}


def write_counts():
    """Four donors' cells, stimulated or not, after one shared baseline."""
    design = layout(donor=["D1", "D2", "D3", "D4"], group=["control", "stimulated"], time=[0, 6, 24])
    design = design.query("group == 'control' or time > 0").rename(index="s{}".format)
    genes, rng = sorted(set().union(*some_sets(40).values())), np.random.default_rng(0)
    means = rng.lognormal(5, 1, (len(genes), 1)) * rng.gamma(20, 1 / 20, (len(genes), len(design)))
    pd.DataFrame(rng.poisson(means), genes, design.index).to_csv("counts.tsv", sep="\t")
    design.to_csv("design.tsv", sep="\t")


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    independent().expression.to_csv("expression.tsv", sep="\t")
    independent().samples.to_csv("samples.tsv", sep="\t")
    Path("sets.gmt").write_text("".join("\t".join([name, "", *genes]) + "\n" for name, genes in some_sets(9).items()))
    if "cells.h5ad" in "".join(PAGES[page]):
        named = cells().copy()
        named.var_names = list(dict.fromkeys([*chain(*some_sets(9).values()), *independent().expression.index]))[:200]
        named.write_h5ad("cells.h5ad")
    write_counts()
    namespace = {}
    for block in PAGES[page]:
        exec(block, namespace)
    pyplot.close("all")
    assert "gs" in namespace or "engine" in namespace


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs(path, tmp_path, monkeypatch):
    monkeypatch.setenv("QUICK", "1")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    notebook = NotebookClient(nbformat.read(path, 4), resources={"metadata": {"path": tmp_path}}).execute()
    assert any(cell.get("outputs") for cell in notebook.cells)


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    subprocess.run([sys.executable, "-m", "zipfile", "-e", *tmp_path.glob("*.whl"), tmp_path], check=True)
    assert (tmp_path / "gsmixed" / "py.typed").exists()
    # The working folder comes first on Python's path, so this is the wheel's copy.
    command = [sys.executable, "-m", "gsmixed", "demo", "--independent"]
    output = subprocess.check_output(
        command, cwd=tmp_path, env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)}, text=True
    )
    assert output.count("GO:") == 10
    assert (tmp_path / "gsmixed-demo.html").exists()
