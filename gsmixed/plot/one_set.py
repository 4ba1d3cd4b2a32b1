"""Figures of one gene set."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtri

from gsmixed.data.samples import column, numbers
from gsmixed.methods.ancova import AncovaResult
from gsmixed.methods.mixed_result import MixedModelResult
from gsmixed.methods.result import SetResult, check_option
from gsmixed.methods.time_course import steps_of
from gsmixed.methods.wording import effect_name, estimate_unit
from gsmixed.plot import style
from gsmixed.plot.style import GREY, colour, plain

_MOST_LABELS = 60


def blups(result: SetResult, name: str, *, top: int = 30, time_unit: str | None = None, ax: Axes | None = None) -> Axes:
    """The `top` genes' BLUPs, ranked, with 95% prediction intervals. The line is the set's estimate."""
    every = style.require(result, MixedModelResult, "mixed_model").genes(name)
    genes = every.head(top)
    ax = style.prepare(ax, (6.0, 2.1 + 0.16 * len(genes)))
    for influential, text, shade, face in (
        (True, "influential", colour(1), colour(1)),
        (False, "other", GREY, "white"),
    ):
        if (chosen := (genes["influential"] == influential).to_numpy()).any():
            shown = genes[chosen]
            options: dict[str, Any] = {"fmt": "o", "color": shade, "mfc": face, "ms": 4, "lw": 1, "label": text}
            ax.errorbar(shown["blup"], np.flatnonzero(chosen), xerr=1.96 * shown["se"], **options)
    ax.axvline((genes["blup"] - genes["deviation"]).iloc[0], color=colour(0), ls="--", lw=1, label="set")
    ax.axvline(0, color="black", lw=0.5)
    _label_rows(ax, result.gene_labels[genes.index].tolist(), len(every), "genes")
    course = result.time_course(time_unit=time_unit)
    single = len(course.hypothesis.contrasts) == 1
    unit = estimate_unit(course, result.responses.scale) if single else f"{style.unit(result)}, root mean square"
    ax.set_xlabel(f"Predicted effect: {plain(effect_name(course), 36)}\n({plain(unit, 45)})")
    ax.locator_params("x", nbins=5)
    style.legend_beside(ax)
    style.title(ax, result, name)
    return ax


def gene_contributions(
    result: SetResult, name: str, *, colour_by: str | None = None, top: int = 30, ax: Axes | None = None
) -> Axes:
    """What the tested terms explain in each gene, coloured by the level at which the gene is highest.

    A tick marks what the gene's residual alone would give, where its F is 1.
    """
    every = style.require(result, AncovaResult, "global_ancova").genes(name)
    genes = every.head(top)
    ax = style.prepare(ax, (6.0, 2.1 + 0.16 * len(genes)))
    variable, codes, labels = _colouring(result, colour_by)
    highest = np.asarray(result.values(name).loc[genes.index].T.groupby(codes).mean().idxmax(), np.intp)
    ax.plot(genes["explained"] / genes["stat"], range(len(genes)), "|", color="black", zorder=3)
    _bars(ax, genes["explained"], highest, labels, f"Highest at {variable}")
    ax.set_xlabel("Explained sum of squares\n(a tick marks noise alone, F = 1)")
    _label_rows(ax, result.gene_labels[genes.index].tolist(), len(every), "genes")
    style.title(ax, result, name)
    return ax


def sample_contributions(result: SetResult, name: str, *, colour_by: str | None = None, ax: Axes | None = None) -> Axes:
    """How much better the full model fits each sample. A negative bar is a sample that it fits worse."""
    explained = style.require(result, AncovaResult, "global_ancova").samples(name)["explained"]
    ax = style.prepare(ax, (6.0, 2.1 + 0.14 * (len(explained) if len(explained) <= _MOST_LABELS else 20)))
    variable, codes, labels = _colouring(result, colour_by)
    order = np.lexsort((-explained.to_numpy(), codes))
    _bars(ax, explained.iloc[order], codes[order], labels, variable)
    ax.axvline(0, color="black", lw=0.5)
    _label_rows(ax, explained.index[order].tolist(), len(explained), "samples")
    style.title(ax, result, name)
    return ax


def residuals(
    result: SetResult, name: str, *, kind: Literal["qq", "fitted", "samples"] = "qq", ax: Axes | None = None
) -> Axes:
    """Gene-wise studentized residuals: against normal quantiles, against the fit, or by sample."""
    check_option("kind", kind, Literal["qq", "fitted", "samples"])
    style.require(result, SetResult, "gene sets")
    ax, table = style.prepare(ax, (5.0, 4.0)), result.residuals(name)
    heights = table["residual"].to_numpy()
    if kind == "qq":
        places, heights = ndtri((np.arange(len(table)) + 0.5) / len(table)), np.sort(heights)
    elif kind == "fitted":
        places = table["fitted"].to_numpy()
    else:
        places = result.study.samples.index.get_indexer(table.index.get_level_values("sample")).astype(float) + 1
    ax.plot(
        places, heights, ".", color=colour(0), ms=3, alpha=max(0.15, min(1, 30 / len(table) ** 0.6)), rasterized=True
    )
    ax.axline((0, 0), slope=float(kind == "qq"), color="black", lw=0.8)
    across = {"qq": "Normal quantile", "fitted": f"Fitted value ({style.unit(result)})", "samples": "Sample number"}
    ax.set(xlabel=across[kind], ylabel="Studentized residual")
    style.title(ax, result, name)
    return ax


def _colouring(result: SetResult, name: str | None) -> tuple[str, "np.typing.NDArray[np.intp]", list[str]]:
    """By default the first tested variable. A number with many values is cut into thirds."""
    along, groups = result.axes()
    values = column(result.study.samples, name or [*groups, along][0])
    steps = steps_of(values, most=len(style.COLOURS), bins=3)
    if not steps.binned:
        return str(values.name), steps.codes, steps.labels
    spans = pd.Series(numbers(values)).groupby(steps.codes).agg(["min", "max"])
    return str(values.name), steps.codes, [f"{low:.3g} to {high:.3g}" for low, high in spans.to_numpy()]


def _bars(ax: Axes, lengths: pd.Series, codes: "np.typing.NDArray[np.intp]", labels: list[str], heading: str) -> None:
    for code in np.unique(codes):
        rows = np.flatnonzero(codes == code)
        ax.barh(
            rows,
            lengths.iloc[rows],
            0.8 if len(codes) <= _MOST_LABELS else 1,
            color=colour(code),
            label=plain(labels[code], 20),
        )
    ax.set_xlabel("Explained sum of squares")
    ax.locator_params("x", nbins=5)
    style.legend_beside(ax, title=plain(heading, 18, 2))


def _label_rows(ax: Axes, names: list[str], total: int, kind: str) -> None:
    shown = names if len(names) <= _MOST_LABELS else names[:0]
    ax.set_yticks(range(len(shown)), [plain(name, 24) for name in shown], fontsize="x-small")
    ax.set(
        ylim=(len(names) - 0.3, -0.7),
        ylabel=f"Top {len(names):,} of {total:,} {kind}" if len(names) < total else f"{total:,} {kind}",
    )
