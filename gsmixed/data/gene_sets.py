"""Reads gene sets from files, mappings and tables, whose kind their content tells."""

import json
from collections.abc import Collection, Iterable, Mapping
from itertools import repeat
from numbers import Real
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype, is_list_like

from gsmixed.data.cells import as_names
from gsmixed.data.collection import GeneSets, signed_sets
from gsmixed.data.documents import Document, is_path, read_document
from gsmixed.data.gmt import has_a_line_a_set, is_msigdb_record, read_gmt, read_grp, read_msigdb_record
from gsmixed.data.links import sets_from_links
from gsmixed.data.log import Log
from gsmixed.data.signs import SIGN_WORD, as_weights
from gsmixed.data.tables import as_table, parse_table
from gsmixed.errors import InputError
from gsmixed.output import FilePath, source_paths

__all__ = ["GeneSetSource", "GeneSets", "read_gene_sets"]

GeneSetSource = Mapping[Any, Collection[Any]] | pd.DataFrame | FilePath


def read_gene_sets(source: GeneSetSource) -> GeneSets:
    """From a GMT, GMX, GRP or JSON file, a `{name: genes}` mapping, or a table with a column of sets and one of genes.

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
    if document.suffix == ".grp":
        return read_grp(document)
    if is_msigdb_record(document):
        return read_msigdb_record(document, log)
    if document.suffix in (".gmt", ".gmx") or has_a_line_a_set(document):
        return read_gmt(document, log)
    return sets_from_links(parse_table(document, "list", log), log, from_file=True)


def _from_mapping(mapping: Mapping[Any, Any], log: Log) -> GeneSets:
    entries = {str(name): entry for name, entry in mapping.items()}
    if len(entries) < len(mapping):
        raise InputError("Two gene sets have the same name, once as a number and once as text. Rename one.")
    if all(map(_is_list_of_text, entries.values())):
        return GeneSets(entries)
    members = {name: _members(name, entry) for name, entry in entries.items()}
    if all(weights is None for _, weights in members.values()):
        return GeneSets({name: genes for name, (genes, _) in members.items()})
    pairs = {name: zip(genes, weights or repeat(1), strict=False) for name, (genes, weights) in members.items()}
    return signed_sets(pairs, log)


def _is_list_of_text(entry: Any) -> bool:
    if type(entry) not in (list, tuple, set, frozenset):
        return False
    try:
        "".join(entry)  # by far the quickest check of every item's type
    except TypeError:
        return False
    return True


def _members(name: str, entry: object) -> tuple[list[str], list[float] | None]:
    """A set's genes, and their weights if it has any."""
    if isinstance(entry, Mapping) and "geneSymbols" in entry:  # MSigDB's JSON
        entry = entry["geneSymbols"]
    if isinstance(entry, str) or not isinstance(entry, Iterable):
        raise InputError(f"Gene set {name!r} is a single value. Give a list of gene ids.")
    if isinstance(entry, pd.DataFrame):
        raise InputError(f"Gene set {name!r} is a table. Give its column of gene ids, or one table of all the sets.")
    if isinstance(entry, pd.Series) and _holds_weights(entry):
        entry = zip(entry.index, as_weights(entry.astype(float) if entry.dtype == bool else entry), strict=True)
    items: list[Any] = list(entry.items() if isinstance(entry, Mapping) else entry)
    if set(map(type, items)) <= {str}:
        return items, None
    if not any(map(is_list_like, items)):
        return as_names(pd.Index(items)).tolist(), None
    if all(isinstance(item, tuple) and len(item) == 2 and _is_weight(item[1]) for item in items):
        genes, weights = zip(*items, strict=True)
        return _members(name, genes)[0], list(weights)
    raise InputError(
        f"Gene set {name!r} holds lists, or genes with something other than a weight. "
        "Give it as one list of gene ids, or as {gene: weight}."
    )


def _is_weight(weight: object) -> bool:
    return isinstance(weight, Real) and weight == weight


def _holds_weights(entry: pd.Series) -> bool:
    """Entrez ids are whole and positive too, but far larger than ranks or marks."""
    cells = entry.dropna()
    if cells.empty or infer_dtype(cells) not in ("integer", "floating", "mixed-integer-float", "boolean"):
        return not cells.empty and all(SIGN_WORD.fullmatch(str(cell)) for cell in cells)
    numbers, has_text_index = cells.to_numpy(float), entry.index.dtype.kind == "O"
    largest_weight = len(numbers) if has_text_index else int(len(numbers) > 1)
    return bool((numbers <= 0).any() or (numbers % 1).any() or numbers.max() <= largest_weight)
