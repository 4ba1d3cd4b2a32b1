"""Tells what kind of source each input is, and brings expression and samples together."""

import os
from typing import Any

import pandas as pd

from gsmixed.data import formats
from gsmixed.data.expression import as_expression
from gsmixed.data.formats import Bundle
from gsmixed.data.samples import SampleSource, align_samples, described, read_samples
from gsmixed.data.tables import FilePath, extension, open_text, read_table
from gsmixed.errors import InputError

ExpressionSource = pd.DataFrame | FilePath | Any  # or an AnnData, whose package is optional


def read_expression(source: ExpressionSource) -> pd.DataFrame:
    """Floats, labelled by text."""
    return _read_bundle(source, None).expression


def described_samples(source: ExpressionSource) -> pd.DataFrame | None:
    """The sample table that comes with the expression, if any."""
    return _read_bundle(source, None).samples


def read_experiment(
    expression: ExpressionSource, samples: SampleSource | None, layer: str | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    values, table = _read_bundle(expression, layer)
    if isinstance(samples, pd.DataFrame):
        table = samples
    elif samples is not None:
        table = _read_sample_file(samples, values.columns)
    if table is None:
        raise InputError("A sample table is needed: one row a sample, with its name, time, group and so on.")
    known = described(table, values.columns)
    if not known.any() and described(table, values.index).all():
        values = as_expression(values.T)  # its rows are the samples
    elif known.any() and not known.all():  # such as a description column with nothing in it
        values = values.loc[:, known | values.notna().any().to_numpy()]
    formats.check_sample_count(values.shape[1])
    return values, align_samples(table, values)


def _read_bundle(source: ExpressionSource, layer: str | None) -> Bundle:
    if isinstance(source, str | os.PathLike) and extension(source) == ".h5ad":
        bundle = formats.from_anndata(formats.read_h5ad(source), layer)
    elif not isinstance(source, pd.DataFrame) and hasattr(source, "obs"):
        bundle = formats.from_anndata(source, layer)
    elif layer is not None:
        raise InputError("Only an AnnData has layers. Leave out layer.")
    elif isinstance(source, pd.DataFrame):
        bundle = Bundle(source)
    elif not isinstance(source, str | os.PathLike):
        raise InputError(f"Expression cannot be a {type(source).__name__}. Give a DataFrame, an AnnData or a path.")
    elif extension(source) == ".gct" or _start(source) in ("#1.2", "#1.3"):
        bundle = formats.read_gct(source)
    elif _start(source) == "!Ser":
        bundle = formats.read_series_matrix(source)
    else:
        return Bundle(as_expression(read_table(source, numeric=True), ids_first=True))
    return Bundle(as_expression(bundle.expression), bundle.samples)


def _read_sample_file(path: FilePath, names: pd.Index) -> pd.DataFrame:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Samples cannot be a {type(path).__name__}. Give a DataFrame or a path.")
    if extension(path) == ".cls":
        return formats.read_cls(path, names)
    return formats.read_series_samples(path) if _start(path) == "!Ser" else read_samples(path, names)


def _start(path: FilePath) -> str:
    if extension(path).startswith(".xls") or not os.path.isfile(path):  # noqa: PTH113  (a pipe can be read only once)
        return ""
    with open_text(path) as file:
        return file.read(4)
