"""A collection of gene sets, with what is known about it."""

from collections.abc import Iterable, Iterator, Mapping, ValuesView
from copy import copy, deepcopy
from functools import cached_property
from pathlib import Path

from gsmixed.data.log import Log, counted
from gsmixed.errors import examples

Spelling = Mapping[str, Iterable[str]]  # from a gene to its ids of another kind


class GeneSets(Mapping[str, tuple[str, ...]]):
    """Set names to gene ids.

    `descriptions` holds the text that some sets have, and `negative` each set's genes that have a negative weight.
    `labels` names genes for display, and `preparation` says how the sets were changed, for a report.
    """

    def __init__(
        self,
        genes: Mapping[str, Iterable[str]],
        descriptions: Mapping[str, str] | None = None,
        sources: Iterable[Path] = (),
        *,
        negative: Mapping[str, Iterable[str]] | None = None,
    ) -> None:
        self._genes = {name: tuple(members) for name, members in genes.items()}
        self.descriptions = dict(descriptions or {})
        self.sources = list(sources)  # files, which no output may replace
        self.negative = {name: frozenset(members) for name, members in (negative or {}).items() if name in genes}
        self.labels: dict[str, str] = {}
        self.spellings: dict[str, Spelling] = {}  # the source's other columns of ids, in case the study uses those
        self.hint: str | None = None  # how more of the genes could be matched
        self.log = Log()
        self.may_lack_descriptions = False  # a GMT file's could be each set's first gene, which a study can tell

    @property
    def preparation(self) -> list[str]:
        return self.log.preparation

    @cached_property
    def genes(self) -> set[str]:
        """Those in any set."""
        return set().union(*self._genes.values())

    def with_members(self, members: "Mapping[str, Iterable[str]]") -> "GeneSets":
        """Other sets, or other genes, with the same history. Their signs are those of `members`, if it has any."""
        changed = GeneSets(members, negative=members.negative if isinstance(members, GeneSets) else self.negative)
        kept = {name: copy(getattr(self, name)) for name in ("descriptions", "sources", "labels", "spellings", "hint")}
        vars(changed).update(kept, log=deepcopy(self.log))
        return changed

    def __getitem__(self, name: str) -> tuple[str, ...]:
        return self._genes[name]

    def values(self) -> ValuesView[tuple[str, ...]]:
        return self._genes.values()  # Mapping's own looks up each name

    def __iter__(self) -> Iterator[str]:
        return iter(self._genes)

    def __len__(self) -> int:
        return len(self._genes)

    def __repr__(self) -> str:
        return f"GeneSets({examples(self, 3)})"


def signed_sets(weights: Mapping[str, Iterable[tuple[str, float]]], log: Log) -> GeneSets:
    """From each set's genes and their weights. A gene whose weights sum to 0 has no direction, and is left out."""
    totals: dict[str, dict[str, float]] = {name: {} for name in weights}
    for name, pairs in weights.items():
        for gene, weight in pairs:
            totals[name][gene] = totals[name].get(gene, 0) + weight
    if undirected := sum(not weight for genes in totals.values() for weight in genes.values()):
        log.preparation.append(f"Left out {counted(undirected, 'set member')} of weight 0, or of opposite weights.")
    negative = {name: [gene for gene, weight in genes.items() if weight < 0] for name, genes in totals.items()}
    return GeneSets(
        {name: [gene for gene, weight in genes.items() if weight] for name, genes in totals.items()},
        negative={name: genes for name, genes in negative.items() if genes},
    )
