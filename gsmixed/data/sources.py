"""Tells what kind of source each input is, and brings expression and samples together."""

from typing import Any, NamedTuple

import pandas as pd

from gsmixed.data import formats
from gsmixed.data.documents import extension, is_path, read_document
from gsmixed.data.expression import as_expression
from gsmixed.data.formats import Bundle
from gsmixed.data.layouts import Choices, lay_out
from gsmixed.data.log import Log
from gsmixed.data.samples import SampleSource
from gsmixed.data.sheets import Sheet
from gsmixed.data.tables import as_table, parse_table
from gsmixed.errors import InputError
from gsmixed.output import FilePath

ExpressionSource = pd.DataFrame | FilePath | Any  # or an AnnData, whose package is optional


class Experiment(NamedTuple):
    values: pd.DataFrame  # genes × samples: floats, labelled by text
    aliases: pd.DataFrame  # the genes' other ids
    samples: pd.DataFrame
    log: Log


def read_expression(source: ExpressionSource, log: Log | None = None) -> pd.DataFrame:
    """With no sample table to go by, every column of numbers is a sample."""
    log = log or Log()
    bundle = _read_bundle(source, None, log)
    return as_expression(lay_out(bundle.table, bundle.sheet, Choices(), log, bundle.annotations), log).values


def read_experiment(
    expression: ExpressionSource, samples: SampleSource | None, layer: str | None, choices: Choices
) -> Experiment:
    log = Log()
    bundle = _read_bundle(expression, layer, log)
    sheet = bundle.sheet if samples is None else _read_sheet(samples, bundle, log)
    layout = lay_out(bundle.table, sheet, choices, log, bundle.annotations)
    if layout.samples is None:
        raise InputError("A sample table is needed: one row a sample, with its name, time, group and so on.")
    formats.check_sample_count(len(layout.samples))
    return Experiment(*as_expression(layout, log), layout.samples, log)


def _read_bundle(source: ExpressionSource, layer: str | None, log: Log) -> Bundle:
    if is_path(source) and extension(source) == ".h5ad":
        from gsmixed.data.single_cells import open_cells

        with open_cells(source, layer) as cells:  # before a million cells are loaded
            formats.check_sample_count(len(cells.obs))
        return formats.from_anndata(formats.read_h5ad(source), layer)
    if not isinstance(source, pd.DataFrame) and hasattr(source, "obs"):
        return formats.from_anndata(source, layer)
    if layer is not None:
        raise InputError("Only an AnnData has layers. Leave out layer.")
    if isinstance(source, pd.DataFrame):
        log.preparation += source.attrs.get("preparation", [])  # which `collapse_probes` leaves there
        return Bundle(as_table(source))
    if not is_path(source):
        raise InputError(f"Expression cannot be a {type(source).__name__}. Give a DataFrame, an AnnData or a path.")
    return formats.read_bundle(read_document(source), log)


def _read_sheet(source: SampleSource, bundle: Bundle, log: Log) -> Sheet:
    if isinstance(source, pd.DataFrame):
        return Sheet(as_table(source), from_text=False)
    if not is_path(source):
        raise InputError(f"Samples cannot be a {type(source).__name__}. Give a DataFrame or a path.")
    document = read_document(source)
    if formats.is_cls(document):
        return formats.read_cls(document, lay_out(bundle.table, None, Choices(), log, bundle.annotations).cells.columns)
    return formats.read_geo_samples(document) or Sheet(parse_table(document, "text", log), from_text=True)
