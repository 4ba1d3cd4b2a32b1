"""Tells which column of a table holds the sets, and which the genes."""

import re
from collections.abc import Sequence

import pandas as pd

from gsmixed.data.cells import as_names, split_ids
from gsmixed.data.gene_columns import SYMBOL_NAME, inspected
from gsmixed.data.listed import listed_items
from gsmixed.data.log import Log
from gsmixed.data.signs import SIGN_WORD, holds_signs, holds_weights
from gsmixed.data.tables import column_names, find_column, with_header_as_row
from gsmixed.errors import InputError, examples

# Best first, as `column_names` spells them.
_SET_NAMES = (
    "gs name",
    "go|go ?id|go term accession",
    "(?:term|gene ?set|set|pathway|signature|module|regulon|tf|ont)s?(?: ?id)?",
    "(?:term|gene ?set|set|pathway) ?name|gs id|from",
    "source",  # a database, unless it has a target
)
_GENE_NAMES = (
    "targets?",
    "gene symbol",
    "genes?",
    SYMBOL_NAME,
    "(?!gene ?set).*(?:gene|entrez|ensembl|uniprot|symbol).*|members?|to",
)
_INSPECTED_LINKS = 5_000
_TERM_ID = re.compile(r"[A-Za-z]+:\d+")
KEGG_PATHWAY = re.compile(r"path:([a-z]+)\d+")

# Files with no header: what some columns hold, and then what the columns are.
_GAF = (
    {4: _TERM_ID.pattern, 5: ".*"},
    {1: "db object id", 2: "gene symbol", 3: "qualifier", 4: "go id", 10: "gene synonyms"},
)
_REACTOME = {1: r"R-[A-Z]{3}-\w+", 2: "http.*"}, {0: "gene", 1: "pathway", 3: "pathway name"}
_TRRUST = {2: f"(?i){SIGN_WORD.pattern}", 3: r"\d+"}, {0: "source", 1: "target", 2: "mode"}


def names_genes(cells: list[str]) -> bool:
    """Whether a first row has a cell such as `geneID`, beyond a GMT line's name and description."""
    return find_column(pd.DataFrame(columns=pd.Index(cells[2:])), "genes?|gene ?(?:ids?|symbols?)") is not None


def has_header(cells: Sequence[str]) -> bool:
    """Whether a first row names a column of sets and one of genes."""
    row = pd.DataFrame(columns=pd.Index(cells))
    return find_column(row, *_SET_NAMES) is not None and find_column(row, *_GENE_NAMES) is not None


def starts_with_a_link(table: pd.DataFrame) -> bool:
    """A header's words are not among the cells below, and at least one says what its column holds."""
    recurs = any((cells == name).any() for name, cells in table.items())
    words = (*_SET_NAMES, *_GENE_NAMES[:-1], "(?:gene|entrez|ensembl) ?id|members?|name|id|v[12]|")
    return recurs or find_column(table, *words) is None


def without_header(table: pd.DataFrame) -> pd.DataFrame:
    """With its first row restored. The columns of some databases' files are known by their places."""
    table = with_header_as_row(table)
    for contents, names in (_GAF, _REACTOME, _TRRUST):
        if table.shape[1] > max(contents) and all(_holds(table.iloc[:, k], kind) for k, kind in contents.items()):
            places = [place for place in names if place < table.shape[1]]
            return table.iloc[:, places].set_axis([names[place] for place in places], axis=1)
    return table


def gene_column(table: pd.DataFrame, sets: int) -> int:
    """By its header or else, of those that could be ids, the one with the most different ones."""
    if (named := _named_genes(table, [sets])) is not None:
        return named
    others = [place for place in range(table.shape[1]) if place != sets]
    return max(others, key=lambda place: table.iloc[:, place].nunique())


def link_columns(table: pd.DataFrame, log: Log) -> tuple[int, int]:
    """That of the sets, and that of the genes."""
    named = set_columns(table)
    genes = _named_genes(table, named) if named else None
    if genes is not None and len(named) == 1 and not lists_genes(table.iloc[:, genes]):
        return named[0], genes
    sets, genes = _unnamed_columns(table, named) if genes is None else (_finest(table, named, genes), genes)
    passed = table.columns[[place for place in named if place not in (sets, genes)]]
    log.notes.append(
        f"In the table of gene sets, {table.columns[sets]!r} was read as the set"
        f"{f' (not {examples(passed)})' if len(passed) else ''}, and {table.columns[genes]!r} as the gene."
    )
    return sets, genes


