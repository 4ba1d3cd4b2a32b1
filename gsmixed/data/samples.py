"""Reads the sample table, aligns it with the expression table, and checks the columns in use."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd

from gsmixed.data.tables import FilePath, as_names, parse_cells, read_table
from gsmixed.data.times import natural_order
from gsmixed.errors import InputError, examples

SampleSource = pd.DataFrame | FilePath


def read_samples(path: FilePath, names: pd.Index | None = None) -> pd.DataFrame:
    """The column that holds `names` stays text, so that an id like 007 is kept."""
    table = read_table(path)
    _refuse_repeats(table.columns[table.columns != ""], "The sample table's header", "Rename one.")
    place = -1 if names is None else max(_matches(table, names)[1:], key=lambda match: match[1])[0]
    columns = [table.iloc[:, other] for other in range(table.shape[1])]
    return pd.concat([cells if other == place else parse_cells(cells) for other, cells in enumerate(columns)], axis=1)


def best_match(table: pd.DataFrame, wanted: pd.Index) -> tuple[int, int]:
    """Which column, or -1 for the index, holds most of the `wanted` names, and how many.

    Among equals the index wins, unless it only counts the rows and the first column is text, or is named like ids.
    """
    matches = _matches(table, wanted)
    if isinstance(table.index, pd.RangeIndex) and table.shape[1]:
        named = [m for m in matches[1:] if re.search("sample|id$|name|array", str(table.columns[m[0]]).lower())]
        matches = [*named, *matches[1 : 1 + (table.dtypes.iloc[0].kind == "O")], *matches]
    return max(matches, key=lambda match: match[1])


def _matches(table: pd.DataFrame, wanted: pd.Index) -> list[tuple[int, int]]:
    return [(place, int(wanted.isin(_names(table, place, wanted)).sum())) for place in range(-1, table.shape[1])]


def _names(table: pd.DataFrame, place: int, wanted: pd.Index) -> pd.Index:
    """In the letter case of `wanted`, where that is unambiguous."""
    names = as_names(table.index if place < 0 else table.iloc[:, place])
    spellings = {name.casefold(): name for name in wanted.tolist()}
    if len(spellings) < len(wanted):
        return names
    return pd.Index([spellings.get(name.casefold(), name) for name in names.tolist()])


def align_samples(table: pd.DataFrame, expression: pd.DataFrame) -> pd.DataFrame:
    """The sample table in the order of `expression`'s columns."""
    table, wanted = table.set_axis(as_names(table.columns), axis=1), expression.columns
    _refuse_repeats(table.columns[table.columns != ""], "The sample table's header", "Rename one.")
    _refuse_repeats(wanted, "The expression table's header", "Give each sample its own name.")
    place, count = best_match(table, wanted)
    if not count and isinstance(table.index, pd.RangeIndex) and table.shape[1]:
        place = 0
    names = _names(table, place, wanted)
    _refuse_repeats(names[names != ""], "The sample table", "Keep one row a sample.")
    _refuse_unmatched(wanted, names)
    return table.iloc[names.get_indexer(wanted), np.arange(table.shape[1]) != place].set_axis(wanted).copy()


def described(table: pd.DataFrame, wanted: pd.Index) -> "np.typing.NDArray[np.bool_]":
    """Which of the `wanted` names the table has."""
    return wanted.isin(_names(table, best_match(table, wanted)[0], wanted))


def _refuse_repeats(names: pd.Index, where: str, cure: str) -> None:
    if names.has_duplicates:
        raise InputError(f"{where} has repeated names: {examples(names[names.duplicated()].unique())}. {cure}")


def _refuse_unmatched(measured: pd.Index, described: pd.Index) -> None:
    sides = {"expression": measured[~measured.isin(described)], "sample": described[~described.isin(measured)]}
    problems = [f"Only in the {side} table: {examples(names)}." for side, names in sides.items() if len(names)]
    if problems:
        raise InputError(
            f"Sample names do not match. {' '.join(problems)} Spell them alike, or remove them from that table."
        )


def column(samples: pd.DataFrame, name: str, complete: bool = True) -> pd.Series:
    """A column with a value for every sample. Its name's letter case is free, where that is unambiguous."""
    matches = [name] if name in samples else [other for other in samples if str(other).lower() == name.lower()]
    if len(matches) != 1:
        raise InputError(
            f"The sample table has no column {name!r}. Its columns are {examples(samples.columns, 20)}: "
            "use one of those, in `backticks` in a formula if it has spaces or signs."
        )
    values = samples[matches[0]]
    cells = values.to_numpy()
    empty = pd.isna(cells)
    if cells.dtype.kind == "O":
        empty |= np.array([isinstance(cell, str) and not cell.strip() for cell in cells])
    if complete and empty.any():
        raise InputError(
            f"Column {name!r} is empty for sample {examples(samples.index[empty])}. Fill it in, or drop the sample."
        )
    return values


def numbers(values: pd.Series) -> "np.typing.NDArray[np.float64] | None":
    """The column as floats, or None if it holds labels. Dates and durations count in days."""
    if values.dtype.kind in "mM":
        elapsed = values - values.min() if values.dtype.kind == "M" else values
        return np.asarray(elapsed.to_numpy() / np.timedelta64(1, "D"), float)
    if values.dtype.kind in "fiu":
        return values.to_numpy(float)
    if values.dtype.kind == "b" or isinstance(values.dtype, pd.CategoricalDtype):
        return None
    parsed = pd.to_numeric(values.to_numpy(object), errors="coerce").astype(float)
    unreadable = np.isnan(parsed)
    if not unreadable.any():
        return parsed
    if unreadable.mean() < 0.5:
        raise InputError(
            f"Column {values.name!r} mixes numbers with text: {examples(values[unreadable].unique())}. "
            f"Correct those cells, or write C({values.name}) in the formula if its values are labels."
        )
    return None


def levels(values: pd.Series) -> tuple["np.typing.NDArray[np.intp]", list[str]]:
    """Each sample's level, and the levels' names: in natural order, or in a Categorical's own order."""
    if values.dtype.kind == "O" and not isinstance(values.dtype, pd.CategoricalDtype):
        cells = [str(cell).strip() for cell in values.tolist()]
        names = natural_order(list(set(cells)))
        places = {name: place for place, name in enumerate(names)}
        codes = np.array([places[cell] for cell in cells], np.intp)
    else:
        codes, found = pd.factorize(values, sort=True)
        names = [str(label) for label in found.tolist()]
    keys = [" ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".") for name in names]
    repeats = Counter(keys)
    alike = [name for name, key in zip(names, keys, strict=True) if repeats[key] > 1]
    if alike and not isinstance(values.dtype, pd.CategoricalDtype):
        raise InputError(
            f"Column {values.name!r} has labels that differ only in letter case or typing: {examples(alike)}. "
            "Spell them alike, or rename them if they are different."
        )
    return codes, names
