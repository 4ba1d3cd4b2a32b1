"""GMT files, which have one line a set, and GMX files, which have one column a set."""

import re
from itertools import chain, islice, zip_longest

from gsmixed.data.cells import NUMBER, split_ids
from gsmixed.data.collection import GeneSets, signed_sets
from gsmixed.data.documents import Document
from gsmixed.data.log import Log
from gsmixed.data.rows import split_cells
from gsmixed.errors import InputError

_ENRICHR_WEIGHT = re.compile(r"(.+),([-+]?\d+\.\d+(?:[eE][-+]?\d+)?|-\d+)")
_NO_DESCRIPTION = ("", "na", "n/a", "null", "none", "-666")
_INSPECTED_SETS = 300


def read_gmt(document: Document, log: Log) -> GeneSets:
    rows = [split_cells(line, b"\t") for line in document.lines if line.strip()]
    if document.suffix == ".gmx":
        rows = list(map(list, zip_longest(*rows, fillvalue="")))
    rows = [row for row in rows if len(row) > 1 and any(row[1:] or row) and not row[0].startswith("#")]
    if _lacks_descriptions(rows[:_INSPECTED_SETS]):
        log.notes.append(f"{document.name} has no descriptions: what follows each set's name was read as a gene.")
        rows = [[name, "", *genes] for name, *genes in rows]
    genes: dict[str, list[str]] = {}
    descriptions = {}
    for name, description, *cells in rows:
        members = list(filter(None, cells))
        if not name or (name in genes and set(genes[name]) != set(members)):
            raise InputError(
                f"In {document.name}, the set name {name!r} is empty or repeated. Give each set its own name."
            )
        genes[name] = members
        descriptions[name] = "" if description.lower() in _NO_DESCRIPTION else description
    if not any(genes.values()):
        raise InputError(
            f"{document.name} holds no gene sets. A GMT line is a name, a description and genes, between tabs."
        )
    sets = GeneSets(genes)
    if compound := {cell: _weighted(cell) for cell in sets.genes if "," in cell or "///" in cell}:
        pairs = {name: chain.from_iterable(compound.get(cell, [(cell, 1.0)]) for cell in sets[name]) for name in sets}
        sets = signed_sets(pairs, log)
    sets.descriptions = descriptions
    return sets


def _weighted(cell: str) -> list[tuple[str, float]]:
    """Enrichr writes `GENE,1.0`."""
    match = _ENRICHR_WEIGHT.fullmatch(cell)
    ids, weight = (match[1], float(match[2])) if match else (cell, 1.0)
    return [(gene, weight or 1.0) for gene in split_ids(ids) or [ids]]


def _lacks_descriptions(rows: list[list[str]]) -> bool:
    """Whether the second cells are genes: members of other sets, or spelled as the members are."""
    seconds = [row[1] for row in rows]
    if not rows or any(
        cell.lower() in _NO_DESCRIPTION or " " in cell or cell == row[0]
        for cell, row in zip(seconds, rows, strict=True)
    ):
        return False
    members = set(filter(None, chain.from_iterable(row[2:] for row in rows)))
    if all(map(NUMBER.fullmatch, seconds)):  # sizes and row numbers resemble Entrez ids
        sizes = [str(sum(map(bool, row[2:]))) for row in rows]
        if seconds in (sizes, *([str(start + row) for row in range(len(rows))] for start in (0, 1))):
            return False
    if len(set(seconds)) == 1 and len(rows) > 1:
        return False
    if 3 * sum(cell in members for cell in seconds) > len(rows):
        return True
    spellings = set(map(_spelling, islice(sorted(members), 0, None, len(members) // 2_000 + 1)))
    return sum(_spelling(cell) in spellings for cell in seconds) >= 0.8 * len(rows)


def _spelling(text: str) -> str:
    return re.sub("[0-9]", "0", re.sub("[a-z]", "a", re.sub("[A-Z]", "A", text)))
