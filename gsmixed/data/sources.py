"""Brings an expression source and a sample source together."""

import pandas as pd

from gsmixed.data.expression import ExpressionSource, read_expression
from gsmixed.data.samples import SampleSource, align_samples
from gsmixed.errors import InputError


def read_experiment(
    expression: ExpressionSource, samples: SampleSource | None, layer: str | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if samples is None or layer is not None:
        raise InputError("Give a sample table.")
    values = read_expression(expression)
    return values, align_samples(samples, values)
