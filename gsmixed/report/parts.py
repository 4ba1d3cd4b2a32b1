"""The analyses that one page shows: a result, or one for each cell type."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsmixed.arrays import Floats, Indices
from gsmixed.methods.comparisons import Comparisons, comparisons_of
from gsmixed.methods.diagnostics import sample_quality
from gsmixed.methods.responses import Responses, largest
from gsmixed.methods.themes import group_into_themes
from gsmixed.methods.time_course import TimeCourse
from gsmixed.methods.waves import RhythmTest, Waves, rhythm_test
from gsmixed.methods.wording import Phrases, phrases_of
from gsmixed.study import Study


@dataclass(frozen=True)
class Part:
    """Arrays follow the rows of `table`."""

    name: str  # the cell type, if there are several
    result: Any
    table: pd.DataFrame
    course: TimeCourse
    responses: Responses | None  # None if genes were tested, not sets
    alpha: float

    @property
    def study(self) -> Study:
        return self.course.study

    @property
    def noun(self) -> str:
        return "set" if self.responses else "gene"

    @property
    def scale(self) -> bool:
        return bool(self.responses and self.responses.scale)

    @cached_property
    def comparisons(self) -> Comparisons:
        return comparisons_of(self.course)

    @cached_property
    def rhythm(self) -> RhythmTest | None:
        return rhythm_test(self.course)

    @cached_property
    def waves(self) -> Waves | None:
        return self.rhythm.of_result(self.result, self.table.index) if self.rhythm else None

    @cached_property
    def gene_waves(self) -> Waves | None:
        """Of the study's genes, unscaled."""
        if self.rhythm and self.responses:
            return self.rhythm.of_values(self.study.expression.to_numpy())
        return self.waves and Waves._make(each[np.argsort(self.places)] for each in self.waves)

    @cached_property
    def wording(self) -> RhythmTest | Phrases:
        return self.rhythm or phrases_of(self.course, self.comparisons)

    @property
    def asked(self) -> str:
        """Completes "Which sets ..."."""
        differing = "have genes that differ in how they " * ("heterogeneity" in self.result.method)
        return differing + self.wording.asked

    @cached_property
    def places(self) -> Indices:
        """Of each row, among the membership's sets or the study's genes."""
        names = self.responses.membership.names if self.responses else self.study.expression.index
        return names.get_indexer(self.table.index)

    @cached_property
    def labels(self) -> list[str]:
        labels = self.result.labels if self.responses else self.result.gene_labels
        return list(map(str, labels.loc[self.table.index]))

    @cached_property
    def significant(self) -> NDArray[np.bool_]:
        return (self.table["padj"] <= self.alpha).to_numpy()

    @cached_property
    def gene_effects(self) -> Floats:
        """(the study's genes, differences), unscaled."""
        if self.gene_waves:
            return self.gene_waves.effects
        return self.comparisons.effects(self.course, self.study.expression.to_numpy())

    @cached_property
    def peaks(self) -> tuple[Indices, Floats]:
        """Each row's largest difference, and its value."""
        if self.waves:
            return self.waves.places, self.waves.effect
        where, effects = self.responses.peaks if self.responses else largest(self.gene_effects)
        return where[self.places], effects[self.places]

    @property
    def has_estimates(self) -> bool:
        """Whether the table has the one tested coefficient."""
        return len(self.course.hypothesis.contrasts) == 1 and "estimate" in self.table

    @cached_property
    def directions(self) -> Indices:
        """Keys of `wording.directions`."""
        if self.responses:
            signs = self.responses.directions[self.places]
            return self.waves.kinds * np.abs(signs) if self.waves else signs
        if self.waves:
            return self.waves.kinds
        effects = self.peaks[1]
        if self.has_estimates:
            effects = largest(self.comparisons.given(self.course, self.table["estimate"].to_numpy()))[1]
        return np.where(effects < 0, -1, 1)

    @cached_property
    def leaders(self) -> Indices:
        """The row that leads each significant row's theme, and -1 for the others. A gene leads itself."""
        leaders = np.where(self.significant, np.arange(len(self.table)), -1)
        if self.responses:
            themes = group_into_themes(self.responses, self.table.index[self.significant])
            leaders[self.significant] = self.table.index.get_indexer(pd.Index(themes))
        return leaders

    @cached_property
    def quality(self) -> pd.DataFrame:
        return sample_quality(self.study, self.course.hypothesis.basis, getattr(self.result, "sample_weights", None))


def parts_of(result: Any, alpha: float, time_unit: str | None) -> list[Part]:
    """A result has `table`, `time_course()`, `gene_labels` and `summary(alpha)`; one of sets also has `responses`.

    A result over cell types has `results`, a mapping of those, and a `table` that is adjusted across them.
    """

    def part(name: str, own: Any, table: pd.DataFrame) -> Part:
        return Part(name, own, table, own.time_course(time_unit=time_unit), getattr(own, "responses", None), alpha)

    if not hasattr(result, "results"):
        return [part("", result, result.table)]
    return [part(str(name), own, result.table.xs(name, level=0)) for name, own in result.results.items()]
