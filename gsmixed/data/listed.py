"""Cells that hold a list, in a DataFrame or as Python and R write one to a file."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype, is_list_like

from gsmixed.data.cells import as_names, split_ids
from gsmixed.errors import InputError

_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|c?\((['\"\d].*)\)|character\(0\)|set\(\)", re.S)
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
# Quoted either way, or bare.
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,]+)""")


def with_lists_as_text(table: pd.DataFrame) -> pd.DataFrame:
    """As its file would hold them."""

    def text(cell: Any) -> object:
        if not is_list_like(cell):
            return cell
        if isinstance(cell, Mapping) or any(map(is_list_like, cell)):
            return str(cell)
        return str(as_names(pd.Series(list(cell))).tolist())

    table = table.copy(deep=False)
    for place, (_, cells) in enumerate(list(table.items())):
        if cells.dtype.kind == "O" and infer_dtype(cells) not in ("string", "categorical"):
            table.isetitem(place, pd.Series(map(text, cells), dtype=object).to_numpy())
    return table


def listed_items(cell: str) -> list[str] | None:
    """Those of `['A', 'B']` or `c("A", "B")`. None if the cell is no such list."""
    if not (match := _BRACKETED.fullmatch(cell)):
        return None
    items = _ITEM.findall(_NUMPY_SCALAR.sub(r"\1", "".join(filter(None, match.groups()))))
    if any(bare == "..." or bare.endswith(":") or bare.startswith(("(", "[")) for *_, bare in items):
        raise InputError(
            f"The gene sets' cell {cell[:40]!r} is cut short, or holds more than ids. Give one row a set and gene."
        )
    return [item for single, double, bare in items for item in split_ids(bare) or [single or double] if item]
