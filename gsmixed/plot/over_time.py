"""Many sets over time, one row each."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from gsmixed.arrays import Floats, Indices
from gsmixed.errors import InputError, check_alpha
from gsmixed.methods.comparisons import tested_differences
from gsmixed.methods.genes_result import GeneResult
from gsmixed.methods.result import SetResult, as_list
from gsmixed.methods.time_course import TimeCourse, cell_means
from gsmixed.plot import style
from gsmixed.plot.labels import set_ticks
from gsmixed.plot.style import plain

_LABEL_WIDTH = 44  # letters
_FULL_DOT = 130  # square points


class _Columns(NamedTuple):
    panels: list[str]
    times: Indices

    @property
    def places(self) -> Indices:
        """With an empty column between panels."""
        starts = [text != before for text, before in zip(self.panels, self.panels[:1] + self.panels, strict=False)]
        return np.arange(len(starts)) + np.cumsum(starts)


class _Marks(NamedTuple):
    cells: NDArray[np.bool_]  # (sets, differences)
    key: str


def heatmap(
    result: SetResult | GeneResult,
    sets: int | Sequence[str] = 20,
    *,
    along: str | None = None,
    by: str | list[str] | None = None,
    alpha: float = 0.05,
    time_unit: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The observed mean of each set's genes over time: in each group, then each group less the first.

    `sets` is a number of the best, or their names. A star marks a significant set. For a mixed model or genes, dots
    mark the times at which its tested effect is significant: the difference from the first group or the first time
    or, for an interaction, the change in the groups' difference since its first time.
    """
    names, course = _chosen(result, sets, alpha), result.time_course(along, by, time_unit)
    cells, pairs = course.cells, course.differences
    means = cell_means(np.array([result.values(name).mean() for name in names]), cells.codes)
    columns, tested = _Columns([course.groups.labels[group] for group in cells.groups], cells.times), pairs[:, 0]
    if course.by:
        differences = _difference_columns(course)
        tested = len(cells.times) + np.arange(len(pairs))
        columns = _Columns(columns.panels + differences.panels, np.r_[columns.times, differences.times])
        means = np.hstack([means, means[:, pairs[:, 0]] - means[:, pairs[:, 1]]])

    ax = _prepare(ax, result, names, columns)
    grid = np.full((len(names), columns.places[-1] + 1), np.nan)
    grid[:, columns.places] = means
    image = ax.imshow(grid, aspect="auto", interpolation="nearest", **_diverging(means))
    keys = []
    if marks := _marks(result, course, names, alpha):
        rows, marked = np.nonzero(marks.cells)
        mark: dict[str, Any] = {"ls": "", "marker": "o", "ms": 3.5, "color": "black", "mec": "white", "mew": 0.5}
        keys = ax.plot(columns.places[tested[marked]], rows, label=marks.key, **mark)
    _finish(ax, result, course, names, columns, alpha, keys)
    _colour_bar(ax, image, f"Mean expression ({style.unit(result)})")
    return ax


