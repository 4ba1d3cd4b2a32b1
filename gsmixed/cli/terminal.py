"""Prints a result's top sets or genes to a terminal."""

import re

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gsmixed.methods.across_types import CellTypeResults
from gsmixed.methods.any_result import Result

_FILE_WIDTH = 160
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_NUMBERS = {"size": "{:d}", "estimate": "{:.3g}", "stat": "{:.3g}", "pvalue": "{:.2g}", "padj": "{:.2g}"}


def print_result(result: Result | CellTypeResults, top: int, alpha: float) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = _FILE_WIDTH
    console.print(_plain(result.summary(alpha)), soft_wrap=True)
    rows = result.overview(top)
    if rows.empty:
        return
    cells = {str(name).replace("_", " "): keys.astype(str) for name, keys in rows.index.to_frame().items()}
    last = list(cells)[-1]
    cells[last] = (cells[last] + " " + rows.get("description", rows.get("label", ""))).str.strip()
    cells |= {name: rows[name].map(pattern.format) for name, pattern in _NUMBERS.items() if name in rows}
    cells |= {name: rows[name].fillna("").astype(str) for name in ("direction", "when") if name in rows}
    if "direction" in cells and not cells["direction"].any():
        del cells["direction"]
    if "influential" in rows:
        cells["leading genes"] = rows["influential"].str.split(", ").str[:3].str.join(", ")

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in cells:
        table.add_column(
            name, justify="right" if name in _NUMBERS else "left", no_wrap=name in _NUMBERS, overflow="fold"
        )
    for row in zip(*cells.values(), strict=True):
        table.add_row(*map(_plain, row))
    console.print("", table, "")


def _plain(text: str) -> Text:
    """Users' names are shown as they are, never as markup or escape codes."""
    return Text(_CONTROL_CHARACTERS.sub(" ", text))
