"""The random coefficient model of Wang et al. (2009), for every gene set at once."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from gsmixed.arrays import Floats
from gsmixed.batch.parallel import serial_blas
from gsmixed.data.gene_sets import GeneSetSource
from gsmixed.engine.batching import Batch, Model, fit_sets
from gsmixed.engine.layout import GeneCovariance
from gsmixed.errors import InputError
from gsmixed.formula.columns import Coder
from gsmixed.formula.degrees_of_freedom import DfRule
from gsmixed.formula.hypothesis import Hypothesis, Test, build_hypothesis, hypothesis_of
from gsmixed.formula.parsing import parse_formula
from gsmixed.formula.permutations import build_scheme
from gsmixed.formula.random_effects import grouping_columns
from gsmixed.formula.set_model import ARRAY, GENE, build_effects, complete_formula
from gsmixed.formula.units import repeated_subjects
from gsmixed.methods.influence import gene_effects
from gsmixed.methods.membership import match_sets
from gsmixed.methods.mixed_fit import MixedFit
from gsmixed.methods.mixed_permutations import permutation_pvalues
from gsmixed.methods.mixed_result import MixedModelResult
from gsmixed.methods.result import Analysis, check_option, set_table
from gsmixed.methods.scaling import Cells, set_cells
from gsmixed.methods.variances import is_singular
from gsmixed.study import Study

MixedAdjustment = Literal["bh", "by", "holm", "maxt"]

MAX_WEIGHTED_SAMPLES = 1_500


@serial_blas
def mixed_model(
    study: Study,
    gene_sets: GeneSetSource,
    formula: str,
    *,
    test: Test = None,
    gene_covariance: GeneCovariance = "eigen",
    scale: bool = True,
    df: DfRule = "capped",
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
        test: A term, several, or a contrast. By default, the last one of the highest order.
        gene_covariance: `"eigen"` (the paper's MMevct), `"studentized"` (MMrstudent, which is
            anti-conservative and only for reproduction) or `None`.
        scale: Divide each gene by its standard deviation.
        df: `"capped"` is Satterthwaite's, but no more than the samples carry. `"satterthwaite"`
            is lmerTest's and `"containment"` SAS's; both give too small p-values on few samples.
        permutations: Refit every set under this many permutations. `pvalue` is then theirs, and
            `pvalue_model` the model's.
        seed: Fixes the permutations.
        adjust: `"bh"` (Benjamini-Hochberg), `"by"` (Benjamini-Yekutieli), `"holm"` or, with permutations, `"maxt"`.
        min_size: Sets with fewer measured genes are skipped.
        max_size: Sets with more measured genes are skipped.
    """
    check_option("gene_covariance", gene_covariance, Literal["eigen", "studentized", None])
    check_option("df", df, DfRule)
    check_option("adjust", adjust, MixedAdjustment)
    if adjust == "maxt" and not permutations:
        raise InputError("max-T needs permutations. Add permutations=1000, or adjust by 'holm'.")
    if min_size < 2:
        raise InputError("min_size must be 2 or more: the model needs several genes to tell genes from arrays.")
    membership = match_sets(study, gene_sets, min_size, max_size)
    typed = parse_formula(formula)
    coder = Coder(study.samples, study.subject)
    hypothesis = build_hypothesis(study, coder, typed, test)
    subjects = repeated_subjects(study)
    fitted = complete_formula(typed, coder, hypothesis, subjects)
    cells = set_cells(study, membership, scale)
    if cells.weights is not None and len(study.samples) > MAX_WEIGHTED_SAMPLES:
        raise InputError(
            f"With weights or missing cells, the limit is {MAX_WEIGHTED_SAMPLES:,} samples. "
            "Use complete genes with no weights, or global_ancova."
        )
    groupings = [name for bar in fitted.bars for name in grouping_columns(coder, bar.grouping, (GENE, ARRAY))]
    settings: dict[str, object] = {"gene covariance": gene_covariance, "df": df, "scale": scale, "adjust": adjust}
    if permutations:
        strata = [name for name in dict.fromkeys(groupings) if name != study.subject]
        scheme = build_scheme(study, coder, hypothesis, strata, permutations, seed, relabelling=True)
        settings["p-values"] = str(scheme)
    analysis = Analysis("Mixed model", study, membership, coder, hypothesis, str(fitted), settings, groupings, scale)
    analysis.warn()

    def fit_model(coder: Coder, hypothesis: Hypothesis, cells: Cells, with_genes: bool) -> MixedFit:
        effects = build_effects(fitted, coder, hypothesis)
        model = Model.build(hypothesis.basis, [each.term for each in effects], hypothesis.contrasts, gene_covariance)
        if model.layout.gene_to_mean.shape[1] == len(study.samples):
            raise InputError(f"Too few samples: the gene terms of {fitted} leave no residual. Use fewer of them.")
        batch = fit_sets(*cells, membership.rows, membership.sizes, model, with_genes)
        return MixedFit(cells, membership, effects, subjects, model, batch, df)

    def refit(relabelled: Coder, cells_under: Callable[[Hypothesis], Cells]) -> Floats:
        moved = hypothesis_of(test, relabelled.columns(typed.fixed, "a permutation"), relabelled)
        return fit_model(relabelled, moved, cells_under(moved), with_genes=False).test(moved).pvalue

    fit = fit_model(coder, hypothesis, cells, with_genes=True)
    columns: dict[str, Any] = fit.test(hypothesis)._asdict()
    adjusted: str | Floats = adjust
    if permutations:
        own, family, failed = permutation_pvalues(refit, columns["pvalue"], cells, coder, hypothesis, subjects, scheme)
        columns["pvalue"], columns["pvalue_model"] = own, columns["pvalue"]
        if failed:
            settings["failed refits, counted against their sets"] = failed
        adjusted = family if adjust == "maxt" else adjust
    genes = gene_effects(fit.batch, hypothesis, membership)
    columns |= {
        "reml": fit.batch.fit.criterion + hypothesis.columns.log_volume,
        "singular": is_singular(fit.batch.fit, fit.model.layout.widths),
        "n_influential": genes.counts,
        "influential": genes.leading,
        "status": _status(fit.batch),
    }
    return MixedModelResult(analysis, set_table(membership, columns, adjusted), fit, genes)


def _status(batch: Batch) -> "np.typing.NDArray[np.object_]":
    status = np.where(batch.fit.converged, "ok", "the fit did not converge").astype(object)
    status[batch.samples == 0] = "too few samples have a value for its genes"
    status[batch.flat] = "its genes are copies of each other, with no residual variation"
    return status
