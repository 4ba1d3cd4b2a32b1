"""What all figures share. No matplotlib setting is changed."""

import textwrap
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from gsmixed.arrays import Floats
from gsmixed.errors import InputError
from gsmixed.methods.across_types import CellTypeResults
from gsmixed.methods.any_result import Result
from gsmixed.methods.genes_result import GeneResult
from gsmixed.methods.result import SetResult
from gsmixed.methods.wording import value_unit

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers and dashes repeat the distinction.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C8C00"]
MARKERS = "os^Dv<>P"
DASHES = ["-", "--", "-.", ":"]
GREY = "#999999"
LEGEND: dict[str, Any] = {"frameon": False, "fontsize": "small", "title_fontsize": "small", "alignment": "left"}

_Result = TypeVar("_Result", bound=SetResult)


def prepare(ax: Axes | None, size: tuple[float, float] = (6.0, 4.0)) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    figure = root_figure(ax)
    vars(figure).setdefault("savefig", partial(_save_with_truetype, figure))
    return ax


def root_figure(ax: Axes) -> Figure:
    return ax.figure.figure  # a subfigure's own `figure` is the whole one


def _save_with_truetype(figure: Figure, fname: Any, **options: Any) -> None:
    """Journals refuse matplotlib's default Type 3 fonts, and the setting is read only when a figure is saved."""
    from matplotlib.backends.backend_pdf import PdfPages

    # PdfPages writes its fonts when it closes, so they must stay as they are set then.
    with rc_context({} if isinstance(fname, PdfPages) else {"pdf.fonttype": 42, "ps.fonttype": 42}):
        type(figure).savefig(figure, fname, **options)


def plain(text: object, width: int = 60, lines: int = 1) -> str:
    """Users' text as it is: a dollar sign does not start a formula, and a legend does not hide an underscore."""
    printable = "".join(character if character.isprintable() else " " for character in str(text))
    wrapped = textwrap.wrap(printable, width) or [""]
    if len(wrapped) > lines:
        wrapped[lines - 1 :] = [" ".join(wrapped[lines - 1 :])[: width - 1].rstrip() + "…"]
    shown = "\n".join(wrapped).replace("$", r"\$")
    return f" {shown}" if shown.startswith("_") else shown


def size_in_points(ax: Axes) -> Floats:
    """Width and height, as the axes are laid out so far."""
    return np.array([ax.bbox.width, ax.bbox.height]) * 72 / ax.figure.dpi


def title(ax: Axes, result: SetResult | GeneResult, name: str) -> None:
    row = result.row(name)
    test = f"p = {row['pvalue']:.2g}, adjusted {row['padj']:.2g}"
    outcome = plain(f"No result: {row['status']}", 45, 2) if np.isnan(row["pvalue"]) else test
    width = int(np.clip(size_in_points(ax)[0] / 6, 24, 70))
    ax.set_title(f"{plain(result.label(name), width, 3)}\n{outcome}", fontsize="medium")


def legend_below(ax: Axes, points: float = 34, **options: Any) -> None:
    """A fixed distance below the axes, however tall they are."""
    anchor = offset_copy(ax.transAxes, root_figure(ax), y=-points, units="points")
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": anchor, "borderaxespad": 0}
    ax.legend(**LEGEND | place | options)


def legend_beside(ax: Axes, **options: Any) -> None:
    ax.legend(**LEGEND | {"loc": "upper left", "bbox_to_anchor": (1, 1)} | options)


def require_one_type(result: object) -> None:
    if isinstance(result, CellTypeResults | Mapping):
        name = "types" if isinstance(result, Mapping) else "result"
        raise InputError(f"This figure is of one cell type. Choose one, as in {name}[{next(iter(result), '')!r}].")


def require(result: object, kind: type[_Result], method: str) -> _Result:
    require_one_type(result)
    if not isinstance(result, kind):
        raise InputError(f"This figure needs a result of {method}.")
    return result


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def marker(number: int) -> str:
    return MARKERS[(number + number // len(COLOURS)) % len(MARKERS)]


def unit(result: Result) -> str:
    return value_unit(result.study, isinstance(result, SetResult) and result.responses.scale)


def noun(result: Result) -> str:
    return "gene" if result.table.index.names[-1] == "gene" else "set"


def spread_apart(wanted: Sequence[float], gap: float, within: tuple[float, float] = (-np.inf, np.inf)) -> Floats:
    """The positions nearest to `wanted` that are at least `gap` apart, for labels."""
    from scipy.optimize import isotonic_regression

    order = np.argsort(wanted)
    steps = gap * np.arange(len(order))
    placed = np.empty(len(order))
    if len(order):
        starts = isotonic_regression(np.asarray(wanted)[order] - steps).x
        placed[order] = starts.clip(within[0], within[1] - steps[-1]) + steps
    return placed
