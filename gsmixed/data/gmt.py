"""GSEA's files: GMT has one line a set, GMX one column a set, and GRP and MSigDB's TSV one set a file."""

import re
from collections.abc import Callable, Collection, Set
from itertools import chain, islice, zip_longest
from pathlib import Path

from gsmixed.data.cells import split_ids
from gsmixed.data.collection import GeneSets, signed_sets
from gsmixed.data.documents import Document
from gsmixed.data.gene_columns import are_symbols
from gsmixed.data.link_columns import has_header, names_genes
from gsmixed.data.log import Log
from gsmixed.data.rows import split_cells
from gsmixed.data.signs import SIGN_WORD
from gsmixed.errors import InputError

_ENRICHR_WEIGHT = re.compile(r"(.+),([-+]?\d+\.\d+(?:[eE][-+]?\d+)?|-\d+)")
_NO_DESCRIPTION = ("", "na", "n/a", "null", "none", "-666")
_INSPECTED_SETS = 300
_FEW_WORDS = 20  # among more, the spelling tells genes from descriptions
_MATRIX_CELL = re.compile(r"-?\d*[.,]\d+(?:e[-+]?\d+)?|-\d+|0|1|true|false|na", re.I)
_NO_GENE = re.compile(r".*(?:\w \w|://).*|(?:[^,;]+[,;]){3}.+|0|-?\d+\.\d+")  # prose, a link, a list or an amount
_DOUBTFUL_DESCRIPTIONS = (
    "The word after each set's name was read as its description. If it is a gene, put an empty cell before it."
)
_MSIGDB_GENES = (b"GENE_SYMBOLS\t", b"MAPPED_SYMBOLS\t")


def has_a_line_a_set(document: Document) -> bool:
    """A table has a header, two columns, numbers, or lines of one length that repeat a name or hold more than ids."""
    rows = [split_cells(line.rstrip(), b"\t") for line in document.lines[:200] if b"\t" in line.strip()]
    if not rows or max(map(len, rows)) < 3 or has_header(rows[0]) or names_genes(rows[0]) or _heads_columns(rows):
        return False
    filled = [cell for row in rows[1:] for cell in row[2:50] if cell]
    if 2 * sum(map(bool, map(_MATRIX_CELL.fullmatch, filled))) > len(filled):
        return False
    if len({len(row) for row in rows}) > 2:
        return True
    cells = [cell for row in rows if row[1].lower() not in _NO_DESCRIPTION for cell in row[2:50]]
    others = sum(bool(_NO_GENE.fullmatch(cell) or SIGN_WORD.fullmatch(cell)) for cell in cells)
    return len({row[0] for row in rows}) == len(rows) and 4 * others <= len(cells)


def read_grp(document: Document) -> GeneSets:
    """One gene a line. MSigDB starts with the set's name and a remark; otherwise the file's name is the set's."""
    lines = [text for line in document.text_lines if (text := line.strip())]
    name, is_remark = Path(document.name.removesuffix(".gz")).stem, [line[0] in "#>" for line in lines]
    start = int(is_remark[:2] == [False, True] or lines[:1] == [name])
    genes = [line for line in lines[start:] if line[0] not in "#>"]
    if not genes or any("\t" in gene for gene in genes):
        raise InputError(
            f"{document.name} is no list of genes. A GRP file has one gene a line; for several sets, use GMT."
        )
    return GeneSets({lines[0] if start else name: genes})


def is_msigdb_record(document: Document) -> bool:
    is_named = document.opening[0].startswith("STANDARD_NAME\t")
    return is_named and any(line.startswith(_MSIGDB_GENES) for line in document.lines)


def read_msigdb_record(document: Document, log: Log) -> GeneSets:
    """One line a field. Several may be joined end to end."""
    rows: list[list[str]] = []
    for line in document.lines:
        field, text, *_ = *split_cells(line, b"\t"), ""
        if field == "STANDARD_NAME":
            rows.append([text, ""])
        elif rows and field == "DESCRIPTION_BRIEF":
            rows[-1][1] = text
        elif rows and line.startswith(_MSIGDB_GENES):
            rows[-1] += split_ids(text)
    return _from_rows(rows, document, log)


