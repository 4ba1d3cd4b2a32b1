"""The one table reader, for every kind of input: any usual separator, titles, blank rows, decimal commas."""

import os
import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, zip_longest
from typing import IO, Any, Literal, cast

import numpy as np
import pandas as pd

from gsmixed.data.cells import NO_NUMBER, NUMBER, as_names, as_text, plain_number, table_decimal_mark
from gsmixed.data.documents import Document, read_document
from gsmixed.data.log import Log, counted
from gsmixed.data.rows import (
    LineStream,
    all_have_width,
    count_cells,
    find_separator,
    mend_quotes,
    spaces_to_tabs,
    split_cells,
    usual_width,
)
from gsmixed.errors import InputError, examples
from gsmixed.output import FilePath

# "text" and "numbers" have a header. "list" may lack one, so its first row comes as the header whatever it holds.
Kind = Literal["text", "numbers", "list"]

TOTAL = re.compile(r"(?:grand |column |sub)?(?:totals?|sums?|mean|average|median)(?: \w+)?:?|library size", re.I)
_HEAD_LINES = 60
_TELLING_LINES = 10
_CELLS_A_THREAD = 2_000_000
_MOST_THREADS = 4
_COMMENT = (b"#", b"!", b"^", b'"#')
_BLANK = re.compile(rb'[\s,;|"]*')
_NO_NAME = re.compile(r"|unnamed: \d+|x|v1|\.\.\.1|index|level_0|idx|row|n[or]?\.?|number|#", re.I)
_MOST_ROWS = 250_000  # in a table of genes; Entrez ids go far higher


def read_table(source: pd.DataFrame | FilePath, kind: Kind, log: Log) -> pd.DataFrame:
    return as_table(source) if isinstance(source, pd.DataFrame) else parse_table(read_document(source), kind, log)


def as_table(frame: pd.DataFrame) -> pd.DataFrame:
    """A DataFrame in the form that a file gives: its index as the first columns, and a header of text."""
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    names = ["" if level.name is None or level.name in frame.columns else str(level.name) for level in levels]
    index = pd.DataFrame(dict(enumerate(levels)))
    table = pd.concat([index, frame.set_axis(index.index)], axis=1) if frame.shape[1] else index
    table.columns = pd.Index([*names, *as_names(frame.columns.to_flat_index())])
    return table


def parse_table(document: Document, kind: Kind, log: Log) -> pd.DataFrame:
    """Every column, under its header as written. Cells are text or missing, but for columns of plain `"numbers"`."""
    lines = [line for line in document.lines if not _BLANK.fullmatch(line)]
    comments = next((place for place, line in enumerate(lines) if not line.startswith(_COMMENT)), len(lines))
    lines = lines[max(comments - 1, 0) :]  # the last may be the header, as in "#tax_id"
    separator = find_separator(lines[bool(comments) : _HEAD_LINES])
    if separator is None:
        lines, separator = [line if line.startswith(_COMMENT) else spaces_to_tabs(line) for line in lines], b"\t"
    lines = list(mend_quotes(lines, separator))
    head = [split_cells(line, separator) for line in lines[:_HEAD_LINES]]
    start, names = _find_header(head, kind, document.name)
    if titles := [row[0] or " ".join(row).strip() for row in head[:start] if not row[0].startswith(("#", "!"))]:
        log.notes.append(f"Passed over the lines above the header of {document.name}: {examples(titles, 2)}.")
    body = [line for line in lines[start + 1 :] if line != lines[start]]  # files joined end to end repeat it
    body = _without_remarks(body, separator, document.name, log)
    if not all_have_width(body, separator, len(names)):
        names = _widened(names, body, separator, kind, document.name)
    try:
        table = _parse_rows(body, separator, len(names), kind, document.name, log)
    except pd.errors.ParserError as error:
        raise InputError(f"{document.name} has a row that does not fit: {str(error).strip()}. Mend it.") from None
    _refuse_short_rows(table, body, separator, names, document.name)
    unused = [place for place, name in enumerate(names) if not name and table[place].isna().all()]
    if kind == "list" and len(names) - len(unused) > 4:  # a GAF's columns are known by their places
        unused = [place for count, place in enumerate(unused) if place == count]
    for place in unused:
        del table[place]
    table.columns = pd.Index([names[int(place)] for place in table.columns])
    return table


