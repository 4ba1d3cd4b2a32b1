"""The result of `mixed_model`: the sets' table, their variance components and their genes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsmixed.data.membership import Membership
from gsmixed.data.study import Study
from gsmixed.design.random_effects import RandomEffect
from gsmixed.engine.fit import Fit
from gsmixed.engine.layout import Layout
from gsmixed.methods.influence import GeneEffects
from gsmixed.methods.result import SetResult

_SINGULAR = 1e-4  # lme4's threshold on a standard deviation relative to the residual one


@dataclass(frozen=True)
class VarianceComponents:
    fit: Fit
    effects: list[RandomEffect]
    layout: Layout
    membership: Membership

    def singular(self) -> NDArray[np.bool_]:
        """Whether a variance is zero, or a correlation ±1."""
        smallest = [np.abs(np.linalg.eigvalsh(np.nan_to_num(root, nan=1.0))).min(axis=1) for root in self.fit.roots]
        return np.asarray((np.min(smallest, axis=0) < _SINGULAR) & self.fit.converged)

    def table(self) -> pd.DataFrame:
        residual, sizes = np.asarray(self.fit.residual_variance), self.membership.sizes
        covariances = [np.asarray(root @ root) * residual[:, None, None] for root in self.fit.roots]
        columns = {}
        for effect, covariance in zip(self.effects, covariances, strict=False):
            in_user_units = effect.to_user @ covariance @ effect.to_user.T
            for i, j in zip(*np.triu_indices(len(effect.names)), strict=True):
                names = effect.names[i] if i == j else f"{effect.names[i]}, {effect.names[j]}"
                columns[f"{names} | {effect.grouping}"] = in_user_units[:, i, j] / (1 if effect.term.by_gene else sizes)
        columns["array"] = covariances[len(self.effects)][:, 0, 0] / sizes
        if kind := self.layout.gene_covariance:
            columns[kind] = covariances[-1][:, 0, 0] / (self.layout.n_samples if kind == "eigen" else 1)
        return pd.DataFrame(columns | {"residual": residual}, self.membership.names)


class MixedModelResult(SetResult):
    def __init__(
        self,
        study: Study,
        membership: Membership,
        table: pd.DataFrame,
        formula: str,
        test: str,
        components: VarianceComponents,
        genes: GeneEffects,
    ) -> None:
        super().__init__(study, membership, table, method="Mixed model", formula=formula, test=test, settings={})
        self._components = components
        self._genes = genes

    @cached_property
    def variances(self) -> pd.DataFrame:
        """Every set's variances and covariances, for the user's own columns, as lme4 gives them."""
        return self._components.table().loc[self.table.index]

    def genes(self, name: str) -> pd.DataFrame:
        """One set's genes, the most influential first.

        `blup` is the gene's own value of the tested effect, `se` its prediction error, and
        `deviation` its distance from the set's estimate.
        """
        span, genes = self._membership.span(name), self._genes
        columns = {field: getattr(genes, field)[span] for field in ("blup", "se", "deviation", "influential")}
        return pd.DataFrame(columns, pd.Index(self._membership.genes[genes.rows[span]], name="gene"))
