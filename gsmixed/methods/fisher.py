"""The bottom-up baseline: test each gene, then ask whether a set holds more of the hits than chance would."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from gsmixed.arrays import Floats, Indices
from gsmixed.batch.parallel import serial_blas
from gsmixed.batch.profiles import SetProfiles
from gsmixed.batch.progress import showing_progress
from gsmixed.data.gene_sets import GeneSetSource
from gsmixed.errors import InputError
from gsmixed.formula.hypothesis import Hypothesis, Test
from gsmixed.formula.parsing import parse_fixed_formula
from gsmixed.least_squares import fit_genes
from gsmixed.methods import statements
from gsmixed.methods.across_types import over_cell_types
from gsmixed.methods.membership import Membership, match_sets
from gsmixed.methods.multiplicity import Adjustment
from gsmixed.methods.question import ask
from gsmixed.methods.result import Analysis, SetResult, check_option, set_table
from gsmixed.methods.scaling import Cells, scaled_cells
from gsmixed.sets.enrichment import correlated_tail, shared_correlation
from gsmixed.sets.gene_scores import GeneScores, gene_scores
from gsmixed.sets.noise import residual_variances
from gsmixed.study import Study

FisherMethod = Literal["correlated", "exact"]

_FEWEST_DF = 1.5  # that tell a correlation


class FisherResult(SetResult):
    """`gene_tests` has every gene's F and p-value, and whether it was `selected`."""

    gene_tests: pd.DataFrame

    def genes(self, name: str) -> pd.DataFrame:
        """One set's rows of `gene_tests`, smallest p first."""
        members = self._membership.genes[self._membership.rows[self._membership.span(name)]]
        return self._labelled(self.gene_tests.loc[members.tolist()].sort_values("pvalue"))


@over_cell_types
@serial_blas
@showing_progress()
def fisher(
    study: Study,
    gene_sets: GeneSetSource,
    formula: str,
    *,
    test: Test = None,
    threshold: float = 0.05,
    method: FisherMethod = "correlated",
    adjust: Adjustment = "bh",
    min_size: int = 5,
    max_size: int = 500,
) -> FisherResult:
    """Test whether each set is rich in genes with p below `threshold`, against all measured genes.

    `method="correlated"` allows for a set's genes moving together. `"exact"` is Fisher's own one-sided test, as in
    the paper; it takes genes as independent, so its p-values are too small. The other arguments are those of
    `mixed_model`.
    """
    check_option("adjust", adjust, Adjustment)
    check_option("method", method, FisherMethod)
    if not 0 < threshold < 1:
        raise InputError(f"threshold cannot be {threshold!r}. Give a p-value between 0 and 1, such as 0.05.")
    membership, parsed = match_sets(study, gene_sets, min_size, max_size), parse_fixed_formula(formula)
    study, coder, hypothesis, subjects = question = ask(study, parsed, test)
    rows = np.fromiter(study.gene_rows.values(), np.intp)
    cells = scaled_cells(study, rows, scale=True)
    units = question.units()
    scores = gene_scores(*cells, hypothesis.untested, hypothesis.tested, units.replication)
    f, df_num, df = scores.tests() if subjects else _independent_tests(cells, hypothesis)
    pvalues = fdtrc(df_num, df, f)
    tests = pd.DataFrame(
        {"stat": f, "df": df, "pvalue": pvalues, "selected": pvalues < threshold}, study.expression.index[rows]
    )
    members = np.searchsorted(rows, membership.study_rows)[membership.rows]
    columns = _enrichment(tests, members, membership)
    if method == "correlated":
        correlation = set_correlation(scores, members, membership)
        share, sizes = tests["selected"].sum() / max(tests["pvalue"].count(), 1), columns["tested"]
        widened = correlated_tail(columns["n_selected"], sizes, share, correlation, max(np.nanmedian(df_num), 1))
        columns["pvalue"] = np.maximum(columns["pvalue"], widened.clip(max=1))
    del columns["tested"]
    settings = {
        "threshold": threshold,
        "selected genes": int(tests["selected"].sum()),
        "method": method,
        "adjust": adjust,
    }
    analysis = Analysis("Fisher's exact test", study, membership, coder, hypothesis, str(parsed), settings)
    analysis.warn()
    result = FisherResult(analysis, set_table(membership, columns, adjust))
    result.gene_tests = tests
    statements.of_fisher(question, str(parsed), threshold, method).add_to(result)
    return result


def set_correlation(scores: GeneScores, members: Indices, membership: Membership) -> Floats:
    """Between each set's genes: in their residuals or, if that is more, in the units' pulls on their estimates."""
    variances = residual_variances(scores)
    residuals = scores.residuals / np.sqrt(variances)
    dimensions = residuals.shape[1] - scores.shared.basis.shape[2]
    found = shared_correlation(SetProfiles(residuals, members, membership.sizes), dimensions)
    responses = SetProfiles(scores.unit_scores.reshape(len(residuals), -1), members, membership.sizes)
    df = min(scores.shared.moments(scores.directions, variances).df[0], np.median(scores.moments.df))
    return np.maximum(found, shared_correlation(responses, df)) if df >= _FEWEST_DF else found


def _independent_tests(cells: Cells, hypothesis: Hypothesis) -> tuple[Floats, Floats, Floats]:
    full, reduced = fit_genes(*cells, hypothesis.basis), fit_genes(*cells, hypothesis.untested)
    df_num = full.rank - reduced.rank
    df = (len(hypothesis.basis) if cells.weights is None else np.count_nonzero(cells.weights, axis=1)) - full.rank
    with np.errstate(divide="ignore", invalid="ignore"):
        f = (reduced.rss - full.rss).clip(0) / df_num / (full.rss / df)
    return np.where((df_num > 0) & (df > 0) & (reduced.rss > 1e-20), f, np.nan), df_num, df


def _enrichment(tests: pd.DataFrame, members: Indices, membership: Membership) -> dict[str, Any]:
    """Genes that could not be tested are on neither side."""
    from scipy.stats import hypergeom

    flags = np.column_stack([tests["pvalue"].notna(), tests["selected"]]).astype(np.intp)
    sizes, hits = np.add.reduceat(flags[members], membership.starts).T
    genes, selected = flags.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        odds_ratio = hits * (genes - selected - sizes + hits) / ((sizes - hits) * (selected - hits))
    pvalues = hypergeom.sf(hits - 1, genes, selected, sizes).clip(np.finfo(float).tiny)
    return {
        "tested": sizes,
        "n_selected": hits,
        "stat": odds_ratio,
        "df_num": np.nan,
        "df": np.nan,
        "pvalue": np.where(sizes > 0, pvalues, np.nan),
        "status": np.where(sizes > 0, "ok", "none of its genes could be tested"),
    }
