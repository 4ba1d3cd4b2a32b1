"""Turns a user's expression table into a numeric genes × samples frame."""

import numpy as np
import pandas as pd

from gsmixed.data.tables import MISSING, as_names, as_text
from gsmixed.errors import InputError, examples


def as_expression(table: pd.DataFrame, ids_first: bool = False) -> pd.DataFrame:
    """Floats, labelled by text. Columns with no number in them, such as descriptions, are dropped."""
    if ids_first or (isinstance(table.index, pd.RangeIndex) and table.size and table.dtypes.iloc[0].kind == "O"):
        table = table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0]))
    genes, samples = as_names(table.index).rename("gene"), as_names(table.columns).rename("sample")
    if any(dtype.kind not in "fiu" for dtype in table.dtypes):
        parsed = [_parse_numbers(table.iloc[:, place]) for place in range(table.shape[1])]
        samples = samples[[column is not None for column in parsed]]
        table = pd.concat([table.iloc[:, :0], *(column for column in parsed if column is not None)], axis=1)
    if table.empty:
        raise InputError("The expression table holds no numbers. Give one row a gene and one column a sample.")
    return pd.DataFrame(table.to_numpy(float, na_value=np.nan, copy=True), genes, samples, copy=False)


def _parse_numbers(column: pd.Series) -> pd.Series | None:
    if column.dtype.kind in "fiu":
        return column
    text = as_text(column).astype(object)
    numbers = pd.to_numeric(text.str.replace("−", "-"), errors="coerce")
    unreadable = numbers.isna() & text.notna() & ~text.isin(MISSING)
    if unreadable.sum() > numbers.notna().sum():
        return None
    if unreadable.any():
        raise InputError(
            f"Expression column {column.name!r} holds text that is not a number: {examples(text[unreadable])} "
            f"for {examples(column.index[unreadable])}. Correct those cells."
        )
    return numbers
