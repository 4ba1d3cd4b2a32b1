"""Hierarchies of terms, such as the Gene Ontology, and the gene sets that annotations give them."""

import io
from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

import pandas as pd

from gsmixed.data.gene_sets import GeneSets, GeneSetSource, read_gene_sets
from gsmixed.data.tables import FilePath, as_names, extension, open_text, read_table
from gsmixed.errors import InputError, examples
from gsmixed.output import source_paths
from gsmixed.study import Study

_GAF_COLUMNS = {"gene": 2, "qualifier": 3, "term": 4}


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

    def gene_sets(self, annotations: pd.DataFrame | FilePath) -> GeneSets:
        """Each term's genes and its descendants', from a GAF file or a table of genes and terms.

        Annotations with the qualifier NOT are left out.
        """
        genes: dict[str, set[str]] = {term: set() for term in self.parents}
        for gene, term in self._pairs(annotations):
            if gene and (current := self.aliases.get(term, term)) in genes:
                genes[current].add(gene)
        for term in reversed(self.parents):  # children come first
            for parent in self.parents[term]:
                genes[parent] |= genes[term]
        return GeneSets(
            {term: sorted(genes[term]) for term in sorted(genes) if genes[term]}, self.names, source_paths(annotations)
        )

    def prune(self, gene_sets: GeneSetSource, study: Study, min_size: int = 5, max_size: int = 500) -> GeneSets:
        """The sets within the size limits that have no parent within them, as in Wang et al. (2009)."""
        sets = read_gene_sets(gene_sets)
        measured = study.gene_rows.keys()
        sized = {name for name, genes in sets.items() if min_size <= len(measured & genes) <= max_size}
        kept = {name: sets[name] for name in sets if name in sized and sized.isdisjoint(self.parents.get(name, ()))}
        return GeneSets(
            kept if sized else sets, sets.descriptions, sets.sources
        )  # with none, the method explains the mismatch

    def ancestors(self, terms: Iterable[str]) -> set[str]:
        """These terms, and all above them."""
        found = set(terms)
        for term in reversed(self.parents):
            if term in found:
                found.update(self.parents[term])
        return found

    def _pairs(self, source: pd.DataFrame | FilePath) -> Iterable[tuple[str, str]]:
        table = source if isinstance(source, pd.DataFrame) else _read_annotations(source)
        table = table.set_axis(as_names(table.columns), axis=1)
        known = self.parents.keys() | self.aliases.keys()
        if not known.isdisjoint(table.columns):  # there was no header
            table = pd.concat([table.columns.to_frame().T, table])
        cells = [as_names(table.iloc[:, place]) for place in range(table.shape[1])]
        hits = [column.isin(known).sum() for column in cells]
        if len(cells) < 2 or not max(hits):
            raise InputError(
                f"The annotations name no term of the ontology. It has {examples(self.parents, 3)}; the annotations "
                f"start with {examples(table.head(1).to_numpy().ravel())}. Give a column of genes and one of terms."
            )
        terms = hits.index(max(hits))
        headers = [str(name).lower() for name in table.columns]
        named = [place for place, name in enumerate(headers) if name in ("gene", "symbol", "target") and place != terms]
        pairs = pd.DataFrame({"gene": cells[named[0] if named else int(terms == 0)], "term": cells[terms]})
        if "qualifier" in headers:
            pairs = pairs[~cells[headers.index("qualifier")].str.contains(r"(?i)\bNOT\b")]
        return zip(pairs["gene"].tolist(), pairs["term"].tolist(), strict=True)

    def __repr__(self) -> str:
        return f"Ontology({len(self.parents):,} terms)"


def read_ontology(
    path: FilePath, *, namespace: str | None = None, relations: Collection[str] = ("is_a", "part_of")
) -> Ontology:
    """From an OBO file. `namespace` keeps one branch, such as "biological_process".

    A term's parents are those that it is linked to by one of `relations`.
    """
    import obonet

    with open_text(path) as file:
        text = file.read()
    try:
        graph = obonet.read_obo(
            io.StringIO(f"ontology: given\n{text}" if text[:1] != "[" else f"ontology: given\n\n{text}")
        )
    except (ValueError, KeyError) as error:
        raise InputError(f"{path} is not a valid OBO file: {str(error).strip()[:200]!r}. Download it again.") from None
    terms = {term: facts for term, facts in graph.nodes(data=True) if namespace in (None, facts.get("namespace"))}
    if not terms:
        found = {facts.get("namespace") for _, facts in graph.nodes(data=True)} - {None}
        cure = f"Choose a namespace from {examples(sorted(found))}." if found else "Give an OBO file."
        raise InputError(f"{path} has no term{f' in {namespace!r}' if namespace else ''}. {cure}")
    parents = {
        term: [parent for _, parent, kind in graph.out_edges(term, keys=True) if kind in relations and parent in terms]
        for term in terms
    }
    aliases = {alias: term for term, facts in terms.items() for alias in facts.get("alt_id", ())}
    return Ontology(parents, {term: facts.get("name", "") for term, facts in terms.items()}, aliases)


def _read_annotations(path: FilePath) -> pd.DataFrame:
    with open_text(path) as file:
        if not (file.read(1) == "!" or extension(path) == ".gaf"):
            return read_table(path)
        file.seek(0)
        rows = (line.split("\t", 5) for line in file if line[0] != "!")
        cells = [[row[place] for place in _GAF_COLUMNS.values()] for row in rows if len(row) > 4]
    return pd.DataFrame(cells, columns=list(_GAF_COLUMNS))
