"""The fitted models of all sets, and the test of any hypothesis on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from gsmixed.arrays import Floats, new_directions
from gsmixed.batch.profiles import SetProfiles, membership_matrix
from gsmixed.engine.batching import Batch, Model
from gsmixed.engine.covariance import roots
from gsmixed.engine.inference import Fit, wald_test, whitener
from gsmixed.formula.degrees_of_freedom import DfRule, between_levels, containment_df
from gsmixed.formula.hypothesis import Hypothesis
from gsmixed.formula.random_effects import RandomEffect
from gsmixed.formula.sandwich import Estimator, Scatter, box_df
from gsmixed.formula.units import Subjects
from gsmixed.least_squares import fit_genes
from gsmixed.methods.membership import Membership
from gsmixed.methods.scaling import Cells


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
        single = len(hypothesis.contrasts) == 1
        unit = hypothesis.unit if single else np.nan
        estimate, se = unit * estimate[:, 0], abs(unit) * np.sqrt(variance[:, 0, 0])
        return cls(estimate, se, estimate / se if single else f, df_num, df, np.asarray(fdtrc(df_num, df, f), float))


@dataclass(frozen=True)
class MixedFit:
    cells: Cells
    membership: Membership
    effects: list[RandomEffect]
    subjects: Subjects | None
    model: Model
    batch: Batch
    rule: DfRule

    def only(self, name: str) -> "MixedFit":
        place, span = self.membership.place(name), self.membership.span(name)
        one, rows, batch = slice(place, place + 1), self.membership.rows[span], self.batch
        cells = Cells(self.cells.values[rows], None if self.cells.weights is None else self.cells.weights[rows])
        fit = Fit._make(leaf[one] for leaf in batch.fit)
        ranking = batch.ranking[span] - span.start
        batch = Batch(fit, batch.flat[one], batch.samples[one], batch.blups[span], batch.blup_se[span], ranking)
        return MixedFit(cells, self.membership.only(name), self.effects, self.subjects, self.model, batch, self.rule)

    def test(self, hypothesis: Hypothesis, afterwards: bool = False) -> Outcome:
        """`afterwards` says that the random terms were chosen for another hypothesis."""
        wald = wald_test(self.batch.fit, hypothesis.contrasts)
        estimate, covariance, f, df, cautious_df = map(np.asarray, wald)
        df_num = len(hypothesis.contrasts)
        if self.rule == "containment":
            df = containment_df(self.membership.sizes, hypothesis, self.effects, self.model.layout)
        if self.rule != "capped":
            return Outcome.of(hypothesis, estimate, covariance, f, df_num, df)

        own = [effect for effect in self.effects if effect.term.in_blup]
        by_subject = [effect for effect in self.effects if self._is_by_subject(effect)]
        check_subjects = self.subjects is not None and not _models(by_subject, hypothesis)
        check_genes = (afterwards or any(effect.bar.isotropic for effect in own)) and not _models(own, hypothesis)
        capping = [effect for effect in self.effects if not (check_subjects and self._is_by_subject(effect))]
        most = min([np.inf, *between_levels(hypothesis, capping)])
        df = np.minimum(cautious_df, np.minimum(self.batch.samples - hypothesis.basis.shape[1], most))
        if not check_subjects and not check_genes:
            return Outcome.of(hypothesis, estimate, covariance, f, df_num, df)

        total, sources = self._measured_covariance(hypothesis, covariance, check_subjects, check_genes)
        inflation = np.maximum(np.trace(total, axis1=1, axis2=2) / df_num, 1)
        total += (inflation - np.trace(total, axis1=1, axis2=2) / df_num)[:, None, None] * np.eye(df_num)
        effective, measured_df = box_df(total, sources)
        df = np.minimum(np.maximum(df * effective / df_num, np.minimum(df, 2)), np.maximum(measured_df, 1))
        return Outcome.of(hypothesis, estimate, covariance * inflation[:, None, None], f / inflation, effective, df)

    def _is_by_subject(self, effect: RandomEffect) -> bool:
        if self.subjects is None or effect.term.by_gene:
            return False
        return np.array_equal(effect.term.codes, self.subjects.codes)

    def _measured_covariance(
        self, hypothesis: Hypothesis, modelled: Floats, subjects: bool, genes: bool
    ) -> tuple[Floats, list[Scatter]]:
        """The estimates' covariance with the subjects' or genes' part measured, relative to the model's."""
        rows, sizes, fit = self.membership.rows, self.membership.sizes, self.batch.fit
        on_samples = hypothesis.contrasts @ self._estimator.rows
        per_gene = np.asarray(fit.residual_variance / sizes)[:, None, None]
        gene_part = np.zeros_like(modelled)
        for effect, root in zip(self.effects, roots(fit.parameters, self.model.layout.widths), strict=False):
            if effect.term.in_blup:
                scaled = np.einsum("fi,ick->fck", on_samples, effect.term.effects) @ np.asarray(root)[:, None]
                gene_part += per_gene * np.einsum("sfck,sgck->sfg", scaled, scaled)
        sample_part, sources = modelled - gene_part, []
        filled, mean_profiles, noise = self._profiles
        if subjects:
            sources.append(self._estimator.between_subjects(mean_profiles, hypothesis.contrasts))
            sample_part = sources[-1].covariance
        if genes:
            scatter = SetProfiles(filled @ on_samples.T, rows, sizes, centre=True).each(
                lambda stack, *_: stack.mT @ stack
            )
            sources.append(Scatter(scatter / (sizes * (sizes - 1))[:, None, None], sizes.astype(float) - 1))
            gene_part = sources[-1].covariance - per_gene * ((on_samples * noise[:, None]) @ on_samples.T)
        scale = whitener(modelled)
        return scale @ (sample_part + gene_part) @ scale.mT, [
            Scatter(scale @ each @ scale.mT, df) for each, df in sources
        ]

    @cached_property
    def _estimator(self) -> Estimator:
        return Estimator(self.model.basis, self.subjects)

    @cached_property
    def _profiles(self) -> tuple[Floats, Floats, Floats]:
        """Genes, with their fit in missing cells; each set's mean profile; and its mean relative variance."""
        (values, weights), sizes = self.cells, self.membership.sizes
        pool = membership_matrix(self.membership.rows, sizes, len(values))
        if weights is None:
            return values, pool @ values / sizes[:, None], np.ones((1, values.shape[1]))
        fitted = fit_genes(values, weights, self.model.basis).fitted
        totals = np.maximum(pool @ weights, 1e-300)
        means = pool @ fitted / sizes[:, None] + pool @ (weights * (values - fitted)) / totals
        noise = pool @ np.divide(1, weights, out=np.zeros_like(weights), where=weights > 0) / sizes[:, None]
        return np.where(weights > 0, values, fitted), means, noise


def _models(effects: list[RandomEffect], hypothesis: Hypothesis) -> bool:
    """Whether one term with a free covariance spans all that is tested."""
    tested = hypothesis.term_columns
    spans = (new_directions(tested[:, :0], effect.span) for effect in effects if effect.term.effects.shape[1] == 1)
    return any(not new_directions(span, tested).size for span in spans)
