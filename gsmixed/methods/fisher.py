"""The bottom-up baseline: test each gene, then ask whether a set holds more of the hits than chance would."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from gsmixed.arrays import Floats
from gsmixed.batch.parallel import serial_blas
from gsmixed.data.gene_sets import GeneSetSource
from gsmixed.errors import InputError
from gsmixed.formula.columns import Coder
from gsmixed.formula.hypothesis import Hypothesis, Test, build_hypothesis
from gsmixed.formula.parsing import parse_fixed_formula
from gsmixed.formula.sandwich import Estimator, box_df
from gsmixed.formula.units import Subjects, repeated_subjects
from gsmixed.least_squares import fit_genes
from gsmixed.methods.membership import Membership, match_sets
from gsmixed.methods.multiplicity import Adjustment
from gsmixed.methods.result import Analysis, SetResult, check_option, set_table
from gsmixed.methods.scaling import Cells, scaled_cells
from gsmixed.study import Study


class FisherResult(SetResult):
    """`gene_tests` has every gene's F and p-value, and whether it was `selected`."""

    gene_tests: pd.DataFrame

    def genes(self, name: str) -> pd.DataFrame:
        """One set's rows of `gene_tests`, smallest p first."""
        members = self._membership.genes[self._membership.rows[self._membership.span(name)]]
        return self.gene_tests.loc[members.tolist()].sort_values("pvalue")


@serial_blas
def fisher(
    study: Study,
    gene_sets: GeneSetSource,
    formula: str,
    *,
    test: Test = None,
    threshold: float = 0.05,
    adjust: Adjustment = "bh",
    min_size: int = 5,
    max_size: int = 500,
) -> FisherResult:
    """Fisher's exact test, one-sided, of whether each set is rich in genes with p below `threshold`.

    The background is every measured gene. The test takes genes as independent, which a set's seldom
    are, so read it as a ranking. The other arguments are those of `mixed_model`.
    """
    check_option("adjust", adjust, Adjustment)
    if not 0 < threshold < 1:
        raise InputError(f"threshold cannot be {threshold!r}. Give a p-value between 0 and 1, such as 0.05.")
    membership = match_sets(study, gene_sets, min_size, max_size)
    coder, parsed = Coder(study.samples, study.subject), parse_fixed_formula(formula)
    hypothesis = build_hypothesis(study, coder, parsed, test)
    rows = np.fromiter(study.gene_rows.values(), np.intp)
    cells, subjects = scaled_cells(study, rows, scale=True), repeated_subjects(study)
    f, df_num, df = _subject_tests(cells, hypothesis, subjects) if subjects else _independent_tests(cells, hypothesis)
    pvalues = fdtrc(df_num, df, f)
    tests = pd.DataFrame(
        {"stat": f, "df": df, "pvalue": pvalues, "selected": pvalues < threshold}, study.expression.index[rows]
    )
    settings = {"threshold": threshold, "selected genes": int(tests["selected"].sum()), "adjust": adjust}
    analysis = Analysis("Fisher's exact test", study, membership, coder, hypothesis, str(parsed), settings)
    analysis.warn()
    result = FisherResult(analysis, set_table(membership, _enrichment(tests, membership), adjust))
    result.gene_tests = tests
    return result


def _independent_tests(cells: Cells, hypothesis: Hypothesis) -> tuple[Floats, Floats, Floats]:
    full, reduced = fit_genes(*cells, hypothesis.basis), fit_genes(*cells, hypothesis.untested)
    df_num = full.rank - reduced.rank
    df = (len(hypothesis.basis) if cells.weights is None else np.count_nonzero(cells.weights, axis=1)) - full.rank
    with np.errstate(divide="ignore", invalid="ignore"):
        f = (reduced.rss - full.rss).clip(0) / df_num / (full.rss / df)
    return np.where((df_num > 0) & (df > 0) & (reduced.rss > 1e-20), f, np.nan), df_num, df


def _subject_tests(cells: Cells, hypothesis: Hypothesis, subjects: Subjects) -> tuple[Floats, Floats, Floats]:
    """Each gene's estimate is judged by how much the subjects disagree about it."""
    residuals = fit_genes(*cells, hypothesis.untested).residuals
    estimator = Estimator(hypothesis.basis, subjects)
    scatter = estimator.between_subjects(residuals, hypothesis.contrasts)
    spread = np.trace(scatter.covariance, axis1=1, axis2=2)
    squares = ((residuals @ (hypothesis.contrasts @ estimator.rows).T) ** 2).sum(axis=1)
    return squares / np.where(spread > 1e-20, spread, np.nan), *box_df(scatter.covariance, [scatter])


def _enrichment(tests: pd.DataFrame, membership: Membership) -> dict[str, object]:
    """Genes that could not be tested are on neither side."""
    from scipy.stats import hypergeom

    flags = np.column_stack([tests["pvalue"].notna(), tests["selected"]]).astype(np.intp)
    in_sets = flags[tests.index.get_indexer(pd.Index(membership.genes))[membership.rows]]
    sizes, hits = np.add.reduceat(in_sets, membership.starts).T
    genes, selected = flags.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        odds_ratio = hits * (genes - selected - sizes + hits) / ((sizes - hits) * (selected - hits))
    pvalues = hypergeom.sf(hits - 1, genes, selected, sizes).clip(np.finfo(float).tiny)
    return {
        "n_selected": hits,
        "stat": odds_ratio,
        "df_num": np.nan,
        "df": np.nan,
        "pvalue": np.where(sizes > 0, pvalues, np.nan),
        "status": np.where(sizes > 0, "ok", "none of its genes could be tested"),
    }
