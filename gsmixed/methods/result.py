"""What every gene set method returns."""

import os
from collections.abc import Mapping
from typing import Any, get_args

import numpy as np
import pandas as pd

from gsmixed.data.membership import Membership
from gsmixed.data.study import Study
from gsmixed.engine.layout import Floats
from gsmixed.errors import InputError, examples
from gsmixed.methods.multiplicity import adjust_pvalues
from gsmixed.output import write_tsv


def check_option(name: str, value: object, allowed: Any) -> None:
    """`allowed` is a `Literal` type."""
    if value not in get_args(allowed):
        raise InputError(f"{name} cannot be {value!r}. Choose from {', '.join(map(repr, get_args(allowed)))}.")


def set_table(membership: Membership, columns: Mapping[str, Any], adjust: str | Floats) -> pd.DataFrame:
    """One row a set, smallest p first. `padj`, given or by a method's name, follows the column `pvalue`."""
    table: dict[str, Any] = {"size": membership.sizes}
    for name, values in columns.items():
        table[name] = values
        if name == "pvalue":
            table["padj"] = adjust_pvalues(values, adjust) if isinstance(adjust, str) else adjust
    table["description"] = membership.descriptions
    order = np.lexsort((-np.abs(columns["stat"]), columns["pvalue"]))
    return pd.DataFrame(table, membership.names, copy=False).take(order)


class SetResult:
    """`table` has one row a set, and `skipped` each set that was left out, with the reason."""

    def __init__(
        self,
        study: Study,
        membership: Membership,
        table: pd.DataFrame,
        *,
        method: str,
        formula: str,
        test: str,
        settings: Mapping[str, object],
    ) -> None:
        self.method = method
        self.settings = dict(settings)
        self.study = study
        self.table = table
        self.skipped = membership.skipped
        self.constant_genes = study.constant_genes
        self.formula = formula
        self.test = test
        self._membership = membership

    def to_tsv(self, path: str | os.PathLike[str]) -> None:
        """Save `table`, whole or not at all, in a form that a spreadsheet opens safely."""
        write_tsv(self.table, path)

    def summary(self) -> str:
        """What was fitted and tested, and what was left out."""
        failed = self.table["status"][self.table["status"] != "ok"]
        lines = [
            f"{self.method}: {self.formula}",
            f"Settings: {'; '.join(f'{name} = {value}' for name, value in self.settings.items())}.",
            f"Tested {self.test} in {len(self.table):,} sets, with {len(self._membership.genes):,} of "
            f"{len(self.study.expression):,} genes on {len(self.study.samples):,} samples. "
            f"{(self.table['padj'] < 0.05).sum():,} have an adjusted p below 0.05.",
            *(f"Skipped {count:,} with {reason}." for reason, count in self.skipped["reason"].value_counts().items()),
            *(f"No result for {count:,}: {reason}." for reason, count in failed.value_counts().items()),
        ]
        if len(self.constant_genes):
            lines.append(f"Left out constant genes: {examples(self.constant_genes)}.")
        return "\n".join(lines)

    def __repr__(self) -> str:
        top = self.table[["size", "stat", "df", "pvalue", "padj", "description"]].head(10)
        return f"{self.summary()}\n\n{top.to_string(float_format='{:.3g}'.format, max_colwidth=50)}"
