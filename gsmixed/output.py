"""Writes tables whole or not at all, in a form that a spreadsheet opens safely."""

import os
import secrets
from pathlib import Path

import pandas as pd

from gsmixed.errors import InputError


def write_tsv(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """The index becomes the first columns. Text that a spreadsheet would run gets a leading apostrophe."""
    cells = table.reset_index()
    for column in cells.select_dtypes(exclude=["number", "bool"]):
        cells[column] = _as_text(cells[column])
    cells.columns = pd.Index(_as_text(cells.columns.to_series()))
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
            cells.to_csv(target, sep="\t", index=False)
            return
        target = target.resolve()
        draft = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
        try:
            cells.to_csv(draft, sep="\t", index=False)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another path.") from None


def _as_text(cells: pd.Series) -> pd.Series:
    return cells.astype("str").str.replace(r"^(\s*[=+\-@])", r"'\1", regex=True)
