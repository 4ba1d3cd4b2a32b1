"""The result of `mixed_model`: the sets' table, their variances, genes, contrasts and trajectories."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from gsmixed.data.log import counted
from gsmixed.data.samples import numbers
from gsmixed.formula.contrasts import (
    estimable_points,
    observed_values,
    rows_at,
)
from gsmixed.formula.hypothesis import Hypothesis, from_rows
from gsmixed.methods.contrast_tables import Compared, contrast_table, named_hypotheses, with_interval
from gsmixed.methods.influence import GeneEffects
from gsmixed.methods.mixed_fit import MixedFit, Outcome
from gsmixed.methods.multiplicity import adjust_pvalues
from gsmixed.methods.own_tests import Responders
from gsmixed.methods.responses import Responses, largest
from gsmixed.methods.result import Analysis, SetResult
from gsmixed.methods.scaling import with_sample_weights
from gsmixed.methods.variances import covariances, variance_columns

_CURVE_POINTS = 41


class MixedModelResult(SetResult):
    def __init__(
        self, analysis: Analysis, table: pd.DataFrame, fit: MixedFit, genes: GeneEffects, responders: Responders
    ) -> None:
        self._fit, self._genes, self._responders = fit, genes, responders
        super().__init__(analysis, table)
        if cancelling := int(responders.apart.sum()):
            self.notes.append(
                f"In {counted(cancelling, 'set')}, genes respond but partly cancel in the mean, which this model "
                "tests: their direction is 'both'. competitive(..., effect='size') and global_ancova test such sets."
            )
        self._hypothesis, self._coder = analysis.hypothesis, analysis.coder

    def _largest_effects(self) -> dict[str, Any]:
        columns = super()._largest_effects()
        return columns | {"estimate": columns["largest_effect"]}

    @cached_property
    def responses(self) -> Responses:
        return replace(super().responses, apart=self._responders.apart)

    def _test_means(self, hypotheses: Sequence[Hypothesis]) -> list[Outcome]:
        return [self._fit.test(each, afterwards=True) for each in hypotheses]

    @cached_property
    def variances(self) -> pd.DataFrame:
        """Every set's variances and covariances, for the user's own columns, as lme4 gives them."""
        fit, model, sizes = self._fit.batch.fit, self._fit.model, self._membership.sizes
        kind, by_gene = model.gene_covariance, len(model.terms.own) + len(model.terms.nested)
        by_term = covariances(fit, model.terms.widths(kind))
        columns: dict[str, Any] = {}
        for place, (effect, covariance) in enumerate(zip(self._fit.effects, by_term[bool(kind) :], strict=False)):
            columns |= variance_columns(effect, covariance / (1 if place < by_gene else sizes[:, None, None]))
        columns["array"] = by_term[-1][:, 0, 0] / sizes
        if kind:
            columns[kind] = by_term[0][:, 0, 0] / (len(model.basis) if kind == "eigen" else 1)
        return pd.DataFrame(columns | {"residual": fit.residual_variance}, self._membership.names).loc[self.table.index]

    def genes(self, name: str | None = None) -> pd.DataFrame:
        """One set's genes, or every set's, the most influential first.

        `blup` is the gene's own value of the tested effect, `se` its prediction error, and
        `deviation` its distance from the set's estimate. `estimate`, `stat` and `pvalue` are of the gene's own
        robust test, and `padj` is adjusted within the set. A `driver` has a `padj` up to 0.05, and an effect
        in log units over twice the mean size of those in its set.
        """
        span, genes = slice(None) if name is None else self._membership.span(name), self._genes
        columns = {field: getattr(genes, field)[span] for field in ("blup", "se", "deviation", "influential")}
        columns |= {field: values[span] for field, values in self._own_tests.items()}
        index = pd.Index(self._membership.genes[genes.rows[span]], name="gene")
        if name is None:
            index = pd.MultiIndex.from_arrays([self._membership.names.repeat(self._membership.sizes), index])
        return self._labelled(pd.DataFrame(columns, index))

    @cached_property
    def _own_tests(self) -> dict[str, Any]:
        """In the order of `GeneEffects.rows`."""
        membership, rows, (own, drivers, *_) = self._membership, self._genes.rows, self._responders
        keys = len(membership.genes) * np.repeat(np.arange(len(membership.sizes)), membership.sizes)
        padj = [adjust_pvalues(each, "bh") for each in np.split(own.pvalue[rows], membership.starts[1:])]
        if len(self._hypothesis.contrasts) > 1:
            responses = self.responses
            own = own._replace(estimate=largest(responses.comparisons.effects(responses.course, responses.values))[1])
        return {
            "driver": np.isin(keys + rows, (keys + membership.rows)[drivers]),
            **{name: getattr(own, name)[rows] for name in ("estimate", "stat", "pvalue")},
            "padj": np.concatenate(padj),
        }

    def contrasts(
        self,
        compared: Compared,
        by: str | Sequence[str] = (),
        *,
        confidence: float = 0.95,
    ) -> pd.DataFrame:
        """Estimates, intervals and tests, one row a set and contrast. `padj` is Benjamini-Hochberg over all rows.

        `contrasts("time", by="group")` compares each visit with the first, in each group.
        `contrasts("group", by="time")` compares the groups at each visit, and `contrasts(["group", "time"])`
        their changes from the first. A mapping names contrasts of your own, made with `gsmixed.at`.
        """
        hypotheses = named_hypotheses(self._asked, compared, by)
        outcomes = {name: self._fit.test(hypothesis, afterwards=True) for name, hypothesis in hypotheses.items()}
        return contrast_table(outcomes, self._membership.names, self.table.index.rename("set"), confidence)

    def trajectory(
        self,
        name: str,
        along: str | None = None,
        by: str | Sequence[str] | None = None,
        *,
        at: Any = None,
        confidence: float = 0.95,
    ) -> pd.DataFrame:
        """One set's fitted mean along time, for each group, with a pointwise band.

        `estimate` is relative to the set's average over all samples, since the genes' levels are
        arbitrary; `mean` includes that average. `at` gives the times; by default, the visits or a fine grid.
        """
        along, groups = self.axes(along, by)
        samples, columns, fit = self.study.samples, self._hypothesis.columns, self._fit.only(name)
        curves = product(*(observed_values(samples, group) for group in groups))
        times = self._grid(along) if at is None else np.atleast_1d(at).tolist()
        points = pd.DataFrame([(*curve, time) for curve in curves for time in times], columns=[*groups, along])
        points = estimable_points(columns, samples, points)
        rows = rows_at(columns, samples, {str(key): values.tolist() for key, values in points.items()})
        average, fit = fit.cells.values.mean(), replace(fit, cells=with_sample_weights(fit.cells))
        outcomes = []
        for row in rows - columns.centred.mean(axis=0):
            row[np.abs(row) < 1e-10 * np.abs(columns.centred).max(axis=0)] = 0
            outcomes.append(fit.test(from_rows(row[None], columns, ""), afterwards=True) if row.any() else _CENTRE)
        outcome = Outcome._make(np.hstack(field) for field in zip(*outcomes, strict=True))
        curve = with_interval(outcome, confidence)[["estimate", "se", "lower", "upper"]]
        return points.join(curve).assign(mean=average + outcome.estimate)

    def _grid(self, along: str) -> list[Any]:
        factors = self._hypothesis.columns.factors
        values = numbers(self.study.samples[along])
        if values is None or any(factor.categorical and along in factor.variables for factor in factors):
            return observed_values(self.study.samples, along)
        return list(np.linspace(values.min(), values.max(), _CURVE_POINTS))


_CENTRE = Outcome(np.zeros(1), np.zeros(1), np.zeros(1), 1, np.ones(1), np.ones(1))
