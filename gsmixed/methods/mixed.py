"""The random coefficient model of Wang et al. (2009), for every gene set at once."""

from typing import Any, Literal

import numpy as np

from gsmixed.arrays import Floats
from gsmixed.batch.parallel import serial_blas
from gsmixed.batch.progress import showing_progress
from gsmixed.data.gene_sets import GeneSetSource
from gsmixed.engine.fitting import Inference
from gsmixed.errors import InputError
from gsmixed.formula.hypothesis import Test
from gsmixed.formula.parsing import Formula, parse_formula
from gsmixed.formula.permutations import build_scheme
from gsmixed.formula.random_effects import grouping_columns
from gsmixed.formula.set_model import ARRAY, GENE, build_effects, complete_formula, set_terms
from gsmixed.formula.units import Grouping, find_units
from gsmixed.methods import statements
from gsmixed.methods.across_types import over_cell_types
from gsmixed.methods.influence import first_names, gene_effects
from gsmixed.methods.largest_effects import in_words
from gsmixed.methods.membership import Membership, match_sets
from gsmixed.methods.mixed_fit import DfRule, MixedFit, Outcome
from gsmixed.methods.mixed_permutations import permutation_pvalues, refitted, rescored
from gsmixed.methods.mixed_result import MixedModelResult
from gsmixed.methods.own_tests import responders
from gsmixed.methods.question import Question, ask
from gsmixed.methods.result import Analysis, check_option, set_table
from gsmixed.methods.scaling import Cells, gene_sds, set_cells
from gsmixed.methods.variances import is_singular
from gsmixed.sets.batching import Batch, SetModel, fit_sets
from gsmixed.sets.design import GeneCovariance
from gsmixed.sets.gene_scores import gene_scores
from gsmixed.study import Study

MixedAdjustment = Literal["bh", "by", "holm", "maxt"]


