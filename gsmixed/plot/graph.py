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
    heights, n_layers = _heights(terms, depths), max(depths.values(), default=0) + 1
    low, high = min(heights.values(), default=0), max(heights.values(), default=0)
    ax = style.prepare(ax, (max(1.45 * n_layers, 5), 1.2 + 0.6 * (high - low + 1)))
    ax.set(xlim=(-0.5, n_layers - 0.5), ylim=(low - 0.6, high + 0.6))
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
            heights[term, depth],
            text,
            ha="center",
            va="center",
            fontsize=7,
            bbox=box,
            fontweight="bold" if state == "significant" else None,
        )
        for parent in terms.parents[term]:
            stops = [*((parent, layer) for layer in range(depths[parent], depth)), (term, depth)]
            across = np.add.outer([layer for _, layer in stops], [-0.38, 0.38]).ravel().clip(depths[parent], depth)
            ax.plot(across, np.repeat([heights[stop] for stop in stops], 2), color=GREY, lw=0.7)  # level at each box
    if not shown:
        ax.text(0, 0, f"No term has an adjusted p of {alpha:g} or less.", ha="center")
    patches = [Patch(fc=fill, ec=GREY, label=state) for state, fill in _FILLS.items()]
    ax.legend(handles=patches, frameon=False, ncols=3, fontsize="small", loc="upper center", bbox_to_anchor=(0.5, 0))
    return ax


def _heights(terms: Ontology, depths: dict[str, int]) -> dict[tuple[str, int], float]:
    """Each term as near its parents as there is room for. It keeps a lane in the layers that its edges cross."""
    reach = {parent: depths[term] for term in sorted(depths, key=depths.__getitem__) for parent in terms.parents[term]}
    heights: dict[tuple[str, int], float] = {}
    for layer in range(max(depths.values(), default=-1) + 1):
        sources = {term: terms.parents[term] for term in depths if depths[term] == layer}
        sources |= {term: (term,) for term in reach if depths[term] < layer < reach[term]}
        wanted = [float(np.mean([heights[each, layer - 1] for each in own] or 0)) for own in sources.values()]
        heights |= zip(((term, layer) for term in sources), style.spread_apart(wanted, 1).tolist(), strict=True)
    return heights
