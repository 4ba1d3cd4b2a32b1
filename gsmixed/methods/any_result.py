"""What the results for sets and for genes have in common."""

import html
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from gsmixed.arrays import Floats
from gsmixed.errors import examples
from gsmixed.formula.columns import Coder
from gsmixed.formula.hypothesis import Hypothesis
from gsmixed.methods.time_course import TimeCourse
from gsmixed.output import FilePath, write_tsv
from gsmixed.study import Study


def as_list(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


class Asked(NamedTuple):
    study: Study
    coder: Coder
    hypothesis: Hypothesis


class Result(ABC):
    methods_sentences: Sequence[str] = ()  # on the model and the test, for a paper
    references: Sequence[str] = ()  # the works that they cite
    sample_weights: Floats | None = None  # if the test weighted noisy samples down

    def __init__(
        self,
        asked: Asked,
        method: str,
        formula: str,
        settings: Mapping[str, object],
        groupings: Sequence[str],
        table: pd.DataFrame,
    ) -> None:
        self.table, self.study, self.method, self.formula = table, asked.study, method, formula
        self.test, self.settings, self.groupings = asked.hypothesis.label, dict(settings), list(groupings)
        self.constant_genes = asked.study.constant_genes
        self.notes = [*asked.study.notes, *filter(None, [asked.hypothesis.note])]
        self.preparation = [*asked.study.preparation]
        self._asked, self._inputs = asked, [*asked.study.sources]

    @cached_property
    def gene_labels(self) -> pd.Series:
        """The name to show for each gene id."""
        return self.study.labels

    @abstractmethod
    def summary(self, alpha: float = 0.05) -> str:
        """What was fitted and tested, and what was left out."""

    @abstractmethod
    def overview(self, top: int | None = 10) -> pd.DataFrame:
        """The top rows of `table`, in the columns that matter most."""

    def to_tsv(self, path: FilePath) -> None:
        """Save `table`, whole or not at all, in a form that a spreadsheet opens safely."""
        write_tsv(self.table, path, self._inputs)

    def report(
        self,
        path: FilePath,
        *,
        title: str | None = None,
        time_unit: str | None = None,
        alpha: float = 0.05,
        plots: int = 8,
    ) -> None:
        """Save one offline HTML page in which to explore every set, gene and sample.

        Args:
            path: The file to write.
            title: The page's heading. By default, the question that was tested.
            time_unit: Such as `"hours"`, if the sample table does not say.
            alpha: The largest adjusted p that counts as significant.
            plots: How many themes have their curves on the first page.
        """
        from gsmixed.report import write_report

        write_report(self, path, self._inputs, title=title, time_unit=time_unit, alpha=alpha, plots=plots)

    def time_course(
        self, along: str | None = None, by: str | Sequence[str] | None = None, time_unit: str | None = None
    ) -> TimeCourse:
        """The samples, laid out as curves that run `along` one column and are split `by` others."""
        return TimeCourse(*self._asked, along, None if by is None else as_list(by), time_unit)

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table with an index level "gene", with a first column `label` if genes have other names."""
        if (self.gene_labels.to_numpy() == self.gene_labels.index.to_numpy()).all():
            return table
        labels = self.gene_labels.loc[table.index.get_level_values("gene")].to_numpy()
        return table.assign(label=labels)[["label", *table.columns]]

    def _summary(self, counts: Sequence[str]) -> str:
        failed = self.table["status"][self.table["status"] != "ok"]
        lines = [
            f"{self.method}: {self.formula}",
            f"Settings: {'; '.join(f'{name} = {value}' for name, value in self.settings.items())}.",
            *counts,
            *(f"No result for {count:,}: {reason}." for reason, count in failed.value_counts().items()),
        ]
        if "estimate" in self.table and (meaning := self._asked.hypothesis.meaning):
            lines.append(f"The estimate is of {meaning}.")
        if len(self.constant_genes):
            lines.append(f"Left out genes that never vary: {examples(self.constant_genes)}.")
        return "\n".join([*lines, *self.preparation, *self.notes])

    def __repr__(self) -> str:
        return f"{self.summary()}\n\n{self.overview().to_string(float_format='{:.3g}'.format, max_colwidth=50)}"

    def _repr_html_(self) -> str:
        text = "<br>".join(map(html.escape, self.summary().splitlines()))
        table = self.overview().to_html(float_format="{:.3g}".format)
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{text}</p>{table}</div>'
