"""Reads gene sets from files, mappings and tables, whose kind their content tells."""

import json
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import Any

import pandas as pd

from gsmixed.data.cells import as_names
from gsmixed.data.collection import GeneSets, signed_sets
from gsmixed.data.documents import Document, is_path, read_document
from gsmixed.data.gmt import read_gmt
from gsmixed.data.links import has_header, names_genes, sets_from_links
from gsmixed.data.log import Log
from gsmixed.data.rows import split_cells
from gsmixed.data.tables import as_table, parse_table
from gsmixed.errors import InputError
from gsmixed.output import FilePath, source_paths

__all__ = ["GeneSetSource", "GeneSets", "read_gene_sets"]

GeneSetSource = Mapping[Any, Collection[Any]] | pd.DataFrame | FilePath


def read_gene_sets(source: GeneSetSource) -> GeneSets:
    """From a GMT, GMX or JSON file, a `{name: genes}` mapping, or a table with a column of sets and one of genes.

    A `weight` column, or a `{name: {gene: weight}}` mapping, gives each gene a sign.
    """
    log = Log()
    if isinstance(source, GeneSets):
        sets, log = source, source.log
    elif isinstance(source, pd.DataFrame):
        sets = sets_from_links(as_table(source), log, from_file=False)
    elif isinstance(source, Mapping):
        sets = _from_mapping(source, log)
    elif not is_path(source):
        raise InputError(f"Gene sets cannot be a {type(source).__name__}. Give a path, {{name: genes}} or a table.")
    else:
        sets = _from_document(read_document(source), log)
        sets.sources = source_paths(source)
    if not sets:
        raise InputError("There are no gene sets. A GMT file has one line a set: name, description, then genes.")
    sets.log = log
    return sets


def _from_document(document: Document, log: Log) -> GeneSets:
    if document.suffix == ".json" or document.opening[0][:2].strip() in ("{", '{"'):
        try:
            parsed = json.loads(b"\n".join(document.lines))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{document.name} is not valid JSON: {error}. It may be cut short.") from None
        if not isinstance(parsed, dict):
            raise InputError(f"{document.name} holds no gene sets. Its JSON must map each set's name to its genes.")
        return _from_mapping(parsed, log)
    if document.suffix in (".gmt", ".gmx") or _has_a_line_a_set(document):
        return read_gmt(document, log)
    return sets_from_links(parse_table(document, "list", log), log, from_file=True)


def _has_a_line_a_set(document: Document) -> bool:
    """A table has a header, or two columns, or lines of one length that repeat a name."""
    rows = [split_cells(line.rstrip(), b"\t") for line in document.lines[:200] if b"\t" in line.strip()]
    if not rows or max(map(len, rows)) < 3 or has_header(rows[0]) or names_genes(rows[0]):
        return False
    return len({len(row) for row in rows}) > 2 or len({row[0] for row in rows}) == len(rows)


def _from_mapping(mapping: Mapping[Any, Any], log: Log) -> GeneSets:
    members = {str(name): _members(name, entry) for name, entry in mapping.items()}
    if len(members) < len(mapping):
        raise InputError("Two gene sets have the same name, once as a number and once as text. Rename one.")
    try:
        are_text = set(map(type, set().union(*members.values()))) <= {str}
    except TypeError:
        raise InputError("A gene set holds lists. Give each set as one list of gene ids.") from None
    names = members if are_text else {name: as_names(pd.Index(list(genes))).tolist() for name, genes in members.items()}
    if not any(isinstance(genes, Mapping) for genes in members.values()):
        return GeneSets(names)
    weights = {
        name: genes.values() if isinstance(genes, Mapping) else [1] * len(genes) for name, genes in members.items()
    }
    return signed_sets({name: zip(names[name], weights[name], strict=True) for name in members}, log)


def _members(name: object, entry: object) -> Collection[Any]:
    if isinstance(entry, Mapping) and "geneSymbols" in entry:  # MSigDB's JSON
        entry = entry["geneSymbols"]
    if isinstance(entry, str) or not isinstance(entry, Iterable):
        raise InputError(f"Gene set {name!r} is a single value. Give a list of gene ids.")
    if not isinstance(entry, Mapping):
        return tuple(entry)
    if not all(isinstance(weight, Real) and weight == weight for weight in entry.values()):
        raise InputError(f"Gene set {name!r} is a mapping, but not from genes to weights. Give a list of gene ids.")
    return entry
