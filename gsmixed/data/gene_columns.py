"""Tells, among the columns that are not samples, which hold the genes' ids and which their symbols."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gsmixed.data.cells import NUMBER, as_names, split_ids
from gsmixed.data.log import Log
from gsmixed.data.tables import column_names, may_number_rows
from gsmixed.errors import InputError, examples

# Names, as `column_names` spells them, only rank the columns that could be ids by what they hold.
SYMBOL_NAME = r"(?:.* )?(?:gene ?)?symbols?|(?:.* )?gene ?names?|(?:pg )?genes|assay|identifier|feature name"
ID_NAME = r".*(?:gene|symbol|entrez|ensembl|uniprot|probe|accession|refseq|feature).*|(?:.* )?ids?(?: ref)?"
_NOT_AN_ID_NAME = re.compile(r".*(?:length|count|type|title|description|start|end|tax|score).*")

_ACCESSION = re.compile(
    r"ENS[A-Z]*\d{6}.*|[NX][MRP]_\d.*|[OPQ]\d[A-Z\d]{3}\d(-\d+)?|[A-NR-Z]\d([A-Z][A-Z\d]{2}\d){1,2}(-\d+)?"
    r"|.*_(at|st|HUMAN|MOUSE)|(OID|ILMN_|FBgn|WBGene|A_\d+_P|AT[1-5CM]G|chr)\d.*"
)
_SYMBOL = re.compile(r"(?=.*[A-Za-z])[\w.@/()'-]{1,25}")
_GENE_NAME = re.compile(rf"{SYMBOL_NAME}|(?:.* )?gene(?: ?ids?)?|(?:ensembl|entrez)(?: ?ids?)?")
# RSEM's --append-names. What GENCODE appends, _6 or _PAR_Y, is no symbol.
_WITH_SYMBOL = re.compile(r"^(?P<accession>ENS[A-Z]*\d+(?:\.\d+)?)(?:_\d+)?(?:_PAR_Y)?_(?!\d+$|PAR_Y$)(?P<symbol>.+)")
_INSPECTED = 1_000
ROW_NAMES = "row names"  # how to name a column that has no header


def inspected(cells: "pd.Series | pd.Index") -> list[str]:
    """The first id of some cells from all over a column."""
    spread = as_names(pd.Index(cells)[:: len(cells) // _INSPECTED + 1])
    return [ids[0] for ids in map(split_ids, spread.tolist()) if ids]


def are_symbols(ids: Sequence[str]) -> bool:
    """As opposed to accessions, numbers or prose. Annotations fall back on accessions for many genes."""
    return 2 * sum(bool(_SYMBOL.fullmatch(each)) and not _ACCESSION.fullmatch(each) for each in ids) > len(ids)


def has_fractions(cells: pd.Series) -> bool:
    """Which measurements have, and ids or row numbers do not."""
    return bool(len(cells) and as_names(cells.iloc[:_INSPECTED]).str.fullmatch(r"-?\d+[.,]\d+").mean() > 0.25)


def id_columns(table: pd.DataFrame) -> list[int]:
    """Those that could name genes: single words, or whole numbers under a fitting header. They may repeat."""
    found = []
    for place, name in enumerate(column_names(table)):
        ids = inspected(table.iloc[:, place])
        if 2 * sum(bool(NUMBER.fullmatch(each)) for each in ids) > len(ids):
            is_id = all(map(str.isdigit, ids)) and re.fullmatch(ID_NAME, name) and not _NOT_AN_ID_NAME.fullmatch(name)
        else:
            is_id = 5 * sum(" " in each for each in ids) < len(ids) and any(map(str.isalnum, "".join(ids[:20])))
        found += [place] if is_id else []
    return found


def named_column(table: pd.DataFrame, name: str, argument: str) -> int:
    headers = [header or ROW_NAMES for header in table.columns]
    places = [k for k, each in enumerate(headers) if each == (name or ROW_NAMES)] or [
        k for k, each in enumerate(headers) if each.lower() == str(name).lower()
    ]
    if not places:
        raise InputError(f"{argument} cannot be {name!r}. Choose from {examples(headers, 20)}.")
    return places[0]


def choose_ids(annotation: pd.DataFrame, is_first: bool) -> int | None:
    """The first column that tells the rows apart. `is_first` says that column 0 stands before the samples."""
    usable = [place for place in id_columns(annotation) if _is_varied(annotation.iloc[:, place])]
    if not annotation.shape[1] or not is_first:
        return next(iter(usable), None)
    first, later = annotation.iloc[:, 0], [place for place in usable if place]
    if not may_number_rows(first):
        is_measurement = has_fractions(first)
        return later[0] if later and (is_measurement or not _is_varied(first)) else 0
    numbers = as_names(first).astype(int).to_numpy()
    if (np.diff(numbers) > 0).all() or numbers.max() < 20 * len(numbers):
        others = [place for place, dtype in enumerate(annotation.dtypes) if place and dtype.kind == "O"]
        by_default = np.array_equal(numbers - numbers[0], np.arange(len(numbers))) and numbers[0] < 2
        return next(iter(later or (others if by_default else [])), 0)
    # Scattered numbers beside symbols are Entrez ids, and beside other ids the rows of a sorted table.
    names = column_names(annotation)
    return next((place for place in later if not re.fullmatch(SYMBOL_NAME, names[place])), 0)


def other_ids(annotation: pd.DataFrame, ids: int, log: Log) -> pd.DataFrame:
    """The other ids by which a gene set may know the genes, as text."""
    names, own, columns = column_names(annotation), annotation.iloc[:, ids], {}
    for place in id_columns(annotation):
        header, cells = str(annotation.columns[place]), annotation.iloc[:, place]
        if place != ids and _is_varied(cells):
            columns[header] = as_names(cells)
        elif place != ids and _GENE_NAME.fullmatch(names[place]) and cells.nunique() > 1:  # the genes of transcripts
            columns[header] = as_names(cells)
            if 2 * cells.count() > len(cells):
                log.notes.append(
                    f"Several rows share each {header!r}. For one row a gene, give gene_id={header!r} and "
                    "merge_genes=True (--gene-id, --merge-genes)."
                )
    seen = inspected(own)
    if 2 * sum(bool(_WITH_SYMBOL.match(each)) for each in seen) > len(seen):
        parts = pd.Series(as_names(own)).str.extract(_WITH_SYMBOL)
        columns = {str(name): as_names(cells) for name, cells in parts.items()} | columns
    return pd.DataFrame(columns, range(len(annotation)))


def symbol_column(table: pd.DataFrame, ids: "pd.Series | pd.Index") -> int | None:
    """Of `table`'s columns of ids. Where `ids` read as symbols already, only a column that says so is better."""
    names = column_names(table)
    symbols = [place for place in range(len(names)) if are_symbols(inspected(table.iloc[:, place]))]
    named = [place for place in symbols if re.fullmatch(SYMBOL_NAME, names[place])]
    return next(iter(named or ([] if are_symbols(inspected(ids)) else symbols)), None)


def gene_labels(ids: pd.Index, aliases: pd.DataFrame) -> pd.Series:
    place = symbol_column(aliases, ids)
    if place is None:
        return pd.Series(ids, ids, name="label")
    cells = zip(ids.tolist(), aliases.iloc[:, place].tolist(), strict=True)
    return pd.Series([";".join(split_ids(cell)) or gene for gene, cell in cells], ids, name="label")


def _is_varied(cells: pd.Series) -> bool:
    """Unlike a chromosome, a biotype or a flag."""
    return 2 * cells.nunique() > max(cells.count(), len(cells) / 4, len(cells) > 1 and 2)
