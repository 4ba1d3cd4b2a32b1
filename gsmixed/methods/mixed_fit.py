"""The fitted models of all sets, and the test of any hypothesis on them."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import fdtrc

from gsmixed.arrays import Floats, new_directions
from gsmixed.batch.namespaces import tree_map
from gsmixed.batch.profiles import membership_matrix
from gsmixed.engine.inference import wald_test
from gsmixed.engine.likelihood import Fit
from gsmixed.formula.degrees_of_freedom import containment_df
from gsmixed.formula.hypothesis import Hypothesis
from gsmixed.formula.random_effects import RandomEffect
from gsmixed.formula.units import Grouping, Units
from gsmixed.methods.membership import Membership
from gsmixed.methods.question import Question
from gsmixed.methods.scaling import Cells
from gsmixed.sets.batching import Batch, SetModel
from gsmixed.sets.design import columns_of
from gsmixed.sets.gene_scores import GeneScores, gene_scores
from gsmixed.sets.noise import SampleNoise
from gsmixed.sets.robust import SetTests, robust_tests

DfRule = Literal["robust", "satterthwaite", "containment"]


class Outcome(NamedTuple):
    """One entry a set. `estimate` and `se` are NaN for a joint test."""

    estimate: Floats
    se: Floats
    stat: Floats
    df_num: Floats | int
    df: Floats
    pvalue: Floats

    @classmethod
    def of(
        cls, hypothesis: Hypothesis, estimate: Floats, variance: Floats, f: Floats, df_num: Floats | int, df: Floats
    ) -> "Outcome":
        """`estimate` and `variance` are of the hypothesis's first orthonormal contrast."""
        single = len(hypothesis.contrasts) == 1
        unit = hypothesis.unit if single else np.nan
        estimate, se, df_num = unit * estimate, abs(unit) * np.sqrt(variance), 1 if single else df_num
        return cls(estimate, se, estimate / se if single else f, df_num, df, np.asarray(fdtrc(df_num, df, f), float))

    @classmethod
    def pooled(cls, hypothesis: Hypothesis, scores: GeneScores, tests: SetTests) -> "Outcome":
        estimate, variance = tests.estimate[:, 0] / scores.scale, tests.variance / scores.scale**2
        return cls.of(hypothesis, estimate, variance, tests.f, tests.df_num, tests.df)

    @classmethod
    def under_model(cls, hypothesis: Hypothesis, fit: Fit, df: Floats | None = None) -> "Outcome":
        """The Wald test that trusts the fitted covariance."""
        with np.errstate(divide="ignore", invalid="ignore"):
            estimate, covariance, f, own_df = wald_test(fit, hypothesis.contrasts)
        df = own_df if df is None else df
        return cls.of(hypothesis, estimate[:, 0], covariance[:, 0, 0], f, len(hypothesis.contrasts), df)


@dataclass(frozen=True)
class MixedFit:
    question: Question
    cells: Cells
    membership: Membership
    effects: list[RandomEffect]
    groupings: list[Grouping]
    model: SetModel
    batch: Batch
    rule: DfRule
    noise: SampleNoise | None  # for the robust test

    def only(self, name: str) -> "MixedFit":
        place, span = self.membership.place(name), self.membership.span(name)
        rows = self.membership.rows[span]
        cells = Cells(self.cells.values[rows], None if self.cells.weights is None else self.cells.weights[rows])
        of_set = tree_map(lambda leaf: leaf[place : place + 1], self.batch[:3])
        batch = Batch._make([*of_set, self.batch.deviations[span], self.batch.errors[span]])
        return replace(self, cells=cells, membership=self.membership.only(name), batch=batch)

    def test(self, hypothesis: Hypothesis, afterwards: bool = False) -> Outcome:
        """`afterwards` says that the random terms were chosen for another hypothesis."""
        if self.rule == "satterthwaite":
            return Outcome.under_model(hypothesis, self.batch.fit)
        if self.rule == "containment":
            df = containment_df(self.membership.sizes, hypothesis, self.model.terms, self.model.gene_covariance)
            return Outcome.under_model(hypothesis, self.batch.fit, df)
        units = self.question.units(self.groupings, hypothesis)
        columns = (hypothesis.untested, hypothesis.tested)
        return self.robust_test(hypothesis, self.cells, columns, units, afterwards or self.genes_vary)

    def robust_test(
        self, hypothesis: Hypothesis, cells: Cells, columns: tuple[Floats, Floats], units: Units, genes_vary: bool
    ) -> Outcome:
        """`columns` are the nuisance and the tested ones."""
        assert self.noise is not None
        scores = gene_scores(*cells, *columns, units.replication, self.noise.weights)
        return self.pool(hypothesis, scores, genes_vary)

    def pool(self, hypothesis: Hypothesis, scores: GeneScores, genes_vary: bool) -> Outcome:
        assert self.noise is not None
        members = membership_matrix(self.membership.rows, self.membership.sizes, len(scores.scores))
        tests = robust_tests(scores, members, self.noise, genes_vary)
        # A set that lacks a whole visit has no fit, but contrasts between its other visits can be tested.
        failed = self.batch.flat | (~self.batch.carried & (hypothesis is self.question.hypothesis))
        tests = tests._replace(variance=np.where(failed, np.nan, tests.variance))
        return Outcome.pooled(hypothesis, scores, tests)

    @property
    def genes_vary(self) -> bool:
        """Whether the model lets a set's genes differ in the tested effect."""
        tested = self.question.hypothesis.term_columns
        own = new_directions(tested[:, :0], columns_of(self.model.terms.own, len(tested)))
        return new_directions(own, tested).shape[1] < tested.shape[1]