def dots(
    result: SetResult | GeneResult,
    sets: int | Sequence[str] = 20,
    *,
    along: str | None = None,
    by: str | list[str] | None = None,
    alpha: float = 0.05,
    time_unit: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Sets by time. A dot's colour is the observed difference, and its area the share of genes that move that way.

    The difference is from the first group or, without groups, from the first time. A star marks a significant set
    and a black ring what a dot does in `heatmap`.
    """
    names, course = _chosen(result, sets, alpha), result.time_course(along, by, time_unit)
    if not len(pairs := course.differences):
        raise InputError(f"There is no difference to draw along {course.along!r}. Choose another column with along=.")
    gene_means = [cell_means(result.values(name).to_numpy(), course.cells.codes) for name in names]
    changes = [np.ma.masked_invalid(means[:, pairs[:, 0]] - means[:, pairs[:, 1]]) for means in gene_means]
    effects = np.ma.vstack([genes.mean(axis=0) for genes in changes]).filled(np.nan)
    shares = np.ma.vstack([(genes * mean > 0).mean(axis=0) for genes, mean in zip(changes, effects, strict=True)])

    columns, marks = _difference_columns(course), _marks(result, course, names, alpha)
    ax = _prepare(ax, result, names, columns)
    ringed = marks.cells.ravel() if marks else np.zeros(effects.size, bool)
    points = ax.scatter(
        np.tile(columns.places, len(names)),
        np.repeat(np.arange(len(names)), len(pairs)),
        _FULL_DOT * shares.filled(0).ravel(),
        effects.ravel(),
        edgecolors=np.where(ringed, "black", "#bbbbbb").tolist(),
        linewidths=np.where(ringed, 1.0, 0.4).tolist(),
        plotnonfinite=True,
        **_diverging(effects),
    )
    key: dict[str, Any] = {"ls": "", "marker": "o", "mfc": "white"}
    keys = [
        Line2D([], [], ms=(_FULL_DOT * share) ** 0.5, mec="#999999", label=f"{share:.0%} of genes move that way", **key)
        for share in (0.5, 1.0)
    ]
    if marks:
        keys.append(Line2D([], [], ms=9, mec="black", label=marks.key, **key))
    _finish(ax, result, course, names, columns, alpha, keys)
    _colour_bar(ax, points, f"Difference ({style.unit(result)})")
    return ax


def _chosen(result: SetResult | GeneResult, sets: int | Sequence[str], alpha: float) -> list[str]:
    style.require_one_type(result)
    check_alpha(alpha)
    if isinstance(sets, int | Integral):
        names = result.table.index[: int(sets)].tolist()
    else:
        names = [str(result.row(name).name) for name in as_list(sets)]
    if not names:
        raise InputError("There is no set to draw. Give a number of sets, such as 20, or their names.")
    return names


def _difference_columns(course: TimeCourse) -> _Columns:
    pairs = course.differences
    return _Columns([course.difference_label(pair) for pair in pairs], course.cells.times[pairs[:, 0]])


def _marks(result: SetResult | GeneResult, course: TimeCourse, names: list[str], alpha: float) -> _Marks | None:
    """Where the significant sets' tested effect lies, adjusted over all sets. None if the method cannot tell."""
    if not hasattr(result, "contrasts"):
        return None
    contrasts, are_changes = tested_differences(course)
    try:
        adjusted = result.contrasts({str(place): each for place, each in contrasts.items()})["padj"].unstack()
    except InputError:  # there are none, or too many
        return None
    found = adjusted.reindex(names).reindex(columns=list(map(str, range(len(course.differences))))) <= alpha
    what = "change in the difference" if are_changes else "difference" if course.by else "change"
    since = " since its first time" if are_changes else "" if course.by else " from the start"
    significant = (result.table["padj"].loc[names] <= alpha).to_numpy()
    return _Marks(found.to_numpy() & significant[:, None], f"{what}{since}: adjusted p ≤ {alpha:g}")


def _diverging(values: Floats) -> dict[str, Any]:
    limit = np.abs(np.nan_to_num(values)).max() or 1
    return {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}


def _row_labels(result: SetResult | GeneResult, names: list[str]) -> list[str]:
    return [plain(result.label(name), _LABEL_WIDTH, 2) for name in names]


def _prepare(ax: Axes | None, result: SetResult | GeneResult, names: list[str], columns: _Columns) -> Axes:
    row = 0.29 if any("\n" in text for text in _row_labels(result, names)) else 0.21
    width = max(min(0.27 * (count := columns.places[-1] + 2), 4.5), 0.15 * count, 1.15 * len(set(columns.panels)) + 1.2)
    return style.prepare(ax, (4.0 + min(width, 9), max(1.9 + row * len(names), 3.2)))


def _finish(
    ax: Axes,
    result: SetResult | GeneResult,
    course: TimeCourse,
    names: list[str],
    columns: _Columns,
    alpha: float,
    keys: list[Any],
) -> None:
    """The labels of rows, times and panels, the sets' stars, and the legend."""
    places, found = columns.places, np.flatnonzero(result.table["padj"].loc[names] <= alpha)
    star = places[-1] + 0.5 + max(0.02 * places[-1], 0.2)
    stars = ax.plot(np.full(len(found), star), found, "*", color="black", ms=5, clip_on=False)
    stars[0].set_label(f"{style.noun(result)}: adjusted p ≤ {alpha:g}")
    ax.set(xlim=(-0.5, 2 * star - places[-1] - 0.5), ylim=(len(names) - 0.5, -0.5))
    ax.set_xlabel(plain(course.axis_label) + ", pooled" * course.times.binned)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    ax.set_yticks(range(len(names)), _row_labels(result, names), fontsize=7.5, linespacing=0.95)

    column_width = max(72 * ax.figure.bbox.width / ax.figure.dpi - 290, 100) / (places[-1] + 2)
    height = set_ticks(ax, places.tolist(), [course.times.labels[time] for time in columns.times], column_width)
    for panel in filter(None, dict.fromkeys(columns.panels)):
        own = places[np.array(columns.panels) == panel]
        text = plain(panel, max(int((len(own) + 0.7) * column_width / 5), 6), 3)
        ax.annotate(
            text, (own.mean(), -0.5), (0, 4), textcoords="offset points", ha="center", va="bottom", size="small"
        )
    style.legend_below(ax, 24 + height, handles=[*keys, *stars], ncols=2, loc="upper right", bbox_to_anchor=(1, 0))


def _colour_bar(ax: Axes, colours: ScalarMappable, label: str) -> None:
    height = style.size_in_points(ax)[1]
    bar = ax.figure.colorbar(colours, ax=ax, shrink=min(150 / height, 1), aspect=16, pad=0.02)
    bar.set_label(label, fontsize="small")
    bar.ax.tick_params(labelsize="small")
