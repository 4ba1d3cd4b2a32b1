"""The sample table: finds which of its columns names the samples, and puts its rows in the expression's order."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from gsmixed.data.cells import as_names, parse_cells
from gsmixed.data.log import Log
from gsmixed.data.sample_names import Matches, names_inside, same_names
from gsmixed.data.tables import TOTAL, column_names, may_number_rows
from gsmixed.errors import InputError, examples


class Naming(NamedTuple):
    column: int  # of the sample table
    matches: Matches  # from its rows to the labels
    inside: bool  # the names are only part of the labels, or the other way round
    rivals: tuple[int, ...] = ()  # columns that match as many labels, but pair them with other rows

    @property
    def found(self) -> int:
        return len(set(self.matches.values()))


@dataclass(frozen=True)
class Sheet:
    table: pd.DataFrame  # as `parse_table` or `as_table` gives it
    from_text: bool  # so its numbers are yet to be parsed
    keyed: bool = False  # the format says that the first column names the samples

    def __post_init__(self) -> None:
        refuse_repeats(self.table.columns[self.table.columns != ""], "The sample table's header", "Rename one.")

    @cached_property
    def names(self) -> dict[int, list[str]]:
        """Each column as text. Those likeliest to name the samples come first, and row numbers last."""
        table = self.table.iloc[:, :1] if self.keyed else self.table
        texts = {place: as_names(cells).tolist() for place, (_, cells) in enumerate(table.items())}

        def rank(place: int) -> tuple[int, bool]:
            header = str(self.table.columns[place]).lower()
            is_named = (
                not header or header.endswith("id") or any(word in header for word in ("sample", "name", "array"))
            )
            if may_number_rows(self.table.iloc[:, place]):
                return 1, True
            return 0 if is_named or not all(map(str.isdigit, texts[place])) else 2, not is_named

        return {place: texts[place] for place in sorted(texts, key=rank)}

    @cached_property
    def _keys(self) -> list[set[str]]:
        """What the columns hold that may name samples by number: the likeliest, the first, and TMT's channel."""
        first = (next(iter(self.names)), int(may_number_rows(self.table.iloc[:, 0])))
        headers = column_names(self.table)
        return [set(names) for place, names in self.names.items() if place in first or "channel" in headers[place]]

    def find(self, labels: Sequence[str], quantity: str | None = None) -> Naming:
        """Which rows of the sheet these labels name. With none in common, `matches` is empty."""
        same = self._best(lambda _, names: same_names(names, labels), inside=False)
        if same.found == len(self.table) or 2 * same.found > min(len(self.table), len(labels)):
            return same

        def within(place: int, names: list[str]) -> Matches:
            # Row numbers, times and replicates are in many names, but do not tell which sample is which.
            is_count = all(map(str.isdigit, names)) and set(names) not in self._keys
            return (
                {} if is_count or may_number_rows(self.table.iloc[:, place]) else names_inside(names, labels, quantity)
            )

        return max(same, self._best(within, inside=True), key=lambda naming: naming.found)

    def align(self, naming: Naming, labels: Sequence[str], unlisted: Sequence[str], log: Log) -> pd.DataFrame:
        """One row for each matched label, in their order. `unlisted` are samples that the sheet should have had."""
        names = self.names[naming.column]
        refuse_repeats(pd.Index([name for name in names if name]), "The sample table", "Keep one row a sample.")
        self._settle_rivals(naming, log)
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

    def _settle_rivals(self, naming: Naming, log: Log) -> None:
        if not naming.rivals:
            return
        chosen, others = self._title(naming.column), " and ".join(map(self._title, naming.rivals))
        if self._claim(naming.column) <= max(map(self._claim, naming.rivals)):
            raise InputError(
                f"The samples' names match the sample table's {chosen} and its {others}, in different rows. "
                "Give the column that names them the header 'sample', or remove the other."
            )
        log.notes.append(f"Samples are named by the sample table's {chosen}, not by its {others}.")

    def _title(self, place: int) -> str:
        cells = self.table.iloc[:, place]
        return "row numbers" if may_number_rows(cells) else repr(cells.name) if cells.name else "row names"

    def _claim(self, place: int) -> int:
        """How plainly a column is meant to name the samples. Between rivals, only the header can tell."""
        header = column_names(self.table)[place]
        if may_number_rows(self.table.iloc[:, place]):  # pandas numbers both tables from 0, so their order pairs them
            return int(not self.from_text and "0" in self.names[place])
        if header in ("sample", ""):
            return 3
        return 2 if re.fullmatch(r"sample ?(?:s|ids?|names?|no|nr|number)", header) else 0

    def _best(self, match: Callable[[int, list[str]], Matches], inside: bool) -> Naming:
        namings: list[Naming] = []
        for place, names in self.names.items():
            is_named = any(naming.found == len(names) for naming in namings)
            if namings and len(set(names)) < len(names) / 2 + 1:  # a group or a time names no sample
                continue
            if is_named and may_number_rows(self.table.iloc[:, place]):
                continue
            try:
                namings.append(Naming(place, match(place, names), inside))
            except InputError:  # which quantity to read is no question for a column that is not needed
                if not is_named:
                    raise
        first = max(namings, key=lambda naming: naming.found)
        tied = [naming for naming in namings if naming.found == first.found]
        if all(naming.matches == first.matches for naming in tied):
            return first
        best = max(tied, key=lambda naming: self._claim(naming.column))
        return best._replace(rivals=tuple(naming.column for naming in tied if naming.matches != best.matches))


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
