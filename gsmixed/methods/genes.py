"""Tests every gene by a model of its own, with variances moderated across genes."""

from typing import Literal

from gsmixed.batch.parallel import serial_blas
from gsmixed.batch.progress import showing_progress
from gsmixed.errors import InputError
from gsmixed.formula.hypothesis import Test
from gsmixed.formula.parsing import parse_formula
from gsmixed.methods.across_types import over_cell_types
from gsmixed.methods.gene_model import gene_model
from gsmixed.methods.genes_result import GeneResult, check_fold_change
from gsmixed.methods.multiplicity import Adjustment
from gsmixed.methods.question import ask
from gsmixed.methods.result import check_option
from gsmixed.methods.statements import Statements
from gsmixed.study import Study


@over_cell_types
@serial_blas
@showing_progress()
def gene_tests(
    study: Study,
    formula: str,
    *,
    test: Test = None,
    adjust: Adjustment = "bh",
    fold_change: float = 1.0,
    robust: bool | None = None,
) -> GeneResult:
    """Test each gene. With independent samples this is limma's moderated test, with a trend in the mean.

    Args:
        study: The experiment. Its weights and subjects are used.
        formula: As for `mixed_model`, whose default terms for subjects are added.
        test: A term, several, or a contrast. By default, the last one of the highest order.
        adjust: `"bh"` (Benjamini-Hochberg), `"by"` (Benjamini-Yekutieli) or `"holm"`.
        fold_change: Test whether the effect is beyond this ratio, such as 1.5, in either direction.
        robust: For independent samples, allow their variances to differ, as between groups or over time.
            By default, that is done if the test rests on samples that are noisier in the whole study. With subjects
            or a random term, it always is.
    """
    if not isinstance(study, Study):
        raise InputError("The first argument must be a Study. Make one with gsmixed.Study(expression, samples).")
    check_option("adjust", adjust, Adjustment)
    check_option("robust", robust, Literal[True, False, None])
    check_fold_change(fold_change)
    typed = parse_formula(formula)
    question = ask(study, typed, test)
    hypothesis, model = question.hypothesis, gene_model(question, typed)
    if fold_change > 1 and len(hypothesis.contrasts) > 1:
        raise InputError(
            f"A fold change is that of one difference, and {hypothesis.label} has {len(hypothesis.contrasts)}. Test "
            "one, as in test=at(time=24) - at(time=0), or give fold_change to the result's contrasts()."
        )
    units = model.units()
    noisy = robust is None and units.subjects is None and model.rests_on_noisy_samples(hypothesis)
    robust = True if noisy or units.subjects is not None else robust
    result = GeneResult(model, robust, adjust, fold_change)

    if robust:
        sentences = [
            f"Each gene was fitted by generalised least squares with the model {model.formula}"
            f"{', under the mean of the covariances that REML gave the genes' if model.effects else ''}.",
            f"The effect of {hypothesis.label} was tested with a sandwich (CR2) variance between {units.description} "
            "(Bell and McCaffrey 2002), which was moderated across genes by empirical Bayes (Smyth 2004).",
        ]
    else:
        sentences = [
            f"Each gene was fitted with the linear model {model.formula}, and {hypothesis.label} was tested with "
            "variances moderated toward a trend in the mean (Smyth 2004)."
        ]
    if fold_change > 1:
        sentences.append(f"The test was of a fold change beyond {fold_change:g} (McCarthy and Smyth 2009).")
    notes = [f"Errors were measured between {units.description}."] * bool(robust)
    if noisy:
        notes.append(
            "The samples that matter most to this test are noisier than the others, so limma's p-values would be too "
            "small. For those all the same, say robust=False (--no-robust)."
        )
    Statements(question, sentences, notes).add_to(result)
    return result
