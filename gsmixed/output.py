"""Writes files whole or not at all, and tables in a form that a spreadsheet opens safely."""

import os
import secrets
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from gsmixed.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

FilePath = str | os.PathLike[str]


def source_paths(*sources: object) -> list[Path]:
    """Those of `sources` that are files. A workbook's may end in `#sheet`."""
    texts = [os.fspath(source) for source in sources if isinstance(source, str | os.PathLike)]
    return [Path(text).resolve() for whole in texts for text in {whole, whole.rpartition("#")[0]} if text]


def check_output(path: FilePath, inputs: Iterable[Path]) -> None:
    target = Path(path)
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: give the name of a file, in a folder that exists.")
    if target.is_file() and any(each.exists() and target.samefile(each) for each in inputs):
        raise InputError(f"{path} is one of the inputs. Choose another name for the output.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only. Choose another path.")
    if target.is_file() or not target.exists():
        try:  # only trying tells: permissions say nothing of a read-only disk
            (draft := _draft_of(target)).touch()
            draft.unlink()
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another path.") from None


def _draft_of(target: Path) -> Path:
    return target.resolve().with_name(f".{secrets.token_hex(4)}.{target.resolve().name}")


def write_whole(path: FilePath, write: Callable[[Path], object], inputs: Iterable[Path] = ()) -> None:
    check_output(path, inputs)
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
            write(target)
            return
        target = target.resolve()
        draft = _draft_of(target)
        try:
            if target.exists():
                draft.touch(0o600)
                draft.chmod(target.stat().st_mode)
            write(draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another path.") from None


def write_tsv(table: "pd.DataFrame", path: FilePath, inputs: Iterable[Path] = ()) -> None:
    """The index becomes the first columns. Text that a spreadsheet would run gets a leading apostrophe."""
    cells = table.reset_index()
    for column in cells.select_dtypes(exclude=["number", "bool"]):
        cells[column] = _as_text(cells[column])
    header = _as_text(cells.columns.to_series()).tolist()
    write_whole(path, lambda file: cells.to_csv(file, sep="\t", index=False, header=header), inputs)


def _as_text(cells: "pd.Series") -> "pd.Series":
    return cells.astype("string").str.replace(r"^(\s*[=+\-@])", r"'\1", regex=True)
