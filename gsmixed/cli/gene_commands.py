"""The subcommands that start from each gene's own model."""

from pathlib import Path
from typing import Annotated, Literal

import gsmixed as gs
from gsmixed.cli.session import working
from gsmixed.cli.shared import Inputs, Outputs, StudyInputs, check_contrasts, option, with_groups
from gsmixed.output import write_tsv

Adjust = Annotated[Literal["bh", "by", "holm"], option("Adjustment for the number of tests.")]


@with_groups
def competitive(
    inputs: Inputs,
    outputs: Outputs,
    effect: Annotated[
        Literal["direction", "size"], option("Compare the set's mean effect, or the size of its genes' effects.")
    ] = "direction",
    adjust: Adjust = "bh",
) -> None:
    """Does a set respond more than other genes?"""
    outputs.check(inputs.files)
    with working():
        result = gs.competitive(**inputs.arguments(), effect=effect, adjust=adjust)
    outputs.deliver(result)


@with_groups
def genes(
    inputs: StudyInputs,
    outputs: Outputs,
    shares_out: Annotated[Path | None, option("Save each gene's shares of variance here, as TSV.")] = None,
    contrasts_out: Annotated[Path | None, option("Save the contrasts of --compare here, as TSV.")] = None,
    compare: Annotated[list[str] | None, option("Compare this column's values with its first.")] = None,
    by: Annotated[list[str] | None, option("Do so at each value of this column.")] = None,
    fold_change: Annotated[float, option("Test for an effect beyond this ratio, such as 1.5.")] = 1.0,
    robust: Annotated[bool, option("Let independent samples differ in variance.", "--robust")] = False,
    adjust: Adjust = "bh",
) -> None:
    """Which genes change? A moderated test of each."""
    outputs.check(inputs.files, shares_out, contrasts_out)
    check_contrasts(compare, by, contrasts_out)
    with working():
        result = gs.gene_tests(
            inputs.study(), inputs.formula, test=inputs.test, adjust=adjust, fold_change=fold_change, robust=robust
        )
    outputs.deliver(result)
    if shares_out:
        write_tsv(result.variance_shares, shares_out)
    if compare and contrasts_out:
        write_tsv(result.contrasts(compare, by or ()), contrasts_out)
