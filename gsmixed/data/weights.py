"""Matches precision weights to the expression table."""

import numpy as np
import pandas as pd

from gsmixed.arrays import Floats
from gsmixed.data.checks import refuse_cells
from gsmixed.data.sample_names import names_inside, same_names
from gsmixed.data.sources import ExpressionSource, read_expression
from gsmixed.errors import InputError, examples


def align_weights(source: ExpressionSource | Floats, expression: pd.DataFrame) -> pd.DataFrame:
    """A table is matched by name, and an array by position."""
    if isinstance(source, np.ndarray):
        if source.shape != expression.shape:
            raise InputError(f"The weights have shape {source.shape}; give them the expression's, {expression.shape}.")
        weights = pd.DataFrame(source, expression.index, expression.columns, float, copy=True)
    else:
        weights = read_expression(source)
        names, headers = expression.columns.tolist(), weights.columns.tolist()
        matches = same_names(names, headers) or names_inside(names, headers, None)
        weights = weights.rename(columns={headers[header]: names[name] for name, header in matches.items()})
        for kind, wanted, given in zip(("gene", "sample"), expression.axes, weights.axes, strict=True):
            if len(bad := wanted.difference(given).append(given[given.duplicated()])):
                raise InputError(f"The weights lack or repeat {kind} {examples(bad)}. Give one weight for each cell.")
        weights = weights.loc[expression.index, expression.columns]
    values, observed = weights.to_numpy(), expression.notna().to_numpy()
    cure = "A weight is a precision, 1 / variance: give a positive number, or 0 to leave the cell out."
    refuse_cells(weights, values < 0, "There are negative weights", cure)
    refuse_cells(weights, observed & ~np.isfinite(values), "There are missing or infinite weights", cure)
    return weights.where(observed, 0.0)
