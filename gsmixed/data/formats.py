"""Files that hold more than one table: GCT with CLS, GEO's series matrix, and AnnData."""

import io
import warnings
from collections import Counter
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gsmixed.data.tables import FilePath, open_text, parse_cells, parse_table, split_lines
from gsmixed.errors import InputError, examples

MAX_SAMPLES = 5_000


class Bundle(NamedTuple):
    expression: pd.DataFrame  # genes in the index
    samples: pd.DataFrame | None = None


def check_sample_count(count: int) -> None:
    if count > MAX_SAMPLES:
        raise InputError(
            f"The study has {count:,} samples, and the limit is {MAX_SAMPLES:,}. "
            "If they are single cells, sum them to one profile a biological sample."
        )


def read_gct(path: FilePath) -> Bundle:
    """Version 1.3 also describes the samples, in rows above the values."""
    with open_text(path) as file:
        version, counts = (file.readline().replace(",", " ").replace(";", " ").split() for _ in range(2))
        if version not in (["#1.2"], ["#1.3"]) or len(counts) not in (2, 4) or not all(map(str.isdigit, counts)):
            raise InputError(f"{path} does not start as a GCT file does: '#1.2' or '#1.3', then its dimensions.")
        n_genes, n_samples, n_annotations, n_traits = map(int, [*counts, "1", "0"][:4])
        lines = [line for line in file if line.strip()]
    traits = lines[1 : 1 + n_traits]
    if len(lines) - 1 < n_genes + n_traits:  # some writers overstate them; a trait's row annotates no gene
        traits = [line for line in traits if set(line.lower().split("\t")[1 : 1 + n_annotations]) <= {"na", "-666", ""}]
    table = parse_table(io.StringIO("".join(lines[:1] + lines[1 + len(traits) :])), path, numeric=True)
    if table.shape != (n_genes, 1 + n_annotations + n_samples):
        raise InputError(
            f"{path} declares {n_genes:,} genes and {n_samples:,} samples, but holds {len(table):,} and "
            f"{table.shape[1] - 1 - n_annotations:,}. It may be cut short; if you edited it, correct its second line."
        )
    values = table.iloc[:, 1 + n_annotations :].set_axis(pd.Index(table.iloc[:, 0]))
    rows = {row[0]: row[1 + n_annotations :][:n_samples] for row in split_lines(traits, "\t") if row}
    return Bundle(values, _described(rows, values.columns, path) if traits else None)


def read_cls(path: FilePath, names: pd.Index) -> pd.DataFrame:
    """Labels in the order of the expression's columns. Classes become `group`; numeric profiles keep their names."""
    with open_text(path) as file:
        lines = [line.strip() for line in file if line.strip()]
    if lines and lines[0].lower() == "#numeric":
        profiles = zip(lines[1::2], lines[2::2], strict=False)
        return _described({name.lstrip("# "): values.split() for name, values in profiles}, names, path)
    if len(lines) < 3 or not lines[1].startswith("#"):
        raise InputError(f"{path} is not a CLS file. That has three lines: counts, '#' with the classes, and labels.")
    classes, labels = lines[1].lstrip("#").split(), " ".join(lines[2:]).split()
    seen = list(dict.fromkeys(labels))
    if not set(seen) <= set(classes):
        if len(seen) != len(classes) or (all(map(str.isdigit, seen)) and seen != sorted(seen, key=int)):
            raise InputError(
                f"In {path}, it is unclear which of the classes {examples(classes)} the labels {examples(seen)} "
                "stand for. Write the classes' names in the last line."
            )
        labels = [classes[seen.index(label)] for label in labels]
    return _described({"group": labels}, names, path)


def read_series_samples(path: FilePath) -> pd.DataFrame:
    """Each sample's title, source and characteristics, by GEO accession."""
    with open_text(path) as file:
        head = takewhile(lambda line: not line.startswith("!series_matrix_table_begin"), file)
        rows = split_lines([line for line in head if line.startswith("!Sample_")], "\t")
    by_tag = {row[0]: row[1:] for row in rows}
    if "!Sample_geo_accession" not in by_tag:
        raise InputError(f"{path} describes no sample. Download GEO's series matrix again.")
    names = pd.Index(by_tag["!Sample_geo_accession"])
    kept = {"title": "!Sample_title", "source": "!Sample_source_name_ch1"}
    columns = {name: by_tag[tag] for name, tag in kept.items() if tag in by_tag}
    repeats: Counter[tuple[str, int]] = Counter()
    for tag, *cells in rows:
        # A row can mix traits, where some samples lack one.
        for place, cell in enumerate(cells[: len(names)] if tag == "!Sample_characteristics_ch1" else ()):
            trait, colon, value = cell.partition(":")
            name, value = (trait.strip().replace(" ", "_"), value) if colon else ("characteristic", cell)
            repeats[name, place] += bool(cell)
            name += f"_{repeats[name, place]}" if repeats[name, place] > 1 else ""
            if cell:
                columns.setdefault(name, [""] * len(names))[place] = value.strip()
    return _described(columns, names, path)


def read_series_matrix(path: FilePath) -> Bundle:
    with open_text(path) as file:
        lines = [line for line in file if not line.startswith("!") and line.strip()]
    if len(lines) < 2:
        raise InputError(
            f"{path} describes its samples but holds no expression values, as is usual for RNA-seq. Download the "
            "count table from the series' supplementary files, and give this file as the sample table."
        )
    table = parse_table(io.StringIO("".join(lines)), path, numeric=True)
    return Bundle(table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0])), read_series_samples(path))


def read_h5ad(path: FilePath) -> Any:
    try:
        import anndata
    except ImportError:
        raise InputError(f"Reading {path} needs anndata. Install it: pip install anndata") from None
    try:
        with warnings.catch_warnings(action="ignore"):  # about the layout of older files
            return anndata.read_h5ad(path)
    except (OSError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read {path} as AnnData: {str(error).splitlines()[0]}. Check the file.") from None


def from_anndata(data: Any, layer: str | None) -> Bundle:
    check_sample_count(len(data.obs))
    layers = [name for name in data.layers if name is not None]
    if layer not in layers and (layer is not None or data.X is None):
        raise InputError(f"The AnnData has no layer {layer or 'X'!r}. Its layers are: {examples(layers) or 'none'}.")
    matrix = (data.X if layer is None else data.layers[layer])[:]
    values = matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix)
    return Bundle(pd.DataFrame(values.T, data.var_names, data.obs_names), data.obs)


def _described(columns: dict[str, list[str]], names: pd.Index, path: FilePath) -> pd.DataFrame:
    for name, cells in columns.items():
        if len(cells) != len(names):
            raise InputError(
                f"In {path}, {name!r} has {len(cells)} labels for {len(names)} samples. Give one for each."
            )
    return pd.DataFrame(columns, names).apply(parse_cells)
