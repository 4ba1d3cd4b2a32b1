"""Figures of many gene sets."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gsmixed.errors import check_alpha
from gsmixed.methods.any_result import Result
from gsmixed.methods.result import SetResult
from gsmixed.methods.waves import rhythm_test
from gsmixed.methods.wording import effect_name, estimate_unit
from gsmixed.plot import style
from gsmixed.plot.labels import label_in_margin
from gsmixed.plot.style import GREY, colour, plain


def overview(
    result: SetResult, *, alpha: float = 0.05, label: int = 5, time_unit: str | None = None, ax: Axes | None = None
) -> Axes:
    """Every set's p-value against its estimate or, where it has none, its largest effect or its rhythm's amplitude.

    The sets that lead the first `label` themes are named.
    """
    check_alpha(alpha)
    style.require(result, SetResult, "gene sets. For genes, use volcano")
    ax, table, responses = style.prepare(ax, (7.4, 4.4)), result.table.dropna(subset="pvalue"), result.responses
    course, height = result.time_course(time_unit=time_unit), -np.log10(table["pvalue"].clip(1e-300))
    if rhythm := rhythm_test(course):
        across = pd.Series(rhythm.of_result(result, table.index).effect, table.index)
        text = f"{rhythm.axis_name} ({style.unit(result)})"
    elif "estimate" in table and len(course.hypothesis.contrasts) == 1:
        across, text = table["estimate"], f"Estimate: {effect_name(course)} ({estimate_unit(course, responses.scale)})"
    else:
        across = pd.Series(responses.peaks[1], responses.membership.names)[table.index]
        text = f"{'Largest effect' if len(responses.comparisons.labels) > 1 else 'Effect'} ({style.unit(result)})"
    found = table["padj"] <= alpha
    for chosen, shade, key in ((~found, GREY, "other"), (found, colour(0), f"adjusted p ≤ {alpha:g}")):
        options: dict[str, Any] = {"s": 12, "alpha": 0.6, "lw": 0, "rasterized": len(table) > 2000}
        ax.scatter(across[chosen], height[chosen], color=shade, label=f"{key} ({chosen.sum():,})", **options)
    ax.axvline(0, color=GREY, lw=0.6, zorder=0)
    ax.locator_params("x", nbins=6)
    ax.set(xlabel=plain(text, 52, 2), ylabel="−log₁₀ p")
    best = result.leading(label, alpha)
    named = "named: each theme's best set" if found.any() else "named: the best sets"
    ax.plot(across[best], height[best], "o", color=colour(1), ms=4.5, label=named if best else None)
    names = [plain(result.label(name), 34, 2) for name in best]
    label_in_margin(ax, list(zip(across[best], height[best], strict=True)), names)
    style.legend_below(ax, 36, ncols=2, markerscale=1.5)
    return ax


def pvalues(result: Result, *, bins: int = 20, ax: Axes | None = None) -> Axes:
    """A histogram of the sets' p-values. With nothing to find, its expected height is the dashed line."""
    ax, values = style.prepare(ax, (5.0, 3.5)), result.table["pvalue"].dropna()
    ax.hist(values, np.linspace(0, 1, bins + 1).tolist(), color=colour(0), edgecolor="white")
    ax.axhline(len(values) / bins, color="black", ls="--", lw=1)
    ax.locator_params("y", integer=True)
    ax.set(xlabel="p-value", ylabel=f"{style.noun(result).title()}s", xlim=(0, 1))
    return ax
