"""Runs lme4 + lmerTest on gene sets. Needs R with lmerTest (Debian's r-cran-lmertest)."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

import gsmixed as gs


def with_standard_time(study: gs.Study) -> gs.Study:
    """On raw hours, lme4's optimiser is slow and can stop far short of the optimum."""
    if "time" not in study.samples:
        return study
    time = study.samples["time"]
    return gs.Study(study.expression, study.samples.assign(time=(time - time.mean()) / time.std()))


def lme4_loop(
    study: gs.Study,
    sets: Mapping[str, Sequence[str]],
    formula: str,
    gene_covariance: str | None,
    tight: bool = False,
) -> pd.DataFrame:
    """One row a set. `formula` is written in full, and `sets` hold measured genes only."""
    scaled = study.expression.div(study.expression.std(axis=1), axis=0)
    membership = pd.concat(
        pd.DataFrame({"set": number, "row": scaled.index.get_indexer(genes) + 1})
        for number, genes in enumerate(sets.values())
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        scaled.reset_index(drop=True).to_csv(folder / "expression.tsv", sep="\t", index_label="row")
        study.samples.to_csv(folder / "samples.tsv", sep="\t", index_label="sample")
        membership.to_csv(folder / "sets.tsv", sep="\t", index=False)
        script = Path(__file__).with_name("lme4_loop.R")
        options = [gene_covariance or "none", "tight" if tight else "default"]
        subprocess.run(["Rscript", script, folder, formula, *options], check=True)
        table = pd.read_csv(folder / "lme4.tsv", sep="\t", index_col="set").sort_index()
    return table.set_axis(pd.Index(list(sets), name="set"))