def read_gmt(document: Document, log: Log) -> GeneSets:
    rows = [split_cells(line, b"\t") for line in document.lines if line.strip()]
    if document.suffix == ".gmx":
        rows = list(map(list, zip_longest(*rows, fillvalue="")))
    rows = [row for row in rows if len(row) > 1 and any(row[1:] or row) and not row[0].startswith("#")]
    inspected = rows[:_INSPECTED_SETS]
    if not _may_lack_descriptions(inspected):
        return _from_rows(rows, document, log)
    if _lacks_descriptions(inspected):
        log.notes.append(f"{document.name} has no descriptions: what follows each set's name was read as a gene.")
        return _from_rows([[name, "", *genes] for name, *genes in rows], document, log)
    sets, seconds = _from_rows(rows, document, log), list(dict.fromkeys(row[1] for row in inspected))
    if len(seconds) <= _FEW_WORDS and _could_be_genes(seconds, sets.genes):
        log.notes.append(_DOUBTFUL_DESCRIPTIONS)
        sets.may_lack_descriptions = seconds != ["1"]  # a placeholder more often than an Entrez id
    return sets


def settle_descriptions(sets: GeneSets, measured: Callable[[GeneSets], Set[str]]) -> GeneSets:
    """For `may_lack_descriptions`: they are genes if a study has measured them about as often as it has the rest."""
    extended = sets.with_members({name: (sets.descriptions[name], *sets[name]) for name in sets})
    ids = measured(extended)
    found, usual = (sum(map(ids.__contains__, each)) / len(each) for each in (sets.descriptions.values(), sets.genes))
    are_genes = found > usual / 2
    settled = extended if are_genes else sets.with_members(sets)
    settled.log.notes = [note for note in settled.log.notes if note != _DOUBTFUL_DESCRIPTIONS]
    if are_genes:
        settled.descriptions = {}
        settled.log.notes.append("The gene sets have no descriptions: the study has the genes that follow their names.")
    return settled


def _from_rows(rows: list[list[str]], document: Document, log: Log) -> GeneSets:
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


def _heads_columns(rows: list[list[str]]) -> bool:
    """Whether, in a file that is longer than it is wide, the first line is spelled like nothing below it."""
    rows = [row for row in rows if not row[0].startswith("#")]
    if len(rows) <= max(map(len, rows), default=0):
        return False
    return _spellings(rows[0][1:]).isdisjoint(_spellings({cell for row in rows[1:] for cell in row[1:]}))


def _may_lack_descriptions(rows: list[list[str]]) -> bool:
    """Whether the second cells are single words, which neither repeat their line nor count something."""
    if not rows or any(row[1].lower() in _NO_DESCRIPTION or " " in row[1] or row[1] == row[0] for row in rows):
        return False
    if all(row[1] in row[0] and not row[1].isdigit() for row in rows):  # a regulator describes its targets
        return False
    sizes = [str(sum(map(bool, row[2:]))) for row in rows]  # they and row numbers resemble Entrez ids
    numbers = ([str(start + row) for row in range(len(rows))] for start in (0, 1))
    return [row[1] for row in rows] not in (sizes, *numbers) and not all(row[1] in row[2:] for row in rows)


def _lacks_descriptions(rows: list[list[str]]) -> bool:
    """Whether the second cells are plainly genes: members of other sets, or spelled as the members are."""
    seconds = [row[1] for row in rows]
    members = set(filter(None, chain.from_iterable(row[2:] for row in rows)))
    if all(map(_ENRICHR_WEIGHT.fullmatch, seconds)) and all(map(_ENRICHR_WEIGHT.fullmatch, members)):
        return True
    if len(set(seconds)) == 1 and len(rows) > 1:
        return False
    if 3 * sum(cell in members for cell in seconds) > len(rows):
        return True
    spellings = _spellings(members)
    return sum(_spelling(cell) in spellings for cell in seconds) >= 0.8 * len(rows)


def _could_be_genes(words: list[str], genes: Set[str]) -> bool:
    if all(map(str.isdigit, words)):
        return any(map(str.isdigit, genes))
    return (are_symbols(words) and not "".join(words).islower()) or _spellings(words) <= _spellings(genes)


def _spellings(texts: Collection[str]) -> set[str]:
    return set(map(_spelling, islice(sorted(texts), 0, None, len(texts) // 2_000 + 1)))


def _spelling(text: str) -> str:
    return re.sub("[0-9]", "0", re.sub("[a-z]", "a", re.sub("[A-Z]", "A", text)))
