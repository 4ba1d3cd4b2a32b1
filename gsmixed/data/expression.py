"""Turns a user's expression table into a numeric genes × samples frame."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gsmixed.data.tables import MISSING, FilePath, as_names, read_table
from gsmixed.errors import InputError, examples

ExpressionSource = pd.DataFrame | FilePath


def read_expression(source: ExpressionSource) -> pd.DataFrame:
    """Floats, labelled by text. Columns with no number in them, such as descriptions, are dropped."""
    if isinstance(source, pd.DataFrame):
        table = source
        has_ids_column = isinstance(table.index, pd.RangeIndex) and table.size and table.dtypes.iloc[0].kind == "O"
    else:
        table, has_ids_column = read_table(source, numeric=True), True
    if has_ids_column:
        table = table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0]))
    table = table.set_axis(as_names(table.index)).set_axis(as_names(table.columns), axis=1)
    if any(dtype.kind not in "fiu" for dtype in table.dtypes):
        parsed = [_parse_numbers(table.iloc[:, column]) for column in range(table.shape[1])]
        table = pd.concat([table.iloc[:, :0], *(column for column in parsed if column is not None)], axis=1)
    if table.empty:
        raise InputError("The expression table holds no numbers. Give one row a gene and one column a sample.")
    values = np.array(table.to_numpy(float, na_value=np.nan), order="C")
    return pd.DataFrame(values, table.index.rename("gene"), table.columns.rename("sample"), copy=False)


def _parse_numbers(column: pd.Series) -> pd.Series | None:
    if column.dtype.kind in "fiu":
        return column
    text = column.astype("str").str.strip()
    numbers = pd.to_numeric(text, errors="coerce")
    unreadable = numbers.isna() & text.notna() & ~text.isin(MISSING)
    if unreadable.sum() > numbers.notna().sum():
        return None
    if unreadable.any():
        raise InputError(
            f"Expression column {column.name!r} holds text that is not a number: {examples(text[unreadable])} "
            f"for {examples(column.index[unreadable])}. Correct those cells."
        )
    return numbers


def collapse_probes(
    expression: pd.DataFrame | FilePath,
    probe_genes: Mapping[str, str] | pd.Series | pd.DataFrame | FilePath | None = None,
) -> pd.DataFrame:
    """One row a gene: the median of its probes.

    `probe_genes` maps probe ids to genes, or is a table with those two columns first. Probes with
    no gene are left out, and a probe listed for several genes counts in each. Without it, rows
    that have the same name are merged.
    """
    values = read_expression(expression)
    if probe_genes is not None:
        pairs = _probe_pairs(probe_genes)
        mapped = pairs.merge(values.set_axis(range(values.shape[1]), axis=1), left_on="probe", right_index=True)
        if mapped.empty:
            raise InputError(
                f"No probe of the map is in the expression table. The map has {examples(pairs['probe'])}; "
                f"the table has {examples(values.index)}. Put probes in the map's first column, genes in its second."
            )
        values = mapped.drop(columns="probe").set_index("gene").set_axis(values.columns, axis=1)
    return values[values.index != ""].groupby(level=0, sort=False).median()


def _probe_pairs(source: Mapping[str, str] | pd.Series | pd.DataFrame | FilePath) -> pd.DataFrame:
    if isinstance(source, Mapping | pd.Series):
        table = pd.Series(source).reset_index()
    else:
        table = source if isinstance(source, pd.DataFrame) else read_table(source)
    if table.shape[1] == 1:
        table = table.reset_index()
    pairs = pd.DataFrame({"probe": as_names(table.iloc[:, 0]), "gene": as_names(table.iloc[:, 1])})
    return pairs[~pairs["gene"].isin(["", "---"])].drop_duplicates()  # Affymetrix writes --- for none
