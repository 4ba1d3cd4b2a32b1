"""Runs the R peers: lme4 + lmerTest, limma and GlobalAncova. Each needs R and its own package."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import inputs
import pandas as pd

import gsmixed as gs

Sets = Mapping[str, Sequence[str]]  # of measured genes only


def with_standard_time(study: gs.Study) -> gs.Study:
    """On raw hours, lme4's optimiser is slow and can stop far short of the optimum."""
    if "time" not in study.samples:
        return study
    time = study.samples["time"]
    return inputs.changed(study, samples=study.samples.assign(time=(time - time.mean()) / time.std()))


def lme4_loop(
    study: gs.Study, sets: Sets, formula: str, gene_covariance: str | None, tight: bool = False
) -> pd.DataFrame:
    """One row a set. `formula` is written in full."""
    values, weights = study.expression, study.weights
    if weights is not None:
        weights = weights.div(weights.where(weights > 0).mean(axis=1), axis=0)
    arguments = [formula, gene_covariance or "none", "tight" if tight else "default"]
    return _run("lme4_loop.R", values.div(values.std(axis=1), axis=0), weights, study.samples, sets, arguments)


def set_test(method: str, study: gs.Study, sets: Sets, formula: str, permutations: int = 10_000) -> pd.DataFrame:
    """`method` is "fry", "dearseq", or GlobalAncova's "permutation" or "approx". It tests the formula's last term."""
    arguments = [formula, method, str(permutations), study.subject or ""]
    return _run("set_tests.R", study.expression, study.weights, study.samples, sets, arguments)


def _run(script, expression, weights, samples, sets: Sets, arguments: list[str]) -> pd.DataFrame:
    members = pd.Series(list(sets.values())).explode()
    membership = pd.DataFrame({"set": members.index, "row": expression.index.get_indexer(members) + 1})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, table in (("expression.tsv", expression), ("weights.tsv", weights)):
            if table is not None:
                table.reset_index(drop=True).to_csv(folder / file, sep="\t", index_label="row")
        samples.to_csv(folder / "samples.tsv", sep="\t", index_label="sample")
        membership.to_csv(folder / "sets.tsv", sep="\t", index=False)
        subprocess.run(["Rscript", script, folder, *arguments], check=True, cwd=Path(__file__).parent)
        table = pd.read_csv(folder / "results.tsv", sep="\t", index_col="set").sort_index()
    return table.set_axis(pd.Index(list(sets), name="set"))


def gene_peer(
    method: str,
    study: gs.Study,
    formula: str,
    sets: Sets | None = None,
    bar: str = "",
    counts: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """One of those in gene_peers.R: a row a set or, without `sets`, a gene. `seconds` is the CPU time for all."""
    expression, weights = (study.expression, study.weights) if counts is None else (counts, None)
    sets = sets or {gene: [gene] for gene in expression.index}
    return _run("gene_peers.R", expression, weights, study.samples, sets, [formula, method, study.subject or "", bar])
