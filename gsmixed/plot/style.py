"""What all figures share. No matplotlib setting is changed."""

import textwrap
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gsmixed.arrays import Indices
from gsmixed.data.samples import levels
from gsmixed.errors import InputError
from gsmixed.methods.result import SetResult

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers and dashes repeat the distinction.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C8C00"]
MARKERS = "os^Dv<>P"
DASHES = ["-", "--", "-.", ":"]
GREY = "#999999"

_Result = TypeVar("_Result", bound=SetResult)


def prepare(ax: Axes | None, size: tuple[float, float] = (6.0, 4.0)) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(text: object, width: int = 60, lines: int = 1) -> str:
    """Users' text as it is: a dollar sign does not start a formula, and a legend does not hide an underscore."""
    printable = "".join(character if character.isprintable() else " " for character in str(text))
    wrapped = textwrap.wrap(printable, width) or [""]
    if len(wrapped) > lines:
        wrapped[lines - 1 :] = [" ".join(wrapped[lines - 1 :])[: width - 1] + "…"]
    shown = "\n".join(wrapped).replace("$", r"\$")
    return f" {shown}" if shown.startswith("_") else shown


def title(ax: Axes, result: SetResult, name: str) -> None:
    row = result.row(name)
    ax.set_title(
        f"{plain(result.label(name), 60, 2)}\np = {row['pvalue']:.2g}, adjusted {row['padj']:.2g}", fontsize="medium"
    )


def require(result: SetResult, kind: type[_Result], method: str) -> _Result:
    if not isinstance(result, kind):
        raise InputError(f"This figure needs a result of {method}.")
    return result


def groups_of(samples: pd.DataFrame, columns: Sequence[str]) -> tuple[Indices, list[str]]:
    """Each sample's combination of `columns`, in their natural order, and a label for each."""
    if not columns:
        return np.zeros(len(samples), np.intp), [""]
    coded = [levels(samples[name]) for name in columns]
    present, codes = np.unique(np.column_stack([codes for codes, _ in coded]), axis=0, return_inverse=True)
    names = [[name.removesuffix(".0") for name in names] for _, names in coded]
    return codes, [", ".join(own[code] for own, code in zip(names, row, strict=True)) for row in present]


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def unit(result: SetResult) -> str:
    return "gene SDs" if result.settings.get("scale", True) else "log units"


def spread_apart(wanted: Sequence[float], gap: float) -> "np.typing.NDArray[np.float64]":
    """Positions near `wanted`, at least `gap` apart, for labels."""
    order = np.argsort(wanted)
    steps = gap * np.arange(len(order))
    placed = np.empty(len(order))
    placed[order] = np.maximum.accumulate(np.asarray(wanted)[order] - steps) + steps
    return placed - (placed - wanted).mean()
