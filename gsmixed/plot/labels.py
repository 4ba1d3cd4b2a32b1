"""Places labels so that none is printed over another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.textpath import text_to_path
from matplotlib.ticker import Formatter

from gsmixed.arrays import Floats
from gsmixed.plot import style
from gsmixed.plot.style import GREY, plain

_LINE = 11  # points between labels
_LETTER = 5.5  # points, roughly


class _Uncrowded(Formatter):
    """Leaves out a tick's label if it would touch the last one, at whatever size the figure is drawn."""

    def __init__(self, ax: Axes, labels: dict[float, str]) -> None:
        self._ax, self._labels = ax, labels

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self._labels.get(x, "")

    def format_ticks(self, values: list[float]) -> list[str]:
        ax, edge, shown = self._ax, -np.inf, []
        sample = ax.xaxis.majorTicks[0].label1
        font, upright = sample.get_fontproperties(), sample.get_rotation() > 0
        for value in values:
            centre = ax.transData.transform((value, 0))[0] * 72 / ax.figure.dpi
            width = text_to_path.get_text_width_height_descent(self(value), font, False)[0]
            half = (font.get_size_in_points() if upright else width) / 2
            fits = centre - half > edge + (1 if upright else 3)
            shown.append(self(value) if fits else "")
            edge = centre + half if fits else edge
        return shown


def set_ticks(ax: Axes, places: Sequence[float] | Floats, labels: Sequence[str], room: float = np.inf) -> float:
    """A tick at each place. Labels wider than `room`, in points, are upright. Gives their height in points."""
    longest = min(max(map(len, labels)), 16)
    upright = _LETTER * longest + 3 > room
    ax.set_xticks(places)
    ax.xaxis.set_major_formatter(_Uncrowded(ax, {x: plain(text, 16) for x, text in zip(places, labels, strict=True)}))
    ax.tick_params("x", labelsize="small", labelrotation=90 if upright else 0)
    return _LETTER * longest if upright else 10


def label_in_margin(ax: Axes, points: Sequence[tuple[float, float]], texts: list[str], **styles: list[Any]) -> None:
    """Writes each text to the right of the axes, near its point's height, with a line to the point."""
    limits = ax.set_ylim(ax.get_ylim())
    heights = [(y - limits[0]) / (limits[1] - limits[0]) for _, y in points]
    lines = max((text.count("\n") + 1 for text in texts), default=1)
    gap = lines * _LINE / (0.85 * style.size_in_points(ax)[1])  # the title has yet to take its room
    for number, height in enumerate(style.spread_apart(heights, gap, (gap / 2, 1 - gap / 2))):
        ax.annotate(
            texts[number],
            points[number],
            (1.03, height),
            textcoords="axes fraction",
            va="center",
            fontsize="small",
            arrowprops={"arrowstyle": "-", "color": GREY, "lw": 0.5, "relpos": (0, 0.5), "shrinkB": 1},
            **{name: values[number] for name, values in styles.items()},
        )
