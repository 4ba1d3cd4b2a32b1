"""Turns a laid-out table into numbers by gene, without the rows that are not genes."""

import re
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsmixed.arrays import Floats
from gsmixed.data.cells import as_names, table_decimal_mark, to_numbers
from gsmixed.data.checks import inspected_values
from gsmixed.data.gene_columns import other_ids
from gsmixed.data.layouts import Layout
from gsmixed.data.log import Log, counted
from gsmixed.data.sample_rows import doubt_whole_numbers, gene_span
from gsmixed.data.tables import TOTAL, column_names
from gsmixed.errors import InputError, examples

Zeros = Literal["missing", "value"] | None

_NULL_MARKS = (-666, -999, -9999, -99999)
_DECOY = re.compile(r"(?:REV|CON)__|contam_|rev_sp\|")
_FLAGS = {  # MaxQuant's and Olink's
    "reverse|decoy|(?:potential )?contaminant|only identified by site": r"\+",
    "assay ?type": r"\w+_ctrl",
}
_CLEAR_GAP, _POSSIBLE_GAP = 1_000, 50  # how far above 0 the smallest intensities lie
_NEAR_ZERO, _HIGH_MEDIAN = 10, 500
_INSPECTED_ROWS = 100


class Expression(NamedTuple):
    values: pd.DataFrame  # floats, labelled by text
    aliases: pd.DataFrame  # the table's other ids, row for row


def as_expression(layout: Layout, log: Log) -> Expression:
    annotation, cells, samples, ids = layout
    if cells.empty:
        raise InputError("The expression table holds no numbers. Give one row a gene and one column a sample.")
    if ids is None:
        raise InputError(
            "The expression table has no column of gene ids. Put them first, or give gene_id= (--gene-id)."
        )
    genes = as_names(annotation.iloc[:, ids]).rename("gene")
    if others := [name for place, name in enumerate(annotation.columns) if name and place != ids]:
        source = repr(annotation.columns[ids]) if annotation.columns[ids] else "the row names"
        log.notes.append(f"Gene ids are from {source}. These columns were not read as samples: {examples(others, 20)}.")
    if len(genes[span := gene_span(genes, cells, samples, log)]) < len(genes):
        genes, cells, annotation = genes[span], cells.iloc[span], annotation.iloc[span]
    values = _as_floats(cells, genes, log)
    kept = ~(_is_total(genes, values, log) | _is_flagged(genes, annotation, log))
    if not kept.any():
        raise InputError("The expression table has no row that is a gene. Check the file.")
    if not kept.all():
        genes, values, annotation = genes[kept], values[kept], annotation[kept]
    _mask_null_marks(values, log)
    names = as_names(cells.columns).rename("sample") if samples is None else samples.index
    table = pd.DataFrame(values, genes, names, copy=False)
    doubt_whole_numbers(table, log)
    return Expression(table, other_ids(annotation, ids, log).set_axis(genes))


def mask_zeros(values: pd.DataFrame, zeros: Zeros, logged: bool, log: Log) -> pd.DataFrame:
    """A 0 far below every other value means not measured. Among values that reach down to it, it is a value."""
    if zeros not in ("missing", "value", None):
        raise InputError(f"zeros cannot be {zeros!r}. Choose 'missing' or 'value'.")
    if zeros == "value" or not (is_zero := values.to_numpy() == 0).any():
        return values
    if zeros is None:
        seen = inspected_values(values)
        low = np.quantile(seen[seen != 0], 0.005) if seen.any() else 0
        if low < (np.log2(_CLEAR_GAP) if logged else _CLEAR_GAP):
            if (logged or low < _POSSIBLE_GAP) and not _zeros_stand_apart(seen, logged):
                return values
            raise InputError(
                f"The values have zeros, and few other values are below {low:,.0f}. If 0 means not measured, as in "
                "mass spectrometry, give zeros='missing' (--zeros missing). If it is a value, give zeros='value'."
            )
    log.preparation.append(f"Values of 0 were taken as not measured ({counted(is_zero.sum(), 'cell')}).")
    return values.mask(is_zero)


def _zeros_stand_apart(values: Floats, logged: bool) -> bool:
    """Intensities of a wide range come close to 0, but thin out on the way. Counts and TPM crowd there."""
    near, high = np.log2([_NEAR_ZERO, _HIGH_MEDIAN]) if logged else (_NEAR_ZERO, _HIGH_MEDIAN)
    others = values[values != 0]
    zeros = len(values) - len(others)
    are_many = 100 * zeros > len(values) and zeros > 10 * np.count_nonzero(others <= near)
    return bool(len(others) and are_many and np.median(others) >= high)


def _as_floats(cells: pd.DataFrame, genes: pd.Index, log: Log) -> Floats:
    decimal = None
    if text := [place for place, dtype in enumerate(cells.dtypes) if dtype.kind not in "fiu"]:
        cells = cells.reset_index(drop=True)  # a copy, whose index gives a cell's gene
        seen = cells.iloc[:: len(cells) // _INSPECTED_ROWS + 1, text].to_numpy(object).T
        decimal = table_decimal_mark([[str(cell).strip() for cell in own] for own in seen], "the expression table", log)
    for place in text:
        numbers, unreadable = to_numbers(cells.iloc[:, place], f"expression column {cells.columns[place]!r}", decimal)
        if len(unreadable):
            raise InputError(
                f"Expression column {cells.columns[place]!r} holds text that is not a number: {examples(unreadable)} "
                f"for {examples(genes[unreadable.index])}. Correct those cells."
            )
        cells.isetitem(place, numbers.to_numpy(float))
    if all(isinstance(dtype, np.dtype) for dtype in cells.dtypes):
        return cells.to_numpy(float, copy=True)
    return cells.to_numpy(float, na_value=np.nan, copy=True)  # slower, for pandas' nullable types


def _is_total(genes: pd.Index, values: Floats, log: Log) -> NDArray[np.bool_]:
    """By its label or, in the last row, by being the sum of those above."""
    found = np.array([bool(TOTAL.fullmatch(gene)) for gene in genes.tolist()])
    if len(values) > 3 and values.shape[1] > 1 and values[-1].all():
        with np.errstate(invalid="ignore"):
            columns = zip(values[-1], values[:-1].T, strict=True)
            found[-1] |= all(np.isclose(last, np.nansum(above), rtol=1e-4) for last, above in columns)
    if found.any():
        log.preparation.append(f"The summary row {examples(genes[found])} was left out.")
    return found


def _is_flagged(genes: pd.Index, annotation: pd.DataFrame, log: Log) -> NDArray[np.bool_]:
    found = np.array([bool(_DECOY.match(gene)) for gene in genes.tolist()])
    for place, name in enumerate(column_names(annotation)):
        for mark in (mark for header, mark in _FLAGS.items() if re.fullmatch(header, name)):
            found |= as_names(annotation.iloc[:, place]).str.fullmatch(mark)
    if found.any():
        log.preparation.append(
            f"Left out {counted(found.sum(), 'row')} marked as decoy, contaminant, control or found only by site."
        )
    return found


def _mask_null_marks(values: Floats, log: Log) -> None:
    """Such a number is a mark only if no real value comes near it."""
    lowest = np.fmin.reduce(values, axis=None)
    if lowest in _NULL_MARKS and not ((values < -100) & (values != lowest)).any():
        marked = values == lowest
        values[marked] = np.nan
        log.preparation.append(f"Values of {lowest:g} were taken as missing ({counted(marked.sum(), 'cell')}).")
