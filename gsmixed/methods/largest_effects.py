"""The columns that say what a joint test found: which way, how much, and when."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from gsmixed.arrays import Floats, Indices
from gsmixed.methods.comparisons import Comparisons

_DIRECTIONS = np.array(["both", "up", "down"], object)  # by the codes 0, 1 and -1


def in_words(directions: Indices | Floats, known: Any) -> Any:
    return np.where(known, _DIRECTIONS[np.nan_to_num(directions).astype(np.intp)], "")


def largest_columns(comparisons: Comparisons, places: Indices, effects: Floats, directions: Any) -> dict[str, Any]:
    """`places` are among the comparisons. `when` is left out if they do not run along time.

    A rhythm is neither up nor down.
    """
    known = np.isfinite(effects)
    directed = known & (directions == 0) if comparisons.cyclic else known
    columns = {"direction": in_words(directions, directed), "largest_effect": effects}
    if any(time is not None for time in comparisons.times):
        times = pd.Series(comparisons.times, dtype=object)
        with suppress(ValueError):
            times = pd.to_numeric(times)
        columns["when"] = times.take(places).where(known).to_numpy()
    return columns | {"comparison": np.where(known, np.array(comparisons.labels, object)[places], "")}


def with_columns(table: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """New ones follow `padj`."""
    table = table.assign(**{name: values for name, values in columns.items() if name in table})
    columns = {name: values for name, values in columns.items() if name not in table}
    cut = list(table).index("padj") + 1
    return pd.concat([table.iloc[:, :cut], pd.DataFrame(columns, table.index), table.iloc[:, cut:]], axis=1)
