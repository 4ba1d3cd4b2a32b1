"""Figures of one gene set."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.special import ndtri

from gsmixed.data.samples import column, levels, numbers
from gsmixed.methods.ancova import AncovaResult
from gsmixed.methods.mixed_result import MixedModelResult
from gsmixed.methods.result import SetResult, check_option
from gsmixed.plot import style
from gsmixed.plot.style import GREY, colour, plain

_MOST_LABELS = 60


def trajectory(
    result: SetResult,
    name: str,
    *,
    along: str | None = None,
    by: str | list[str] | None = None,
    label: int = 5,
    ax: Axes | None = None,
) -> Axes:
    """The fitted mean and its 95% band, by group, over the observed means (points) and the genes (thin lines).

    The `label` most influential genes are named.
    """
    result = style.require(result, MixedModelResult, "mixed_model")
    ax, (along, groups) = style.prepare(ax), result.axes(along, by)
    samples, values, genes = result.study.samples, result.values(name), result.genes(name)
    named = genes.index[genes["influential"]][:label]
    times = numbers(samples[along])
    places, ticks = (times, None) if times is not None else levels(samples[along])
    curves = result.trajectory(name, along, groups)
    curves["place"] = curves[along] if ticks is None else curves[along].map(ticks.index)
    codes, labels = style.groups_of(samples, groups)
    curve_codes, curve_labels = style.groups_of(curves, groups)

    means = [values.loc[:, codes == code].T.groupby(places[codes == code]).mean() for code in range(len(labels))]
    for code, (text, mean) in enumerate(zip(labels, means, strict=True)):
        lines = [np.column_stack([mean.index, gene]) for gene in mean.to_numpy().T]
        ax.add_collection(LineCollection(lines, colors=colour(code), lw=0.5, alpha=min(0.3, 1.5 / len(lines) ** 0.6)))
        curve = curves[curve_codes == curve_labels.index(text)]
        ax.fill_between(curve["place"], curve["lower"], curve["upper"], color=colour(code), alpha=0.25, lw=0, zorder=3)
        dashes = style.DASHES[code % len(style.DASHES)]
        ax.plot(curve["place"], curve["estimate"], dashes, color=colour(code), lw=2.5, label=plain(text), zorder=5)
        marker = style.MARKERS[code % len(style.MARKERS)]
        ax.plot(mean.index, mean.mean(axis=1), marker, color=colour(code), ms=4, mec="white", mew=0.4, zorder=6)
    ax.autoscale_view()
    if len(named):  # in the group where they move most
        _name_genes(ax, max((mean[named] for mean in means), key=lambda mean: mean.var(ddof=0).sum()))
    if ticks is not None:
        ax.set_xticks(range(len(ticks)), [plain(tick, 14) for tick in ticks])
    ax.set(xlabel=plain(along), ylabel=f"Expression about the mean ({style.unit(result)})")
    if groups:
        ax.legend(title=plain(", ".join(groups)), frameon=False, fontsize="small", title_fontsize="small")
    style.title(ax, result, name)
    return ax


def _name_genes(ax: Axes, profiles: pd.DataFrame) -> None:
    ends = profiles.ffill().iloc[-1].fillna(0)
    left, right = ax.get_xlim()
    heights = style.spread_apart(ends.tolist(), 0.05 * np.ptp(ax.get_ylim()))
    for (gene, profile), height in zip(profiles.items(), heights, strict=True):
        ax.plot(profile.dropna(), color="#333333", lw=0.7, zorder=4)
        ax.annotate(
            plain(gene, 16),
            (profile.index[-1], ends[str(gene)]),
            (right, height),
            va="center",
            fontsize="small",
            fontstyle="italic",
            arrowprops={"arrowstyle": "-", "color": GREY, "lw": 0.5, "relpos": (0, 0.5)},
        )
    ax.set_xlim(left, right)


def blups(result: SetResult, name: str, *, top: int = 30, ax: Axes | None = None) -> Axes:
    """The `top` genes' BLUPs, ranked, with 95% prediction intervals. The line is the set's estimate."""
    every = style.require(result, MixedModelResult, "mixed_model").genes(name)
    genes = every.head(top)
    ax = style.prepare(ax, (5.0, 1.6 + 0.16 * len(genes)))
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
    _label_rows(ax, genes.index, len(every), "genes")
    ax.set_xlabel(f"BLUP of {plain(result.test, 40)} ({style.unit(result)})")
    ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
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
    ax = style.prepare(ax, (5.0, 1.6 + 0.16 * len(genes)))
    variable, codes, labels = _colouring(result, colour_by)
    highest = np.asarray(result.values(name).loc[genes.index].T.groupby(codes).mean().idxmax(), np.intp)
    ax.plot(genes["explained"] / genes["stat"], range(len(genes)), "|", color="black", label="F = 1", zorder=3)
    _bars(ax, genes["explained"], highest, labels, f"Highest at {variable}")
    _label_rows(ax, genes.index, len(every), "genes")
    style.title(ax, result, name)
    return ax


def sample_contributions(result: SetResult, name: str, *, colour_by: str | None = None, ax: Axes | None = None) -> Axes:
    """How much better the full model fits each sample. A negative bar is a sample that it fits worse."""
    explained = style.require(result, AncovaResult, "global_ancova").samples(name)["explained"]
    ax = style.prepare(ax, (5.0, 1.6 + 0.14 * min(len(explained), 40)))
    variable, codes, labels = _colouring(result, colour_by)
    order = np.lexsort((-explained.to_numpy(), codes))
    _bars(ax, explained.iloc[order], codes[order], labels, variable)
    ax.axvline(0, color="black", lw=0.5)
    _label_rows(ax, explained.index[order], len(explained), "samples")
    style.title(ax, result, name)
    return ax


def residuals(
    result: SetResult, name: str, *, kind: Literal["qq", "fitted", "samples"] = "qq", ax: Axes | None = None
) -> Axes:
    """Gene-wise studentized residuals: against normal quantiles, against the fit, or by sample."""
    check_option("kind", kind, Literal["qq", "fitted", "samples"])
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
    if values.nunique() > len(style.COLOURS) and (parsed := numbers(values)) is not None:
        codes = np.searchsorted(np.quantile(parsed, [1 / 3, 2 / 3]), parsed)
        spans = [parsed[codes == code] for code in range(3)]
        return str(values.name), codes, [f"{span.min():.3g} to {span.max():.3g}" if len(span) else "" for span in spans]
    return str(values.name), *style.groups_of(values.to_frame(), [str(values.name)])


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
    options: dict[str, Any] = {"frameon": False, "fontsize": "small", "title_fontsize": "small", "loc": "upper left"}
    ax.legend(title=plain(heading, 14, 2), bbox_to_anchor=(1, 1), **options)


def _label_rows(ax: Axes, names: pd.Index, total: int, kind: str) -> None:
    shown = names if len(names) <= _MOST_LABELS else names[:0]
    ax.set_yticks(range(len(shown)), [plain(name, 24) for name in shown], fontsize="x-small")
    ax.set(
        ylim=(len(names) - 0.3, -0.7),
        ylabel=f"{'Top ' if len(names) < total else ''}{len(names):,} of {total:,} {kind}",
    )
