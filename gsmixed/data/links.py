"""Tables with one row a link between a set and a gene: decoupler's, msigdbr's, TERM2GENE, GAF and gene2go."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gsmixed.data.cells import as_names, split_ids, to_numbers
from gsmixed.data.collection import GeneSets, Spelling, signed_sets
from gsmixed.data.gene_columns import ID_NAME, SYMBOL_NAME, id_columns, inspected
from gsmixed.data.log import Log, counted
from gsmixed.data.tables import column_names, find_column, may_number_rows, with_header_as_row
from gsmixed.errors import InputError, examples

# Best first, as `column_names` spells them.
_SET_NAMES = (
    "gs name",
    "source",
    "go|go ?id|go term accession",
    "(?:term|gene ?set|set|pathway|signature|module|regulon|tf|ont)s?(?: ?id)?",
    "(?:term|gene ?set|set|pathway) ?name|gs id|from",
)
_GENE_NAMES = (
    "targets?",
    "gene symbol",
    "genes?",
    SYMBOL_NAME,
    "(?!gene ?set).*(?:gene|entrez|ensembl|uniprot).*|members?|to",
)
_DESCRIPTION_NAMES = ("go term|go term name|(?:term|pathway|set) ?(?:name|description)",)
_WEIGHT_NAMES = ("weights?|mor|sign|direction",)
_SIGNS = {"up": "1", "down": "-1", "+": "1", "-": "-1", "activation": "1", "repression": "-1", "inhibition": "-1"}
_TERM_ID = re.compile(r"[A-Za-z]+:\d+")
_GAF = {1: "db object id", 2: "gene symbol", 3: "qualifier", 4: "go id", 10: "gene synonyms"}


class Links(NamedTuple):
    table: pd.DataFrame
    sets: int  # its columns
    genes: int


def names_genes(cells: list[str]) -> bool:
    """Whether a first row has a cell such as `geneID`, beyond a GMT line's name and description."""
    return find_column(pd.DataFrame(columns=pd.Index(cells[2:])), "genes?|gene ?(?:ids?|symbols?)") is not None


def has_header(cells: Sequence[str]) -> bool:
    """Whether a first row names a column of sets and one of genes."""
    row = pd.DataFrame(columns=pd.Index(cells))
    return find_column(row, *_SET_NAMES) is not None and find_column(row, *_GENE_NAMES) is not None


def sets_from_links(table: pd.DataFrame, log: Log, from_file: bool) -> GeneSets:
    if from_file and not has_header(table.columns.tolist()) and _starts_with_a_link(table):
        table = without_header(table)
    table = without_row_numbers(table)
    sets = find_column(table, *_SET_NAMES)
    genes = None if sets is None else _named_genes(table, sets)
    if sets is not None and genes is not None:
        return collect(Links(table, sets, genes), log)
    places = [place for place in range(table.shape[1]) if not _holds_weights(table, place)]
    if len(places) != 2:
        raise InputError(
            f"In the table of gene sets, it is unclear which of {examples(table.columns, 10)} holds the sets and which "
            "the genes. Name those columns 'source' and 'target', or use a GMT file."
        )
    if sets is None or sets not in places:
        sets = _likelier_sets(table, *places)
    genes = sum(places) - sets
    if table.iloc[:, sets].is_unique and all(len(ids) < 2 for ids in _split(table.iloc[:, genes])):
        raise InputError(
            "The table gives no set two genes. Give one row a set and gene; for one column a set, use GMX."
        )
    log.notes.append(
        f"In the table of gene sets, {table.columns[sets]!r} was read as the set, "
        f"and {table.columns[genes]!r} as the gene."
    )
    return collect(Links(table, sets, genes), log)


def without_header(table: pd.DataFrame) -> pd.DataFrame:
    """With its first row restored. A GAF's columns are known by their places."""
    table = with_header_as_row(table)
    if table.shape[1] >= 6 and all(map(_TERM_ID.fullmatch, inspected(table.iloc[:, 4]) or [""])):
        places = [place for place in _GAF if place < table.shape[1]]
        return table.iloc[:, places].set_axis([_GAF[place] for place in places], axis=1)
    return table


def without_row_numbers(table: pd.DataFrame) -> pd.DataFrame:
    while table.shape[1] > 2 and may_number_rows(table.iloc[:, 0]):
        table = table.iloc[:, 1:]
    return table


def gene_column(table: pd.DataFrame, sets: int) -> int:
    """By its header or else, of those that could be ids, the one with the most different ones."""
    if (named := _named_genes(table, sets)) is not None:
        return named
    others = [place for place in range(table.shape[1]) if place != sets]
    return max(others, key=lambda place: table.iloc[:, place].nunique())