def with_header_as_row(table: pd.DataFrame) -> pd.DataFrame:
    """For a file that turned out to have no header."""
    numbered = table.set_axis(range(table.shape[1]), axis=1)
    first = pd.DataFrame([table.columns.tolist()])
    return pd.concat([first, numbered], ignore_index=True).set_axis(
        [f"column {k + 1}" for k in range(table.shape[1])], axis=1
    )


def column_names(table: pd.DataFrame) -> list[str]:
    """In lower case, with one space for any punctuation: `Gene.Symbol` and `gene_symbol` are alike."""
    return [re.sub(r"[\W_]+", " ", str(name)).strip().lower() for name in table.columns]


def find_column(table: pd.DataFrame, *patterns: str) -> int | None:
    """The first column whose name fits the first pattern that any fits."""
    names = column_names(table)
    return next((place for each in patterns for place, name in enumerate(names) if re.fullmatch(each, name)), None)


def may_number_rows(cells: pd.Series) -> bool:
    """Whether a column could be R's or pandas' row numbers, which a filter or a sort leaves in any order."""
    if not _NO_NAME.fullmatch(str(cells.name)):
        return False
    names = as_names(cells)
    return bool(len(names) and names.str.fullmatch(r"0|[1-9]\d{0,8}").all()) and (
        names.astype(int).max() <= max(_MOST_ROWS, 20 * len(names))
    )


def _find_header(rows: list[list[str]], kind: Kind, where: str) -> tuple[int, list[str]]:
    width = usual_width([len(row) for row in rows if len(row) > 1])
    counts = [sum(map(bool, row)) for row in rows]
    # A title fills a cell or two. A header fills as many as the body does, but for the corner.
    needed = 1 if kind == "list" else max(int(np.median(counts or [0])) - 1, 1)
    for line, (row, count) in enumerate(zip(rows, counts, strict=True)):
        is_comment = row[0].startswith(("!", "^")) or (row[0].startswith("#") and (count < 2 or len(row) != width))
        if width < 2 or count < needed or is_comment:
            continue
        if count == len(row) == width - 1 and (count > 1 or " " not in row[0]):  # R leaves the corner out
            ends_empty = not any(later[-1] for later in rows[line + 1 :] if len(later) == width)
            return line, row if ends_empty else ["", *row]
        if any(row[1:]) and (len(row) >= width or kind == "list"):
            return line, [row[0].lstrip("# ") or row[0], *row[1:]]
    raise InputError(f"{where} holds no table. It needs a header row, and tabs, commas or semicolons between cells.")


def _without_remarks(lines: list[bytes], separator: bytes, where: str, log: Log) -> list[bytes]:
    """Comments anywhere, and sentences under the table."""
    remarks = {k for k, line in enumerate(lines) if line[:1] == b"#" and (line[1:2] == b" " or separator not in line)}
    for place in reversed(range(len(lines))):
        first, *others = split_cells(lines[place], separator)
        if any(others) or " " not in first:
            break
        remarks.add(place)
    if remarks:
        texts = [split_cells(lines[place], separator)[0] for place in sorted(remarks)]
        log.notes.append(f"Passed over {counted(len(texts), 'remark')} in {where}: {examples(texts, 2)}.")
    return [line for place, line in enumerate(lines) if place not in remarks]


