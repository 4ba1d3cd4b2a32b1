"""The subcommands."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import gsmixed as gs
from gsmixed.cli import gene_commands
from gsmixed.cli.session import working
from gsmixed.cli.shared import Inputs, Outputs, check_contrasts, option, with_groups

app = typer.Typer(
    help="Which gene sets change over a time course, and which genes drive them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Scale = Annotated[bool, option("Divide each gene by its standard deviation.")]
Seed = Annotated[int, option("Fixes the permutations.")]
_ADJUST = "Adjustment for the number of sets."


@app.command()
@with_groups
def mixed(
    inputs: Inputs,
    outputs: Outputs,
    genes_out: Annotated[Path | None, option("Save every set's genes and BLUPs here, as TSV.")] = None,
    contrasts_out: Annotated[Path | None, option("Save the contrasts of --compare here, as TSV.")] = None,
    compare: Annotated[list[str] | None, option("Compare this column's values with its first.")] = None,
    by: Annotated[list[str] | None, option("Do so at each value of this column.")] = None,
    gene_covariance: Annotated[Literal["eigen", "studentized", "none"], option("Term for correlated genes.")] = "eigen",
    scale: Scale = True,
    df: Annotated[
        Literal["robust", "capped", "satterthwaite", "containment"], option("The test. 'capped' is 'robust'.")
    ] = "robust",
    exact: Annotated[bool | None, option("Fit weights and missing cells by the exact likelihood.")] = None,
    permutations: Annotated[int, option("Take p-values from this many refits under permutation.")] = 0,
    seed: Seed = 0,
    adjust: Annotated[Literal["bh", "by", "holm", "maxt"], option(_ADJUST)] = "bh",
) -> None:
    """Does a set's mean trajectory change? A mixed model."""
    outputs.check(inputs, genes_out, contrasts_out)
    check_contrasts(compare, by, contrasts_out)
    with working():
        result = gs.mixed_model(
            **inputs.arguments(),
            gene_covariance=None if gene_covariance == "none" else gene_covariance,
            scale=scale,
            df=df,
            exact=exact,
            permutations=permutations,
            seed=seed,
            adjust=adjust,
        )
    outputs.deliver(
        result, (genes_out, result.genes), (contrasts_out, lambda: result.contrasts(compare or (), by or ()))
    )


@app.command()
@with_groups
def ancova(
    inputs: Inputs,
    outputs: Outputs,
    reduced: Annotated[str | None, option("In place of --test, the model under the null hypothesis.")] = None,
    method: Annotated[
        Literal["permutation", "analytic", "hummel", "hummel-permutation"], option("Where p-values come from.")
    ] = "permutation",
    permutations: Annotated[int, option("How many to draw.")] = 10_000,
    strata: Annotated[str | None, option("Permute within the levels of this column.")] = None,
    seed: Seed = 0,
    scale: Scale = False,
    heterogeneity: Annotated[bool, option("Test whether the genes respond differently.", "--heterogeneity")] = False,
    adjust: Annotated[Literal["bh", "by", "holm", "maxt", "focus"], option(_ADJUST)] = "bh",
) -> None:
    """Does any gene of a set change? GlobalANCOVA."""
    outputs.check(inputs)
    with working():
        result = gs.global_ancova(
            **inputs.arguments(),
            reduced=reduced,
            method=method,
            permutations=permutations,
            strata=strata,
            seed=seed,
            scale=scale,
            heterogeneity=heterogeneity,
            adjust=adjust,
        )
    outputs.deliver(result)


@app.command()
@with_groups
def fisher(
    inputs: Inputs,
    outputs: Outputs,
    threshold: Annotated[float, option("Select genes with p below this.")] = 0.05,
    method: Annotated[Literal["correlated", "exact"], option("Allow for correlated genes, or not.")] = "correlated",
    adjust: Annotated[Literal["bh", "by", "holm"], option(_ADJUST)] = "bh",
) -> None:
    """Is a set rich in changed genes? Fisher's exact test."""
    outputs.check(inputs)
    with working():
        result = gs.fisher(**inputs.arguments(), threshold=threshold, method=method, adjust=adjust)
    outputs.deliver(result)


app.command()(gene_commands.competitive)
app.command()(gene_commands.genes)


@app.command()
@with_groups
def demo(
    outputs: Outputs,
    independent: Annotated[
        bool, option("A quicker run: the paper's Model 1, on one array a person.", "--independent")
    ] = False,
) -> None:
    """Analyse a real influenza study, and write a report."""
    outputs.report = outputs.report or Path("gsmixed-demo.html")
    outputs.check(None)
    print("Blood of 17 people, 15 times in the 108 hours after a dose of influenza (GSE30550).")
    question = "over time in those who fell ill" if independent else "differently in those who fell ill"
    print(f"Which processes change {question}?\n", flush=True)
    outputs.title = outputs.title or f"Influenza: which processes change {question}?"
    outputs.time_unit = outputs.time_unit or "hours"
    with working():
        study, gene_sets = gs.datasets.flu(independent=independent)
        if independent:
            study = study.subset(study.samples["group"] == "sx")
        study.samples["group"] = study.samples["group"].map({"sx": "symptomatic", "asx": "asymptomatic"})
        formula = "~ time" if independent else "~ group * ns(time, df=3)"
        result = gs.mixed_model(study, gene_sets, formula, min_size=20, max_size=100)
    outputs.deliver(result)
