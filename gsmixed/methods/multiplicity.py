"""Adjusts p-values for the number of sets tested."""

from typing import Literal

import numpy as np

from gsmixed.arrays import Floats

Adjustment = Literal["bh", "by", "holm"]


def adjust_pvalues(pvalues: Floats, method: str) -> Floats:
    """A set with no p-value gets none, and does not count."""
    order = np.argsort(pvalues)[: np.count_nonzero(~np.isnan(pvalues))]
    count = len(order)
    ranks = np.arange(1, count + 1)
    if method == "holm":
        ordered = np.maximum.accumulate(pvalues[order] * ranks[::-1])
    else:
        factor = count * (1 / ranks).sum() if method == "by" else count
        ordered = np.minimum.accumulate((pvalues[order] * factor / ranks)[::-1])[::-1]
    adjusted = np.full(len(pvalues), np.nan)
    adjusted[order] = np.minimum(ordered, 1)
    return adjusted