def _widened(names: list[str], lines: list[bytes], separator: bytes, kind: Kind, where: str) -> list[str]:
    """Rows may run past a header only with empty cells. pandas does not check the first row of each of its chunks."""
    widths = [count_cells(line, separator) for line in lines]
    for line, width in zip(lines, widths, strict=True):
        if kind != "list" and width > len(names) and any(split_cells(line, separator)[len(names) :]):
            raise _misfit(line, width, names, where)
    return names + [""] * (max(widths) - len(names))


def _refuse_short_rows(table: pd.DataFrame, lines: list[bytes], separator: bytes, names: list[str], where: str) -> None:
    """A lost cell moves the values after it. Only text after the last column of numbers may be left off."""
    numeric = [place for place, dtype in enumerate(table.dtypes) if dtype.kind in "fiu" and names[place]]
    last = next((place for place in reversed(numeric) if table[place].notna().any()), 1)
    for row in np.flatnonzero(table[last].isna()):
        if (width := count_cells(lines[row], separator)) <= last:
            raise _misfit(lines[row], width, names, where)


def _misfit(line: bytes, width: int, names: list[str], where: str) -> InputError:
    return InputError(
        f"In {where}, the row that starts {line.decode()[:30]!r} has {counted(width, 'cell')}, and the header has "
        f"{len(names)}. The file may be cut short, or a cell lost or split. Mend the row."
    )


def _parse_rows(lines: list[bytes], separator: bytes, width: int, kind: Kind, where: str, log: Log) -> pd.DataFrame:
    text, decimal = list(range(width)), "."
    if kind == "numbers":
        head = [split_cells(line, separator) for line in lines[:_HEAD_LINES]]
        rows = head + [split_cells(line, separator) for line in _telling_lines(lines[_HEAD_LINES:], separator)]
        decimal = table_decimal_mark(list(zip_longest(*rows, fillvalue=""))[1:], where, log, separator == b";")
        columns = enumerate(zip_longest(*head, fillvalue=""))
        text = [place for place, cells in columns if place == 0 or not _are_numbers(cells)]
    missing: dict[Any, list[str]] = dict.fromkeys(range(width), NO_NUMBER) | {place: [""] for place in text}

    def parse(part: list[bytes]) -> pd.DataFrame:
        return pd.read_csv(
            cast(IO[bytes], LineStream([separator * (width - 1), *part])),
            sep=separator.decode(),
            header=0,
            names=range(width),
            dtype=dict.fromkeys(text, str),
            decimal=decimal,
            keep_default_na=False,
            na_values=missing,
            skipinitialspace=True,
            skip_blank_lines=False,
        )

    threads = min(os.cpu_count() or 1, _MOST_THREADS, len(lines) * width // _CELLS_A_THREAD + 1)
    parts = [lines[len(lines) * part // threads : len(lines) * (part + 1) // threads] for part in range(threads)]
    # pandas warns of columns that mix numbers and text, which are parsed later.
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(threads) as pool:
        table = pd.concat(pool.map(parse, parts), ignore_index=True) if threads > 1 else parse(lines)
    for place in [place for place, dtype in enumerate(table.dtypes) if dtype.kind not in "fiu"]:
        cells = table[place]
        if decimal == "," and place:  # pandas may have made numbers of some cells already
            cells = cells.map(lambda cell: plain_number(cell.strip(), decimal) if isinstance(cell, str) else cell)
        cells = as_text(cells)
        table[place] = cells.mask(cells == "")
    return table


def _telling_lines(lines: list[bytes], separator: bytes) -> list[bytes]:
    """Some from all over, and the first with a point: the head of a sorted table shows only one size of number."""
    with_point = (line for line in lines if line.find(b".", line.find(separator)) >= 0)
    return [*lines[:: -(len(lines) // _TELLING_LINES + 1)], *islice(with_point, _TELLING_LINES)]


def _are_numbers(cells: tuple[str, ...]) -> bool:
    """An id such as 007 is not."""
    filled = set(cells).difference(NO_NUMBER)
    return all(NUMBER.fullmatch(cell) and not (cell[0] == "0" and cell[1:2].isdigit()) for cell in filled)
