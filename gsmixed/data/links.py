"""Tables with one row a link between a set and a gene, such as decoupler's, msigdbr's, GAF and gene2go."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from gsmixed.data.cells import as_names
from gsmixed.data.collection import GeneSets, Spelling, signed_sets
from gsmixed.data.gene_columns import ID_NAME, id_columns
from gsmixed.data.link_columns import (
    KEGG_PATHWAY,
    has_header,
    link_columns,
    lists_genes,
    set_columns,
    split_column,
    starts_with_a_link,
    without_header,
)
from gsmixed.data.listed import with_lists_as_text
from gsmixed.data.log import Log, counted
from gsmixed.data.set_matrix import matrix_links
from gsmixed.data.signs import link_weights
from gsmixed.data.tables import column_names, find_column, may_number_rows

_DESCRIPTION_NAMES = ("go term|go term name|(?:term|pathway|set) ?(?:name|description)",)


class Links(NamedTuple):
    table: pd.DataFrame
    sets: int  # its columns
    genes: int


def sets_from_links(table: pd.DataFrame, log: Log, from_file: bool) -> GeneSets:
    table = with_lists_as_text(table)
    if not has_header(table.columns.tolist()):
        if (links := matrix_links(without_row_numbers(table), log)) is not None:
            table = links
        elif from_file and starts_with_a_link(table):
            table = without_header(table)
    table = without_row_numbers(table)
    return collect(_with_namesakes_apart(Links(table, *link_columns(table, log))), log)


def without_row_numbers(table: pd.DataFrame) -> pd.DataFrame:
    while table.shape[1] > 2 and may_number_rows(table.iloc[:, 0]):
        table = table.iloc[:, 1:]
    return table


def collect(links: Links, log: Log) -> GeneSets:
    """Rows with the qualifier NOT are left out. A cell may list several genes, or several ids of terms."""
    links = links._replace(table=with_lists_as_text(links.table))
    table = links.table[~_is_negated(links, log)]
    names, genes = (split_column(table.iloc[:, place], place == links.sets) for place in (links.sets, links.genes))
    if (weights := link_weights(table, links.sets, links.genes, log)) is None:
        members: dict[str, dict[str, None]] = {}
        for name, gene, _ in _pairs(names, genes):
            members.setdefault(name, {})[gene] = None
        sets = GeneSets(members)
    else:
        pairs: dict[str, list[tuple[str, float]]] = {}
        for name, gene, row in _pairs(names, genes):
            pairs.setdefault(name, []).append((gene, float(weights[row])))
        sets = signed_sets(pairs, log)
    if (described := find_column(table, *_DESCRIPTION_NAMES)) not in (None, links.sets):
        texts = zip(names, as_names(table.iloc[:, described]).tolist(), strict=True)
        sets.descriptions = {ids[0]: text for ids, text in texts if len(ids) == 1}
    sets.spellings = _spellings(links._replace(table=table), genes) | _without_organism(sets)
    return sets


def _with_namesakes_apart(links: Links) -> Links:
    """Where each row is a set, those of one name from two databases become `Apoptosis (KEGG)` and so on."""
    table = links.table
    categories = [place for place in set_columns(table) if place not in links[1:]]
    if not categories or not lists_genes(table.iloc[:, links.genes]):
        return links
    names, category = (pd.Series(as_names(table.iloc[:, place])) for place in (links.sets, categories[-1]))
    is_shared = (category.groupby(names).transform("nunique") > 1) & (names != "")
    table = table.copy(deep=False)
    table.isetitem(links.sets, names.mask(is_shared, names + " (" + category + ")").to_numpy())
    return links._replace(table=table)


def _without_organism(sets: GeneSets) -> dict[str, Spelling]:
    """KEGG writes Entrez's 7157 as `hsa:7157`. Other prefixes stay, since `HGNC:7157` is another gene."""
    if not (pathway := KEGG_PATHWAY.fullmatch(next(iter(sets), ""))):
        return {}
    return {f"genes without {pathway[1]}:": {gene: [gene.removeprefix(f"{pathway[1]}:")] for gene in sets.genes}}


def _is_negated(links: Links, log: Log) -> "np.typing.NDArray[np.bool_]":
    negated = np.zeros(len(links.table), bool)
    for place, name in enumerate(column_names(links.table)):
        if place not in links[1:] and (name == "qualifier" or name.startswith("column ")):
            codes, cells = pd.factorize(as_names(links.table.iloc[:, place]))
            negated |= cells.str.contains(r"(?i)(?:^|\|)NOT(?:$|\||[ _]\w+$)")[codes]
    if negated.any():
        log.preparation.append(f"Left out {counted(negated.sum(), 'annotation')} with the qualifier NOT.")
    return negated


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
            for own, others in zip(genes, split_column(table.iloc[:, place]), strict=True):
                if len(own) == 1:
                    ids.setdefault(own[0], set()).update(others)
            spellings[str(table.columns[place])] = {gene: sorted(others) for gene, others in ids.items()}
    return spellings
