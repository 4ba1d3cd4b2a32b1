"""The volcano plot, and peaks on the clock. Both are of genes or of sets."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gsmixed.arrays import Floats
from gsmixed.errors import InputError, check_alpha
from gsmixed.methods.genes_result import GeneResult
from gsmixed.methods.result import SetResult
from gsmixed.methods.rhythms import rhythm_of
from gsmixed.methods.waves import rhythm_test
from gsmixed.methods.wording import effect_name, estimate_unit, value_unit
from gsmixed.plot import style
from gsmixed.plot.all_sets import overview
from gsmixed.plot.labels import label_in_margin
from gsmixed.plot.style import GREY, colour, marker, plain

_HOURS = 6  # marks on the dial
_MANY_POINTS = 2_000


def volcano(
    result: GeneResult | SetResult,
    *,
    alpha: float = 0.05,
    label: int = 10,
    time_unit: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Every gene's p-value against its estimate or, for a joint test, its largest effect. Of sets, it is `overview`.

    For a rhythm, the effect is its amplitude, or that amplitude's change between groups.
    """
    if isinstance(result, SetResult):
        return overview(result, alpha=alpha, label=label, time_unit=time_unit, ax=ax)
    style.require_one_type(result)
    check_alpha(alpha)
    course, table = result.time_course(time_unit=time_unit), result.table.dropna(subset="pvalue")
    ax, across, height = style.prepare(ax, (6.4, 4.4)), table["estimate"], -np.log10(table["pvalue"].clip(1e-300))
    found, unit = table["padj"] <= alpha, value_unit(result.study, False)
    text, kinds = f"Largest effect ({unit})", {"down": across < 0, "up": across >= 0}
    if rhythm := rhythm_test(course):
        waves = rhythm.of_result(result, table.index)
        across, text = pd.Series(waves.effect, table.index), f"{rhythm.axis_name} ({unit})"
        codes = pd.Series(waves.kinds, table.index)
        kinds = {each.word: codes == code for code, each in rhythm.directions.items() if code}
    elif len(course.hypothesis.contrasts) == 1:
        text = f"Estimate: {effect_name(course)} ({estimate_unit(course, False)})"
    options: dict[str, Any] = {"s": 9, "alpha": 0.6, "lw": 0, "rasterized": len(table) > _MANY_POINTS}
    ax.scatter(across[~found], height[~found], color=GREY, label=f"other ({(~found).sum():,})", **options)
    for number, (key, own) in enumerate(kinds.items()):
        chosen = found & own
        ax.scatter(across[chosen], height[chosen], color=colour(number), label=f"{key} ({chosen.sum():,})", **options)
    ax.axvline(0, color=GREY, lw=0.6, zorder=0)
    ax.set(xlabel=plain(text, 52, 2), ylabel="−log₁₀ p")
    best = table.index[:label]
    names = [plain(name, 20) for name in result.gene_labels[best]]
    label_in_margin(ax, list(zip(across[best], height[best], strict=True)), names)
    style.legend_below(ax, 36, ncols=3, markerscale=1.5, title=f"Coloured: adjusted p ≤ {alpha:g}")
    return ax


