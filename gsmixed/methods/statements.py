"""What each method says of how it got its p-values: in the summary, and in a paper's methods."""

from dataclasses import dataclass, field

import numpy as np

from gsmixed.arrays import Floats
from gsmixed.errors import examples
from gsmixed.formula.permutations import Draws
from gsmixed.methods.any_result import Result
from gsmixed.methods.mixed_fit import MixedFit
from gsmixed.methods.question import Question
from gsmixed.methods.result import SetResult

_WORKS = {
    "Wang et al. 2009": "Wang L, Chen X, Wolfinger RD, Franklin JL, Coffey RJ, Zhang B (2009). A unified mixed effects "
    "model for gene set analysis of time course microarray experiments. Statistical Applications in Genetics and "
    "Molecular Biology 8(1), 47.",
    "Hummel et al. 2008": "Hummel M, Meister R, Mansmann U (2008). GlobalANCOVA: exploration and assessment of gene "
    "group effects. Bioinformatics 24(1), 78-85.",
    "Bell and McCaffrey 2002": "Bell RM, McCaffrey DF (2002). Bias reduction in standard errors for linear regression "
    "with multi-stage samples. Survey Methodology 28(2), 169-181.",
    "Smyth 2004": "Smyth GK (2004). Linear models and empirical Bayes methods for assessing differential expression in "
    "microarray experiments. Statistical Applications in Genetics and Molecular Biology 3(1), 3.",
    "McCarthy and Smyth 2009": "McCarthy DJ, Smyth GK (2009). Testing significance relative to a fold-change threshold "
    "is a TREAT. Bioinformatics 25(6), 765-771.",
    "Gagnon-Bartsch et al. 2013": "Gagnon-Bartsch JA, Jacob L, Speed TP (2013). Removing unwanted variation from high "
    "dimensional data with negative controls. Technical report 820, Department of Statistics, UC Berkeley.",
    "Janssen 1997": "Janssen A (1997). Studentized permutation tests for non-i.i.d. hypotheses and the generalized "
    "Behrens-Fisher problem. Statistics and Probability Letters 36(1), 9-21.",
}
_GENE_TERMS = {"eigen": ", with the eigenvector term", "studentized": ", with the studentized residual term", None: ""}
_DF_RULES = {"satterthwaite": "Satterthwaite's degrees of freedom", "containment": "containment degrees of freedom"}


@dataclass
class Statements:
    question: Question
    sentences: list[str]
    notes: list[str] = field(default_factory=list)
    draws: Draws | None = None
    sample_weights: Floats | None = None

    def add_to(self, result: Result) -> None:
        study, sentences, notes = self.question.study, [*self.sentences], [*self.notes]
        if self.question.subjects and not study.subject_given:
            notes.append(
                f"Samples that share a value of {study.subject!r} were taken to come from one subject. If they are "
                "independent, say subject=False (--no-subject)."
            )
        basis, tested = self.question.hypothesis.basis, self.question.hypothesis.tested
        if (alone := ((basis**2).sum(axis=1) > 1 - 1e-8) & ((tested**2).sum(axis=1) > 1e-8)).any():
            notes.append(
                f"The test leans on samples that have no replicate, so an outlier among them would pass for an effect: "
                f"{examples(study.samples.index[alone])}."
            )
        if self.sample_weights is not None:
            noisy = study.samples.index[np.argsort(self.sample_weights)[: np.count_nonzero(self.sample_weights < 1)]]
            notes.append(f"Samples with over twice the usual noise were weighted down: {examples(noisy)}.")
            sentences.append(f"Samples whose residual SD was over twice the median ({len(noisy)}) were weighted down.")
        if self.draws is not None and isinstance(result, SetResult):
            result.floor = self.draws.floor
            notes.append(
                f"The smallest p-value that these {self.draws.kind} can give, their floor, is {result.floor:.3g}; "
                f"{result.n_at_floor:,} sets are at the floor."
            )
        result.notes += notes
        result.sample_weights = self.sample_weights
        result.methods_sentences = sentences
        result.references = [work for cited, work in _WORKS.items() if cited in " ".join(sentences)]


def of_mixed_model(fit: MixedFit, formula: str, draws: Draws | None) -> Statements:
    model, tested, notes = fit.model, fit.question.hypothesis.label, []
    sentences = [
        f"Each set was fitted by REML with the linear mixed model {formula}{_GENE_TERMS[model.gene_covariance]} "
        "(Wang et al. 2009)."
    ]
    if fit.cells.weights is not None:
        how = "exact likelihood" if model.exact else "approximate fit (exact=True gives the exact one)"
        notes.append(f"Variances and BLUPs allow for weights and missing cells by the {how}.")
        sentences.append(
            f"Weights and missing values entered {'the exact' if model.exact else 'an approximate'} likelihood."
        )
    if fit.rule == "robust":
        units = fit.question.units(fit.groupings).description
        notes.append(f"Errors were measured between {units}.")
        sentences.append(
            f"The mean effect of {tested} was tested with a sandwich (CR2) variance between {units} "
            "(Bell and McCaffrey 2002), which was moderated across sets by empirical Bayes (Smyth 2004)"
            f"{', plus the variance between the genes of the set' if fit.genes_vary else ''}."
        )
    else:
        sentences.append(f"The mean effect of {tested} was tested with {_DF_RULES[fit.rule]}.")
    if draws is not None:
        sentences.append(f"P-values are from repeating that test under {draws}.")
    return Statements(fit.question, sentences, notes, draws, fit.noise and fit.noise.weights)


def of_ancova(
    question: Question, name: str, formula: str, method: str, draws: Draws | None, sample_weights: Floats | None
) -> Statements:
    sandwich = "an F approximation with sandwich (CR2) variances (Bell and McCaffrey 2002)"
    source = {
        "hummel": "the asymptotic test",
        "hummel-permutation": f"F under {draws}",
        "analytic": sandwich,
        "permutation": f"a studentized statistic (Janssen 1997) under {draws}; unless the design was balanced, they "
        f"were bounded below by {sandwich}",
    }
    tested = f"In the model {formula}, {question.hypothesis.label} was tested by {name} (Hummel et al. 2008)."
    return Statements(question, [tested, f"P-values are from {source[method]}."], [], draws, sample_weights)


def of_fisher(question: Question, formula: str, threshold: float, method: str) -> Statements:
    sentence = (
        f"In the model {formula}, genes with p < {threshold} for {question.hypothesis.label} were selected, and each "
        "set was tested for enrichment among all measured genes by Fisher's one-sided exact test."
    )
    widened = (
        "To allow for correlated genes, each p-value was raised to that under a model in which a set's genes share "
        "one factor, whose strength was estimated from their residuals."
    )
    return Statements(question, [sentence, *[widened] * (method == "correlated")])
