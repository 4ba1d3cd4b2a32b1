"""What a cell holds: a number, an id, several ids, or a mark for no value."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from gsmixed.data.log import Log
from gsmixed.errors import InputError

MISSING = ["", "NA", "NaN", "nan", "N/A", "n/a", "#N/A", "null", "NULL", "<NA>"]
# Among labels, these can be levels: a treatment may well be "None" or "-".
NO_NUMBER = [*MISSING, "na", "NAN", "None", "-", "--", "---", ".", "ND", "n.d.", "Filtered", "#NUM!", "#DIV/0!"]
_NO_ID = {*MISSING, "-", "--", "---"}

NUMBER = re.compile(r"[-+−]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?|[-+]?[Ii]nf")
_COMMA_NUMBER = re.compile(r"[-+−]?\d+,\d+(?:[eE][-+]?\d+)?")
_GROUPED = r"[-+−]?[1-9]\d{{0,2}}(?:[{0} '’\xa0\u202f]\d{{3}})+(?:[{1}]\d+)?"
_GROUPED_FOR = {".": re.compile(_GROUPED.format(",", ".")), ",": re.compile(_GROUPED.format(".", ","))}
_LARGEST_LOG = 30
_INSPECTED_COLUMNS = 200

# Yeast has genes such as ARG5,6.
_BETWEEN_IDS = re.compile(r"///|[;|]|,(?!\d\b(?!.))|(?<![A-Za-z]\d),")
_UNIPROT_HEADER = re.compile(r"\b(?:sp|tr)\|([^|]+)\|\w+")
_SEVERAL = re.compile("[/;|,:]")


def as_names(labels: "pd.Index | pd.Series") -> pd.Index:
    """Ids as text, so that 7157 matches "7157". A missing id becomes empty."""
    labels = pd.Index(labels)
    if labels.dtype.kind == "f":  # a missing value turns whole numbers into floats
        labels = pd.Index(labels.to_series().convert_dtypes())
    return pd.Index(as_text(pd.Series(labels.to_numpy(object), dtype=object, name=labels.name)).fillna(""))


def as_text(cells: pd.Series) -> pd.Series:
    """Without padding. A missing cell stays missing, which `astype` alone does not promise before pandas 3."""
    return cells.astype("str").str.strip().str.replace("\xa0", " ").mask(cells.isna())


def split_ids(cell: str) -> list[str]:
    """The ids in a cell such as `A /// B`, `A;B` or `A, B`. `NA` and `---` hold none."""
    if not _SEVERAL.search(cell):
        return [] if cell in _NO_ID else [cell]
    parts = (part.strip().removeprefix("Ensembl:") for part in _BETWEEN_IDS.split(_UNIPROT_HEADER.sub(r"\1", cell)))
    return [] if cell in _NO_ID else [part for part in dict.fromkeys(parts) if part not in _NO_ID]


def decimal_mark(cells: Iterable[str], where: str, comma_is_likely: bool = False) -> str:
    cells = list(cells)
    with_comma = [cell for cell in cells if "," in cell]
    decimal = [cell for cell in with_comma if _COMMA_NUMBER.fullmatch(cell) or _GROUPED_FOR[","].fullmatch(cell)]
    if not decimal:
        return "."
    with_point = (cell for cell in cells if "." in cell and not _GROUPED_FOR[","].fullmatch(cell))
    if any(NUMBER.fullmatch(cell) or _GROUPED_FOR["."].fullmatch(cell) for cell in with_point):
        return "."
    if not all(map(_GROUPED_FOR["."].fullmatch, decimal)):
        return ","
    if any(cell.count(",") > 1 and _GROUPED_FOR["."].fullmatch(cell) for cell in with_comma):
        return "."
    if not comma_is_likely and any(map(str.isdigit, cells)):
        raise InputError(_unclear_mark(decimal[0], where))
    return ","


def table_decimal_mark(columns: Sequence[Sequence[str]], where: str, log: Log, comma_is_likely: bool = False) -> str:
    """For measurements, which are many: a mark with three digits after it in every cell may set off thousands."""
    decimal = decimal_mark((cell for column in columns for cell in column), where, comma_is_likely)
    other = "," if decimal == "." else "."
    columns = columns[:: len(columns) // _INSPECTED_COLUMNS + 1]
    marked = [[cell for cell in column if decimal in cell and cell.lstrip("-+−")[:1].isdigit()] for column in columns]
    grouped = [cell for column in marked for cell in column if _GROUPED_FOR[other].fullmatch(cell)]
    if not grouped or any(map(NUMBER.fullmatch, {cell for column in marked for cell in column}.difference(grouped))):
        return decimal
    if millions := [cell for cell in grouped if cell.count(decimal) > 1]:
        log.notes.append(f"In {where}, {decimal!r} was read as a thousands separator, as in {millions[0]!r}.")
        return other
    # Numbers written to three decimals would not leave 982 bare in the same column.
    whole = [
        int(cell) for column, own in zip(columns, marked, strict=True) if own for cell in column if cell.isdecimal()
    ]
    if _LARGEST_LOG < max(whole, default=0) < 1000:
        raise InputError(_unclear_mark(grouped[0], where))
    if decimal == "," and not comma_is_likely:
        log.unless_logs = _unclear_mark(grouped[0], where)
    return decimal


def _unclear_mark(cell: str, where: str) -> str:
    if "," in cell:
        cure = "Save numbers with a decimal point and no thousands separator."
        return f"In {where}, the comma in {cell!r} could mark decimals or thousands. {cure}"
    cure = "Save numbers with no thousands separator or, if these are decimals, write whole numbers as 982.0."
    return f"In {where}, the point in {cell!r} could mark decimals or thousands. {cure}"


def plain_number(cell: str, decimal: str) -> str:
    """With a decimal point, an ASCII minus and no thousands separator. Other text stays as it is."""
    if _GROUPED_FOR[decimal].fullmatch(cell):
        cell = re.sub(rf"[^-−\d{decimal}]", "", cell)
    elif not NUMBER.fullmatch(cell):
        return cell
    return cell.replace("−", "-").replace(decimal, ".")


def to_numbers(cells: pd.Series, where: str, decimal: str | None = None) -> tuple[pd.Series, pd.Series]:
    """The column as numbers, and the text of those cells that are neither a number nor a mark for none.

    `decimal` is the mark that the whole table uses, if that is known.
    """
    if cells.dtype.kind in "fiu":
        return cells, cells.iloc[:0]
    text = as_text(cells).astype(object)
    text = text.mask(text.isin(NO_NUMBER))
    numbers = pd.to_numeric(text, errors="coerce")
    if decimal == "," or text[numbers.isna()].dropna().str.match(r"[-+−]?\d").any():
        is_settled = decimal == "," or text[numbers.isna()].dropna().str.fullmatch(_GROUPED_FOR["."]).all()
        mark = decimal if decimal and is_settled else decimal_mark(text.dropna(), where)
        respelled = text.map(lambda cell: plain_number(cell, mark), na_action="ignore")
        numbers = pd.to_numeric(respelled, errors="coerce")
    return numbers, text[numbers.isna()].dropna()


def parse_cells(cells: pd.Series) -> pd.Series:
    """A file's column of text as numbers, if all of it is."""
    if cells.dtype.kind != "O" or isinstance(cells.dtype, pd.CategoricalDtype):
        return cells
    cells = cells.mask(cells.isin(MISSING))
    numbers = to_numbers(cells, f"column {cells.name!r}")[0]
    # Labels such as 1.1 and 1.10 would merge as numbers.
    return numbers if numbers.count() == cells.count() and numbers.nunique() == cells.nunique() else cells
