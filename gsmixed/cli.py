"""The `gsmixed` command. Heavy libraries are imported inside the commands, so that help is instant."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import gsmixed as gs
from gsmixed.errors import InputError

if TYPE_CHECKING:
    from gsmixed.methods.result import SetResult

app = typer.Typer(
    help="Which gene sets change over a time course, and which genes drive them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Expression = Annotated[Path, typer.Option(help="TSV or CSV of log expression: one row a gene, one column a sample.")]
Samples = Annotated[Path, typer.Option(help="TSV or CSV: one row a sample, with its name, time, group and so on.")]
GeneSets = Annotated[Path, typer.Option(help="GMT file, or a table with 'source' and 'target' columns.")]
Formula = Annotated[str, typer.Option(help="In the sample table's columns, such as '~ time' or '~ group * time'.")]
Test = Annotated[str | None, typer.Option(help="Terms to test, joined by '+'. By default, the last.")]
Out = Annotated[Path | None, typer.Option(help="Save the whole table here, as TSV.")]
Subject = Annotated[str | None, typer.Option(help="Column of subject ids, if any subject gave several samples.")]
Time = Annotated[str | None, typer.Option(help="The time column, if its name does not say so.")]
Probes = Annotated[Path | None, typer.Option(help="Table of probe and gene: a gene becomes its probes' median.")]
MergeGenes = Annotated[bool, typer.Option("--merge-genes", help="Merge rows that have the same name, by median.")]
MinSize = Annotated[int, typer.Option(help="Skip sets with fewer measured genes.")]
MaxSize = Annotated[int, typer.Option(help="Skip sets with more measured genes.")]
Top = Annotated[int, typer.Option(min=0, help="How many sets to print.")]


@app.command()
def mixed(
    expression: Expression,
    samples: Samples,
    gene_sets: GeneSets,
    formula: Formula,
    out: Out = None,
    test: Test = None,
    subject: Subject = None,
    time: Time = None,
    probes: Probes = None,
    merge_genes: MergeGenes = False,
    baseline: Annotated[bool, typer.Option("--baseline", help="Standardize each gene to its first time.")] = False,
    baseline_within: Annotated[str | None, typer.Option(help="The same, within each level of this column.")] = None,
    gene_covariance: Annotated[
        Literal["eigen", "studentized", "none"], typer.Option(help="Term for correlated genes.")
    ] = "eigen",
    scale: Annotated[bool, typer.Option(help="Divide each gene by its standard deviation.")] = True,
    df: Annotated[
        Literal["capped", "satterthwaite", "containment"], typer.Option(help="Rule for the degrees of freedom.")
    ] = "capped",
    adjust: Annotated[Literal["bh", "by", "holm"], typer.Option(help="Adjustment for the number of sets.")] = "bh",
    min_size: MinSize = 5,
    max_size: MaxSize = 500,
    top: Top = 10,
) -> None:
    """Test whether each gene set's mean trajectory changes, with a mixed model."""
    _check_output(out, [expression, samples, gene_sets, probes])
    study = _read_study(expression, samples, subject, time, probes, merge_genes)
    if baseline or baseline_within:
        study = study.standardize_to_baseline(baseline_within)
    _cache_compilations()
    result = gs.mixed_model(
        study,
        gene_sets,
        formula,
        test=test,
        gene_covariance=None if gene_covariance == "none" else gene_covariance,
        scale=scale,
        df=df,
        adjust=adjust,
        min_size=min_size,
        max_size=max_size,
    )
    _deliver(result, out, top)


@app.command()
def demo(out: Out = None, top: Top = 10) -> None:
    """Find the processes that change in blood after infection with influenza."""
    _check_output(out, [])
    _cache_compilations()
    study, gene_sets = gs.datasets.flu(independent=True)
    study = study.subset(study.samples["group"] == "sx")
    typer.echo("Blood of 9 people who fell ill with influenza, each sampled once within 108 hours (GSE30550).")
    typer.echo("The estimate is a set's mean change per hour, in standard deviations.\n")
    _deliver(gs.mixed_model(study, gene_sets, "~ time"), out, top)


def _read_study(
    expression: Path, samples: Path, subject: str | None, time: str | None, probes: Path | None, merge_genes: bool
) -> "gs.Study":
    values = gs.collapse_probes(expression, probes) if probes or merge_genes else expression
    return gs.Study(values, samples, time=time, subject=subject)


def _check_output(out: Path | None, inputs: list[Path | None]) -> None:
    """Before the work, so that none of it is lost."""
    if out is None:
        return
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"Cannot write {out}: give the name of a file, in a folder that exists.")
    if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is one of the inputs. Choose another name for the output.")


def _deliver(result: "SetResult", out: Path | None, top: int) -> None:
    from gsmixed.terminal import print_result

    if out is not None:
        result.to_tsv(out)
    print_result(result, top)
    typer.echo("Add --out FILE to save the whole table." if out is None else f"Saved the whole table to {out}.")


def _cache_compilations() -> None:
    """The cache holds machine code, so it lives in a folder that only this user can write."""
    import jax
    from platformdirs import user_cache_path

    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    folder = user_cache_path("gsmixed")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError:
        return  # without a cache, each run compiles
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def main() -> None:
    try:
        app()
    except InputError as error:
        sys.exit(f"gsmixed: {error}")
