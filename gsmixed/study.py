"""An experiment: expression values and what is known about each sample, aligned and checked once."""

import warnings
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Literal, TypedDict, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsmixed.data import advice, checks
from gsmixed.data.cells import as_names
from gsmixed.data.expression import Zeros, mask_zeros
from gsmixed.data.gene_columns import gene_labels
from gsmixed.data.id_maps import IdMap
from gsmixed.data.layouts import Choices
from gsmixed.data.merging import BY_MEDIAN, Merging, merge_rows
from gsmixed.data.samples import SampleSource, column, levels, numbers
from gsmixed.data.sources import ExpressionSource, read_experiment
from gsmixed.data.subjects import choose_subject
from gsmixed.data.times import convert_time, infer_time
from gsmixed.data.weights import align_weights
from gsmixed.errors import InputError, InputWarning, examples
from gsmixed.output import source_paths

CELL_TYPE = "cell_type"  # the level that tables over several studies gain


class Reading(TypedDict, total=False):
    """The arguments that `Study` and its other constructors share."""

    time: str | None
    subject: str | Literal[False] | None
    layer: str | None
    probes: IdMap | None
    merge_genes: bool
    gene_id: str | None
    quantity: str | None
    drop_unlisted: bool
    check_cells: bool


class Study:
    """Log-scale expression (genes × samples) and a sample table, matched by sample name.

    Args:
        expression: A DataFrame, an AnnData or a path. NaN is a missing cell.
        samples: A DataFrame or a path. It can be left out if `expression` describes its samples.
        weights: Each cell's precision, shaped like `expression`. A cell of weight 0 is missing.
        check_scale: Refuse values that are plainly raw counts or unlogged intensities.
        zeros: Whether a 0 is `"missing"` or a `"value"`. By default, it is missing if all other values lie far above.
        time: The time column. It is inferred when only one has a name like "time" or "day".
        subject: The column that tells which samples come from the same person, animal or culture.
            By default, a column that is evidently the subject is used. `False` says that samples are independent.
        layer: The AnnData layer to use in place of `X`.
        probes: A map from the rows' ids to genes. A gene becomes its rows' median or, for counts, their sum.
        merge_genes: Merge rows that have the same id, in that way.
        gene_id: The column of gene ids, if not the first that tells the rows apart. It can be "row names".
        quantity: Which values to read, where a sample has several: "iBAQ", or a long table's column.
        drop_unlisted: Leave out samples that the sample table does not list.
        check_cells: Refuse samples that are plainly single cells.

    Genes that never vary are listed in `constant_genes`, and left out of every analysis. `labels` has the name to show
    for each gene. `preparation` says what was done to the data, and `notes` what was passed over.
    """

    def __init__(
        self,
        expression: ExpressionSource,
        samples: SampleSource | None = None,
        *,
        weights: ExpressionSource | NDArray[np.float64] | None = None,
        check_scale: bool = True,
        zeros: Zeros = None,
        **reading: Unpack[Reading],
    ) -> None:
        if weights is not None and (reading.get("probes") is not None or reading.get("merge_genes")):
            raise InputError("Rows with weights cannot be merged. Give one row a gene.")
        as_they_are = not check_scale or weights is not None
        self._read(expression, samples, reading, zeros or ("value" if as_they_are else None), check_scale=check_scale)
        if weights is not None:
            self.weights: pd.DataFrame | None = align_weights(weights, self.expression)
            self.expression: pd.DataFrame = self.expression.where(self.weights > 0)
            self.sources: list[Path] = self.sources + source_paths(weights)

    @classmethod
    def from_counts(
        cls,
        counts: ExpressionSource,
        samples: SampleSource | None = None,
        *,
        formula: str | None = None,
        min_count: float = 10,
        **reading: Unpack[Reading],
    ) -> "Study":
        """RNA-seq counts, filtered and normalised by TMM, as log-CPM with voom's precision weights.

        A gene is kept if it has about `min_count` reads in as many samples as the smallest group of
        `formula` has. Without a formula the weights ignore the design, and three samples suffice.
        With subjects, the weights are from a fit that gives each its own level.
        """
        from gsmixed.data.counts import voom

        raw = cls.__new__(cls)
        raw._read(counts, samples, reading, "value", logged=False, merging="sum")
        if any(step.endswith(BY_MEDIAN) for step in raw.preparation):
            raise InputError(
                "These counts were merged by their median, which loses reads. Use collapse_probes(..., how='sum'), "
                "or give from_counts the unmerged table with probes= or merge_genes=True."
            )
        subjects = None if raw.subject is None else levels(column(raw.samples, raw.subject))[0]
        log_cpm, weights, steps = voom(raw.expression, raw._design(formula) if formula else None, min_count, subjects)
        return raw._with(log_cpm, weights, *steps)

    @classmethod
    def from_intensities(
        cls,
        intensities: ExpressionSource,
        samples: SampleSource | None = None,
        *,
        offset: float = 1,
        zeros: Zeros = None,
        **reading: Unpack[Reading],
    ) -> "Study":
        """Normalised but unlogged values, such as array intensities or TPM, as log2(max(value, 0) + offset)."""
        raw = cls.__new__(cls)
        raw._read(intensities, samples, reading, zeros, logged=False)
        values = raw.expression.to_numpy()
        if np.nanmax(values) < 30 and np.nanmin(values) < 0:
            raise InputError("These values look like logs already: some are negative and none is above 30. Use Study.")
        shifted = raw.expression.clip(lower=0) + offset
        checks.refuse_cells(shifted, shifted.to_numpy() <= 0, "Some values have no logarithm", "Raise the offset.")
        study = raw._with(shifted.transform(np.log2), None, f"Values were logged, as log2(max(value, 0) + {offset:g}).")
        if negative := np.count_nonzero(values < 0):
            study.notes = [*study.notes, f"{negative:,} negative intensities were taken as 0."]
            warnings.warn(study.notes[-1], InputWarning, stacklevel=2)
        return study

    def _read(
        self,
        expression: ExpressionSource,
        samples: SampleSource | None,
        reading: Reading,
        zeros: Zeros,
        *,
        check_scale: bool = False,
        logged: bool = True,
        merging: Merging = "median",
    ) -> None:
        if unknown := reading.keys() - Reading.__optional_keys__:
            raise TypeError(f"Study got an unexpected keyword argument {examples(unknown)}")
        time, subject, probes = reading.get("time"), reading.get("subject"), reading.get("probes")
        choices = Choices(reading.get("gene_id"), reading.get("quantity"), reading.get("drop_unlisted", False))
        values, aliases, table, log = read_experiment(expression, samples, reading.get("layer"), choices)
        if log.unless_logs and not logged:
            raise InputError(log.unless_logs)
        if reading.get("check_cells", True):
            checks.refuse_single_cells(values)
        values = mask_zeros(values, zeros, logged, log)
        if probes is not None or reading.get("merge_genes"):
            values = merge_rows(values, probes, merging, log)
            aliases = (
                aliases[~aliases.index.duplicated()].iloc[:, : None if probes is None else 0].reindex(values.index)
            )
        checks.check_expression(values)
        if check_scale:
            checks.check_log_scale(values)
        self.expression, self.weights = values, None
        self.aliases = aliases  # the genes' other ids, by which sets may know them
        self.labels = gene_labels(values.index, aliases)
        self.time = infer_time(table) if time is None else str(column(table, time).name)
        self.samples, self.time_unit = convert_time(table, self.time, log)
        self.subject_given = subject is not None
        self.subject = choose_subject(self.samples, self.time, subject)
        self.baseline_groups: pd.Series | None = None
        self.sources = source_paths(expression, samples, probes)
        log.doubts += filter(None, [advice.date_note(values.index.tolist(), "the expression table")])
        self.preparation, self.notes = log.preparation, [*log.notes, *log.doubts]
        for doubt in log.doubts:
            warnings.warn(doubt, InputWarning, stacklevel=3)

    def _design(self, formula: str) -> NDArray[np.float64]:
        """An orthonormal basis of the fixed terms. Numbers that may stand for labels get a level each."""
        from gsmixed.formula.columns import Coder
        from gsmixed.formula.parsing import parse_formula

        terms = parse_formula(formula).fixed
        coded = Coder(self.samples, self.subject).coded_labels(terms, self.time)
        coder = Coder(self.samples.astype(dict.fromkeys(coded, "category")), self.subject)
        return coder.columns(terms, f"the formula {formula}").factorisation[0]

    @cached_property
    def constant_genes(self) -> pd.Index:
        return self.expression.index[checks.is_constant(self.expression.to_numpy())]

    @cached_property
    def gene_rows(self) -> dict[str, int]:
        """The row of each gene that can be analysed."""
        rows = np.flatnonzero(~self.expression.index.isin(self.constant_genes))
        return dict(zip(self.expression.index[rows].tolist(), rows.tolist(), strict=True))

    def subset(self, samples: "Sequence[str] | pd.Index | pd.Series") -> "Study":
        """The study on some samples, given by name or as a boolean Series over `self.samples`."""
        chosen = np.asarray(samples)
        if isinstance(samples, pd.Series) and chosen.dtype == bool:
            chosen = samples.set_axis(as_names(samples.index)).reindex(self.samples.index).to_numpy()
            chosen = chosen if chosen.dtype == bool else np.asarray(None)
        if chosen.ndim != 1 or (chosen.dtype == bool and len(chosen) != len(self.samples)):
            raise InputError("Give a list of sample names, or a mask such as study.samples['group'] == 'treated'.")
        names = self.samples.index[chosen] if chosen.dtype == bool else as_names(pd.Index(chosen))
        unknown = names[~names.isin(self.samples.index)]
        if len(unknown):
            raise InputError(f"The study has no sample {examples(unknown)}. It has {examples(self.samples.index)}.")
        if names.has_duplicates or not len(names):
            raise InputError("A subset needs at least one sample, and each sample once.")
        return self._with(self.expression[names], self.weights)

    def with_gene_covariates(self, genes: str | Sequence[str]) -> "Study":
        """Moves genes to the sample table, so that a formula can test co-expression with them: `~ group + TP53`."""
        names = as_names(pd.Index([genes] if isinstance(genes, str) else genes)).unique()
        if len(unknown := names.difference(self.expression.index)):
            raise InputError(f"The study has no gene {examples(unknown)}. It has {examples(self.expression.index)}.")
        if len(taken := names.intersection(self.samples.columns)):
            raise InputError(f"The sample table already has a column {examples(taken)}. Rename it.")
        study = self._with(
            self.expression.drop(names), self.weights, f"The genes {examples(names, 20)} served as covariates."
        )
        study.samples = self.samples.join(self.expression.loc[names].T)
        return study

    def standardize_to_baseline(self, group: str | None = None) -> "Study":
        """The paper's scale: within each group, a gene's distance from its baseline, in that group's SDs.

        The baseline is the gene's mean at the group's first time at which it was measured.
        """
        time = None if self.time is None else numbers(column(self.samples, self.time))
        if time is None:
            raise InputError("A baseline needs a numeric time column. Name one with Study(..., time=...) or --time.")
        codes = np.zeros(len(time), int) if group is None else levels(column(self.samples, group))[0]
        standardized, spreads = self.expression.copy(), np.ones(self.expression.shape)
        for code in np.unique(codes):
            members = codes == code
            if len(set(time[members])) < 2:
                raise InputError(
                    f"The group of sample {examples(self.samples.index[members])} has a single time, so no change "
                    "from baseline. Drop it, or choose another column as the group."
                )
            block = self.expression.loc[:, members]
            baseline = block.T.groupby(time[members]).mean().bfill().iloc[0]
            spread = block.std(axis=1).mask(checks.is_constant(block.to_numpy()), 1.0)
            standardized.loc[:, members] = block.sub(baseline, axis=0).div(spread, axis=0)
            spreads[:, members] = spread.to_numpy()[:, None]
        step = f"Each gene was standardized to its baseline{f' within each {group}' if group else ''}."
        study = self._with(standardized, None if self.weights is None else self.weights * spreads**2, step)
        study.baseline_groups = pd.Series(codes, self.samples.index)
        return study

    def _with(self, expression: pd.DataFrame, weights: pd.DataFrame | None, *steps: str) -> "Study":
        """The same study with other values, for some of its genes and samples."""
        study = copy(self)
        study.preparation = [*self.preparation, *steps]
        for cached in ("constant_genes", "gene_rows"):
            vars(study).pop(cached, None)
        study.expression, study.samples = expression, self.samples.loc[expression.columns]
        study.labels, study.aliases = self.labels.loc[expression.index], self.aliases.loc[expression.index]
        study.weights = None if weights is None else weights.loc[expression.index, expression.columns]
        study.baseline_groups = None if self.baseline_groups is None else self.baseline_groups[expression.columns]
        return study

    def __repr__(self) -> str:
        facts = [f"{len(self.expression):,} genes × {len(self.samples):,} samples"]
        facts.append(f"columns: {', '.join(self.samples.columns)}")
        if self.subject is not None:
            facts.append(f"subject: {self.subject}")
        if self.weights is not None:
            facts.append("weighted")
        if missing := int(self.expression.isna().to_numpy().sum()):
            facts.append(f"{missing:,} missing cells")
        if len(self.constant_genes):
            facts.append(f"constant genes left out: {examples(self.constant_genes)}")
        return "\n".join([f"Study({'; '.join(facts)})", *self.preparation, *self.notes])
