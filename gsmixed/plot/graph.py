"""The significant part of an ontology, as a graph."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from gsmixed.data.ontology import Ontology
from gsmixed.errors import InputError, examples
from gsmixed.methods.result import SetResult
from gsmixed.plot import style
from gsmixed.plot.style import GREY, plain

_FILLS = {"significant": "#F5C78E", "not significant": "#DDDDDD", "not tested": "white"}


def ontology(result: SetResult, terms: Ontology, *, alpha: float = 0.05, top: int = 6, ax: Axes | None = None) -> Axes:
    """The `top` terms with an adjusted p up to `alpha`, and their ancestors, the most general on the left."""
    style.require_one_type(result)
    adjusted = result.table["padj"][result.table.index.isin(terms.parents)]
    if adjusted.empty:
        raise InputError(
            f"No tested set is a term of the ontology, which has {examples(terms.parents, 3)}. Use its own sets."
        )
    shown = terms.ancestors(adjusted.index[adjusted <= alpha][:top])
    depths: dict[str, int] = {}
    for term in (term for term in terms.parents if term in shown):  # parents come first
        depths[term] = max((depths[parent] + 1 for parent in terms.parents[term]), default=0)
    layers = [
        [term for term in depths if depths[term] == depth] for depth in range(max(depths.values(), default=-1) + 1)
    ]
    heights: dict[str, float] = {}
    for layer in layers:  # each term as near its parents as there is room for
        wanted = [float(np.mean([heights[parent] for parent in terms.parents[term]] or 0)) for term in layer]
        heights |= zip(layer, style.spread_apart(wanted, 1).tolist(), strict=True)

    low, high = min(heights.values(), default=0), max(heights.values(), default=0)
    ax = style.prepare(ax, (max(1.45 * len(layers), 5), 1.2 + 0.6 * (high - low + 1)))
    ax.set(xlim=(-0.5, max(len(layers), 1) - 0.5), ylim=(low - 0.6, high + 0.6))
    ax.set_axis_off()
    for term, depth in depths.items():
        state = (
            "not tested" if term not in adjusted else "significant" if adjusted[term] <= alpha else "not significant"
        )
        box = {
            "boxstyle": "round,pad=0.25",
            "fc": _FILLS[state],
            "ec": "black" if state == "significant" else GREY,
            "lw": 0.6,
        }
        text = plain((terms.names.get(term) or term).replace("_", " "), 20, 3)
        ax.text(
            depth,
            heights[term],
            text,
            ha="center",
            va="center",
            fontsize=7,
            bbox=box,
            fontweight="bold" if state == "significant" else None,
        )
        for parent in terms.parents[term]:
            across = [depths[parent], depths[parent] + 0.38, depth - 0.38, depth]  # level where it leaves a box
            ax.plot(across, np.repeat([heights[parent], heights[term]], 2), color=GREY, lw=0.7)
    if not shown:
        ax.text(0, 0, f"No term has an adjusted p of {alpha:g} or less.", ha="center")
    patches = [Patch(fc=fill, ec=GREY, label=state) for state, fill in _FILLS.items()]
    ax.legend(handles=patches, frameon=False, ncols=3, fontsize="small", loc="upper center", bbox_to_anchor=(0.5, 0))
    return ax