@over_cell_types
@serial_blas
@showing_progress()
def mixed_model(
    study: Study,
    gene_sets: GeneSetSource,
    formula: str,
    *,
    test: Test = None,
    gene_covariance: GeneCovariance = "eigen",
    scale: bool = True,
    df: DfRule | Literal["capped"] = "robust",
    exact: bool | None = None,
    permutations: int = 0,
    seed: int = 0,
    adjust: MixedAdjustment = "bh",
    min_size: int = 5,
    max_size: int = 500,
) -> MixedModelResult:
    """Test whether each set's mean trajectory changes, and find the genes that drive it.

    Args:
        study: The expression values and the sample table.
        gene_sets: A GMT path, a `{name: genes}` mapping, or a `source`/`target` table.
        formula: Such as `"~ time"` or `"~ group * time + (1 | batch)"`. Random terms for genes
            and arrays are added; `result.formula` shows them.
        test: A term, several, or a contrast. By default, the last one, with any others in the same variables.
        gene_covariance: `"eigen"` (the paper's MMevct), `"studentized"` (MMrstudent, whose own tests are
            anti-conservative and only for reproduction) or `None`.
        scale: Divide each gene by its standard deviation.
        df: `"robust"`, also called `"capped"`, measures the error from how much subjects or samples disagree.
            `"satterthwaite"` is lmerTest's test and `"containment"` SAS's. Both trust the fitted variances, and
            give too small p-values on few samples, or where variances differ.
        exact: Fit weights and missing cells by the exact likelihood, which is slower. By default, that is done for
            `"satterthwaite"` and `"containment"`. The robust test's p-values are the same either way.
        permutations: Test every set again under this many permutations. `pvalue` is then theirs, and
            `pvalue_model` the model's.
        seed: Fixes the permutations.
        adjust: `"bh"` (Benjamini-Hochberg), `"by"` (Benjamini-Yekutieli), `"holm"` or, with permutations, `"maxt"`.
        min_size: Sets with fewer measured genes are skipped.
        max_size: Sets with more measured genes are skipped.
    """
    rule: DfRule = "robust" if df == "capped" else df
    check_option("gene_covariance", gene_covariance, Literal["eigen", "studentized", None])
    check_option("df", rule, DfRule)
    check_option("exact", exact, Literal[True, False, None])
    check_option("adjust", adjust, MixedAdjustment)
    if adjust == "maxt" and not permutations:
        raise InputError("max-T needs permutations. Add permutations=1000, or adjust by 'holm'.")
    if min_size < 2:
        raise InputError("min_size must be 2 or more: the model needs several genes to tell genes from arrays.")
    membership, typed = match_sets(study, gene_sets, min_size, max_size), parse_formula(formula)
    question = ask(study, typed, test)
    study, coder, hypothesis, subjects = question
    fitted, cells = complete_formula(typed, coder, hypothesis, subjects), set_cells(study, membership, scale)
    exact = rule != "robust" if exact is None else exact
    named = [name for bar in fitted.bars for name in grouping_columns(coder, bar.grouping, (GENE, ARRAY))]
    scheme = None
    if permutations:  # labels move within the levels of every random grouping but the subject
        strata = [name for name in dict.fromkeys(named) if name != coder.subject]
        scheme = build_scheme(coder, hypothesis, subjects, strata, permutations, seed, relabelling=True)

    def fit_model(question: Question, cells: Cells) -> tuple[MixedFit, Outcome]:
        fit = _fit(question, fitted, cells, membership, gene_covariance, rule, exact)
        return fit, fit.test(question.hypothesis)

    fit = _fit(question, fitted, cells, membership, gene_covariance, rule, exact)
    replication = find_units(hypothesis, subjects, fit.groupings).replication
    scores = gene_scores(*cells, hypothesis.untested, hypothesis.tested, replication, fit.noise and fit.noise.weights)
    outcome = fit.pool(hypothesis, scores, fit.genes_vary) if rule == "robust" else fit.test(hypothesis)
    settings: dict[str, object] = {"gene covariance": gene_covariance, "df": rule, "scale": scale, "adjust": adjust}
    columns: dict[str, Any] = outcome._asdict()
    adjusted: str | Floats = adjust
    if scheme is not None:
        redo = rescored(fit, scheme) if rule == "robust" else refitted(fit, scheme, typed, test, fit_model)
        own, family, failed = permutation_pvalues(redo, outcome.pvalue, scheme)
        columns["pvalue"], columns["pvalue_model"], settings["p-values"] = own, outcome.pvalue, str(scheme)
        if failed:
            settings["failed refits, counted against their sets"] = failed
        adjusted = family if adjust == "maxt" else adjust
    divisors = gene_sds(study.expression.to_numpy()[membership.study_rows])[:, 0] if scale else np.ones(1)
    genes = gene_effects(fit.batch, hypothesis, membership, outcome.estimate)
    responding = responders(hypothesis, scores, membership, outcome, divisors)
    if len(hypothesis.contrasts) == 1:
        signs = np.sign(outcome.estimate) * ~responding.apart
        columns["direction"] = in_words(signs, np.abs(outcome.estimate) >= 0)
    columns |= {
        "reml": fit.batch.fit.criterion + hypothesis.columns.log_volume,
        "singular": is_singular(fit.batch.fit, fit.model.terms.widths(gene_covariance)),
        "n_influential": genes.counts,
        "influential": genes.leading,
        "n_responding": responding.n_responding,
        "cancelled": responding.cancelled,
        "n_drivers": responding.n_drivers,
        "drivers": first_names(membership.labels[membership.rows[responding.drivers]], responding.n_drivers),
        "status": _status(fit.batch, outcome),
    }
    analysis = Analysis(
        "Mixed model", study, membership, coder, hypothesis, str(fitted), settings, named, scale, fit.groupings
    )
    analysis.warn()
    result = MixedModelResult(analysis, set_table(membership, columns, adjusted), fit, genes, responding)
    statements.of_mixed_model(fit, str(fitted), scheme).add_to(result)
    return result


def _fit(
    question: Question,
    formula: Formula,
    cells: Cells,
    membership: Membership,
    gene_covariance: GeneCovariance,
    rule: DfRule,
    exact: bool,
) -> MixedFit:
    hypothesis, coder = question.hypothesis, question.coder
    effects = build_effects(formula, coder, hypothesis)
    groupings = [
        Grouping(":".join(grouping_columns(coder, effect.bar.grouping, (GENE,))), effect.term)
        for effect in effects
        if effect.term.levels > 1
    ]
    noise = question.noise(question.units(groupings)) if rule == "robust" else None
    inference: Inference = None if rule == "robust" else "satterthwaite"
    model = SetModel(hypothesis.basis, set_terms(effects), gene_covariance, hypothesis.contrasts, exact, inference)
    batch = fit_sets(*cells, membership.rows, membership.sizes, model)
    return MixedFit(question, cells, membership, effects, groupings, model, batch, rule, noise)


def _status(batch: Batch, outcome: Outcome) -> "np.typing.NDArray[np.object_]":
    status = np.where(batch.fit.converged, "ok", "the fit did not converge").astype(object)
    status[~batch.carried | (batch.fit.converged & np.isnan(outcome.pvalue))] = (
        "too few samples have a value for its genes"
    )
    status[batch.flat & batch.carried] = "its genes are copies of each other, with no residual variation"
    return status
