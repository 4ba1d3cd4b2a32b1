"""RNA-seq counts to log-CPM and precision weights, for a design.

The methods are edgeR's filter (Chen et al. 2016), TMM (Robinson and Oshlack 2010) and voom (Law et al. 2014).
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsmixed.arrays import Floats, Indices
from gsmixed.data.checks import refuse_cells
from gsmixed.data.log import counted
from gsmixed.data.smoothing import lowess
from gsmixed.errors import InputError, examples
from gsmixed.least_squares import fit_genes

_TALLIES = (  # rows of unassigned reads: HTSeq's, old HTSeq's and STAR's
    "__[a-z_]+|no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique"
    "|N_(?:unmapped|multimapping|noFeature|ambiguous)"
)
_FEWEST_GENES = 20
_GROUP_WITHOUT_DESIGN = 3
_RATIOS = np.r_[0, np.geomspace(0.01, 1000, 120)]  # of the variance between subjects to that within


def voom(
    table: pd.DataFrame, design: Floats | None, min_count: float, subjects: Indices | None = None
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The log-CPM and the weights of the genes that pass the filter, and what was done.

    `design` is orthonormal, and `subjects` has each sample's code.
    """
    is_tally = table.index.str.fullmatch(_TALLIES)
    steps = [f"Rows of unassigned reads were left out: {examples(table.index[is_tally])}."] if is_tally.any() else []
    table = table[~is_tally]
    counts = table.to_numpy()
    refuse_cells(table, np.isnan(counts), "Some counts are missing", "Write 0 for a gene with no reads.")
    refuse_cells(table, counts < 0, "Some counts are negative", "If these are logs already, use Study itself.")
    if counts.size and counts.max() < 30 and (counts % 1 != 0).any():
        raise InputError("These values look like logs, not counts: none is above 30. Use Study itself.")
    _refuse_empty(counts, table.columns)
    n = counts.shape[1]
    basis = np.full((n, 1), n**-0.5) if design is None else design
    smallest_group = min(_GROUP_WITHOUT_DESIGN, n) if design is None else 1 / (basis**2).sum(axis=1).max()
    kept = expressed(counts, smallest_group, min_count)
    if kept.sum() < _FEWEST_GENES:
        raise InputError(
            f"Only {kept.sum()} genes have enough reads, and normalising needs {_FEWEST_GENES}. "
            "Give the whole count table, or lower min_count."
        )
    counts = counts[kept]
    _refuse_empty(counts, table.columns)
    log_millions = np.log2((counts.sum(axis=0) * tmm_factors(counts) + 1) / 1e6)
    log_cpm = np.log2(counts + 0.5) - log_millions
    with_subjects = None if subjects is None else _fit_with_subjects(log_cpm, basis, subjects)
    weights = _precisions(log_cpm, log_millions, *(with_subjects or _fit(log_cpm, basis)))
    needed = int(np.ceil(_samples_needed(smallest_group) - 1e-9))
    steps += [
        f"Of {counted(len(kept), 'gene')}, {kept.sum():,} were kept by edgeR's filter: about {min_count:g} reads in "
        f"{counted(needed, 'sample')} or more, and {1.5 * min_count:g} in all.",
        "Counts were normalised by TMM, and turned into log-CPM with voom weights"
        f"{', from a fit with a random level for each subject' if with_subjects else ''}.",
    ]
    genes = table.index[kept]
    return pd.DataFrame(log_cpm, genes, table.columns), pd.DataFrame(weights, genes, table.columns), steps


def _samples_needed(smallest_group: float) -> float:
    return min(smallest_group, 10 + 0.7 * (smallest_group - 10))


def expressed(counts: Floats, smallest_group: float, min_count: float) -> NDArray[np.bool_]:
    sizes = counts.sum(axis=0)
    needed = _samples_needed(smallest_group)
    enough = (counts / sizes >= min_count / np.median(sizes) * (1 - 1e-14)).sum(axis=1) >= needed - 1e-9
    return np.asarray(enough & (counts.sum(axis=1) >= max(1.5 * min_count, 1e-9)))


