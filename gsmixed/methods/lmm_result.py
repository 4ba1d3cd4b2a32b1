"""The result of `lmm`. With many responses, each of its tables gains a leading level for the response."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from gsmixed.arrays import Floats
from gsmixed.engine.single import ModelFit
from gsmixed.formula.columns import Coder, Columns
from gsmixed.formula.hypothesis import Test, hypothesis_of
from gsmixed.formula.parsing import label
from gsmixed.formula.random_effects import RandomEffect, grouping_columns
from gsmixed.methods.lmm_robust import robust_outcomes
from gsmixed.methods.mixed_fit import Outcome
from gsmixed.methods.variances import is_singular, variance_columns

LmmDf = Literal["robust", "satterthwaite", "kenward-roger"]


class LmmResult:
    def __init__(
        self,
        formula: str,
        reml: bool,
        single: bool,
        responses: pd.DataFrame,
        weights: Floats | None,
        fit: ModelFit,
        coder: Coder,
        columns: Columns,
        effects: list[RandomEffect],
    ) -> None:
        self.formula, self.reml = formula, reml
        self._single, self._responses, self._weights, self._fit = single, responses, weights, fit
        self._coder, self._columns, self._effects = coder, columns, effects
        self._names = responses.index.rename("response")

    @property
    def criterion(self) -> Any:
        """lme4's REML criterion or, with `reml=False`, the deviance."""
        return self._per_response(self._fit.criterion + self._columns.log_volume * self.reml, "criterion")

    @property
    def status(self) -> Any:
        """Either "ok", or why there is no fit."""
        return self._per_response(
            np.where(self._fit.converged, "ok", "no fit: it is constant, has too few values, or did not converge"),
            "status",
        )

    @property
    def singular(self) -> Any:
        """Whether a variance is zero, or a correlation ±1."""
        widths = [len(effect.names) for effect in self._effects]
        return self._per_response(is_singular(self._fit.orthonormal, widths), "singular")

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The fixed effects, in treatment coding."""
        tests = {name: {name: 1.0} for name in self._columns.names}
        return self._tests(tests, "coefficient").drop(columns="df_num")

    @cached_property
    def variances(self) -> Any:
        """Named as `Days | Subject`, and `Intercept, Days | Subject` for a covariance."""
        columns: dict[str, Any] = {}
        for effect, covariance in zip(self._effects, self._fit.variances, strict=True):
            columns |= variance_columns(effect, np.asarray(covariance))
        table = pd.DataFrame(columns | {"residual": self._fit.residual_variance}, self._names)
        return table.iloc[0] if self._single else table

    @cached_property
    def blups(self) -> dict[str, pd.DataFrame]:
        """For each grouping, its levels' predicted deviations from the fixed effects."""
        tables: dict[str, list[pd.DataFrame]] = {}
        for effect, blups in zip(self._effects, self._fit.blups, strict=True):
            first = np.unique(effect.term.codes, return_index=True)[1]
            keys = self._coder.samples[grouping_columns(self._coder, effect.bar.grouping)].iloc[first]
            levels = keys.iloc[:, 0] if keys.shape[1] == 1 else keys.astype(str).agg(":".join, axis=1)
            copies = effect.term.effects.shape[1]
            names = effect.names if copies == 1 else [f"{effect.names[0]}[{copy + 1}]" for copy in range(copies)]
            values = (np.asarray(blups) @ effect.to_user.T).reshape(-1, len(names))
            tables.setdefault(effect.grouping, []).append(
                self._stacked(values, levels.tolist(), effect.grouping, names)
            )
        return {grouping: pd.concat(parts, axis=1) for grouping, parts in tables.items()}

    def test(self, test: Test = None) -> Any:
        """Of a term, several terms, a contrast, or `{coefficient: weight}`. By default, of the last term."""
        table = pd.DataFrame(self._outcomes([test])[0]._asdict(), self._names)
        return table.iloc[0] if self._single else table

    def anova(self) -> pd.DataFrame:
        """Each term's type III test. `stat` is t for one column, and otherwise F."""
        tests = {label(term): label(term) for term in self._columns.terms if term}
        return self._tests(tests, "term").drop(columns=["estimate", "se"])

    def summary(self) -> str:
        counts = {effect.grouping: effect.term.levels for effect in self._effects}
        sizes = ", ".join(f"{count:,} levels of {name}" for name, count in counts.items())
        lines = [
            f"Linear mixed model, by {'REML' if self.reml else 'maximum likelihood'}: {self.formula}",
            f"{self._responses.shape[1]:,} observations; {sizes}.",
        ]
        digits: dict[str, Any] = {"float_format": "{:.5g}".format}
        if not self._single:
            failed = (self.status != "ok").sum()
            lines.append(f"{len(self._names):,} responses: {self.singular.sum():,} singular, {failed:,} failed.")
            return "\n".join([*lines, "", self.coefficients.head(3 * len(self._columns.names)).to_string(**digits)])
        if self.status != "ok":
            return "\n".join([*lines, f"There is {self.status}."])
        note = " The fit is singular: a variance is 0, or a correlation ±1." if self.singular else ""
        lines.append(f"{'REML criterion' if self.reml else 'Deviance'}: {self.criterion:.2f}.{note}")
        lines += ["", "Variances and covariances:", self.variances.to_string(**digits)]
        return "\n".join([*lines, "", self.coefficients.to_string(**digits)])

    __repr__ = summary

    def _outcomes(self, tests: list[Test]) -> list[Outcome]:
        hypotheses, fit = [hypothesis_of(test, self._columns, self._coder) for test in tests], self._fit.orthonormal
        if fit.sensitivity is None:
            return robust_outcomes(hypotheses, self._responses.to_numpy(), self._weights, fit, self._effects)
        return [Outcome.under_model(hypothesis, fit) for hypothesis in hypotheses]

    def _tests(self, tests: dict[str, Any], level: str) -> pd.DataFrame:
        outcomes = self._outcomes(list(tests.values()))
        values = np.array([np.broadcast_arrays(*outcome) for outcome in outcomes]).reshape(-1, 6, len(self._names))
        return self._stacked(values.transpose(2, 0, 1).reshape(-1, 6), list(tests), level, list(Outcome._fields))

    def _stacked(self, values: Any, inner: list[Any], level: str, columns: list[str]) -> pd.DataFrame:
        index = pd.Index(inner, name=level)
        return pd.DataFrame(
            values, index if self._single else pd.MultiIndex.from_product([self._names, index]), columns
        )

    def _per_response(self, values: Any, name: str) -> Any:
        return values[0].item() if self._single else pd.Series(values, self._names, name=name)
