"""Reads delimited text as people save it: any usual separator, titles, blank rows, decimal commas."""

import csv
import gzip
import io
import os
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from gsmixed.errors import InputError, examples
from gsmixed.output import FilePath

MISSING = ["", "NA", "NaN", "nan", "N/A", "n/a", "#N/A", "null", "NULL"]
_SEPARATORS = "\t;,|"
_HEAD_LINES = 60
_COMMA_NUMBER = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def extension(path: FilePath) -> str:
    """In lower case, and before any `.gz` or a workbook's `#sheet`."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Cannot read a {type(path).__name__} here. Give a DataFrame or a path.")
    name = os.fspath(path).lower()
    return match[1] if (match := re.search(r"(\.xlsx?)#", name)) else Path(name.removesuffix(".gz")).suffix


@contextmanager
def open_text(path: FilePath) -> Iterator[TextIO]:
    """A workbook's sheet comes as tab-separated text."""
    if extension(path) in (".xlsx", ".xls"):
        yield io.StringIO(_read_sheet(path).to_csv(sep="\t", header=False, index=False))
        return
    opener = gzip.open if os.fspath(path).lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', or as a UTF-8 TSV.") from None
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}. Check the path and the file.") from None


def _read_sheet(path: FilePath) -> pd.DataFrame:
    from python_calamine import CalamineError

    file, wanted = re.split(r"(?i)(?<=\.xls)#|(?<=\.xlsx)#|$", os.fspath(path), maxsplit=1)
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # between pandas and its reader
            sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine")
    except (OSError, ValueError, CalamineError) as error:
        raise InputError(f"Cannot read {file} as a workbook: {error}. Check the path and the file.") from None
    tables = [name for name, sheet in sheets.items() if (name == wanted if wanted else min(sheet.shape) > 1)]
    if len(tables) != 1:
        raise InputError(f"{file} has the sheets {examples(sheets)}. Name the one with the table: '{file}#SHEET'.")
    return sheets[tables[0]]


def read_table(path: FilePath, *, numeric: bool = False) -> pd.DataFrame:
    """Every column of the file, under its header as written, repeats included.

    Cells are text, or missing. With `numeric`, ids come first, and the rest is parsed where it can be.
    """
    with open_text(path) as file:
        return parse_table(file if file.seekable() else io.StringIO(file.read()), path, numeric=numeric)


def parse_table(file: TextIO, path: FilePath, *, numeric: bool = False) -> pd.DataFrame:
    head = list(islice(file, _HEAD_LINES))
    separator = max(_SEPARATORS, key=lambda separator: _regularity(split_lines(head, separator)))
    rows = split_lines(head, separator)
    header_line, names = _find_header(rows, path)
    decimal = _decimal_mark(rows[header_line + 1 :], separator, path)
    ids, numbered = _id_column(names, rows[header_line + 1 :]) if numeric else (0, False)
    missing: dict[Any, list[str]] = {
        place: MISSING if numeric and place != ids else [""] for place in range(len(names))
    }
    file.seek(0)
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):  # text is parsed below
            table = pd.read_csv(
                file,
                sep=separator,
                skiprows=header_line + 1,
                header=None,
                names=range(len(names)),
                dtype={ids: str} if numeric else str,
                decimal=decimal,
                keep_default_na=False,
                na_values=missing,
                skipinitialspace=True,
            )
    except pd.errors.ParserError as error:
        raise InputError(f"{path} has a row that does not fit its header: {str(error).strip()}. Mend it.") from None
    if not isinstance(table.index, pd.RangeIndex):
        raise InputError(f"The first row of {path} has more cells than its header. Give each column a name.")

    for column in [place for place, dtype in enumerate(table.dtypes) if dtype.kind not in "fiub"]:
        cells = as_text(table[column])
        if decimal == "," and column != ids:
            cells = cells.mask(cells.str.fullmatch(_COMMA_NUMBER.pattern, na=False), cells.str.replace(",", "."))
        table[column] = cells.mask(cells == "")
    unused = [place for place, name in enumerate(names) if place < numbered or (not name and table[place].isna().all())]
    unnamed = table[table[ids].isna()]
    blank = unnamed.index[unnamed.isna().all(axis=1)]
    if unused or len(blank):
        table = table.drop(index=blank, columns=unused).reset_index(drop=True)
    if table.columns[0] != ids and ids in table:
        table = table[[ids, *table.columns.drop([ids])]]
    table.columns = pd.Index([names[int(place)] for place in table.columns])
    return table


