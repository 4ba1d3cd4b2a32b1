"""Figures that check the samples."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from gsmixed.arrays import Floats
from gsmixed.data.samples import column
from gsmixed.errors import InputError
from gsmixed.methods.diagnostics import principal_components, sample_quality
from gsmixed.methods.result import SetResult
from gsmixed.methods.time_course import Steps, in_words, steps_of
from gsmixed.plot import style
from gsmixed.plot.labels import label_in_margin
from gsmixed.plot.style import GREY, colour, plain
from gsmixed.study import Study

_MOST_NAMED, _MOST_KEYS, _MOST_STEPS = 8, 32, 8
_POINTS: dict[str, Any] = {"s": 32, "lw": 0.4, "edgecolors": "white"}


def components(
    result: SetResult | Study,
    *,
    colour_by: str | None = None,
    marker_by: str | None = None,
    pcs: tuple[int, int] = (1, 2),
    time_unit: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The samples on two principal components of the 2,000 genes that vary most, of a result or a study.

    Colour is any column of the sample table: by default, time. So are markers: by default, a result's groups, or a
    study's column of labels with the fewest values. A result also has its outliers named.
    """
    style.require_one_type(result)
    study = result if isinstance(result, Study) else result.study
    course = None if isinstance(result, Study) else result.time_course(time_unit=time_unit)
    most = min(len(study.samples), len(study.gene_rows))
    if len(pcs) != 2 or not all(isinstance(pc, int) and 1 <= pc <= most for pc in pcs):
        raise InputError(f"pcs cannot be {pcs!r}. Give two components' numbers, from 1 to {most}, such as (1, 2).")
    found, ax = principal_components(study, max(pcs)), style.prepare(ax, (6.4, 5.0))
    x, y = (found.scores.iloc[:, pc - 1].to_numpy() for pc in pcs)
    ax.set_xlabel(f"PC{pcs[0]} ({found.shares.iloc[pcs[0] - 1]:.0%} of the variance)")
    ax.set_ylabel(f"PC{pcs[1]} ({found.shares.iloc[pcs[1] - 1]:.0%} of the variance)")

    name = colour_by or (course.along if course else study.time)
    values = column(study.samples, name) if name else pd.Series("", study.samples.index, name="")
    heading = plain(course.axis_label if course and name == course.along else values.name, 30)
    colours = steps_of(values, categorical=values.name == study.subject)
    if course and not marker_by:
        groups = course.groups if course.by not in ([], [values.name]) else None
    else:
        groups = _markers(study, marker_by, values.name)
    if colours.numeric and len(colours.labels) > _MOST_STEPS and values.name != study.subject:
        _colour_by_ramp(ax, x, y, colours, groups, heading)
    else:
        unit = course.time_unit if course and name == course.along else None
        keys = [in_words(str(values.name), colours, code, unit) for code in range(len(colours.labels))]
        _colour_by_level(ax, x, y, colours._replace(labels=keys), groups)
    for code, text in enumerate(groups.labels if groups else ()):
        ax.plot([], [], style.marker(code), color="#555555", mfc="none", label=plain(text, 22))
    if not isinstance(result, Study):
        _name_outliers(ax, _quality(result), x, y)
    _legend(ax)
    return ax


def _markers(study: Study, name: str | None, coloured: object) -> Steps | None:
    if name is None:
        others = study.samples.drop(columns=[coloured, study.subject], errors="ignore")
        counts = others.select_dtypes(exclude="number").nunique()
        counts = counts[counts.between(2, len(style.MARKERS))]
        if counts.empty:
            return None
        name = str(counts.idxmin())
    steps = steps_of(column(study.samples, name), categorical=True)
    if len(steps.labels) > len(style.MARKERS):
        raise InputError(f"Column {name!r} has more values than the {len(style.MARKERS)} markers. Use colour_by.")
    return steps._replace(labels=[in_words(name, steps, code) for code in range(len(steps.labels))])


def _colour_by_ramp(ax: Axes, x: Floats, y: Floats, colours: Steps, groups: Steps | None, heading: str) -> None:
    shapes, amounts = groups.codes if groups else np.zeros(len(x), int), colours.places[colours.codes]
    scale = Normalize(amounts.min(), amounts.max())
    for code in np.unique(shapes):
        own = shapes == code
        points = ax.scatter(x[own], y[own], c=amounts[own], norm=scale, marker=style.marker(code), **_POINTS)
    ax.figure.colorbar(points, ax=ax, location="top", shrink=0.5, aspect=25, label=heading, pad=0.02)


def _colour_by_level(ax: Axes, x: Floats, y: Floats, colours: Steps, groups: Steps | None) -> None:
    shapes, count = groups.codes if groups else colours.codes, len(colours.labels)
    ordered = colours.numeric and 2 < count <= _MOST_STEPS
    for level, text in enumerate(colours.labels):
        shade = colormaps["viridis"](0.92 * level / (count - 1)) if ordered else colour(level)
        for code in np.unique(shapes[colours.codes == level]):
            own = (colours.codes == level) & (shapes == code)
            ax.scatter(x[own], y[own], color=shade, marker=style.marker(code), **_POINTS)
        if text and level < _MOST_KEYS:
            ax.plot([], [], style.marker(0 if groups else level), color=shade, label=plain(text, 22))


def sample_weights(result: SetResult, *, ax: Axes | None = None) -> Axes:
    """How closely each sample follows the model, against the median one: 1/2 is twice its variance."""
    style.require_one_type(result)
    course, ax = result.time_course(), style.prepare(ax, (6.4, 3.8))
    quality = _quality(result)
    x = np.argsort(np.argsort(course.cells.codes, kind="stable")).astype(float)
    y = np.log2(quality["weight"]).to_numpy(float)
    for code, text in enumerate(course.groups.labels):
        own = course.groups.codes == code
        ax.plot(x[own], y[own], style.marker(code), color=colour(code), ms=4, label=plain(text, 22))
    ax.axhline(0, color=GREY, lw=0.8, zorder=0)
    powers = range(int(np.floor(np.nanmin([*y, -1]))), int(np.ceil(np.nanmax([*y, 1]))) + 1)
    ax.set_yticks(powers, [f"{'1/' * (power < 0)}{2 ** abs(power)}" for power in powers])
    ax.set(xticks=[], xlabel=plain(f"Samples, by {' and '.join([*course.by, course.along])}"), ylabel="Weight")
    _name_outliers(ax, quality, x, y)
    _legend(ax, 20)
    return ax


def _quality(result: SetResult) -> pd.DataFrame:
    return sample_quality(result.study, result.time_course().hypothesis.basis, result.sample_weights)


def _name_outliers(ax: Axes, quality: pd.DataFrame, x: Floats, y: Floats) -> None:
    worst = [sample for sample in np.argsort(quality["weight"].to_numpy()) if quality["outlier"].iloc[sample]]
    if worst:
        ax.plot(x[worst], y[worst], "o", mfc="none", mec="#B2182B", ms=10, label="outlier")
        named = worst[:_MOST_NAMED]
        names = [plain(quality.index[sample], 20) for sample in named]
        label_in_margin(ax, list(zip(x[named], y[named], strict=True)), names)


def _legend(ax: Axes, points: float = 36) -> None:
    if texts := ax.get_legend_handles_labels()[1]:
        style.legend_below(ax, points, ncols=max(60 // (6 + max(map(len, texts))), 1), handletextpad=0.2)
