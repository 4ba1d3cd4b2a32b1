"""Reads the columns of a sample table as numbers or as labels, and checks those in use."""

import re
import unicodedata
import warnings
from collections import Counter

import numpy as np
import pandas as pd

from gsmixed.data.cells import as_names
from gsmixed.data.log import Log
from gsmixed.data.sheets import Sheet, parse_columns, refuse_repeats
from gsmixed.data.tables import TOTAL, as_table, read_table
from gsmixed.data.times import elapsed_days, natural_order
from gsmixed.errors import InputError, InputWarning, examples
from gsmixed.output import FilePath

SampleSource = pd.DataFrame | FilePath

# Structure cannot tell doses 1, 2, 3 from groups 1, 2, 3. A name only settles that, or else the user is asked.
_AMOUNT_WORD = re.compile(
    r"time|hour|day|week|month|year|minute|visit|dose|conc|grade|stage|score|severity|passage|cycle|temp|weight|level"
    r"|(?<![a-z])(t|x|tp|h|hrs?|min|zt|ct|hpi|dpi|age|bmi|rin|ph)(?![a-z])"
)
_LABEL_WORD = re.compile(
    r"group|condition|class|cluster|batch|replicate|strain|type|site|cent(er|re)|plate|lane|cohort|block|cage|litter"
    r"|subject|patient|donor|animal|mouse|(?<![a-z])(arm|id|rep|run)(?![a-z])"
)
_MOST_CODES = 12


def read_samples(path: FilePath) -> pd.DataFrame:
    """A table of observations on its own, without a last row of totals."""
    log = Log()
    table = Sheet(read_table(path, "text", log), from_text=True).table
    totals = np.flatnonzero(as_names(table.iloc[:, 0]).str.fullmatch(TOTAL))
    if totals.tolist() == [len(table) - 1]:
        warnings.warn(f"The summary row {table.iloc[-1, 0]!r} of {path} was left out.", InputWarning, stacklevel=3)
        table = table.iloc[:-1]
    return parse_columns(table)


def align_samples(table: pd.DataFrame, expression: pd.DataFrame) -> pd.DataFrame:
    """The sample table in the order of `expression`'s columns, all of which are samples."""
    refuse_repeats(expression.columns, "The expression table's header", "Give each sample its own name.")
    sheet, labels = Sheet(as_table(table), from_text=False), expression.columns.tolist()
    naming = sheet.find(labels)
    unlisted = expression.columns.delete(list(naming.matches.values())).tolist()
    return sheet.align(naming, labels, unlisted, Log()).set_axis(expression.columns)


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
    if values.dtype.kind in "fiu":
        return values.to_numpy(float)
    if values.dtype.kind == "b" or isinstance(values.dtype, pd.CategoricalDtype):
        return None
    if (days := elapsed_days(values)) is not None:
        return days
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


def may_be_codes(values: pd.Series) -> bool:
    """Whether numbers may only stand for labels, so that a slope through them would mean nothing."""
    codes, name = np.unique(parsed if (parsed := numbers(values)) is not None else []), str(values.name).lower()
    if values.dtype.kind in "mM" or not 3 <= len(codes) < len(values) or (codes % 1).any() or _AMOUNT_WORD.search(name):
        return False
    is_counted = (
        codes[0] in (0, 1) and np.ptp(codes) == len(codes) - 1 and len(codes) <= min(_MOST_CODES, len(values) / 2)
    )
    return bool(is_counted or _LABEL_WORD.search(name))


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
