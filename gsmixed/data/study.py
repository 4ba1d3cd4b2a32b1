"""An experiment: expression values and what is known about each sample, aligned and checked once."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gsmixed.data.expression import read_expression
from gsmixed.data.samples import align_samples, column, levels, numbers
from gsmixed.data.tables import FilePath, as_names
from gsmixed.errors import InputError, examples

MAX_SAMPLES = 5_000
_TIME_NAMES = {"time", "timepoint", "time_point", "minute", "hour", "day", "week", "month", "year"}


class Study:
    """Log-scale expression (genes × samples) and a sample table, matched by sample name.

    Each is a DataFrame or the path of a TSV or CSV file. `time` names the time column, and is
    inferred when only one has a name like "time" or "day". `subject` names the column that tells
    which samples come from the same person, animal or culture.

    Genes that never vary are listed in `constant_genes`, and left out of every analysis.
    """

    def __init__(
        self,
        expression: pd.DataFrame | FilePath,
        samples: pd.DataFrame | FilePath,
        *,
        time: str | None = None,
        subject: str | None = None,
    ) -> None:
        self.expression = read_expression(expression)
        self.samples = align_samples(samples, self.expression)
        _check_expression(self.expression)
        self.time = _infer_time(self.samples) if time is None else str(column(self.samples, time).name)
        self.subject = None if subject is None else str(column(self.samples, subject).name)
        self.baseline_groups: pd.Series | None = None

        values = self.expression.to_numpy()
        constant = _is_constant(values)
        self.constant_genes = self.expression.index[constant]
        names = self.expression.index.tolist()
        self.gene_rows = {names[row]: row for row in np.flatnonzero(~constant).tolist()}

    def subset(self, samples: "Sequence[str] | pd.Index | pd.Series") -> "Study":
        """The study on some samples, given by name or as a boolean Series over `self.samples`."""
        chosen = np.asarray(samples)
        if chosen.dtype == bool:
            names = self.samples.loc[samples if isinstance(samples, pd.Series) else chosen].index
        else:
            names = as_names(pd.Index(chosen))
        unknown = names[~names.isin(self.samples.index)]
        if len(unknown):
            raise InputError(f"The study has no sample {examples(unknown)}. It has {examples(self.samples.index)}.")
        study = Study(self.expression[names], self.samples.loc[names], time=self.time, subject=self.subject)
        study.baseline_groups = None if self.baseline_groups is None else self.baseline_groups[names]
        return study

    def standardize_to_baseline(self, group: str | None = None) -> "Study":
        """The paper's scale: within each group, a gene's distance from its baseline, in that group's SDs.

        The baseline is the gene's mean at the group's first time.
        """
        time = None if self.time is None else numbers(column(self.samples, self.time))
        if time is None:
            raise InputError("A baseline needs a numeric time column. Name one with Study(..., time=...) or --time.")
        codes = np.zeros(len(time), int) if group is None else levels(column(self.samples, group))[0]
        values = self.expression.to_numpy().copy()
        for code in np.unique(codes):
            members = codes == code
            if len(set(time[members])) < 2:
                raise InputError(
                    f"The group of sample {examples(self.samples.index[members])} has a single time, so no change "
                    "from baseline. Drop it, or choose another column as the group."
                )
            block = values[:, members]
            baseline = block[:, time[members] == time[members].min()].mean(axis=1, keepdims=True)
            spread = np.where(_is_constant(block), np.inf, block.std(axis=1, ddof=1))
            values[:, members] = (block - baseline) / spread[:, None]
        expression = pd.DataFrame(values, self.expression.index, self.expression.columns)
        study = Study(expression, self.samples, time=self.time, subject=self.subject)
        study.baseline_groups = pd.Series(codes, self.samples.index)
        return study

    def __repr__(self) -> str:
        facts = [f"{len(self.expression):,} genes × {len(self.samples):,} samples"]
        facts.append(f"columns: {', '.join(self.samples.columns)}")
        if self.subject is not None:
            facts.append(f"subject: {self.subject}")
        if len(self.constant_genes):
            facts.append(f"constant genes left out: {examples(self.constant_genes)}")
        return f"Study({'; '.join(facts)})"


def _is_constant(values: "np.typing.NDArray[np.float64]") -> "np.typing.NDArray[np.bool_]":
    highest = values.max(axis=1)
    return np.asarray(highest - values.min(axis=1) <= 1e-12 * np.abs(highest))


def _infer_time(samples: pd.DataFrame) -> str | None:
    likely = [name for name in samples.columns if name.lower().removesuffix("s") in _TIME_NAMES]
    return likely[0] if len(likely) == 1 else None


def _check_expression(expression: pd.DataFrame) -> None:
    genes, samples = expression.index, expression.columns
    if len(samples) > MAX_SAMPLES:
        raise InputError(
            f"The study has {len(samples):,} samples, and the limit is {MAX_SAMPLES:,}. "
            "If they are single cells, sum them to one profile a biological sample."
        )
    if (genes == "").any():
        raise InputError(f"Row {np.argmax(genes == '') + 1} of the expression table has no gene id. Name or remove it.")
    if genes.has_duplicates:
        raise InputError(
            f"The expression table has repeated genes: {examples(genes[genes.duplicated()].unique())}. "
            "To merge them by median, use gsmixed.collapse_probes(expression) or --merge-genes."
        )
    values = expression.to_numpy()
    for test, kind, cure in (
        (np.isinf, "infinite values", "They often come from log(0): add a small count before taking logs."),
        (np.isnan, "missing values", "Missing cells are not supported: remove those genes or samples."),
    ):
        rows, columns = np.nonzero(test(values))
        if len(rows):
            raise InputError(
                f"The expression table has {kind} ({len(rows):,}), first for gene {genes[rows[0]]!r} "
                f"in sample {samples[columns[0]]!r}. {cure}"
            )
