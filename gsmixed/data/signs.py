"""Finds, in a table of gene sets, the columns that say which genes go down."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from gsmixed.arrays import Floats
from gsmixed.data.cells import as_names, to_numbers
from gsmixed.data.log import Log
from gsmixed.data.tables import column_names, find_column
from gsmixed.errors import InputError, examples

SIGN_WORDS = {
    "1": r"\+|pos(?:itive)?|up(?:.?regulat\w+)?|(?:activat|stimulat|induc)(?:e[sd]?|t?ion|or)",
    "-1": r"-|neg(?:ative)?|dn|down(?:.?regulat\w+)?|(?:repress|inhibit|suppress)(?:s|e[sd]|ion|or)?",
    "0": "unknown",
}
SIGN_WORD = re.compile("|".join(SIGN_WORDS.values()), re.I)
WEIGHT_NAME = "weights?|mor|sign|direction"
_LIKELY_WEIGHT_NAME = r".*(?:weights?|mode|\bmor)\b.*"
_SIGN_NAME = "sign|mode|effect|regulat|action|edge"
_WHERE = "the gene sets"


def as_weights(cells: pd.Series) -> Floats:
    """Numbers, and words such as `down`. Anything else is NaN."""
    if cells.dtype.kind in "fiu":
        return cells.to_numpy(float, na_value=np.nan)
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    texts = pd.Series(as_names(distinct), dtype=object)
    for number, words in SIGN_WORDS.items():
        texts = texts.mask(texts.str.fullmatch(words, case=False), number)
    return np.asarray(to_numbers(texts, _WHERE)[0].to_numpy(float, na_value=np.nan)[codes])


def as_flags(cells: pd.Series) -> Floats:
    return np.asarray(as_names(cells).str.lower().isin(["true", "1"]), float)


def holds_weights(table: pd.DataFrame, place: int) -> bool:
    name = column_names(table)[place]
    if name == "column 3" and table.shape[1] == 3 and not len(to_numbers(table.iloc[:, place], _WHERE)[1]):
        return True
    return bool(re.fullmatch(WEIGHT_NAME, name))


def holds_signs(table: pd.DataFrame, place: int) -> bool:
    """Whether most cells are ±1 or words for it, and some go down. Bare + and - may be strands."""
    cells = table.iloc[:, place].dropna()
    if "strand" in column_names(table)[place] or not _has_cell(cells, rf"[-−]1(?:[.,]0+)?|{SIGN_WORDS['-1']}"):
        return False
    weights = as_weights(cells)
    is_mark = (as_names(cells) == "-").any() and not (
        (weights == 1).any() and re.search(_SIGN_NAME, column_names(table)[place])
    )
    is_whole = np.isin(weights[~np.isnan(weights)], (-1, 0, 1)).all()
    return bool(is_whole and not is_mark and np.isnan(weights).mean() < 0.5 and (weights < 0).any())


def link_weights(table: pd.DataFrame, sets: int, genes: int, log: Log) -> Floats | None:
    """One a row. A column of weights that are never negative takes its signs from another column."""
    places = [place for place in range(table.shape[1]) if place not in (sets, genes)]
    named = [place for place in places if holds_weights(table, place)]
    signed = _signed_columns(table, named) or _other_signed_columns(table, sets, places)
    if not signed and (doubtful := [place for place in places if _has_negative_numbers(table, place)]):
        log.notes.append(
            f"The gene sets' negative numbers in {examples(table.columns[doubtful])} were not read as signs. "
            "To turn those genes over, name one such column 'weight'."
        )
    weights = _checked(table.iloc[:, named[0]]) if named else None
    if not signed:
        return weights
    signs = np.sign(list(signed.values()))
    if ((signs.min(axis=0) < 0) & (signs.max(axis=0) > 0)).any():
        raise InputError(f"The gene sets' columns {examples(signed)} give some genes opposite signs. Keep only one.")
    if not named or table.columns[named[0]] not in signed:
        log.notes.append(f"The signs of the sets' genes were read from {examples(signed)}.")
    first = next(iter(signed.values()))
    return first if weights is None else np.abs(weights) * np.sign(first)


def _signed_columns(table: pd.DataFrame, places: Collection[int]) -> dict[str, Floats]:
    """The first gives the signs, so only it must be complete."""
    columns = [table.iloc[:, place] for place in places if (as_weights(table.iloc[:, place]) < 0).any()]
    return {
        str(cells.name): np.nan_to_num(as_weights(cells)) if k else _checked(cells) for k, cells in enumerate(columns)
    }


def _other_signed_columns(table: pd.DataFrame, sets: int, places: list[int]) -> dict[str, Floats]:
    if table.iloc[:, sets].is_unique:  # with one row a set, a direction is the result of some earlier test
        return {}
    if (inhibits := find_column(table, "is inhibition")) is not None and as_flags(table.iloc[:, inhibits]).any():
        down, stimulates = as_flags(table.iloc[:, inhibits]), find_column(table, "is stimulation")  # OmniPath's
        up = 1 - down if stimulates is None else as_flags(table.iloc[:, stimulates])
        return {str(table.columns[inhibits]): up - down}
    likely = [place for place in places if re.fullmatch(_LIKELY_WEIGHT_NAME, column_names(table)[place])]
    found = [k for k in places if holds_signs(table, k) or (k in likely and _has_negative_numbers(table, k))]
    return _signed_columns(table, found)


def _has_negative_numbers(table: pd.DataFrame, place: int) -> bool:
    return "strand" not in column_names(table)[place] and _has_cell(table.iloc[:, place], r"[-−]\d[\d.,e+-]*")


def _has_cell(cells: pd.Series, negative: str) -> bool:
    """A quick look for one that is spelled so, which spares parsing every column of a large table."""
    if cells.dtype.kind in "fiu":
        cells = cells.dropna().nsmallest(1)
    return bool(as_names(cells.drop_duplicates()).str.fullmatch(negative, case=False).any())


def _checked(cells: pd.Series) -> Floats:
    weights = as_weights(cells)
    if np.isnan(weights).any():
        raise InputError(
            f"The gene sets' column {cells.name!r} has cells that are no weight: "
            f"{examples(cells[np.isnan(weights)].unique())}. "
            "Give each gene a number, negative if it goes down, or remove the column."
        )
    return weights
