"""Competitive tests: does a set respond more than the other genes?"""

from typing import Any, Literal

import numpy as np
from scipy.special import chdtri, fdtrc

from gsmixed.ancova.chi_squares import weighted_chi_square_tail
from gsmixed.arrays import Indices
from gsmixed.batch.parallel import serial_blas
from gsmixed.batch.profiles import membership_matrix
from gsmixed.batch.progress import showing_progress
from gsmixed.data.gene_sets import GeneSetSource
from gsmixed.errors import InputError
from gsmixed.formula.hypothesis import Test
from gsmixed.formula.parsing import parse_formula
from gsmixed.methods.across_types import over_cell_types
from gsmixed.methods.fisher import set_correlation
from gsmixed.methods.gene_model import GeneModel, gene_model
from gsmixed.methods.membership import Membership, match_sets
from gsmixed.methods.mixed_fit import Outcome
from gsmixed.methods.multiplicity import Adjustment
from gsmixed.methods.question import ask
from gsmixed.methods.result import Analysis, SetResult, check_option, set_table
from gsmixed.methods.scaling import scaled_cells
from gsmixed.methods.statements import Statements
from gsmixed.sets import competition
from gsmixed.sets.gene_scores import GeneScores, gene_scores
from gsmixed.sets.noise import SampleNoise, sample_noise
from gsmixed.study import Study

Effect = Literal["direction", "size"]
FEWEST_OTHERS = 10  # genes outside a set


@over_cell_types
@serial_blas
@showing_progress()
def competitive(
    study: Study,
    gene_sets: GeneSetSource,
    formula: str,
    *,
    test: Test = None,
    effect: Effect = "direction",
    adjust: Adjustment = "bh",
    min_size: int = 5,
    max_size: int = 500,
) -> SetResult:
    """Test whether each set responds more than the study's other genes, allowing for correlated genes and subjects.

    `effect="direction"` compares the set's mean effect, or mean curve, with theirs. `"size"` compares the size of
    its genes' effects, and so finds a set whose genes move apart. The other arguments are those of `mixed_model`.
    """
    check_option("effect", effect, Effect)
    check_option("adjust", adjust, Adjustment)
    membership, typed = match_sets(study, gene_sets, min_size, max_size), parse_formula(formula)
    if len(study.gene_rows) - membership.sizes.min() < FEWEST_OTHERS:
        raise InputError(
            f"A competitive test compares a set with at least {FEWEST_OTHERS} other genes, and the study has only "
            f"{len(study.gene_rows)} in all. Give the whole expression table, or use mixed_model."
        )
    study, coder, hypothesis, _ = question = ask(study, typed, test)
    model = gene_model(question, typed)
    units, cells = model.units(), scaled_cells(study, model.rows, scale=True)
    nuisance, tested, replication = hypothesis.untested, hypothesis.tested, model.replication(units)
    noise = sample_noise(*question.noise_cells(), nuisance, tested, replication) if effect == "direction" else None
    sample_weights = None if noise is None else noise.weights
    scores = gene_scores(*cells, nuisance, tested, replication, sample_weights)
    places = np.searchsorted(model.rows, membership.study_rows)
    columns = (
        _size(model, scores, membership, places)
        if noise is None
        else _direction(model, scores, membership, places, noise)
    )

    crowded = len(model.rows) - membership.sizes < FEWEST_OTHERS
    columns["pvalue"][crowded] = np.nan
    status = np.where(
        np.isnan(columns["pvalue"]), "too few samples have a value for its genes, or they are copies", "ok"
    )
    columns["status"] = np.where(crowded, "too few genes lie outside it", status)
    settings = {"effect": effect, "adjust": adjust}
    analysis = Analysis(
        "Competitive test",
        study,
        membership,
        coder,
        hypothesis,
        str(model.formula),
        settings,
        model.grouping_columns,
        random=model.groupings,
    )
    analysis.warn()
    result = SetResult(analysis, set_table(membership, columns, adjust))
    sentences = [f"Each gene was fitted with the model {model.formula}."]
    sentences += [text.format(tested=hypothesis.label, units=units.description) for text in _SENTENCES[effect]]
    notes = [
        f"Sets were compared with all {len(model.rows):,} genes. Errors were measured between {units.description}."
    ]
    Statements(question, sentences, notes, None, sample_weights).add_to(result)
    return result


_SENTENCES = {
    "direction": [
        "Noise that genes share was removed by a regression on their residuals (Gagnon-Bartsch et al. 2013), and each "
        "set's mean rank score for {tested} was compared with that of all other genes.",
        "Its variance was a sandwich (CR2) between {units} (Bell and McCaffrey 2002), moderated across sets "
        "(Smyth 2004), plus that of drawing the set's genes at random.",
    ],
    "size": [
        "Genes were ranked by their p-values for {tested}, from sandwich (CR2) variances between {units} "
        "(Bell and McCaffrey 2002) that were moderated across genes (Smyth 2004).",
        "Each set's mean rank score was compared with that of all genes, under a model in which a set's genes share "
        "one factor, whose strength was estimated from their residuals.",
    ],
}


def _direction(
    model: GeneModel, scores: GeneScores, membership: Membership, places: Indices, noise: SampleNoise
) -> dict[str, Any]:
    hypothesis, units = model.question.hypothesis, model.units()
    genes, typical_sd = competition.standardised(scores)
    if genes.information.sum() < 2:
        return Outcome(*np.full((6, len(membership.sizes)), np.nan))._asdict()
    members = membership_matrix(membership.rows, membership.sizes, len(places))
    genes = competition.without_shared_noise(competition.centred(genes))
    tests = competition.mean_tests(genes, places, membership.signs, members, noise)
    unit, df = typical_sd / scores.scale, np.minimum(tests.df, model.most_df(hypothesis, units) * tests.df_num)
    return Outcome.of(
        hypothesis, unit * tests.estimate[:, 0], unit**2 * tests.variance, tests.f, tests.df_num, df
    )._asdict()


def _size(model: GeneModel, scores: GeneScores, membership: Membership, places: Indices) -> dict[str, Any]:
    """Each gene's rank becomes a χ², and their sum over a set has a tail that depends on the genes' correlation."""
    genes = model.estimates([model.question.hypothesis], robust=True)[0]
    pvalues = np.asarray(fdtrc(genes.df_num, genes.df, genes.f), float)
    usable, rows = np.isfinite(pvalues), places[membership.rows]
    df_num, chi_squares = float(np.median(genes.df_num[usable])) if usable.any() else 1.0, np.zeros(len(usable))
    chi_squares[usable] = chdtri(df_num, competition.rank_shares(pvalues[usable]))
    sums, sizes = (np.add.reduceat(each[rows], membership.starts) for each in (chi_squares, 1.0 * usable))
    correlation, others = set_correlation(scores, rows, membership), (sizes - 1).clip(0)
    if usable.any():  # true effects spread the genes out, and so leave noise less say in their ranks
        correlation *= min(chdtri(df_num, 0.5) / chdtri(df_num, np.median(pvalues[usable])), 1)
    weights = np.column_stack([1 + others * correlation, 1 - correlation])
    tails = weighted_chi_square_tail(weights, df_num * np.column_stack([np.ones(len(sizes)), others]), sums)
    stat = sums / df_num / np.where(sizes > 0, sizes, np.nan)
    return {"stat": stat, "df_num": df_num, "df": np.nan, "pvalue": np.where(sizes > 0, tails, np.nan)}
