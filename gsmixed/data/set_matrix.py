"""Matrices of genes by sets, with a weight or a mark for each member, as PROGENy's."""

import numpy as np
import pandas as pd

from gsmixed.data.cells import NUMBER, as_names, to_numbers
from gsmixed.data.gene_columns import has_fractions
from gsmixed.data.log import Log
from gsmixed.data.signs import WEIGHT_NAME
from gsmixed.data.tables import find_column
from gsmixed.errors import InputError, examples

_FLAGS = {"true": "1", "false": "0"}


def matrix_links(table: pd.DataFrame, log: Log) -> pd.DataFrame | None:
    """Its `source`, `target` and `weight`, or None if the table is no matrix. The longer side holds the genes."""
    if table.shape[1] < 3 or table.empty or find_column(table, WEIGHT_NAME) is not None:
        return None
    ids, headers = table.iloc[:, 0], table.columns[1:]
    lacks_header = all(map(NUMBER.fullmatch, headers)) and len(headers) == 2
    if lacks_header or not ids.is_unique or has_fractions(ids):
        return None
    columns = []
    for _, cells in table.iloc[:, 1:].items():
        if cells.dtype.kind not in "fiu":
            cells = pd.Series(as_names(cells).str.lower()).replace(_FLAGS)
        numbers, others = to_numbers(cells, "the gene sets")
        if len(others):
            return None
        columns.append(numbers.to_numpy(float, na_value=0))
    weights, sets, genes = np.array(columns), headers, as_names(ids)
    # Only the gaps tell members from the rest, and a matrix of sets from a table of measurements.
    if np.mean(weights != 0) > 2 / 3:
        raise InputError(
            f"The table of gene sets is a matrix with a number in most cells of {examples(headers, 3)}, so it does not "
            "say which genes are members. Set the other genes' cells to 0, or give one row a set and gene."
        )
    side = (
        "row" if len(sets) > len(genes) and find_column(table.iloc[:, :1], ".*(?:gene|symbol)s?") is None else "column"
    )
    if side == "row":
        weights, sets, genes = weights.T, genes, sets
    log.notes.append(f"The gene sets were read from a matrix with one {side} a set, in which 0 marks no member.")
    owners, members = np.nonzero(weights)
    return pd.DataFrame({"source": sets[owners], "target": genes[members], "weight": weights[owners, members]})
