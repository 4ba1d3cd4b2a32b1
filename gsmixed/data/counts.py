"""RNA-seq counts to log-CPM and precision weights, for a design.

The methods are edgeR's filter (Chen et al. 2016), TMM (Robinson and Oshlack 2010) and voom (Law et al. 2014).
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsmixed.arrays import Floats
from gsmixed.data.checks import refuse_cells
from gsmixed.data.log import counted
from gsmixed.data.smoothing import lowess
from gsmixed.errors import InputError, examples
from gsmixed.least_squares import fit_genes

_TALLIES = "__[a-z_]+|N_(?:unmapped|multimapping|noFeature|ambiguous)"  # HTSeq's and STAR's rows of unassigned reads
_FEWEST_GENES = 20
_GROUP_WITHOUT_DESIGN = 3


def voom(table: pd.DataFrame, design: Floats | None, min_count: float) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The log-CPM and the weights of the genes that pass the filter, and what was done. `design` is orthonormal."""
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
    weights = _precisions(log_cpm, log_millions, basis)
    needed = int(np.ceil(_samples_needed(smallest_group) - 1e-9))
    steps += [
        f"Of {counted(len(kept), 'gene')}, {kept.sum():,} were kept by edgeR's filter: about {min_count:g} reads in "
        f"{counted(needed, 'sample')} or more, and {1.5 * min_count:g} in all.",
        "Counts were normalised by TMM, and turned into log-CPM with voom weights.",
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


def _precisions(log_cpm: Floats, log_millions: Floats, basis: Floats) -> Floats:
    """Reads each cell's fitted count off the trend of √SD on log count."""
    fits = fit_genes(log_cpm, None, basis)
    root_sd = (fits.rss / (len(basis) - basis.shape[1])) ** 0.25
    log_counts = log_cpm.mean(axis=1) + log_millions.mean()
    knots, trend = lowess(log_counts, root_sd, span=0.5)
    if not (trend > 0).all():
        raise InputError("The counts vary too little to estimate their precision. Check for copied samples.")
    return np.asarray(np.interp(fits.fitted + log_millions, knots, trend) ** -4)


def _refuse_empty(counts: Floats, samples: pd.Index) -> None:
    if (empty := counts.sum(axis=0) == 0).any():
        raise InputError(f"Sample {examples(samples[empty])} has no reads. Remove it from both tables.")
