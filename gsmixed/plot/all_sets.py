"""Figures of many gene sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gsmixed.data.samples import numbers
from gsmixed.methods.result import SetResult
from gsmixed.plot import style
from gsmixed.plot.style import GREY, colour, plain

_MOST_COLUMNS = 60


def overview(result: SetResult, *, alpha: float = 0.05, label: int = 5, ax: Axes | None = None) -> Axes:
    """Every set's p-value against its estimate or, where it has none, its size. The best `label` are numbered."""
    ax, table = style.prepare(ax, (6.0, 5.0)), result.table.dropna(subset="pvalue")
    signed = "estimate" in table and table["estimate"].notna().any()
    across, height = table["estimate" if signed else "size"], -np.log10(table["pvalue"].clip(1e-300))
    found = table["padj"] <= alpha
    for chosen, marker, shade, text in (
        (~found, ".", GREY, "other"),
        (found, "o", colour(0), f"adjusted p ≤ {alpha:g}"),
    ):
        options: dict[str, Any] = {"s": 12, "alpha": 0.6, "lw": 0, "rasterized": len(table) > 2000}
        ax.scatter(
            across[chosen], height[chosen], marker=marker, color=shade, label=f"{text} ({chosen.sum():,})", **options
        )
    ax.set(xscale="linear" if signed or table.empty else "log", ylabel="−log₁₀ p")
    ax.set_xlabel(f"Estimate of {plain(result.test, 40)} ({style.unit(result)})" if signed else "Genes in the set")
    best = result.leading(label, alpha)
    for number, name in enumerate(best, 1):
        ax.plot(
            across[name], height[name], "o", color=colour(1), ms=5, label=f"{number}  {plain(result.label(name), 42)}"
        )
        ax.annotate(str(number), (across[name], height[name]), (4, 2), textcoords="offset points", fontsize="small")
    ax.legend(
        frameon=False, fontsize="x-small", loc="upper left", bbox_to_anchor=(0, -0.16), ncols=2, columnspacing=0.8
    )
    return ax


def heatmap(
    result: SetResult,
    sets: int | Sequence[str] = 20,
    *,
    along: str | None = None,
    by: str | list[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The observed mean of each set's genes over time, by group: for the best `sets`, or those named."""
    names = result.table.index[:sets].tolist() if isinstance(sets, int) else list(sets)
    ax, (along, groups) = style.prepare(ax, (8.0, 1.8 + 0.2 * len(names))), result.axes(along, by)
    samples = result.study.samples
    if samples[along].nunique() > _MOST_COLUMNS / 2 and (times := numbers(samples[along])) is not None:
        bins = pd.Series(times).groupby(pd.qcut(times, 12, labels=False, duplicates="drop"))
        samples = samples.assign(**{along: bins.transform("median").round(3).to_numpy()})
    codes, _ = style.groups_of(samples, [*groups, along])
    means = np.array([result.values(name).mean().groupby(codes).mean() for name in names])
    limit = np.nanmax(np.abs(means))
    image = ax.imshow(means, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label=f"Mean expression ({style.unit(result)})", shrink=0.9)

    first = samples.iloc[np.unique(codes, return_index=True)[1]]
    (time_codes, time_labels), (group_codes, group_labels) = (
        style.groups_of(first, each) for each in ([along], groups)
    )
    shown = range(0, len(first), len(first) // 32 + 1)
    ax.set_xticks(
        shown, [plain(time_labels[time_codes[place]], 12) for place in shown], fontsize="x-small", rotation=90
    )
    ax.set_yticks(range(len(names)), [plain(result.label(name), 48) for name in names], fontsize="x-small")
    ax.set_xlabel(plain(along))
    for code, text in enumerate(group_labels if groups else ()):
        places = np.flatnonzero(group_codes == code)
        ax.text(places.mean(), -0.7, plain(text, 20), ha="center", va="bottom", fontsize="small")
        if code:
            ax.axvline(places[0] - 0.5, color="black", lw=1)
    return ax


def pvalues(result: SetResult, *, bins: int = 20, ax: Axes | None = None) -> Axes:
    """A histogram of the sets' p-values. With nothing to find, its expected height is the dashed line."""
    ax, values = style.prepare(ax, (5.0, 3.5)), result.table["pvalue"].dropna()
    ax.hist(values, np.linspace(0, 1, bins + 1).tolist(), color=colour(0), edgecolor="white")
    ax.axhline(len(values) / bins, color="black", ls="--", lw=1)
    ax.set(xlabel="p-value", ylabel="Sets", xlim=(0, 1))
    return ax
