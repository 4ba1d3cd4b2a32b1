"""The subcommands that start from each gene's own model."""

from pathlib import Path
from typing import Annotated, Literal

import gsmixed as gs
from gsmixed.cli.session import working
from gsmixed.cli.shared import Inputs, Outputs, StudyInputs, check_contrasts, option, with_groups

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
    outputs.check(inputs)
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
    robust: Annotated[
        bool | None,
        option("Let independent samples differ in variance. By default, the data decide.", "--robust/--no-robust"),
    ] = None,
    adjust: Adjust = "bh",
) -> None:
    """Which genes change? A moderated test of each."""
    outputs.check(inputs, shares_out, contrasts_out)
    check_contrasts(compare, by, contrasts_out)
    with working():
        result = gs.gene_tests(
            inputs.study(), inputs.formula, test=inputs.test, adjust=adjust, fold_change=fold_change, robust=robust
        )
    outputs.deliver(
        result,
        (shares_out, lambda: result.variance_shares),
        (contrasts_out, lambda: result.contrasts(compare or (), by or ())),
    )
