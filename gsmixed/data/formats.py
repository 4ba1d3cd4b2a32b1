"""Files that hold more than one table: GCT with CLS, GEO's series matrix and SOFT, and AnnData."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gsmixed.data.cells import parse_cells
from gsmixed.data.checks import SUM_CELLS
from gsmixed.data.documents import Document
from gsmixed.data.log import Log
from gsmixed.data.rows import find_separator, split_cells
from gsmixed.data.sheets import Sheet
from gsmixed.data.tables import as_table, parse_table
from gsmixed.errors import InputError, examples
from gsmixed.output import FilePath

MAX_SAMPLES = 5_000
_GCT_NULL = -666


class Bundle(NamedTuple):
    table: pd.DataFrame  # as `parse_table` gives it
    sheet: Sheet | None = None
    annotations: int = 0  # how many columns come before the samples, if known


def check_sample_count(count: int) -> None:
    if count > MAX_SAMPLES:
        raise InputError(
            f"The study has {count:,} samples, and the limit is {MAX_SAMPLES:,}. Are they single cells? {SUM_CELLS}"
        )


def read_bundle(document: Document, log: Log) -> Bundle:
    if document.suffix == ".gct" or document.opening[0] in ("#1.2", "#1.3"):
        return _read_gct(document, log)
    if (sheet := read_geo_samples(document)) is not None:
        return _read_geo_table(document, sheet, log)
    return Bundle(parse_table(document, "numbers", log))


def _read_gct(document: Document, log: Log) -> Bundle:
    """Version 1.3 also describes the samples, in rows above the values."""
    version, counts = (re.split(r"[\s,;\"]+", line) for line in [*document.opening, ""][:2])
    if version not in (["#1.2"], ["#1.3"]) or len(counts) not in (2, 4) or not all(map(str.isdigit, counts)):
        raise InputError(f"{document.name} does not start as a GCT file does: '#1.2' or '#1.3', then its dimensions.")
    n_genes, n_samples, n_annotations, n_traits = map(int, [*counts, "1", "0"][:4])
    lines = [line for line in document.lines if line.strip(b" \t,;")][2:]
    separator, first = find_separator(lines[:10]) or b"\t", 1 + n_annotations
    traits = [split_cells(line, separator) for line in lines[1 : 1 + n_traits]]
    if len(lines) - 1 < n_genes + n_traits:  # some writers overstate them; a trait's row annotates no gene
        traits = [row for row in traits if {cell.lower() for cell in row[1:first]} <= {"na", str(_GCT_NULL), ""}]
    table = parse_table(document._replace(lines=lines[:1] + lines[1 + len(traits) :]), "numbers", log)
    if table.shape != (n_genes, first + n_samples):
        raise InputError(
            f"{document.name} declares {n_genes:,} genes and {n_samples:,} samples, but holds {len(table):,} and "
            f"{table.shape[1] - first:,}. It may be cut short; if you edited it, correct its second line."
        )
    if version == ["#1.3"]:  # in 1.2, old arrays' intensities can really be -666
        table = table.mask(table.isin([_GCT_NULL, str(_GCT_NULL)]))
    rows = {row[0]: [re.sub(rf"^{_GCT_NULL}(\.0*)?$", "", cell) for cell in row[first:][:n_samples]] for row in traits}
    return Bundle(table, _described(rows, table.columns[first:], document) if traits else None, first)


def is_cls(document: Document) -> bool:
    first, second = [*document.opening, ""][:2]
    has_counts = re.fullmatch(r"\d+\s+\d+\s+1", first) and second.startswith("#")
    return document.suffix == ".cls" or first.lower() == "#numeric" or bool(has_counts)


def read_cls(document: Document, names: pd.Index) -> Sheet:
    """Labels in the order of the expression's columns. Classes become `group`; numeric profiles keep their names."""
    lines = [line.strip() for line in document.text_lines if line.strip()]
    if lines and lines[0].lower() == "#numeric":
        profiles = zip(lines[1::2], lines[2::2], strict=False)
        return _described({name.lstrip("# "): values.split() for name, values in profiles}, names, document)
    if len(lines) < 3 or not lines[1].startswith("#"):
        raise InputError(
            f"{document.name} is not a CLS file. That has three lines: counts, '#' with the classes, and labels."
        )
    classes, labels = lines[1].lstrip("#").split(), " ".join(lines[2:]).split()
    seen = list(dict.fromkeys(labels))
    if not set(seen) <= set(classes):
        if len(seen) != len(classes) or (all(map(str.isdigit, seen)) and seen != sorted(seen, key=int)):
            raise InputError(
                f"In {document.name}, it is unclear which of the classes {examples(classes)} the labels "
                f"{examples(seen)} stand for. Write the classes' names in the last line."
            )
        labels = [classes[seen.index(label)] for label in labels]
    sheet = _described({"group": labels}, names, document)
    if (parsed := parse_cells(sheet.table["group"])).dtype.kind in "fiu":  # classes, even if named by numbers
        sheet.table["group"] = parsed.astype("category")
    return sheet