def collect(links: Links, log: Log) -> GeneSets:
    """Rows with the qualifier NOT are left out. A cell may list several genes, or several ids of terms."""
    table = links.table[~_is_negated(links, log)]
    names, genes = (_split(table.iloc[:, place], place == links.sets) for place in (links.sets, links.genes))
    weighted = next((k for k in range(table.shape[1]) if k not in links[1:] and _holds_weights(table, k)), None)
    if weighted is None:
        members: dict[str, dict[str, None]] = {}
        for name, gene, _ in _pairs(names, genes):
            members.setdefault(name, {})[gene] = None
        sets = GeneSets(members)
    else:
        weights = _weights(table.iloc[:, weighted])
        pairs: dict[str, list[tuple[str, float]]] = {}
        for name, gene, row in _pairs(names, genes):
            pairs.setdefault(name, []).append((gene, weights[row]))
        sets = signed_sets(pairs, log)
    if (described := find_column(table, *_DESCRIPTION_NAMES)) not in (None, links.sets):
        texts = zip(names, as_names(table.iloc[:, described]).tolist(), strict=True)
        sets.descriptions = {ids[0]: text for ids, text in texts if len(ids) == 1}
    sets.spellings = _spellings(links._replace(table=table), genes)
    return sets


def _named_genes(table: pd.DataFrame, sets: int) -> int | None:
    others = table.set_axis(["" if place == sets else name for place, name in enumerate(table.columns)], axis=1)
    return find_column(others, *_GENE_NAMES)


def _starts_with_a_link(table: pd.DataFrame) -> bool:
    """A header's words are not among the cells below, and at least one says what its column holds."""
    recurs = any((cells == name).any() for name, cells in table.items())
    words = (*_SET_NAMES, *_GENE_NAMES[:-1], "(?:gene|entrez|ensembl) ?id|members?|name|id|v[12]|")
    return recurs or find_column(table, *words) is None


def _likelier_sets(table: pd.DataFrame, first: int, second: int) -> int:
    """The first, unless the second holds ids of terms or recurs much more, or the first says it holds genes."""
    is_term = [all(map(_TERM_ID.fullmatch, inspected(table.iloc[:, place]))) for place in (first, second)]
    if is_term[0] != is_term[1]:
        return first if is_term[0] else second
    if (named := find_column(table, *_GENE_NAMES)) in (first, second):
        return first + second - named
    cells = table.iloc[:, second]
    is_list = as_names(cells).str.contains("[;,|]").any()
    return second if 2 * cells.nunique() <= table.iloc[:, first].nunique() and not is_list else first


def _holds_weights(table: pd.DataFrame, place: int) -> bool:
    name = column_names(table)[place]
    if name == "column 3" and table.shape[1] == 3:
        return not len(to_numbers(table.iloc[:, place], "the gene sets")[1])
    return any(re.fullmatch(pattern, name) for pattern in _WEIGHT_NAMES)


def _weights(cells: pd.Series) -> list[float]:
    if cells.dtype.kind == "O":
        cells = cells.astype(object).map(lambda cell: _SIGNS.get(str(cell).lower(), cell))
    numbers = to_numbers(cells, "the gene sets")[0]
    if numbers.isna().any():
        raise InputError(
            f"The gene sets' column {cells.name!r} has cells that are no weight: "
            f"{examples(cells[numbers.isna()].unique())}. "
            "Give each gene a number, negative if it goes down, or remove the column."
        )
    return numbers.astype(float).tolist()


def _is_negated(links: Links, log: Log) -> "np.typing.NDArray[np.bool_]":
    negated = np.zeros(len(links.table), bool)
    for place, name in enumerate(column_names(links.table)):
        if place not in links[1:] and (name == "qualifier" or name.startswith("column ")):
            codes, cells = pd.factorize(as_names(links.table.iloc[:, place]))
            negated |= cells.str.contains(r"(?i)(?:^|\|)NOT(?:$|\||[ _]\w+$)")[codes]
    if negated.any():
        log.preparation.append(f"Left out {counted(negated.sum(), 'annotation')} with the qualifier NOT.")
    return negated


def _split(cells: pd.Series, are_sets: bool = False) -> list[list[str]]:
    """Each row's ids. A set's name may hold commas, and NA is a fly's gene."""

    def ids_in(cell: str) -> list[str]:
        ids = split_ids(cell)
        if are_sets:
            return ids if all(map(_TERM_ID.fullmatch, ids)) else [cell]
        return [cell] if cell == "NA" else ids

    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    split = [ids_in(cell) for cell in as_names(distinct).tolist()]
    return [split[code] for code in codes.tolist()]


def _pairs(names: list[list[str]], genes: list[list[str]]) -> Iterator[tuple[str, str, int]]:
    for row, (own_names, own_genes) in enumerate(zip(names, genes, strict=True)):
        for name in own_names:
            for gene in own_genes:
                yield name, gene, row


def _spellings(links: Links, genes: list[list[str]]) -> dict[str, Spelling]:
    table, names = links.table, column_names(links.table)
    spellings: dict[str, Spelling] = {}
    for place in id_columns(table):
        is_about_genes = re.fullmatch(ID_NAME, names[place]) and not names[place].startswith(("gs ", "source", "go "))
        if place not in links[1:] and is_about_genes:
            ids: dict[str, set[str]] = {}
            for own, others in zip(genes, _split(table.iloc[:, place]), strict=True):
                if len(own) == 1:
                    ids.setdefault(own[0], set()).update(others)
            spellings[str(table.columns[place])] = {gene: sorted(others) for gene, others in ids.items()}
    return spellings
