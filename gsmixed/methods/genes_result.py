"""The result of `gene_tests`: one row a gene, contrasts, and shares of variance."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd
from scipy.special import stdtr

from gsmixed.arrays import Floats
from gsmixed.batch.parallel import serial_blas
from gsmixed.errors import InputError
from gsmixed.formula.hypothesis import Hypothesis, from_rows
from gsmixed.methods.any_result import Asked, Result
from gsmixed.methods.comparisons import comparisons_of
from gsmixed.methods.contrast_tables import Compared, contrast_table, named_hypotheses
from gsmixed.methods.gene_model import GeneModel
from gsmixed.methods.largest_effects import largest_columns, with_columns
from gsmixed.methods.mixed_fit import Outcome
from gsmixed.methods.multiplicity import Adjustment, adjust_pvalues
from gsmixed.methods.responses import largest
from gsmixed.methods.rhythms import rhythm_table
from gsmixed.methods.variance_shares import variance_shares
from gsmixed.sets.gene_estimates import GeneEstimates


def check_fold_change(fold_change: object) -> None:
    if not isinstance(fold_change, Real) or not 1 <= float(fold_change) < np.inf:
        raise InputError(f"fold_change cannot be {fold_change!r}. Give a ratio of 1 or more, such as 1.5, not its log.")


class GeneResult(Result):
    """`table` has one row a gene, smallest p first. `tested_genes` are those that vary, in the study's order."""

    def __init__(self, model: GeneModel, robust: bool | None, adjust: Adjustment, fold_change: float) -> None:
        study, coder, hypothesis, _ = model.question
        self._model, self._robust = model, robust
        self.tested_genes = study.expression.index[model.rows].rename("gene")
        settings = {"test": "robust" if robust else "limma's", "fold change": fold_change, "adjust": adjust}
        table = self._table(_outcome(hypothesis, model.estimates([hypothesis], robust)[0], fold_change), adjust)
        asked = Asked(study, coder, hypothesis)
        super().__init__(asked, "Gene tests", str(model.formula), settings, model.grouping_columns, table)
        if len(hypothesis.contrasts) > 1:
            comparisons = comparisons_of(course := self.time_course())
            places, effects = largest(comparisons.effects(course, study.expression.loc[table.index].to_numpy()))
            effects[table["pvalue"].isna()] = np.nan
            columns = largest_columns(comparisons, places, effects, np.sign(effects))
            self.table = with_columns(table, columns | {"estimate": effects})

    def _table(self, outcome: Outcome, adjust: Adjustment) -> pd.DataFrame:
        expression, labels = self._model.question.study.expression, self._model.question.study.labels
        table = pd.DataFrame(outcome._asdict(), self.tested_genes)
        table["padj"] = adjust_pvalues(outcome.pvalue, adjust)
        table = table.reindex(genes := expression.index.rename("gene"))
        table["mean"], table["n"] = expression.mean(axis=1), expression.count(axis=1)
        reasons = np.where(
            genes.isin(self.tested_genes) | (table["n"] < 2), "too few samples have a value", "it never varies"
        )
        table["status"] = np.where(table["pvalue"].isna(), reasons, "ok")
        if (labels.to_numpy() != genes.to_numpy()).any():
            table.insert(0, "label", labels)
        return table.take(np.lexsort((-table["stat"].abs(), table["pvalue"])))

    @serial_blas
    def contrasts(
        self,
        compared: Compared,
        by: str | Sequence[str] = (),
        *,
        confidence: float = 0.95,
        fold_change: float | None = None,
    ) -> pd.DataFrame:
        """Estimates, intervals and tests, one row a gene and contrast. `padj` is Benjamini-Hochberg over all rows.

        `compared` and `by` are as for a mixed model's `contrasts`. `fold_change` is by default that of the analysis.
        """
        ratio = self.settings["fold change"] if fold_change is None else fold_change
        check_fold_change(ratio)
        assert isinstance(ratio, Real)
        hypotheses = named_hypotheses(self._asked, compared, by)
        found = self._model.estimates(list(hypotheses.values()), self._robust)
        outcomes = {
            name: _outcome(hypothesis, own, float(ratio))
            for (name, hypothesis), own in zip(hypotheses.items(), found, strict=True)
        }
        return contrast_table(outcomes, self.tested_genes, self.table.index, confidence)

    @serial_blas
    def estimates(self, row_sets: Sequence[Floats]) -> list[GeneEstimates]:
        """For each (f, p) array of rows, the estimates of `tested_genes`, with their moderated covariance and df.

        Rows apply to the coefficients of the centred columns, as those of `contrast_row` and `rows_at` do.
        """
        columns = self._asked.hypothesis.columns
        hypotheses = [replace(from_rows(rows, columns, ""), label="A contrast") for rows in row_sets]
        found = []
        for rows, hypothesis, own in zip(
            row_sets, hypotheses, self._model.estimates(hypotheses, self._robust), strict=True
        ):
            to_rows = rows @ np.linalg.inv(columns.factorisation[1]) @ hypothesis.contrasts.T
            found.append(
                own._replace(estimate=own.estimate @ to_rows.T, covariance=to_rows @ own.covariance @ to_rows.T)
            )
        return found

    @serial_blas
    def rhythms(self, *, period: float | None = None, confidence: float = 0.95) -> pd.DataFrame:
        """Each gene's `amplitude`, in log units, and `peak`, in each group, with intervals.

        Groups after the first also have their change from it. `period` chooses among several `rhythm` terms.
        """

        def test(hypotheses: Sequence[Hypothesis]) -> list[Outcome]:
            # One test for all directions, which together trace an ellipse.
            robust = any(map(self._model.rests_on_noisy_samples, hypotheses)) if self._robust is None else self._robust
            found = self._model.estimates(hypotheses, robust)
            return [_outcome(each, own, 1) for each, own in zip(hypotheses, found, strict=True)]

        return self._labelled(
            rhythm_table(self.time_course(), test, self.tested_genes, period, confidence, self.table.index)
        )

    @cached_property
    def variance_shares(self) -> pd.DataFrame:
        """Each gene's shares of variance: of each fixed term, each random grouping, and the residual. They sum to 1."""
        with serial_blas:
            return pd.DataFrame(variance_shares(self._model), self.tested_genes).reindex(self.table.index)

    def row(self, name: str) -> pd.Series:
        """One gene's row of `table`, by id or label."""
        found = [name] if name in self.table.index else self.gene_labels.index[self.gene_labels == name].tolist()
        if len(found) != 1:
            raise InputError(f"{len(found) or 'No'} genes are called {name!r}. Use an id from the result's table.")
        return self.table.loc[found].iloc[0]

    def label(self, name: str) -> str:
        return str(self.gene_labels[str(self.row(name).name)])

    def values(self, name: str) -> pd.DataFrame:
        """One row: the gene's value in each sample, less its mean."""
        values = self.study.expression.loc[[str(self.row(name).name)]]
        return values.sub(values.mean(axis=1), axis=0)

    def summary(self, alpha: float = 0.05) -> str:
        found = (self.table["padj"] <= alpha).sum()
        return self._summary(
            [
                f"The study has {len(self.study.samples):,} samples and {len(self.table):,} genes.",
                f"Tested {self.test} in {self.table['pvalue'].count():,} genes: {found:,} have an adjusted p of "
                f"{alpha:g} or less.",
            ]
        )

    def overview(self, top: int | None = 10) -> pd.DataFrame:
        effect = "estimate" if self.table["estimate"].notna().any() else "stat"
        return self.table.iloc[:top].filter(["label", effect, "pvalue", "padj", "direction", "when"])


def _outcome(hypothesis: Hypothesis, found: GeneEstimates, fold_change: float) -> Outcome:
    """With a threshold, the p-value is that of an effect which lies on it."""
    outcome = Outcome.of(hypothesis, found.estimate[:, 0], found.covariance[:, 0, 0], found.f, found.df_num, found.df)
    if fold_change == 1:
        return outcome
    near, far = ((np.abs(outcome.estimate) + sign * np.log2(fold_change)) / outcome.se for sign in (-1, 1))
    pvalue = np.asarray(stdtr(outcome.df, -near) + stdtr(outcome.df, -far), float)
    return outcome._replace(stat=np.sign(outcome.estimate) * near.clip(0), pvalue=pvalue)
