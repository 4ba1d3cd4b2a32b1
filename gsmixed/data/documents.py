"""Opens each source once, so that pipes work, and gives its text."""

import gzip
import io
import math
import os
import re
import warnings
import zlib
from pathlib import Path
from typing import NamedTuple, TypeGuard

import pandas as pd

from gsmixed.errors import InputError, examples
from gsmixed.output import FilePath

MAX_BYTES = 3 * 10**9
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


class Document(NamedTuple):
    name: str
    suffix: str
    lines: list[bytes]  # in UTF-8, which pandas parses without another copy, and without their ends

    @property
    def text_lines(self) -> list[str]:
        return [line.decode() for line in self.lines]

    @property
    def opening(self) -> list[str]:
        """The first few lines that are not blank, which tell the format."""
        return [text for line in self.lines[:20] if (text := line.decode().strip(' \t,;"'))] or [""]


def is_path(source: object) -> TypeGuard[FilePath]:
    return isinstance(source, str | os.PathLike)


def extension(path: FilePath) -> str:
    """In lower case, and before any `.gz` or a workbook's `#sheet`."""
    if not is_path(path):
        raise InputError(f"Cannot read a {type(path).__name__} here. Give a DataFrame or a path.")
    name = os.fspath(path).lower()
    return match[1] if (match := re.search(r"(\.xlsx?)#", name)) else Path(name.removesuffix(".gz")).suffix


def read_document(path: FilePath, starting: tuple[bytes, ...] = ()) -> Document:
    """A workbook's sheet comes as tab-separated text. `starting` keeps only lines that start so, of a huge file."""
    suffix = extension(path)
    data = _read_sheet(path) if suffix in (".xlsx", ".xls") else _as_utf8(_read_bytes(path, starting), path)
    return Document(os.fspath(path), suffix, data.splitlines())


def _read_bytes(path: FilePath, starting: tuple[bytes, ...]) -> bytes:
    try:
        with Path(path).open("rb") as file:
            stream = io.BufferedReader(gzip.GzipFile(fileobj=file)) if file.peek(2)[:2] == b"\x1f\x8b" else file
            if starting:
                return b"".join(line for line in stream if line.startswith(starting))
            data = stream.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}. Check the path and the file.") from None
    if len(data) > MAX_BYTES:
        raise InputError(
            f"{path} holds over {MAX_BYTES / 1e9:g} GB of text, which is the limit. Keep only the rows that you need; "
            "for NCBI's gene2go, give taxon= (--taxon)."
        )
    return data


def _as_utf8(data: bytes, path: FilePath) -> bytes:
    if not data.isascii():
        from charset_normalizer import from_bytes

        # A table is not prose, and judged as prose, UTF-8 passes for Windows-1252. So the strictest that fits wins.
        fitting = from_bytes(data, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
        text = min(fitting, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
        data = b"\0" if text is None else str(text).encode()
    if b"\0" in data:
        raise InputError(f"{path} is not text, or is damaged. Save it as 'CSV UTF-8', TSV or xlsx.")
    return data


def _read_sheet(path: FilePath) -> bytes:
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
    return sheets[tables[0]].to_csv(sep="\t", header=False, index=False).encode()
