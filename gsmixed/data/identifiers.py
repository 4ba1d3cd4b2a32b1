"""Bridges two kinds of gene id: probes to genes, versioned to plain, one letter case to another."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import TYPE_CHECKING

import pandas as pd

from gsmixed.data.gene_sets import GeneSets, GeneSetSource, read_gene_sets
from gsmixed.data.sources import ExpressionSource, read_expression
from gsmixed.data.tables import FilePath, as_names, read_table
from gsmixed.errors import InputError, examples
from gsmixed.output import source_paths

if TYPE_CHECKING:
    from gsmixed.study import Study

IdMap = Mapping[str, str] | pd.Series | pd.DataFrame | FilePath

# Accessions only: in a symbol such as AC004556.1, the number after the dot tells genes apart.
_VERSION = re.compile(r"^((?:ENS[A-Z]*|[NX][MRP]_|AT[1-5CM]G)\d+)\.\d+$", re.I)


def collapse_probes(expression: ExpressionSource, probe_genes: IdMap | None = None) -> pd.DataFrame:
    """One row a gene: the median of its probes.

    `probe_genes` maps probe ids to genes, or is a table with those two columns first. Probes with
    no gene are left out, and a probe listed for several genes counts in each. Without it, rows
    that have the same name are merged.
    """
    values = read_expression(expression)
    if probe_genes is not None:
        pairs = _pairs(probe_genes).set_axis(["probe", "gene"], axis=1)
        mapped = pairs.merge(values.set_axis(range(values.shape[1]), axis=1), left_on="probe", right_index=True)
        if mapped.empty:
            raise InputError(
                f"No probe of the map is in the expression table. The map has {examples(pairs['probe'])}; "
                f"the table has {examples(values.index)}. Put probes in the map's first column, genes in its second."
            )
        values = mapped.drop(columns="probe").set_index("gene").set_axis(values.columns, axis=1)
    return values[values.index != ""].groupby(level=0, sort=False).median()


def match_ids(
    gene_sets: GeneSetSource,
    study: "Study",
    *,
    strip_versions: bool = False,
    fold_case: bool = False,
    id_map: IdMap | None = None,
) -> GeneSets:
    """The sets, with their genes spelled as in the study. An id that matches several rows takes them all.

    `strip_versions` ignores the `.17` of `ENSG00000141510.17`, and `fold_case` letter case, on both
    sides. `id_map` pairs the two kinds of id, in either order.
    """
    sets = read_gene_sets(gene_sets)
    spellings: dict[str, list[str]] = {}
    for gene in study.expression.index.tolist():
        spellings.setdefault(_key(gene, strip_versions, fold_case), []).append(gene)
    if id_map is not None:
        sides = [[_key(gene, strip_versions, fold_case) for gene in ids] for _, ids in _pairs(id_map).items()]
        measured, other = sorted(sides, key=lambda ids: -len(spellings.keys() & ids))
        if spellings.keys().isdisjoint(measured):
            raise InputError(
                f"The id map has {examples(sides[0], 3)} and {examples(sides[1], 3)}, but the study has "
                f"{examples(spellings, 3)}. One of the map's first two columns must hold the study's ids."
            )
        direct, spellings = spellings, {}
        for own, alias in zip(measured, other, strict=True):
            spellings.setdefault(alias, []).extend(direct.get(own, ()))
    found = {gene: spellings.get(_key(gene, strip_versions, fold_case)) or [gene] for gene in sets.genes}
    respelled = {name: chain.from_iterable(map(found.__getitem__, genes)) for name, genes in sets.items()}
    return GeneSets(respelled, sets.descriptions, [*sets.sources, *source_paths(id_map)])


def matching_hint(listed: Iterable[str], measured: Iterable[str]) -> str | None:
    """The cure, if another spelling would match many more genes."""
    listed, measured = set(listed), set(measured)

    def overlap(strip_versions: bool, fold_case: bool) -> int:
        left, right = ({_key(gene, strip_versions, fold_case) for gene in ids} for ids in (listed, measured))
        return len(left & right)

    for options, difference, cure in (
        ((True, False), "version numbers", "strip_versions=True) or --strip-versions"),
        ((False, True), "letter case", "fold_case=True) or --fold-case, if the species is right"),
        ((True, True), "versions and letter case", "strip_versions=True, fold_case=True) or both flags"),
    ):
        if (count := overlap(*options)) > 1.25 * len(listed & measured):
            return f"{count:,} would match but for {difference}: use gsmixed.match_ids(sets, study, {cure}."
    return None


def _key(gene: str, strip_versions: bool, fold_case: bool) -> str:
    gene = _VERSION.sub(r"\1", gene) if strip_versions and "." in gene else gene
    return gene.casefold() if fold_case else gene


def _pairs(source: IdMap) -> pd.DataFrame:
    if isinstance(source, Mapping | pd.Series):
        table = pd.Series(source).reset_index()
    elif isinstance(source, pd.DataFrame):
        table = source.reset_index() if source.shape[1] == 1 else source
    else:  # the first row may be a pair too; as a header, it matches nothing
        table = read_table(source)
        table = pd.DataFrame([table.columns.tolist(), *table.to_numpy().tolist()])
    pairs = pd.DataFrame({place: as_names(table.iloc[:, place]) for place in (0, 1)})
    return pairs[~pairs.isin(["", "---"]).any(axis=1)].drop_duplicates()  # Affymetrix writes --- for none
