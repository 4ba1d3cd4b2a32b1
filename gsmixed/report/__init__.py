"""One offline HTML page for a result."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

import gsmixed
from gsmixed import plot
from gsmixed.methods.ancova import AncovaResult
from gsmixed.methods.mixed_result import MixedModelResult
from gsmixed.methods.result import SetResult
from gsmixed.output import FilePath, check_output, write_whole
from gsmixed.report.methods_text import methods_paragraph

_THEMES_LISTED = 15
_HEADINGS = {"size": "genes", "pvalue": "p", "padj": "adjusted p", "influential": "influential genes"}


def write_report(result: SetResult, path: FilePath, alpha: float, plots: int, inputs: Iterable[Path]) -> None:
    check_output(path, inputs)
    themes = result.themes(alpha)
    counts = themes.value_counts(sort=False).loc[themes.unique()]
    leading = result.leading(plots, alpha)
    table = result.overview(None).rename(columns=_HEADINGS)
    table["theme"] = themes.map({name: number for number, name in enumerate(counts.index, 1)})
    if (result.table["status"] != "ok").any():
        table["status"] = result.table["status"]
    table = table.replace([np.inf, -np.inf], np.nan).reset_index()

    environment = jinja2.Environment(loader=jinja2.PackageLoader("gsmixed", "report"), autoescape=True)
    page = environment.get_template("page.html").render(
        result=result,
        alpha=alpha,
        summary=result.summary().splitlines(),
        methods=methods_paragraph(result),
        versions={"gsmixed": gsmixed.__version__}
        | {name: version(name) for name in ("jax", "numpy", "scipy", "pandas")},
        n_significant=len(themes),
        n_themes=len(counts),
        themes=[(result.label(name), count, result.row(name)) for name, count in counts.head(_THEMES_LISTED).items()],
        figures=_overall_figures(result, alpha),
        sets=[(name, result.label(name), _set_figures(result, name)) for name in leading],
        columns=[{"name": name, "numeric": dtype.kind in "fi"} for name, dtype in table.dtypes.items()],
        rows=table.astype(object).where(table.notna(), None).to_numpy().tolist(),
    )
    write_whole(path, lambda file: file.write_text(page, "utf-8"), inputs)


def _overall_figures(result: SetResult, alpha: float) -> list[tuple[str, str]]:
    figures = [
        _figure("Each set's p-value", partial(plot.overview, result, alpha=alpha), (6, 4.4)),
        _figure("A histogram of the p-values", partial(plot.pvalues, result), (5, 4.4)),
    ]
    if names := result.leading(_THEMES_LISTED, alpha):
        size = (11, 1.8 + 0.2 * len(names))
        figures.append(_figure("The leading sets' observed means", partial(plot.heatmap, result, names), size))
    return figures


def _set_figures(result: SetResult, name: str) -> list[tuple[str, str]]:
    drawings: dict[str, Callable[..., Any]] = {"Residuals": plot.residuals}
    if isinstance(result, MixedModelResult):
        drawings = {"Mean trajectory": plot.trajectory, "Genes' BLUPs": partial(plot.blups, top=20)}
    if isinstance(result, AncovaResult):
        drawings = {"Genes": partial(plot.gene_contributions, top=20), "Samples": plot.sample_contributions}
    return [_figure(text, partial(draw, result, name), (5.5, 4.2)) for text, draw in drawings.items()]


def _figure(text: str, draw: Callable[..., Any], size: tuple[float, float]) -> tuple[str, str]:
    """The text for screen readers, and a PNG in base 64."""
    figure, file = Figure(size, layout="constrained"), io.BytesIO()
    draw(ax=figure.add_subplot())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format="png", dpi=150, pil_kwargs={"compress_level": 4})
    return text, base64.b64encode(file.getvalue()).decode()
