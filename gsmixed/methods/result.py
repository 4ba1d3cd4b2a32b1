"""What every gene set method returns."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, get_args

import numpy as np
import pandas as pd

from gsmixed.arrays import Floats, new_directions
from gsmixed.batch.parallel import serial_blas
from gsmixed.errors import InputError, InputWarning, check_alpha
from gsmixed.formula.columns import Coder
from gsmixed.formula.hypothesis import Hypothesis
from gsmixed.formula.units import Grouping, repeated_subjects
from gsmixed.least_squares import fit_genes
from gsmixed.methods.any_result import Asked, Result
from gsmixed.methods.any_result import as_list as as_list
from gsmixed.methods.largest_effects import largest_columns, with_columns
from gsmixed.methods.membership import Membership, gene_labels
from gsmixed.methods.mixed_fit import Outcome
from gsmixed.methods.multiplicity import adjust_pvalues
from gsmixed.methods.question import Question
from gsmixed.methods.responses import Responses, centred_values
from gsmixed.methods.rhythms import rhythm_table
from gsmixed.methods.robust_tester import RobustTester
from gsmixed.methods.scaling import scaled_cells, set_cells
from gsmixed.methods.set_labels import set_labels
from gsmixed.methods.themes import OVERLAP, group_into_themes
from gsmixed.methods.trends import curve_hypothesis, trend_table
from gsmixed.sets.batching import studentize
from gsmixed.study import Study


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
    order = np.lexsort((-np.abs(columns["stat"]), columns.get("pvalue_model", columns["pvalue"]), columns["pvalue"]))
    return pd.DataFrame(table, membership.names, copy=False).take(order)


@dataclass(frozen=True)
class Analysis:
    """What was asked."""

    method: str
    study: Study
    membership: Membership
    coder: Coder
    hypothesis: Hypothesis
    formula: str
    settings: Mapping[str, object]
    groupings: Sequence[str] = ()  # sample columns that it allows for, beyond those of the fixed terms
    scale: bool = True
    random: Sequence[Grouping] = ()  # the random terms that group samples

    @cached_property
    def notes(self) -> list[str]:
        return [*filter(None, [self.membership.note])]

    def warn(self) -> None:
        for note in self.notes:
            warnings.warn(note, InputWarning, stacklevel=6)


class SetResult(Result):
    """`table` has one row a set, and `skipped` each set that was left out, with the reason."""

    floor: float | None = None  # with permutations, the smallest p-value that they can give

    def __init__(self, analysis: Analysis, table: pd.DataFrame) -> None:
        asked = Asked(analysis.study, analysis.coder, analysis.hypothesis)
        super().__init__(asked, analysis.method, analysis.formula, analysis.settings, analysis.groupings, table)
        self.skipped = analysis.membership.skipped
        self.notes = [*analysis.study.notes, *analysis.membership.sets.log.notes, *analysis.notes]
        self.notes += filter(None, [analysis.hypothesis.note])
        self.preparation = [*analysis.study.preparation, *analysis.membership.preparation]
        self._analysis, self._membership = analysis, analysis.membership
        self._themes: dict[tuple[float, float], pd.Series] = {}
        self._inputs = [*analysis.study.sources, *analysis.membership.sets.sources]
        self._robust = RobustTester(Question(*asked, repeated_subjects(analysis.coder)), analysis.random)
        if len(analysis.hypothesis.contrasts) > 1:
            rows = self._membership.names.get_indexer(table.index)
            self.table = with_columns(table, {name: each[rows] for name, each in self._largest_effects().items()})

    def _largest_effects(self) -> dict[str, Any]:
        return largest_columns(self.responses.comparisons, *self.responses.peaks, self.responses.directions)

    @cached_property
    def gene_labels(self) -> pd.Series:
        """The name to show for each gene id: from the study's symbols or the id map, or else the id itself."""
        return gene_labels(self.study, self._membership.sets)

    @property
    def n_at_floor(self) -> int:
        """How many sets have the smallest p-value that the permutations can give."""
        return 0 if self.floor is None else int((self.table["pvalue"] <= self.floor).sum())

    def themes(self, alpha: float = 0.05, overlap: float = OVERLAP) -> pd.Series:
        """For each set with `padj` up to `alpha`, its theme's leader: a better set that has its genes and direction."""
        check_alpha(alpha)
        if (alpha, overlap) not in self._themes:
            significant = self.table.index[self.table["padj"] <= alpha]
            self._themes[alpha, overlap] = group_into_themes(self.responses, significant, overlap)
        return self._themes[alpha, overlap].copy()

    @cached_property
    def responses(self) -> Responses:
        """Each set's level in each sample, its largest effect and its direction."""
        return Responses(self.time_course(), self._membership, self._analysis.scale, self.table.get("estimate"))

    def leading(self, count: int, alpha: float = 0.05) -> list[str]:
        """The best set of each of the first `count` themes or, if none is significant, the best sets."""
        names = self.themes(alpha).unique().tolist() or self.table.dropna(subset="pvalue").index.tolist()
        return names[:count]

    def row(self, name: str) -> pd.Series:
        """One set's row of `table`, by name or description."""
        return self.table.iloc[self.table.index.get_indexer(self._membership.only(name).names)[0]]

    @cached_property
    def labels(self) -> pd.Series:
        """What to call each set: its description if it has one, and otherwise its name, as words."""
        sets = self._membership.sets
        descriptions = [sets.descriptions.get(name, "") for name in sets]
        return pd.Series(set_labels(list(sets), descriptions, sets.genes | set(self._membership.labels)), list(sets))

    def label(self, name: str) -> str:
        return str(self.labels[self._membership.names[self._membership.place(name)]])

    def values(self, name: str) -> pd.DataFrame:
        """One set's genes × samples, scaled as they were analysed, less each gene's mean."""
        membership = self._membership.only(name)
        centred = centred_values(self.study, membership, self._analysis.scale)
        return pd.DataFrame(centred, pd.Index(membership.genes, name="gene"), self.study.samples.index)

    def genes(self, name: str) -> pd.DataFrame:
        """One set's genes, each with its own robust test, smallest p first. `padj` is adjusted within the set."""
        membership = self._membership.only(name)
        cells = set_cells(self.study, membership, self._analysis.scale)
        (own,) = self._robust.of_genes(cells, [self._analysis.hypothesis])
        table = pd.DataFrame(own._asdict(), pd.Index(membership.genes, name="gene"))
        return self._labelled(table.assign(padj=adjust_pvalues(own.pvalue, "bh")).sort_values("pvalue"))

    def scores(self) -> pd.DataFrame:
        """Sets × samples: each sample's level of each set, which is the mean of the set's `values`."""
        return pd.DataFrame(self.responses.scores, self._membership.names, self.study.samples.index).loc[
            self.table.index
        ]

    @serial_blas
    def trends(self, name: str, max_trends: int = 6) -> pd.DataFrame:
        """One set's genes, grouped by the shape of their fitted curves, whatever their size.

        `trend` numbers the groups from the largest, and is 0 for a gene whose curve is flat (`pvalue` above 0.05).
        `correlation` is with the group's mean shape. The other columns are the curve, about the gene's mean.
        """
        membership, course = self._membership.only(name), self.time_course()
        cells = set_cells(self.study, membership, self._analysis.scale)
        scores = self._robust.scores(cells, curve_hypothesis(course))
        return self._labelled(trend_table(course, cells, scores, pd.Index(membership.genes, name="gene"), max_trends))

    @serial_blas
    def rhythms(
        self, name: str | None = None, *, period: float | None = None, confidence: float = 0.95
    ) -> pd.DataFrame:
        """The `amplitude` and `peak` of each set's mean, in each group, with intervals. With `name`, of its genes.

        Groups after the first also have their change from it. A set's amplitude is in the unit of its `values`, and a
        gene's in log units. `period` chooses among several `rhythm` terms.
        """
        course, membership = self.time_course(), self._membership
        if name is None:
            return rhythm_table(course, self._test_means, membership.names, period, confidence, self.table.index)
        genes = pd.Index((membership := membership.only(name)).genes, name="gene")
        test = partial(self._robust.of_genes, scaled_cells(self.study, membership.study_rows, scale=False))
        return self._labelled(rhythm_table(course, test, genes, period, confidence, genes))

    def _test_means(self, hypotheses: Sequence[Hypothesis]) -> list[Outcome]:
        cells = set_cells(self.study, self._membership, self._analysis.scale)
        return self._robust.of_sets(cells, self._membership, hypotheses)

    def residuals(self, name: str) -> pd.DataFrame:
        """For each of a set's cells, its gene's own least squares fit and studentized residual."""
        membership, basis = self._membership.only(name), self._analysis.hypothesis.basis
        if subjects := repeated_subjects(self._analysis.coder):
            basis = np.hstack([basis, new_directions(basis, subjects.indicators)])
        cells = set_cells(self.study, membership, self._analysis.scale)
        fitted = fit_genes(*cells, basis).fitted - cells.values.mean(axis=1, keepdims=True)
        index = pd.MultiIndex.from_product(
            [membership.genes.tolist(), self.study.samples.index], names=["gene", "sample"]
        )
        table = pd.DataFrame({"fitted": fitted.ravel(), "residual": studentize(*cells, basis).ravel()}, index)
        return table if cells.weights is None else table[cells.weights.ravel() > 0]

    def axes(self, along: str | None = None, by: str | Sequence[str] | None = None) -> tuple[str, list[str]]:
        """The column that a trajectory runs along, and those that split it into curves."""
        course = self.time_course(along, by)
        return course.along, course.by

    def summary(self, alpha: float = 0.05) -> str:
        """What was fitted and tested, and what was left out."""
        listed = self._membership.sets.genes
        lines = [
            f"The study has {len(self.study.samples):,} samples and {len(self.study.expression):,} genes. "
            f"It measures {len(self.study.gene_rows.keys() & listed):,} of the sets' {len(listed):,} genes.",
            f"Tested {self.test} in {len(self.table):,} sets: {(self.table['padj'] <= alpha).sum():,} have an adjusted "
            f"p of {alpha:g} or less.",
            *(f"Skipped {count:,} with {reason}." for reason, count in self.skipped["reason"].value_counts().items()),
        ]
        return self._summary(lines)

    def overview(self, top: int | None = 10) -> pd.DataFrame:
        """The top rows of `table`, in the columns that matter most."""
        rows = self.table.iloc[:top]
        effect = "estimate" if "estimate" in rows and self.table["estimate"].notna().any() else "stat"
        shown = rows[["size", effect, "pvalue", "padj"]].copy()
        shown.insert(0, "description", rows["description"].mask(rows["description"].str.contains("://"), ""))
        shown = shown.assign(**{name: rows[name] for name in ("direction", "when", "influential") if name in rows})
        return shown.drop(
            columns=[name for name in ("description", "influential") if name in shown and not shown[name].any()]
        )