def clock(
    result: GeneResult | SetResult,
    name: str | None = None,
    *,
    alpha: float = 0.05,
    label: int = 10,
    period: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each rhythm at its peak time on a dial, as far from the centre as its amplitude, by group.

    It shows genes or sets with an adjusted p up to `alpha` or, given a set's `name`, all that set's genes, hollow if
    they are not significant. The `label` largest significant rhythms are named, with an arc for their peak's interval.
    """
    style.require_one_type(result)
    check_alpha(alpha)
    course = result.time_course()
    if isinstance(result, SetResult):
        table, labels = result.rhythms(name, period=period), result.gene_labels if name else result.labels
    elif name is None:
        table, labels = result.rhythms(period=period), result.gene_labels
    else:
        raise InputError("A result of gene_tests has no sets. Leave out the name, or give a result of sets.")
    cycle = float(rhythm_of(course.hypothesis, period).period or 0)
    table = table[table["pvalue"].notna() & ((table["padj"] <= alpha) | bool(name))]
    ax, found = style.prepare(ax, (6.8, 4.8)), table[table["padj"] <= alpha]
    unit = value_unit(result.study, isinstance(result, SetResult) and not name and result.responses.scale)
    _draw_dial(ax, cycle, table["amplitude"].max() if len(table) else 1.0, unit)

    def places(times: Any, amplitudes: Any) -> Floats:
        angles = 2 * np.pi * np.asarray(times) / cycle
        return np.array([np.sin(angles), np.cos(angles)]) * np.asarray(amplitudes)

    groups = pd.Series(
        [", ".join(map(str, key[1:])) if isinstance(key, tuple) else "" for key in table.index], table.index
    )
    numbers = {group: number for number, group in enumerate(sorted(set(groups)))}
    for group, number in numbers.items():
        rows = table[groups == group]
        filled = rows["padj"] <= alpha
        look: dict[str, Any] = {"marker": marker(number), "edgecolors": colour(number), "lw": 0.7, "alpha": 0.7}
        look |= {"s": 24 if len(table) < 200 else 6, "rasterized": len(table) > _MANY_POINTS}
        points, key = places(rows["peak"], rows["amplitude"]), plain(f"{group or 'rhythmic'} ({filled.sum():,})", 30)
        ax.scatter(*points[:, filled], facecolors=colour(number), label=key, **look)
        ax.scatter(*points[:, ~filled], facecolors="none", **look)

    best = found.sort_values("amplitude", ascending=False)
    best = best[~best.index.get_level_values(0).duplicated()].iloc[:label]
    for group, (_, row) in zip(groups[best.index], best.iterrows(), strict=True):
        arc = places(np.linspace(row["peak_lower"], row["peak_upper"]), row["amplitude"])
        ax.plot(*arc, color=colour(numbers[group]), lw=1)
    names = [plain(text, 30) for text in labels[best.index.get_level_values(0)]]
    label_in_margin(ax, [(x, y) for x, y in places(best["peak"], best["amplitude"]).T], names)
    if len(table):
        style.legend_below(ax, 4, ncols=min(len(numbers), 3), title=f"Adjusted p ≤ {alpha:g}")
    else:
        ax.set_title(f"No rhythm has an adjusted p of {alpha:g} or less", fontsize="medium")
    if name and isinstance(result, SetResult):
        ax.set_title(plain(result.label(name), 50, 2), fontsize="medium")
    return ax


def _draw_dial(ax: Axes, period: float, amplitude: float, unit: str) -> None:
    """On ordinary axes, so that it can be one panel among others. Time runs clockwise from the top."""
    from matplotlib.ticker import MaxNLocator

    rings, around = np.asarray(MaxNLocator(4).tick_values(0, 1.02 * amplitude))[1:], np.linspace(0, 2 * np.pi, 121)
    faint: dict[str, Any] = {"color": "#d5d5d5", "lw": 0.6, "zorder": 0}
    for ring in rings:
        ax.plot(ring * np.sin(around), ring * np.cos(around), **faint)
        text = f"{ring:g}{f' {unit}' if ring == rings[-1] else ''}"
        ax.text(-ring, 0, text, fontsize="x-small", color="#666666", ha="right", va="center", rotation=90)
    for share in np.arange(_HOURS) / _HOURS:
        x, y = rings[-1] * np.sin(2 * np.pi * share), rings[-1] * np.cos(2 * np.pi * share)
        ax.plot([0, x], [0, y], **faint)
        ax.text(1.09 * x, 1.09 * y, f"{share * period:.3g}", ha="center", va="center")
    ax.set(xlim=(-1.2 * rings[-1], 1.2 * rings[-1]), ylim=(-1.2 * rings[-1], 1.2 * rings[-1]), aspect="equal")
    ax.set_axis_off()
