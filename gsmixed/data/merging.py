"""Merges the rows of one gene: probes, transcripts, or repeats of a name."""

from typing import Literal

import numpy as np
import pandas as pd

from gsmixed.data.cells import split_ids
from gsmixed.data.gene_columns import SYMBOL_NAME, id_columns
from gsmixed.data.id_maps import IdMap, read_id_map
from gsmixed.data.log import Log, counted
from gsmixed.data.sources import ExpressionSource, read_expression
from gsmixed.data.tables import find_column
from gsmixed.errors import InputError, examples

Merging = Literal["median", "sum"]

BY_MEDIAN = "by their median."


def collapse_probes(
    expression: ExpressionSource, probe_genes: IdMap | None = None, *, how: Merging = "median"
) -> pd.DataFrame:
    """One row a gene: the median of its probes or, for counts, their `"sum"`.

    `probe_genes` maps probe ids to genes, or is a table with a column of each. Probes with
    no gene are left out, and a probe listed for several genes counts in each. Without it, rows
    that have the same name are merged.
    """
    if how not in ("median", "sum"):
        raise InputError(f"how cannot be {how!r}. Choose 'median' or 'sum'.")
    log = Log()
    merged = merge_rows(read_expression(expression, log), probe_genes, how, log)
    merged.attrs["preparation"] = log.preparation
    return merged


def merge_rows(values: pd.DataFrame, probe_genes: IdMap | None, how: Merging, log: Log) -> pd.DataFrame:
    if probe_genes is None:
        genes = [[gene] if gene else [] for gene in values.index.tolist()]
    else:
        genes = _genes_of(values.index, probe_genes, log)
    counts = np.array(list(map(len, genes)))
    rows = values.iloc[np.repeat(np.arange(len(values)), counts)]
    groups = rows.groupby(pd.Index([gene for own in genes for gene in own], name="gene"), sort=False)
    merged = groups.median() if how == "median" else groups.sum(min_count=1)
    if not counts.all():
        log.preparation.append(f"Left out {counted((counts == 0).sum(), 'row')} with no gene.")
    if counts.max() > 1:
        log.preparation.append(f"{counted((counts > 1).sum(), 'row')} with several genes counted in each.")
    way = "one each." if len(merged) == len(rows) else BY_MEDIAN if how == "median" else "by their sum."
    log.preparation.append(f"{counted((counts > 0).sum(), 'row')} became {counted(len(merged), 'gene')}, {way}")
    return merged


def _genes_of(probes: pd.Index, source: IdMap, log: Log) -> list[list[str]]:
    table = read_id_map(source, log)
    place, count = table.holding(set(probes))
    if not count:
        raise InputError(
            f"No probe of the map is in the expression table. The map has {table}; the table has {examples(probes)}. "
            "Give a map with a column of those probes, and one of genes."
        )
    others = table.cells.iloc[:, np.arange(table.cells.shape[1]) != place]
    chosen = 0
    if others.shape[1] > 1:
        named = find_column(others, "gene ?symbols?|symbols?", SYMBOL_NAME, "gene(?: ?id)?", ".*(?:gene|entrez).*id.*")
        chosen = next(iter(id_columns(others)), 0) if named is None else named
        log.notes.append(f"The probes' genes are from the map's column {others.columns[chosen]!r}.")
    genes: dict[str, dict[str, None]] = {}
    for probe, cell in zip(table.cells.iloc[:, place].tolist(), others.iloc[:, chosen].tolist(), strict=True):
        genes.setdefault(probe, {}).update(dict.fromkeys(split_ids(cell)))
    found = [list(genes.get(probe, ())) for probe in probes.tolist()]
    if not any(found):
        raise InputError(f"The map's column {others.columns[chosen]!r} gives no probe a gene. Keep one of genes only.")
    return found