def parse_cells(cells: pd.Series) -> pd.Series:
    """A column of text as numbers, if all of it is."""
    cells = cells.mask(cells.isin(MISSING))
    numbers = pd.to_numeric(cells, errors="coerce")
    # Labels such as 1.1 and 1.10 would merge as numbers.
    return numbers if numbers.count() == cells.count() and numbers.nunique() == cells.nunique() else cells


def split_lines(lines: list[str], separator: str) -> list[list[str]]:
    return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]


def _usual_width(rows: list[list[str]]) -> int:
    widths = [len(row) for row in rows if any(row)]
    return max(widths, key=lambda width: (widths.count(width), width), default=0)


def _regularity(rows: list[list[str]]) -> int:
    """How many rows this separator splits alike. A first column's commas or a title's do not count."""
    width = _usual_width(rows)
    return sum(len(row) == width for row in rows) if width > 1 else 0


def _find_header(rows: list[list[str]], path: FilePath) -> tuple[int, list[str]]:
    width = _usual_width(rows)
    counts = [sum(map(bool, row)) for row in rows]
    # A title fills a cell or two. A header fills as many as the body does, but for the corner.
    needed = max(int(np.median([count for count in counts if count] or [0])) - 1, 1)
    for line, (row, count) in enumerate(zip(rows, counts, strict=True)):
        if width < 2 or count < needed or (row[0].startswith("#") and count < 2):
            continue
        if len(row) >= width and any(row[1:]):
            return line, row
        if count == len(row) == width - 1 and (count > 1 or " " not in row[0]):  # R leaves the corner out
            return line, ["", *row]
    raise InputError(f"{path} holds no table. It needs a header row, and tabs, commas or semicolons between cells.")


def _id_column(names: list[str], rows: list[list[str]]) -> tuple[int, bool]:
    """The first, unless that is empty, holds measurements, or only counts the rows. Also whether it counts them."""
    columns = list(zip_longest(*(row for row in rows if any(row)), fillvalue=""))[: len(names)] or [()]
    first = list(columns[0])
    counts = not names[0] and first in ([str(start + row) for row in range(len(first))] for start in (0, 1))
    measures = all(re.fullmatch(r"[-+\d.,eE]*|NA", cell) for cell in first) and re.search("[.,]", "".join(first))
    if not (counts or measures or not any(first)):
        return 0, False
    has_words = (any(re.match("[A-Za-z]", cell) and cell not in MISSING for cell in cells) for cells in columns)
    place = next((place for place, words in enumerate(has_words) if words), int(not any(first)))
    return place, counts and place > 0


def _decimal_mark(rows: list[list[str]], separator: str, path: FilePath) -> str:
    cells = [cell for row in rows for cell in row[1:]]
    with_comma = [cell for cell in cells if _COMMA_NUMBER.fullmatch(cell)]
    if not with_comma or any(re.fullmatch(r"[+-]?\d*\.\d+", cell) for cell in cells):
        return "."
    if separator != ";" and all(map(_THOUSANDS.fullmatch, with_comma)) and any(map(str.isdigit, cells)):
        raise InputError(
            f"In {path}, the comma in {with_comma[0]!r} could mark decimals or thousands. "
            "Save numbers with a decimal point and no thousands separator."
        )
    return ","


def as_names(labels: "pd.Index | pd.Series") -> pd.Index:
    """Ids as text, so that 7157 matches "7157". A missing id becomes empty."""
    labels = pd.Index(labels)
    if labels.dtype.kind == "f":  # a missing value turns whole numbers into floats
        labels = pd.Index(labels.to_series().convert_dtypes())
    return pd.Index(as_text(pd.Series(labels.to_numpy(object), dtype=object, name=labels.name)).fillna(""))


def as_text(cells: pd.Series) -> pd.Series:
    """Without padding. A missing cell stays missing, which `astype` alone does not promise before pandas 3."""
    return cells.astype("str").str.strip().mask(cells.isna())
