"""The random coefficient model of Wang et al. (2009), for every gene set at once."""

from typing import Literal

import numpy as np
from scipy.special import fdtrc

from gsmixed.data.gene_sets import GeneSetSource
from gsmixed.data.membership import match_sets
from gsmixed.data.study import Study
from gsmixed.design.columns import Coder
from gsmixed.design.degrees_of_freedom import DfRule, denominator_df
from gsmixed.design.formula import parse_formula
from gsmixed.design.hypothesis import Test, build_hypothesis
from gsmixed.design.random_effects import build_effects, complete_formula
from gsmixed.engine.batching import fit_sets
from gsmixed.engine.layout import GeneCovariance, build_layout
from gsmixed.errors import InputError
from gsmixed.methods.influence import gene_effects
from gsmixed.methods.mixed_result import MixedModelResult, VarianceComponents
from gsmixed.methods.multiplicity import Adjustment
from gsmixed.methods.result import check_option, set_table
from gsmixed.methods.scaling import scaled_cells


def mixed_model(
    study: Study,
    gene_sets: GeneSetSource,
    formula: str,
    *,
    test: Test = None,
    gene_covariance: GeneCovariance = "eigen",
    scale: bool = True,
    df: DfRule = "capped",
    adjust: Adjustment = "bh",
    min_size: int = 5,
    max_size: int = 500,
) -> MixedModelResult:
    """Test whether each set's mean trajectory changes, and find the genes that drive it.

    Args:
        study: The expression values and the sample table.
        gene_sets: A GMT path, a `{name: genes}` mapping, or a `source`/`target` table.
        formula: Such as `"~ time"` or `"~ group * time + (1 | batch)"`. Random terms for genes
            and arrays are added; `result.formula` shows them.
        test: A term or several. By default, the last one of the highest order.
        gene_covariance: `"eigen"` (the paper's MMevct), `"studentized"` (MMrstudent, which is
            anti-conservative and only for reproduction) or `None`.
        scale: Divide each gene by its standard deviation.
        df: `"capped"` is Satterthwaite's, but no more than the samples carry. `"satterthwaite"`
            is lmerTest's and `"containment"` SAS's; both give too small p-values on few samples.
        adjust: `"bh"` (Benjamini-Hochberg), `"by"` (Benjamini-Yekutieli) or `"holm"`.
        min_size: Sets with fewer measured genes are skipped.
        max_size: Sets with more measured genes are skipped.
    """
    check_option("gene_covariance", gene_covariance, Literal["eigen", "studentized", None])
    check_option("df", df, DfRule)
    check_option("adjust", adjust, Adjustment)
    if min_size < 2:
        raise InputError("min_size must be 2 or more: the model needs several genes to tell genes from arrays.")
    membership = match_sets(study, gene_sets, min_size, max_size)
    coder, typed = Coder(study.samples), parse_formula(formula)
    hypothesis = build_hypothesis(study, coder, typed, test)
    fitted = complete_formula(typed, coder, hypothesis, study.subject)
    effects = build_effects(fitted, coder, hypothesis)
    layout, bases = build_layout(hypothesis.basis, [effect.term for effect in effects], gene_covariance)
    if layout.gene_to_mean.shape[1] == layout.n_samples:
        raise InputError(f"Too few samples: the gene terms of {fitted} leave no residual. Use fewer of them.")

    values, weights = scaled_cells(study, membership.study_rows, scale)
    if weights is not None:
        raise InputError("The mixed model needs complete, unweighted data: remove genes with missing cells.")
    batch = fit_sets(values, membership.rows, membership.sizes, layout, bases, hypothesis.contrasts)
    wald = batch.fit.test
    status = np.full(len(membership.sizes), "ok", object)
    status[np.isnan(wald.f)] = "the fit did not converge"
    status[batch.flat] = "its genes are copies of each other, with no residual variation"

    components = VarianceComponents(batch.fit, effects, layout, membership)
    genes = gene_effects(batch, hypothesis, membership)
    df_num = len(hypothesis.contrasts)
    denominator = denominator_df(df, np.asarray(wald.df), membership.sizes, hypothesis, effects, layout)
    unit = hypothesis.unit if df_num == 1 else np.nan
    estimate, se = unit * wald.estimate[:, 0], abs(unit) * np.sqrt(wald.covariance[:, 0, 0])
    # The engine's columns are orthonormal, and lme4's criterion has the volume of the user's.
    log_volume = np.log(np.abs(np.diag(hypothesis.columns.factorisation[1]))).sum()
    columns = {
        "estimate": estimate,
        "se": se,
        "stat": estimate / se if df_num == 1 else wald.f,
        "df_num": df_num,
        "df": denominator,
        "pvalue": fdtrc(df_num, denominator, wald.f),
        "reml": batch.fit.criterion + 2 * log_volume,
        "singular": components.singular(),
        "n_influential": genes.counts,
        "influential": genes.leading,
        "status": status,
    }
    table = set_table(membership, columns, adjust)
    return MixedModelResult(study, membership, table, str(fitted), hypothesis.label, components, genes)
