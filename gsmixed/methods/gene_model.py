"""The mixed model of a single gene, and the covariance between samples that a study's genes agree on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gsmixed.arrays import Floats, Indices
from gsmixed.engine.covariance import term_matrices
from gsmixed.engine.design import arrange, blocked_terms
from gsmixed.engine.likelihood import Fit
from gsmixed.engine.sandwich import Replication
from gsmixed.errors import InputError
from gsmixed.formula import random_effects
from gsmixed.formula.hypothesis import Hypothesis
from gsmixed.formula.parsing import Formula
from gsmixed.formula.random_effects import RandomEffect
from gsmixed.formula.set_model import ARRAY, GENE, complete_formula
from gsmixed.formula.units import Grouping, Units, df_between, is_nested
from gsmixed.methods.lmm import fit_all
from gsmixed.methods.lmm_robust import numbered_within
from gsmixed.methods.question import Question
from gsmixed.methods.scaling import Cells, scaled_cells
from gsmixed.sets.gene_estimates import GeneCells, GeneEstimates, independent_estimates, robust_estimates
from gsmixed.sets.gene_scores import gene_scores
from gsmixed.sets.noise import SampleNoise, residual_variances

_CONSENSUS_GENES = 400
_UNDERSTATED = 1.2  # the factor on a variance at which a test rejects 7.5% at 5%
_UNTRIMMED = 0.9  # of the genes: the others, which may have almost no residual variance, count as the largest of these


@dataclass(frozen=True)
class GeneModel:
    question: Question
    formula: Formula  # with the default subject terms
    effects: list[RandomEffect]

    @property
    def groupings(self) -> list[Grouping]:
        coder = self.question.coder
        return [
            Grouping(":".join(random_effects.grouping_columns(coder, effect.bar.grouping)), effect.term)
            for effect in self.effects
        ]

    @property
    def grouping_columns(self) -> list[str]:
        coder, bars = self.question.coder, self.formula.bars
        return [name for bar in bars for name in random_effects.grouping_columns(coder, bar.grouping)]

    @cached_property
    def rows(self) -> Indices:
        """Of the genes that vary."""
        return np.fromiter(self.question.study.gene_rows.values(), np.intp)

    def units(self, hypothesis: Hypothesis | None = None) -> Units:
        return self.question.units(self.groupings, hypothesis)

    def fit(self, cells: Cells) -> Fit:
        """By REML. Variances are those of a cell of the gene's mean weight."""
        values, weights = cells
        relative = None if weights is None else weights / GeneCells(*cells).typical_weights[:, None]
        design = arrange(self.question.hypothesis.basis, [effect.term for effect in self.effects])
        return fit_all(values, relative, design, None).orthonormal

    def relative_covariances(self, fit: Fit) -> list[Floats]:
        """Each term's (genes, k, k), relative to the residual variance."""
        return [root @ root for root in term_matrices(fit.parameters, [each.term.width for each in self.effects])]

    def mean_variances(self, covariances: Sequence[Floats]) -> Floats:
        """(terms, genes): what each term adds to the variance of an average sample."""
        return np.array(
            [
                np.einsum("gab,ab->g", covariance, np.mean(effect.term.effects.mT @ effect.term.effects, axis=0))
                for effect, covariance in zip(self.effects, covariances, strict=True)
            ]
        )

    @cached_property
    def consensus(self) -> list[Floats] | None:
        """Each term's (k, k) root of the genes' mean covariance, relative to the residual variance."""
        if not self.effects:
            return None
        study = self.question.study
        some = sorted(study.gene_rows)[:: len(study.gene_rows) // _CONSENSUS_GENES + 1]
        fit = self.fit(scaled_cells(study, np.array([study.gene_rows[gene] for gene in some]), scale=False))
        if not fit.converged.any():
            return None
        covariances = [each[fit.converged] for each in self.relative_covariances(fit)]
        totals = 1 + self.mean_variances(covariances).sum(axis=0)
        kept = np.minimum(np.quantile(totals, _UNTRIMMED) / totals, 1)[:, None, None]
        spectra = [np.linalg.eigh((kept * each).mean(axis=0)) for each in covariances]
        return [vectors * np.sqrt(values.clip(0)) for values, vectors in spectra]

    def replication(self, units: Units) -> Replication:
        if units.subjects is None or self.consensus is None:
            return units.replication
        codes, n = units.subjects.codes, units.n_samples
        within, crossed = [np.zeros((1, n, 0))], []
        for effect, root in zip(self.effects, self.consensus, strict=True):
            if is_nested(effect.term.codes, codes):
                within.append((numbered_within(effect.term, codes).columns @ root).reshape(1, n, -1))
            else:
                crossed.append(effect.term.columns[None] @ root)
        return units.with_covariance(np.concatenate(within, axis=2), crossed)

    def most_df(self, hypothesis: Hypothesis, units: Units) -> float:
        """A test that compares the levels of a grouping which cuts across the units has no more df than they do."""
        terms = [effect.term for effect in self.effects]
        return min((df_between(hypothesis, term.codes, terms) or np.inf for term in units.others), default=np.inf)

    def estimates(self, hypotheses: Sequence[Hypothesis], robust: bool | None) -> list[GeneEstimates]:
        """Of each one's orthonormal contrasts, for the genes in `rows`. If `robust` is None, the data decide."""
        cells, basis = GeneCells(*scaled_cells(self.question.study, self.rows, scale=False)), hypotheses[0].basis
        plain = {
            place: each.contrasts
            for place, each in enumerate(hypotheses)
            if not (self.rests_on_noisy_samples(each) if robust is None else robust)
        }
        found = dict(zip(plain, independent_estimates(cells, basis, [*plain.values()]) if plain else [], strict=True))
        units = {place: self.units(each) for place, each in enumerate(hypotheses) if place not in plain}
        for shared in {each.description: each for each in units.values()}.values():  # these share their work
            places = [place for place, own in units.items() if own.description == shared.description]
            contrasts, replication = [hypotheses[place].contrasts for place in places], self.replication(shared)
            measured = robust_estimates(cells, basis, contrasts, replication, self.noise(shared))
            for place, own in zip(places, measured, strict=True):
                found[place] = own._replace(df=np.minimum(own.df, self.most_df(hypotheses[place], shared) * own.df_num))
        return [found[place] for place in range(len(hypotheses))]

    def rests_on_noisy_samples(self, hypothesis: Hypothesis) -> bool:
        """Whether one variance for all of a gene's independent samples would understate the error of this test."""
        variances, observed = self._sample_variances
        influence, free = (hypothesis.tested**2).sum(axis=1), 1 - (hypothesis.basis**2).sum(axis=1)
        needed, pooled = (each @ variances / (each @ observed) for each in (influence, free))
        return bool(needed > (_UNDERSTATED + 2 / np.sqrt(len(self.rows))) * pooled)

    @cached_property
    def _sample_variances(self) -> tuple[Floats, Floats]:
        """A missing cell counts as 0, so each comes with the share of the genes that have a value."""
        variances, weights = self.noise(self.units()).variances, self.question.noise_cells().weights
        return variances, np.ones(len(variances)) if weights is None else (weights > 0).mean(axis=0)

    def noise(self, units: Units) -> SampleNoise:
        """No sample is weighted down: among few replicates, dropping the odd one out makes the others agree."""
        hypothesis = self.question.hypothesis
        scores = gene_scores(
            *self.question.noise_cells(), hypothesis.untested, hypothesis.tested, self.replication(units)
        )
        return SampleNoise(None, residual_variances(scores)[: units.n_samples])


def gene_model(question: Question, typed: Formula) -> GeneModel:
    """The set model's terms for subjects, without those for genes and arrays."""
    _, coder, hypothesis, subjects = question
    for bar in typed.bars:
        if any(name in bar.grouping and name not in coder.samples for name in (GENE, ARRAY)):
            raise InputError(f"{bar} belongs to mixed_model: here each gene has a model of its own. Remove the term.")
    completed = complete_formula(typed, coder, hypothesis, subjects).bars
    added = [bar for bar in completed if bar not in typed.bars and not {GENE, ARRAY} & set(bar.grouping)]
    effects = []
    for bar in (*typed.bars, *added):
        codes = random_effects.level_codes(coder, random_effects.grouping_columns(coder, bar.grouping))
        random_effects.check_levels(bar, codes)
        effects += (of_bar := random_effects.bar_effects(bar, codes, coder))
        blocked_terms([effect.term for effect in effects], hypothesis.basis.shape[1])  # refuses too large a model
        random_effects.check_beyond_fixed(of_bar, hypothesis.basis)
    random_effects.check_parameters(effects)
    random_effects.check_identified([effect for effect in effects if effect.bar in typed.bars], with_residual=True)
    return GeneModel(question, replace(typed, bars=(*typed.bars, *added)), effects)
