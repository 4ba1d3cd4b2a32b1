"""One set's curves over time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from gsmixed.arrays import Floats
from gsmixed.errors import InputError
from gsmixed.methods.genes_result import GeneResult
from gsmixed.methods.result import SetResult
from gsmixed.methods.time_course import TimeCourse, cell_means
from gsmixed.plot import style
from gsmixed.plot.labels import label_in_margin, set_ticks
from gsmixed.plot.style import GREY, colour, plain

_NAMED_GENES, _NAMED_LINES = 5, 6


def trajectory(
    result: SetResult | GeneResult,
    name: str,
    *,
    along: str | None = None,
    by: str | list[str] | None = None,
    label: int | None = None,
    subjects: bool = False,
    time_unit: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A set's fitted curve in each group, over its observed means (points) and its genes (thin lines).

    A mixed model's curve has a 95% band; other methods' is the formula's least squares fit. The first `label`
    genes are named in every group: by default five, or fewer with several groups. With `subjects`, the thin
    lines are the set's level in each subject.
    """
    style.require_one_type(result)
    course, values = result.time_course(along, by, time_unit), result.values(name)
    if subjects and result.study.subject is None:
        raise InputError("The study has no subjects to draw. Name their column with Study(..., subject=...).")
    ax, cells, scores = style.prepare(ax, (7.0, 4.6)), course.cells, values.mean().to_numpy()
    means, handles = cell_means(np.vstack([scores, values]), cells.codes), []
    for code, curve in enumerate(_fitted_curves(result, name, course, scores)):
        shade, own = colour(code), cells.groups == code
        places, dashes = course.times.places[cells.times[own]], style.DASHES[code % len(style.DASHES)]
        (fitted,) = ax.plot(curve["place"], curve["estimate"], dashes, color=shade, lw=2.2, zorder=5)
        if "lower" in curve:
            ax.fill_between(curve["place"], curve["lower"], curve["upper"], color=shade, alpha=0.2, lw=0, zorder=3)
        (observed,) = ax.plot(
            places, means[0, own], style.marker(code), color=shade, ms=4.5, mec="w", mew=0.5, zorder=6
        )
        handles.append((fitted, observed))
        lines = _subject_lines(course, scores, code) if subjects else [_line(places, gene) for gene in means[1:, own]]
        alpha = 0.45 if subjects else min(0.25, 1.2 / len(lines) ** 0.6)
        ax.add_collection(
            LineCollection(lines, colors=shade, lw=0.7 if subjects else 0.5, alpha=alpha), autolim=subjects
        )

    if not subjects:  # a large set's few wildest genes would flatten its curves
        low, high = np.nanquantile(means[1:], 0.01, method="lower"), np.nanquantile(means[1:], 0.99, method="higher")
        ax.update_datalim([(places[0], low), (places[0], high)])
    ax.autoscale_view()
    if label is None:
        label = 0 if subjects else min(_NAMED_GENES, max(_NAMED_LINES // len(handles), 1))
    if isinstance(result, SetResult):
        _name_genes(ax, result, name, course, pd.DataFrame(means[1:], values.index), label)
    room = np.inf if course.times.numeric else 0.8 * style.size_in_points(ax)[0] / len(course.times.labels)
    height = 10 if course.times.binned else set_ticks(ax, course.times.places, course.times.labels, room)
    ax.set(xlabel=plain(course.axis_label), ylabel=f"Expression about the mean ({style.unit(result)})")
    style.title(ax, result, name)
    texts = [plain(text, 24) or style.noun(result) for text in course.groups.labels]
    keys: list[Any] = [*handles, Line2D([], [], color=GREY, lw=0.7)]
    texts.append("a subject" if subjects else "a gene" if isinstance(result, SetResult) else "observed")
    style.legend_below(ax, 24 + height, handles=keys, labels=texts, ncols=3 if max(map(len, texts)) > 10 else 5)
    return ax


def _fitted_curves(result: SetResult | GeneResult, name: str, course: TimeCourse, scores: Floats) -> list[pd.DataFrame]:
    """For each group, `place` and `estimate` over its own times, and `lower` and `upper` if the method has them."""
    curves, drawn = course.curves, {course.along, *course.by}
    estimable = set(course.hypothesis.columns.gap_variables) <= drawn <= set(course.variables)
    if not (hasattr(result, "trajectory") and estimable and np.isfinite(result.row(name)["pvalue"])):
        estimates = curves.rows @ (curves.estimator @ course.filled(scores[None])[0])
        table = pd.DataFrame({"place": curves.places, "estimate": estimates})
        return [own for _, own in table.groupby(curves.groups)]

    table, times = result.trajectory(name, course.along, course.by), course.times
    table["place"] = table[course.along] if times.numeric else table[course.along].astype(str).map(times.labels.index)
    found = []
    for code, settings in enumerate(course.groups.values):
        places, own = curves.places[curves.groups == code], table.sort_values("place")
        for column, value in settings.items():
            own = own[own[column] == (float(value) if own[column].dtype.kind in "fi" else value)]
        heights = {each: np.interp(places, own["place"], own[each]) for each in ("estimate", "lower", "upper")}
        found.append(pd.DataFrame({"place": places, **heights}))
    return found


def _line(places: Floats, heights: Floats) -> Floats:
    """(points, 2), from left to right, passing over missing values."""
    return np.column_stack([places, heights])[np.argsort(places)][np.isfinite(heights[np.argsort(places)])]


def _subject_lines(course: TimeCourse, scores: Floats, group: int) -> list[Floats]:
    subjects = pd.factorize(course.study.samples[course.study.subject])[0]
    members = course.groups.codes == group
    samples = (members & (subjects == subject) for subject in np.unique(subjects[members]))
    return [_line(course.places[own], scores[own]) for own in samples]


def _name_genes(ax: Axes, result: Any, name: str, course: TimeCourse, means: pd.DataFrame, count: int) -> None:
    """`means` are (genes, cells)."""
    membership, most_varying = result.responses.membership.only(name), means.var(axis=1).sort_values(ascending=False)
    genes = result.genes(name) if hasattr(result, "genes") else most_varying.to_frame()
    named = (genes.index[genes["influential"]] if "influential" in genes else genes.index)[:count]
    reversed_genes = set(membership.genes[membership.signs < 0])
    ends, texts, shades = [], [], []
    for code, group in enumerate(course.groups.labels):
        own, shade = course.cells.groups == code, colour(code) if course.by else "#333333"
        for gene in named:
            line = _line(course.times.places[course.cells.times[own]], means.loc[gene].to_numpy()[own])
            if len(line):
                ax.plot(*line.T, color=shade, lw=0.8, zorder=4)
                notes = ", ".join(filter(None, [plain(group, 16), "reversed" * (gene in reversed_genes)]))
                ends.append(tuple(line[-1]))
                texts.append(plain(result.gene_labels[gene], 18) + (f" ({notes})" if notes else ""))
                shades.append(shade)
    label_in_margin(ax, ends, texts, color=shades)