def tmm_factors(counts: Floats) -> Floats:
    """Each library's trimmed, weighted mean log ratio to a typical one. Their product is 1."""
    sizes = counts.sum(axis=0)
    quartiles = np.quantile(counts, 0.75, axis=0) / sizes
    typical = np.abs(quartiles - quartiles.mean()).argmin() if np.median(quartiles) else np.sqrt(counts).sum(0).argmax()

    def central(values: Floats, trim: float) -> NDArray[np.bool_]:
        _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
        ranks, cut = (ties.cumsum() - (ties - 1) / 2)[places], np.floor(len(values) * trim)
        return np.asarray((ranks >= cut + 1) & (ranks <= len(values) - cut))

    def log_factor(sample: int) -> float:
        pair = counts[:, [sample, typical]]
        pair = pair[(pair > 0).all(axis=1)]
        shares = pair / sizes[[sample, typical]]
        ratios = np.log2(shares[:, 0] / shares[:, 1])
        kept = central(ratios, 0.3) & central(np.log2(shares).sum(axis=1), 0.05)
        variances = ((1 - shares) / pair).sum(axis=1)
        return float(np.average(ratios[kept], weights=1 / variances[kept])) if kept.any() else 0.0

    logs = np.array([log_factor(sample) for sample in range(len(sizes))])
    return np.exp2(logs - logs.mean())


def _fit(log_cpm: Floats, basis: Floats) -> tuple[Floats, Floats]:
    """The fitted values, and each gene's residual variance."""
    fits = fit_genes(log_cpm, None, basis)
    return fits.fitted, fits.rss / (len(basis) - basis.shape[1])


def _fit_with_subjects(log_cpm: Floats, basis: Floats, subjects: Indices) -> tuple[Floats, Floats] | None:
    """As `_fit`, with a random level for each subject. None if the samples cannot tell that from the other terms.

    Along the principal directions of the subjects' indicators, residuals are independent. So each gene's REML
    criterion, at every one of `_RATIOS`, is one matrix product.
    """
    if not 1 < subjects.max() + 1 < len(subjects):
        return None
    indicators, df = 1.0 * (subjects[:, None] == np.arange(subjects.max() + 1)), len(basis) - basis.shape[1]
    directions, lengths, _ = np.linalg.svd(indicators - basis @ (basis.T @ indicators), full_matrices=False)
    directions, lengths = directions[:, lengths > 1e-6], lengths[lengths > 1e-6]
    if not 0 < len(lengths) < df:
        return None
    fits, left = fit_genes(log_cpm, None, basis), 1 / (1 + np.outer(_RATIOS, lengths**2))
    between = fits.residuals @ directions
    squares = (fits.rss[:, None] - between**2 @ (1 - left).T).clip(np.finfo(float).tiny)
    best = (df * np.log(squares) - np.log(left).sum(axis=1)).argmin(axis=1)
    return fits.fitted + (between * (1 - left[best])) @ directions.T, squares[np.arange(len(best)), best] / df


def _precisions(log_cpm: Floats, log_millions: Floats, fitted: Floats, variances: Floats) -> Floats:
    """Reads each cell's fitted count off the trend of √SD on log count."""
    root_sd = variances**0.25
    log_counts = log_cpm.mean(axis=1) + log_millions.mean()
    knots, trend = lowess(log_counts, root_sd, span=0.5)
    if not (trend > 0).all():
        raise InputError("The counts vary too little to estimate their precision. Check for copied samples.")
    return np.asarray(np.interp(fitted + log_millions, knots, trend) ** -4)


def _refuse_empty(counts: Floats, samples: pd.Index) -> None:
    if (empty := counts.sum(axis=0) == 0).any():
        raise InputError(f"Sample {examples(samples[empty])} has no reads. Remove it from both tables.")
