"""Matches gene sets to the genes that a study measured, then applies the size limits."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsmixed.data.advice import date_note
from gsmixed.data.gene_sets import GeneSets, GeneSetSource, read_gene_sets
from gsmixed.data.identifiers import fit_to_study, mapping_hint, matching_hint
from gsmixed.errors import InputError, examples
from gsmixed.study import Study


@dataclass(frozen=True)
class Membership:
    """The sets to test. `rows` lists their places in `genes`, one set after another.

    A gene that has a negative weight in some sets and not in others is in `genes` twice, once with each sign.
    """

    names: pd.Index
    descriptions: list[str]
    sizes: NDArray[np.intp]
    rows: NDArray[np.intp]
    genes: NDArray[np.object_]  # those in any set
    study_rows: NDArray[np.intp]  # of those genes
    signs: NDArray[np.intp]  # 1, or -1 for a gene that is turned over
    labels: NDArray[np.object_]  # the names to show
    skipped: pd.DataFrame
    sets: GeneSets  # all of them, in the study's ids
    note: str | None = None

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        return np.cumsum(self.sizes) - self.sizes

    @property
    def preparation(self) -> list[str]:
        """What was done to the sets, for a paper's methods."""
        turned = "Genes with a negative weight in a set were turned over, so that its direction is that of the weights."
        return [*self.sets.preparation, *([turned] if (self.signs < 0).any() else [])]

    def place(self, name: str) -> int:
        if name in self.skipped.index:
            raise InputError(f"Set {name!r} was skipped: {self.skipped['reason'][name]}.")
        if name in self.names:
            return int(self.names.get_indexer(pd.Index([name]))[0])
        if name and self.descriptions.count(name) == 1:
            return self.descriptions.index(name)
        raise InputError(f"There is no set {name!r}. Use a name from the result's table.")

    def span(self, name: str) -> slice:
        """Where one set lies in `rows`."""
        place = self.place(name)
        return slice(self.starts[place], self.starts[place] + self.sizes[place])

    def only(self, name: str) -> "Membership":
        rows, place = self.rows[self.span(name)], self.place(name)
        one = slice(place, place + 1)
        return Membership(
            self.names[one],
            self.descriptions[one],
            self.sizes[one],
            np.arange(len(rows)),
            self.genes[rows],
            self.study_rows[rows],
            self.signs[rows],
            self.labels[rows],
            self.skipped,
            self.sets,
        )

    def as_mapping(self) -> GeneSets:
        members = dict(zip(self.names, np.split(self.rows, self.starts[1:]), strict=True))
        return GeneSets(
            {name: self.genes[rows].tolist() for name, rows in members.items()},
            negative={name: self.genes[rows[self.signs[rows] < 0]].tolist() for name, rows in members.items()},
        )


def gene_labels(study: Study, sets: GeneSets) -> pd.Series:
    """The study's own name for each gene or, where it has none, the id map's."""
    if not sets.labels:
        return study.labels
    named = [label if label != gene else sets.labels.get(str(gene), label) for gene, label in study.labels.items()]
    return pd.Series(named, study.labels.index, name="label")


def match_sets(study: Study, source: GeneSetSource, min_size: int, max_size: int) -> Membership:
    if not isinstance(study, Study):
        raise InputError("The first argument must be a Study. Make one with gsmixed.Study(expression, samples).")
    if not all(isinstance(size, Real) for size in (min_size, max_size)):
        raise InputError("min_size and max_size must be numbers. For no upper limit, give a large one.")
    if min_size > max_size:
        raise InputError(f"min_size ({min_size}) is above max_size ({max_size}). Lower it.")
    sets = fit_to_study(read_gene_sets(source), study)
    members = list(sets.values())
    listed = np.fromiter(map(len, members), np.intp, len(members))
    rows = np.fromiter(map(study.gene_rows.get, chain.from_iterable(members), repeat(-1)), np.intp, listed.sum())
    n_signed = 2 * len(study.expression)  # each row of the study, upright and turned over
    signed_rows = 2 * rows + _is_negative(sets, listed)
    # Sorting puts a gene that a set lists twice side by side.
    pairs = np.sort((np.repeat(np.arange(len(sets)), listed) * n_signed + signed_rows)[rows >= 0])
    if not len(pairs):
        raise InputError(f"No gene of any set is in the study. {_both_sides(study, sets)} {_cure(study, sets)}")
    owners, rows = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], n_signed)
    sizes = np.bincount(owners, minlength=len(sets))
    kept = (sizes >= max(min_size, 1)) & (sizes <= max_size)
    if not kept.any():
        raise InputError(
            f"No set has {min_size} to {max_size} measured genes: they have {sizes.min()} to {sizes.max()}. "
            f"Change min_size or max_size, or check the ids. {_both_sides(study, sets)} "
            f"{_hint(study, sets) or ''}"
        )

    rows = rows[kept[owners]]
    used = np.bincount(rows, minlength=n_signed) > 0
    study_rows, turned = np.divmod(np.flatnonzero(used), 2)
    names = np.array(list(sets), object)
    left = sizes[~kept]
    reasons = np.where(left > max_size, f"more than {max_size} measured genes", f"fewer than {min_size} measured genes")
    skipped = {"listed": listed[~kept], "size": left, "reason": np.where(left == 0, "no measured gene", reasons)}
    return Membership(
        names=pd.Index(names[kept], name="set"),
        descriptions=list(map(sets.descriptions.get, names[kept], repeat(""))),
        sizes=sizes[kept],
        rows=(np.cumsum(used) - 1)[rows],
        genes=study.expression.index.to_numpy(object)[study_rows],
        study_rows=study_rows,
        signs=1 - 2 * turned,
        labels=gene_labels(study, sets).to_numpy(object)[study_rows],
        skipped=pd.DataFrame(skipped, pd.Index(names[~kept], name="set")),
        sets=sets,
        note=_note(study, sets, len(pairs) == listed.sum()),
    )


def _is_negative(sets: GeneSets, listed: NDArray[np.intp]) -> NDArray[np.bool_]:
    """For each gene of each set."""
    flags = np.zeros(listed.sum(), bool)
    for (name, genes), end in zip(sets.items(), np.cumsum(listed), strict=True) if sets.negative else ():
        if negative := sets.negative.get(name):
            flags[end - len(genes) : end] = [gene in negative for gene in genes]
    return flags


def _both_sides(study: Study, sets: GeneSets) -> str:
    listed = dict.fromkeys(chain.from_iterable(sets.values()))
    return f"The sets list {examples(listed)}; the study has {examples(study.expression.index)}."


def _cure(study: Study, sets: GeneSets) -> str:
    if sets.genes & set(study.constant_genes) and not sets.genes & study.gene_rows.keys():
        return "Those that it has are constant across the samples. Check the expression table."
    return _hint(study, sets) or mapping_hint(sets, study)


def _hint(study: Study, sets: GeneSets) -> str | None:
    return sets.hint or matching_hint(sets, study, len(sets.genes.intersection(study.expression.index)))


def _note(study: Study, sets: GeneSets, all_match: bool) -> str | None:
    """Sets nearly always list some unmeasured genes. Only a poor overlap is worth a closer look."""
    if all_match:
        return None
    unmatched = sets.genes.difference(study.gene_rows)
    matched = len(sets.genes) - len(unmatched)
    poor = matched < 0.5 * min(len(sets.genes), len(study.gene_rows))
    if poor and (hint := _hint(study, sets)):
        return f"Only {matched:,} genes of the sets are in the study. {hint}"
    return date_note((gene for gene in unmatched if "-" in gene or "/" in gene), "the gene sets")
