"""One offline HTML page in which to explore a result. The browser draws its figures, from data in the file."""

from collections.abc import Iterable
from importlib.resources import files
from numbers import Integral
from pathlib import Path
from typing import Any

import jinja2

import gsmixed
from gsmixed.batch.parallel import serial_blas
from gsmixed.errors import InputError, check_alpha
from gsmixed.output import FilePath, check_output, write_whole
from gsmixed.report.methods_text import methods_text
from gsmixed.report.opening import across_types, opening_of
from gsmixed.report.page_data import analysis_data
from gsmixed.report.parts import parts_of

_LIBRARIES = ("d3.min.js", "plot.umd.min.js")
_TOOLS = ("data", "dom", "route", "search", "figure", "charts", "table")
_VIEWS = ("findings", "browse", "details", "checks")


@serial_blas
def write_report(
    result: Any,
    path: FilePath,
    inputs: Iterable[Path] = (),
    *,
    title: str | None = None,
    time_unit: str | None = None,
    alpha: float = 0.05,
    plots: int = 8,
) -> None:
    """`result` is of sets or of genes, or holds one such result for each cell type. See `parts_of`."""
    check_output(path, inputs)
    check_alpha(alpha)
    if not isinstance(plots, Integral) or plots < 0:
        raise InputError(f"plots cannot be {plots!r}. Give the number of themes to draw on the first page, such as 8.")
    parts = parts_of(result, alpha, time_unit)
    openings = [opening_of(part) for part in parts]

    environment = jinja2.Environment(loader=jinja2.PackageLoader("gsmixed.report", "page"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.get_template("page.html").render(
        title=title or openings[0].title,
        version=gsmixed.__version__,
        parts=list(zip(parts, openings, strict=True)),
        across_types=across_types(parts, getattr(result, "failed", {})),
        methods=methods_text(parts, result),
        data={
            "alpha": float(alpha),
            "plots": int(plots),
            "analyses": [analysis_data(part, len(parts)) for part in parts],
        },
        style=_asset("page/style.css"),
        libraries=[_asset(f"vendor/{name}") for name in _LIBRARIES],
        licences=_asset("vendor/LICENSES.txt"),
        script="\n".join(_asset(f"page/{name}.js") for name in (*_TOOLS, *_VIEWS, "main")),
    )
    write_whole(path, lambda file: file.write_text(page, "utf-8", "replace"), inputs)


def _asset(name: str) -> str:
    return (files(__name__) / name).read_text("utf-8")
