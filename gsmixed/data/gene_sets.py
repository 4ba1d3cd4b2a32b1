"""Collections of gene sets, from files, mappings and long tables."""

import csv
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import dropwhile, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from gsmixed.data.tables import FilePath, as_names, extension, open_text, read_table
from gsmixed.errors import InputError, examples
from gsmixed.output import source_paths

_ENRICHR_WEIGHT = re.compile(r",\d+\.\d+$")


class GeneSets(Mapping[str, tuple[str, ...]]):
    """Set names to gene ids.

    `descriptions` holds the text that some sets have, and `negative` each set's genes that have a negative weight.
    `labels` names genes for display, and `preparation` says how the sets were changed, for a report.
    """

    def __init__(
        self,
        genes: Mapping[str, Iterable[str]],
        descriptions: Mapping[str, str] | None = None,
        sources: Iterable[Path] = (),
        *,
        negative: Mapping[str, Iterable[str]] | None = None,
        labels: Mapping[str, str] | None = None,
        preparation: Iterable[str] = (),
    ) -> None:
        self._genes = {name: tuple(members) for name, members in genes.items()}
        self.descriptions = dict(descriptions or {})
        self.sources = list(sources)  # files, which no output may replace
        self.negative = {name: frozenset(members) for name, members in (negative or {}).items() if name in genes}
        self.labels = dict(labels or {})
        self.preparation = list(preparation)

    @cached_property
    def genes(self) -> set[str]:
        """Those in any set."""
        return set().union(*self._genes.values())

    def __getitem__(self, name: str) -> tuple[str, ...]:
        return self._genes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._genes)

    def __len__(self) -> int:
        return len(self._genes)

    def __repr__(self) -> str:
        return f"GeneSets({examples(self, 3)})"


GeneSetSource = Mapping[Any, Collection[Any]] | pd.DataFrame | FilePath


def read_gene_sets(source: GeneSetSource) -> GeneSets:
    """From a GMT or GMX file, a `{name: genes}` mapping, or a table or file with `source` and `target` columns."""
    if isinstance(source, GeneSets):
        sets = source
    elif isinstance(source, pd.DataFrame):
        sets = _from_long_table(source)
    elif isinstance(source, Mapping):
        sets = _from_mapping(source)
    elif not isinstance(source, str | os.PathLike):
        raise InputError(f"Gene sets cannot be a {type(source).__name__}. Give a path, {{name: genes}} or a table.")
    else:
        sets = _from_file(source)
        sets.sources = source_paths(source)
    if not sets:
        raise InputError("There are no gene sets. A GMT file has one line a set: name, description, then genes.")
    return sets


def _from_mapping(mapping: Mapping[Any, Collection[Any]]) -> GeneSets:
    for name, genes in mapping.items():
        if isinstance(genes, str) or not isinstance(genes, Iterable):
            raise InputError(f"Gene set {name!r} is a single value. Give a list of gene ids.")
    sets = GeneSets({str(name): genes for name, genes in mapping.items()})
    if len(sets) < len(mapping):
        raise InputError("Two gene sets have the same name, once as a number and once as text. Rename one.")
    if set(map(type, sets.genes)) <= {str}:
        return sets
    return GeneSets({name: as_names(pd.Index(genes)).tolist() for name, genes in sets.items()})


def _from_long_table(table: pd.DataFrame) -> GeneSets:
    table = table.rename(columns=lambda name: str(name).lower())
    if not {"source", "target"} <= set(table.columns):
        raise InputError(
            f"A table of gene sets needs the columns 'source' (the set) and 'target' (the gene), "
            f"but has {examples(table.columns)}. Rename them, or use a GMT file."
        )
    genes: dict[str, list[str]] = {}
    for name, gene in zip(as_names(table["source"]).tolist(), as_names(table["target"]).tolist(), strict=True):
        if name and gene:
            genes.setdefault(name, []).append(gene)
    return GeneSets(genes)


def _from_file(path: FilePath) -> GeneSets:
    if extension(path) not in (".gmt", ".gmx"):
        with open_text(path) as file:
            head = file.read(4096).lower()
        has_header = all(re.search(rf'(^|[\t,;"]){name}([\t,;"]|$)', head, re.M) for name in ("source", "target"))
        if has_header or extension(path) in (".csv", ".tsv", ".xlsx", ".xls"):
            return _from_long_table(read_table(path))
    return _from_gmt(path)


def _from_gmt(path: FilePath) -> GeneSets:
    with open_text(path) as file:
        lines = file.readlines()
        # One line at a time, so that a stray quote cannot swallow the sets below it.
        rows = [next(csv.reader([line], delimiter="\t")) if line[0] == '"' else line.split("\t") for line in lines]
    if extension(path) == ".gmx":  # one column a set
        rows = list(map(list, zip_longest(*dropwhile(lambda row: not "".join(row).strip(), rows), fillvalue="")))
    genes: dict[str, list[str]] = {}
    descriptions = {}
    for row in rows:
        if len(row) < 2 or row[0].startswith("#"):
            continue
        name, description, *members = (_unquoted(cell.strip()) if '"' in cell else cell.strip() for cell in row)
        members = [_ENRICHR_WEIGHT.sub("", gene) if "," in gene else gene for gene in members if gene]
        if not name and not members:
            continue
        if not name or set(genes.get(name, members)) != set(members):
            raise InputError(f"In {path}, the set name {name!r} is empty or repeated. Give each set its own name.")
        genes[name] = members
        descriptions[name] = "" if description.lower() in ("na", "-666") else description
    if not any(genes.values()):
        raise InputError(f"{path} holds no gene sets. A GMT line is a name, a description and genes, between tabs.")
    return GeneSets(genes, descriptions)


def _unquoted(cell: str) -> str:
    """Spreadsheets quote cells that hold a comma or a quote."""
    return cell[1:-1].replace('""', '"') if cell[0] == cell[-1] == '"' else cell