def read_geo_samples(document: Document) -> Sheet | None:
    """What a series matrix or a SOFT dataset says of each sample. None for any other file."""
    if document.opening[0].startswith(("!Series_", "!Sample_")):
        return _series_samples(document)
    if not re.match(r"\^(DATABASE|DATASET|SERIES|SAMPLE|PLATFORM) =", document.opening[0]):
        return None
    text = b"\n".join(line for line in document.lines if line.startswith((b"!", b"^"))).decode()
    traits: dict[str, dict[str, str]] = {}
    for block in text.split("^SUBSET")[1:]:
        facts = dict(re.findall(r"^!subset_(\w+) = (.*?)\s*$", block, re.M))
        members = dict.fromkeys(re.findall(r"\w+", facts.get("sample_id", "")), facts.get("description", ""))
        traits.setdefault(re.sub(r"\W", "_", facts.get("type", "subset")), {}).update(members)
    if not traits:
        raise InputError(
            f"{document.name} is a GEO SOFT file with no table of all samples. Download the series matrix instead, "
            "GSE..._series_matrix.txt.gz."
        )
    return Sheet(as_table(pd.DataFrame(traits)), from_text=True)


def _series_tags(document: Document) -> list[list[str]]:
    lines = [line for line in document.lines if line.startswith((b"!Sample_", b'"!Sample_'))]
    separator = find_separator(lines) or b"\t"
    return [split_cells(line, separator) for line in lines]


def _series_samples(document: Document) -> Sheet:
    """Each sample's title, source and characteristics, by GEO accession."""
    rows = _series_tags(document)
    by_tag = {row[0]: row[1:] for row in rows}
    if "!Sample_geo_accession" not in by_tag:
        raise InputError(f"{document.name} describes no sample. Download GEO's series matrix again.")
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
    return _described(columns, names, document)


def _read_geo_table(document: Document, sheet: Sheet, log: Log) -> Bundle:
    lines = [line for line in document.lines if line.strip() and not line.startswith((b"!", b'"!', b"^", b"#"))]
    if len(lines) < 2:
        raise InputError(
            f"{document.name} describes its samples but holds no expression values, as is usual for RNA-seq. Download "
            "the count table from the series' supplementary files, and give this file as the sample table."
        )
    marks = Counter(match[1] for line in document.lines if (match := re.match(rb'"?!\w+_table_(begin|end)', line)))
    if marks[b"begin"] > marks[b"end"]:
        raise InputError(f"{document.name} is cut short: its table has no closing line. Download it again.")
    table = parse_table(document._replace(lines=lines), "numbers", log)
    counts = [cell for tag, *cells in _series_tags(document) if tag == "!Sample_data_row_count" for cell in cells]
    if len(table) < (declared := max(map(int, filter(str.isdigit, counts)), default=0)):
        log.doubts.append(f"{document.name} declares {declared:,} rows, but holds {len(table):,}. It may be cut short.")
    return Bundle(table, sheet)


def read_h5ad(path: FilePath) -> Any:
    with reading_h5ad(path):
        import anndata

        return anndata.read_h5ad(path)


@contextmanager
def reading_h5ad(path: FilePath) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about the layout of older files
            yield
    except ImportError:
        raise InputError(f"Reading {path} needs anndata. Install it: pip install 'anndata>=0.11'") from None
    except (OSError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read {path} as AnnData: {str(error).splitlines()[0]}. Check the file.") from None


def from_anndata(data: Any, layer: str | None) -> Bundle:
    check_sample_count(len(data.obs))
    layers = [name for name in data.layers if name is not None]
    if layer not in layers and (layer is not None or data.X is None):
        raise InputError(f"The AnnData has no layer {layer or 'X'!r}. Its layers are: {examples(layers) or 'none'}.")
    matrix = (data.X if layer is None else data.layers[layer])[:]
    values = matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix)
    genes = as_table(data.var)
    table = pd.concat([genes, pd.DataFrame(values.T, columns=data.obs_names)], axis=1)
    return Bundle(table, Sheet(as_table(data.obs), from_text=False, keyed=True), genes.shape[1])


def _described(columns: dict[str, list[str]], names: pd.Index, document: Document) -> Sheet:
    for name, cells in columns.items():
        if len(cells) != len(names):
            raise InputError(
                f"In {document.name}, {name!r} has {len(cells)} labels for {len(names)} samples. Give one for each."
            )
    return Sheet(as_table(pd.DataFrame(columns, names)), from_text=True)