def set_columns(table: pd.DataFrame) -> list[int]:
    """Those whose header could mean the set, best first."""
    names = column_names(table)
    patterns = _SET_NAMES if find_column(table, _GENE_NAMES[0]) is None else ("source", *_SET_NAMES[:-1])
    return [place for pattern in patterns for place, name in enumerate(names) if re.fullmatch(pattern, name)]


def split_column(cells: pd.Series, are_sets: bool = False) -> list[list[str]]:
    """Each row's ids. A set's name may hold commas or brackets, and NA is a fly's gene."""

    def ids_in(cell: str) -> list[str]:
        if (not are_sets or re.match(r"""c?[\[({](?:['"]|\]$)""", cell)) and (items := listed_items(cell)) is not None:
            return items
        ids = split_ids(cell)
        if are_sets:
            return ids if all(map(_TERM_ID.fullmatch, ids)) else [cell]
        return [cell] if cell == "NA" else ids

    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    split = [ids_in(cell) for cell in as_names(distinct).tolist()]
    return [split[code] for code in codes.tolist()]


def lists_genes(cells: pd.Series) -> bool:
    """Whether most cells hold several, as in a table with one row a set."""
    sizes = list(map(len, split_column(cells.iloc[:: len(cells) // 100 + 1])))
    return 2 * sum(size > 1 for size in sizes) > len(sizes)


def _named_genes(table: pd.DataFrame, sets: list[int]) -> int | None:
    """A column of a few labels, such as a biotype or a yes and no, gives way to one with far more values."""
    names, found = ["" if place in sets else name for place, name in enumerate(table.columns)], []
    while (place := find_column(table.iloc[:0].set_axis(names, axis=1), *_GENE_NAMES)) is not None:
        names[place] = ""
        found.append(place)
    counts = [table.iloc[:_INSPECTED_LINKS, place].astype(str).nunique() for place in found]
    return next((place for place, count in zip(found, counts, strict=True) if 3 * count >= max(counts)), None)


def _finest(table: pd.DataFrame, named: list[int], genes: int) -> int:
    """The best named, unless it is a category: one that only groups the sets of another column."""
    is_listed = lists_genes(table.iloc[:, genes])
    names = column_names(table)
    vague = [k for k, name in enumerate(names) if is_listed and name in ("name", "id", "description")]
    best = named[0]
    for place in [*named[1:], *vague]:
        coarse, fine = table.iloc[:, best], table.iloc[:, place]
        makes_sets = is_listed or 2 * fine.nunique() <= fine.count()
        wins_ties = is_listed and names[place] == "term" and names[best] == "gene set"  # gseapy's word for a library
        if makes_sets and fine.nunique() + wins_ties > coarse.nunique() and fine.count() >= coarse.count():
            # Two databases may each have a set of the same name.
            best = place if (coarse.groupby(fine, observed=True).nunique() == 1).mean() >= 0.5 else best
    return best


def _unnamed_columns(table: pd.DataFrame, named: list[int]) -> tuple[int, int]:
    places = [place for place in range(table.shape[1]) if not holds_weights(table, place)]
    if len(places) > 2:
        places = [place for place in places if not holds_signs(table, place)]
    if len(places) != 2:
        raise InputError(
            f"In the table of gene sets, it is unclear which of {examples(table.columns, 10)} holds the sets and which "
            "the genes. Name those columns 'source' and 'target'. "
            "For one row a set, use a .gmt file; for one column a set, .gmx."
        )
    sets = next((place for place in named if place in places), None)
    sets = _likelier_sets(table, *places) if sets is None else sets
    genes = sum(places) - sets
    if table.iloc[:, sets].is_unique and all(len(ids) < 2 for ids in split_column(table.iloc[:, genes])):
        raise InputError(
            "The table gives no set two genes. Give one row a set and gene; for one column a set, use GMX."
        )
    return sets, genes


def _likelier_sets(table: pd.DataFrame, first: int, second: int) -> int:
    """The first, unless the second holds ids of terms or recurs much more, or the first says it holds genes."""
    for kind in (KEGG_PATHWAY, _TERM_ID):  # KEGG's genes look like terms
        is_term = [all(map(kind.fullmatch, inspected(table.iloc[:, place]))) for place in (first, second)]
        if is_term[0] != is_term[1]:
            return first if is_term[0] else second
    if (named := find_column(table, *_GENE_NAMES)) in (first, second):
        return first + second - named
    cells = table.iloc[:, second]
    is_list = as_names(cells).str.contains("[;,|]").any()
    return second if 2 * cells.nunique() <= table.iloc[:, first].nunique() and not is_list else first


def _holds(cells: pd.Series, pattern: str) -> bool:
    return all(re.fullmatch(pattern, cell) for cell in inspected(cells) or [""])
