"""Tables that pair kinds of id. The ids in hand tell which column is which, whatever its place or name."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from gsmixed.data.cells import as_names, split_ids
from gsmixed.data.links import without_row_numbers
from gsmixed.data.log import Log
from gsmixed.data.tables import as_table, read_table
from gsmixed.errors import InputError, examples
from gsmixed.output import FilePath

IdMap = Mapping[str, str] | pd.Series | pd.DataFrame | FilePath


class IdTable(NamedTuple):
    cells: (
        pd.DataFrame
    )  # text. A file's first row may be a pair too, so it is also here; as a header, it matches nothing

    def ids(self, place: int) -> list[list[str]]:
        """Each row's ids: the whole cell, and those that it lists."""
        return [
            list(dict.fromkeys([cell, *split_ids(cell)])) if cell else [] for cell in self.cells.iloc[:, place].tolist()
        ]

    def holding(self, known: Collection[str], key: Callable[[str], str] = str) -> tuple[int, int]:
        """The column with most of the `known` ids, and how many. One that counts 1, 2, 3 loses a tie."""

        def score(place: int) -> tuple[int, bool]:
            column = self.cells.iloc[:, place]
            found = {key(each) for cell in column.unique().tolist() for each in (cell, *split_ids(cell))}
            counting = np.array_equal(column.iloc[-3:], [str(len(column) - k) for k in (3, 2, 1)])
            return len(found.intersection(known)), not counting

        scores = [score(place) for place in range(self.cells.shape[1])]
        return scores.index(max(scores)), max(scores)[0]

    def __str__(self) -> str:
        columns = (cells[cells != ""].iloc[-3:] for _, cells in self.cells.iloc[:, :4].items())
        return " and ".join(examples(cells, 3) for cells in columns if len(cells))


def read_id_map(source: IdMap, log: Log) -> IdTable:
    header = []
    if isinstance(source, Mapping | pd.Series):
        table = as_table(pd.Series(source, dtype=object).explode().to_frame("ids"))
    else:
        table = read_table(source, "list", log)
        header = [] if isinstance(source, pd.DataFrame) else [table.columns]
    kept = without_row_numbers(table)
    if kept.shape[1] < 2:
        raise InputError("An id map needs two columns: the ids of the expression table, and those to pair them with.")
    columns = [as_names(cells).to_numpy(object) for _, cells in kept.items()]
    rows = np.vstack([*(names[-kept.shape[1] :] for names in header), np.column_stack(columns)])
    return IdTable(pd.DataFrame(rows, columns=kept.columns))
