"""Hierarchies of terms, such as the Gene Ontology, and the gene sets that annotations give them."""

import io
from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

import pandas as pd

from gsmixed.data.cells import as_names, split_ids
from gsmixed.data.documents import read_document
from gsmixed.data.gene_sets import GeneSets, GeneSetSource, read_gene_sets
from gsmixed.data.identifiers import Measured, fit_to_study
from gsmixed.data.link_columns import gene_column, without_header
from gsmixed.data.links import Links, collect, without_row_numbers
from gsmixed.data.log import Log, counted
from gsmixed.data.tables import as_table, find_column, parse_table
from gsmixed.errors import InputError, examples
from gsmixed.output import FilePath, source_paths


class Ontology:
    """`parents` maps each term to those directly above it. `aliases` maps old ids to current ones."""

    def __init__(
        self,
        parents: Mapping[str, Iterable[str] | str],
        names: Mapping[str, str] | None = None,
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        given = {term: (above,) if isinstance(above, str) else tuple(above) for term, above in parents.items()}
        try:
            self.parents = {term: given.get(term, ()) for term in TopologicalSorter(given).static_order()}
        except CycleError as error:
            cycle = " > ".join(map(str, error.args[1]))
            raise InputError(f"The hierarchy has a cycle: {cycle}. Remove one of those links.") from None
        self.names = dict(names or {})
        self.aliases = dict(aliases or {})

    def gene_sets(self, annotations: pd.DataFrame | FilePath, *, taxon: int | None = None) -> GeneSets:
        """Each term's genes and its descendants', from a GAF file, NCBI's gene2go, or a table of genes and terms.

        Annotations with the qualifier NOT are left out. `taxon`, such as 9606, keeps one species of gene2go.
        """
        log = Log()
        direct = collect(self._links(annotations, taxon, log), log)
        genes: dict[str, set[str]] = {term: set() for term in self.parents}
        unknown = []
        for term, members in direct.items():
            if (current := self.aliases.get(term, term)) in genes:
                genes[current].update(members)
            else:
                unknown.append(term)
        for term in reversed(self.parents):  # children come first
            for parent in self.parents[term]:
                genes[parent] |= genes[term]
        if unknown:
            log.notes.append(
                f"Passed over annotations to {counted(len(unknown), 'term')} outside the ontology: "
                f"{examples(unknown, 3)}."
            )
        log.preparation.append("Each term of the ontology was given the genes of the terms below it.")
        members_of = {term: sorted(genes[term]) for term in sorted(genes) if genes[term]}
        sets = GeneSets(members_of, self.names, source_paths(annotations))
        sets.spellings, sets.log = direct.spellings, log
        return sets

    def prune(self, gene_sets: GeneSetSource, study: Measured, min_size: int = 5, max_size: int = 500) -> GeneSets:
        """The sets within the size limits that have no parent within them, as in Wang et al. (2009)."""
        sets = fit_to_study(read_gene_sets(gene_sets), study)
        measured = study.gene_rows.keys()
        sized = {name for name, genes in sets.items() if min_size <= len(measured & genes) <= max_size}
        if not sized:  # the method explains the mismatch
            return sets
        pruned = sets.with_members(
            {name: sets[name] for name in sets if name in sized and sized.isdisjoint(self.parents.get(name, ()))}
        )
        pruned.preparation.append(f"A term was dropped if a parent also had {min_size} to {max_size} measured genes.")
        return pruned

    def ancestors(self, terms: Iterable[str]) -> set[str]:
        """These terms, and all above them."""
        found = set(terms)
        for term in reversed(self.parents):
            if term in found:
                found.update(self.parents[term])
        return found

    def _links(self, source: pd.DataFrame | FilePath, taxon: int | None, log: Log) -> Links:
        """The ontology's own ids tell which column holds the terms."""
        known = self.parents.keys() | self.aliases.keys()

        def count_terms(cells: "pd.Series | pd.Index") -> int:
            return sum(not known.isdisjoint([cell, *split_ids(cell)]) for cell in as_names(cells.drop_duplicates()))

        if isinstance(source, pd.DataFrame):
            table = as_table(source)
            if taxon is not None and (species := find_column(table, "tax ?id")) is not None:
                table = table[as_names(table.iloc[:, species]) == str(taxon)]
        else:
            starting = () if taxon is None else (b"#", f"{taxon}\t".encode())
            table = parse_table(read_document(source, starting), "list", log)
        if count_terms(table.columns) or table.columns.str.match(r"[A-Za-z]+:\d").any():
            table = without_header(table.iloc[:, 1:] if isinstance(source, pd.DataFrame) else table)
        table = without_row_numbers(table)
        counts = [count_terms(cells) for _, cells in table.items()]
        if len(counts) < 2 or not max(counts):
            raise InputError(
                f"The annotations name no term of the ontology. It has {examples(self.parents, 3)}; the annotations "
                f"start with {examples(table.head(1).to_numpy().ravel()) or 'nothing'}. "
                "Give a column of genes and one of terms."
            )
        terms = counts.index(max(counts))
        return Links(table, terms, gene_column(table, terms))

    def __repr__(self) -> str:
        return f"Ontology({len(self.parents):,} terms)"


def read_ontology(
    path: FilePath, *, namespace: str | None = None, relations: Collection[str] = ("is_a", "part_of")
) -> Ontology:
    """From an OBO file. `namespace` keeps one branch, such as "biological_process".

    A term's parents are those that it is linked to by one of `relations`.
    """
    import obonet

    text = "\n".join(read_document(path).text_lines)
    try:
        header = "ontology: given\n" + "\n" * text.startswith("[")
        graph = obonet.read_obo(io.StringIO(header + text), ignore_obsolete=False)
    except (ValueError, KeyError) as error:
        raise InputError(f"{path} is not a valid OBO file: {str(error).strip()[:200]!r}. Download it again.") from None
    default = graph.graph.get("default-namespace")
    default = default[0] if isinstance(default, list) else default
    every = {term: {"namespace": default} | facts for term, facts in graph.nodes(data=True) if facts}
    live = {term: facts for term, facts in every.items() if facts.get("is_obsolete") != "true"}
    terms = {term: facts for term, facts in live.items() if namespace in (None, facts["namespace"])}
    terms |= {term: {} for term, facts in graph.nodes(data=True) if not facts and namespace is None}  # only named
    if not terms:
        found = {facts["namespace"] for facts in live.values()} - {None}
        cure = f"Choose a namespace from {examples(sorted(found))}." if found else "Give an OBO file."
        raise InputError(f"{path} has no term{f' in {namespace!r}' if namespace else ''}. {cure}")
    parents = {
        term: [parent for _, parent, kind in graph.out_edges(term, keys=True) if kind in relations and parent in terms]
        for term in terms
    }
    names = {term: facts.get("name", "") for term, facts in terms.items()}
    return Ontology(parents, names, {old: new for old, new in _successors(every).items() if new in terms})


def _successors(terms: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """The current id for each merged or replaced one, whose replacement may have been replaced in turn."""
    steps = {alias: term for term, facts in terms.items() for alias in facts.get("alt_id", ())}
    steps |= {term: facts["replaced_by"][0] for term, facts in terms.items() if "replaced_by" in facts}
    successors = {}
    for old in steps:
        seen = [old]
        while seen[-1] in steps and steps[seen[-1]] not in seen:
            seen.append(steps[seen[-1]])
        successors[old] = seen[-1]
    return successors
