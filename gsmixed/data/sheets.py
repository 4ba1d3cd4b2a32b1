"""The sample table: finds which of its columns names the samples, and puts its rows in the expression's order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from gsmixed.data.cells import as_names, parse_cells
from gsmixed.data.log import Log
from gsmixed.data.sample_names import Matches, names_inside, same_names
from gsmixed.data.tables import TOTAL, may_number_rows
from gsmixed.errors import InputError, examples


class Naming(NamedTuple):
    column: int  # of the sample table
    matches: Matches  # from its rows to the labels
    inside: bool  # the names are only part of the labels, or the other way round

    @property
    def found(self) -> int:
        return len(set(self.matches.values()))


@dataclass(frozen=True)
class Sheet:
    table: pd.DataFrame  # as `parse_table` or `as_table` gives it
    from_text: bool  # so its numbers are yet to be parsed

    def __post_init__(self) -> None:
        refuse_repeats(self.table.columns[self.table.columns != ""], "The sample table's header", "Rename one.")

    @cached_property
    def names(self) -> dict[int, list[str]]:
        """Each column as text. Those likeliest to name the samples come first, and row numbers last."""
        texts = {place: as_names(cells).tolist() for place, (_, cells) in enumerate(self.table.items())}

        def rank(place: int) -> tuple[int, bool]:
            header = str(self.table.columns[place]).lower()
            is_named = (
                not header or header.endswith("id") or any(word in header for word in ("sample", "name", "array"))
            )
            if may_number_rows(self.table.iloc[:, place]):
                return 1, True
            return 0 if is_named or not all(map(str.isdigit, texts[place])) else 2, not is_named

        return {place: texts[place] for place in sorted(texts, key=rank)}

    def find(self, labels: Sequence[str], quantity: str | None = None) -> Naming:
        """Which rows of the sheet these labels name. With none in common, `matches` is empty."""
        same = self._best(lambda _, names: same_names(names, labels), inside=False)
        if same.found == len(self.table) or 2 * same.found > min(len(self.table), len(labels)):
            return same

        def within(place: int, names: list[str]) -> Matches:
            # Row numbers, times and replicates are in many names, but do not tell which sample is which.
            is_count = all(map(str.isdigit, names)) and place != next(iter(self.names))
            return (
                {} if is_count or may_number_rows(self.table.iloc[:, place]) else names_inside(names, labels, quantity)
            )

        return max(same, self._best(within, inside=True), key=lambda naming: naming.found)

    def align(self, naming: Naming, labels: Sequence[str], unlisted: Sequence[str], log: Log) -> pd.DataFrame:
        """One row for each matched label, in their order. `unlisted` are samples that the sheet should have had."""
        names = self.names[naming.column]
        refuse_repeats(pd.Index([name for name in names if name]), "The sample table", "Keep one row a sample.")
        self._refuse_rival(naming.column)
        rows = sorted(naming.matches, key=naming.matches.__getitem__)
        absent = [row for row in range(len(names)) if row not in naming.matches]
        if totals := [
            row for row in absent if any(TOTAL.fullmatch(cells[row]) for cells in list(self.names.values())[:1])
        ]:
            log.notes.append(f"Passed over the sample table's row {examples(names[row] for row in totals)}.")
        _refuse_unmatched(unlisted, [names[row] for row in absent if row not in totals])
        kept = [place for place, name in enumerate(self.table.columns) if name and place != naming.column]
        index = [names[row] if naming.inside else labels[naming.matches[row]] for row in rows]
        table = self.table.iloc[rows, kept].set_axis(pd.Index(index, name="sample")).copy()
        return parse_columns(table) if self.from_text else table

    def _refuse_rival(self, column: int) -> None:
        """R's row numbers pass for the names of numbered samples, which another column may hold in another order."""
        names = self.names[column]
        if not may_number_rows(self.table.iloc[:, column]) or not (self.from_text or "0" not in names):
            return
        for place, others in self.names.items():
            if others != names and sorted(others) == sorted(names):
                raise InputError(
                    f"The samples' numbers are both the sample table's row numbers and its "
                    f"{self.table.columns[place]!r}. Give the column that names them the header 'sample'."
                )

    def _best(self, match: Callable[[int, list[str]], Matches], inside: bool) -> Naming:
        namings: list[Naming] = []
        for place, names in self.names.items():
            if namings and len(set(names)) < len(names) / 2 + 1:  # a group or a time names no sample
                continue
            namings.append(Naming(place, match(place, names), inside))
            if namings[-1].found == len(names):
                break
        return max(namings, key=lambda naming: naming.found)


def parse_columns(table: pd.DataFrame) -> pd.DataFrame:
    columns = [parse_cells(cells) for _, cells in table.items()]
    return pd.concat(columns, axis=1) if columns else table


def refuse_repeats(names: pd.Index, where: str, cure: str) -> None:
    if names.has_duplicates:
        raise InputError(f"{where} has repeated names: {examples(names[names.duplicated()].unique())}. {cure}")


def _refuse_unmatched(measured: Sequence[str], described: Sequence[str]) -> None:
    sides = {"expression": measured, "sample": described}
    problems = [f"Only in the {side} table: {examples(names)}." for side, names in sides.items() if names]
    if problems:
        cure = (
            "remove them from that table" if described else "leave them out with drop_unlisted=True (--drop-unlisted)"
        )
        raise InputError(f"Sample names do not match. {' '.join(problems)} Spell them alike, or {cure}.")
