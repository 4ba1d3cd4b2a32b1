"""Checks that expression values can be analysed."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsmixed.data.advice import date_note
from gsmixed.errors import InputError, examples

_INSPECTED_CELLS = 200_000
_FEWEST_SINGLE_CELLS = 50
_DROPLET_READS = 50_000  # more than a droplet's cell has, and fewer than a bulk library

SUM_CELLS = (
    "Cells of one sample are not independent, so sum them: gs.pseudobulk(cells, sample='sample_id', by='cell_type'), "
    "or --pseudobulk sample_id --cell-type cell_type."
)


def refuse_cells(table: pd.DataFrame, bad: NDArray[np.bool_], problem: str, cure: str) -> None:
    if bad.any():
        row, column = divmod(int(bad.argmax()), bad.shape[1])
        raise InputError(
            f"{problem} ({bad.sum():,}), first for {str(table.index[row])!r} in sample "
            f"{str(table.columns[column])!r}. {cure}"
        )


def check_expression(expression: pd.DataFrame) -> None:
    genes, samples = expression.index, expression.columns
    if (genes == "").any():
        raise InputError(f"Row {np.argmax(genes == '') + 1} of the expression table has no gene id. Name or remove it.")
    if genes.has_duplicates:
        repeated = genes[genes.duplicated()].unique()
        cure = "To merge them, give merge_genes=True (--merge-genes), or choose other ids with gene_id= (--gene-id)."
        raise InputError(
            f"The expression table has repeated genes: {examples(repeated)}. {date_note(repeated, 'it') or cure}"
        )
    values = expression.to_numpy()
    cure = "They often come from log(0): add a small count before taking logs, or make them missing."
    refuse_cells(expression, np.isinf(values), "The expression table has infinite values", cure)
    if (empty := np.isnan(values).all(axis=0)).any():
        raise InputError(f"Every value is missing for sample {examples(samples[empty])}. Remove it from both tables.")


def inspected_values(expression: pd.DataFrame) -> NDArray[np.float64]:
    """Enough of the values to judge their scale."""
    values = expression.to_numpy()[:: expression.size // _INSPECTED_CELLS + 1]
    return np.asarray(values[np.isfinite(values)])


def check_log_scale(expression: pd.DataFrame) -> None:
    values = inspected_values(expression)
    if not values.size:
        return
    low, middle, high = np.quantile(values, [0.01, 0.5, 0.99])
    otherwise = "If they are fine as they are, pass check_scale=False (--no-check-scale)."
    if values.min() >= 0 and (values % 1 == 0).all() and (values.max() > 30 or values.size >= 1000):
        raise InputError(
            f"The expression values look like raw counts: whole numbers up to {values.max():,.0f}. "
            "Convert counts with Study.from_counts (--counts), and intensities with Study.from_intensities "
            f"(--intensities). {otherwise}"
        )
    if (high > 50 and high - middle > 3 * (middle - low)) or (values.min() >= 0 and middle > 1e4):
        raise InputError(
            f"The expression values look unlogged: their median is {middle:,.4g}, and 1% are above {high:,.4g}. "
            "Convert intensities or TPM with Study.from_intensities (--intensities), and estimated "
            f"counts with Study.from_counts. {otherwise}"
        )


def refuse_single_cells(expression: pd.DataFrame) -> None:
    """They are many, and have barcodes for names, or far more zeros than bulk samples."""
    if expression.shape[1] < _FEWEST_SINGLE_CELLS or not (values := inspected_values(expression)).size:
        return
    zeros, are_counts = np.mean(values == 0), values.min() >= 0 and (values % 1 == 0).all()
    shallow = are_counts and values.mean() * len(expression) < _DROPLET_READS
    barcoded = np.mean(expression.columns.str.contains("[ACGT]{12}")) > 0.9
    if zeros > 0.85 or (shallow and zeros > 0.5) or (barcoded and (shallow or not are_counts)):
        sign = "their names are barcodes" if barcoded else f"{zeros:.0%} of their values are 0"
        raise InputError(
            f"These {expression.shape[1]:,} samples look like single cells: {sign}. {SUM_CELLS} "
            "If they are whole samples, pass check_cells=False (--no-check-cells)."
        )


def is_constant(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Also true of a gene with fewer than two values."""
    highest = np.fmax.reduce(values, axis=1)
    return np.asarray(~(highest - np.fmin.reduce(values, axis=1) > 1e-12 * np.abs(highest)))
