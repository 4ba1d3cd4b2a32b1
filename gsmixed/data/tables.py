"""Reads delimited text as people save it: any usual separator, titles, blank rows, decimal commas."""

import csv
import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, TextIO

import numpy as np
import pandas as pd

from gsmixed.errors import InputError

FilePath = str | os.PathLike[str]

MISSING = ["", "NA", "NaN", "nan", "N/A", "n/a", "#N/A", "null", "NULL"]
_SEPARATORS = "\t;,|"
_HEAD_LINES = 60
_COMMA_NUMBER = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@contextmanager
def open_text(path: FilePath) -> Iterator[TextIO]:
    opener = gzip.open if os.fspath(path).lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', or as a UTF-8 TSV.") from None
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}. Check the path and the file.") from None


def read_table(path: FilePath, *, numeric: bool = False) -> pd.DataFrame:
    """Every column of the file, under its header as written, repeats included.

    Cells are text, or missing. With `numeric`, columns after the first are parsed where they can be.
    """
    with open_text(path) as file:
        head = list(islice(file, _HEAD_LINES))
        separator = max(_SEPARATORS, key=lambda separator: _regularity(_split(head, separator)))
        rows = _split(head, separator)
        header_line, names = _find_header(rows, path)
        decimal = _decimal_mark(rows[header_line + 1 :], separator, path)
        missing: dict[Any, list[str]] = {place: MISSING if numeric and place else [""] for place in range(len(names))}
        file.seek(0)
        try:
            table = pd.read_csv(
                file,
                sep=separator,
                skiprows=header_line + 1,
                header=None,
                names=range(len(names)),
                dtype={0: str} if numeric else str,
                decimal=decimal,
                keep_default_na=False,
                na_values=missing,
                skipinitialspace=True,
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            raise InputError(f"{path} has a row that does not fit its header: {str(error).strip()}. Mend it.") from None
    if not isinstance(table.index, pd.RangeIndex):
        raise InputError(f"The first row of {path} has more cells than its header. Give each column a name.")

    for column in table.select_dtypes(exclude=["number", "bool"]):
        cells = table[column].astype("str").str.strip()
        if decimal == "," and column:
            cells = cells.mask(cells.str.fullmatch(_COMMA_NUMBER.pattern, na=False), cells.str.replace(",", "."))
        table[column] = cells.mask(cells == "")
    filled = table.notna().to_numpy()
    used = filled.any(axis=0) | (np.array(names) != "")
    table = table.set_axis(names, axis=1).take(np.flatnonzero(used), axis=1)
    return table.take(np.flatnonzero(filled.any(axis=1))).reset_index(drop=True)


def _split(lines: list[str], separator: str) -> list[list[str]]:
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
    return labels.astype("str").fillna("").str.strip()
