"""The permutations that a design allows, and the tested columns under each.

Draw number i depends on the seed and on i alone, so no way of splitting the work changes a result.
"""

from dataclasses import dataclass
from functools import cached_property
from math import factorial, prod

import numpy as np
from numpy.typing import NDArray

from gsmixed.data.samples import column, levels
from gsmixed.data.study import Study
from gsmixed.design.columns import Coded, Coder
from gsmixed.design.hypothesis import Hypothesis
from gsmixed.design.subjects import Subjects, repeated_subjects
from gsmixed.engine.layout import Floats
from gsmixed.errors import InputError

Indices = NDArray[np.intp]

MAX_PERMUTATIONS = 100_000_000


@dataclass(frozen=True)
class Shuffle:
    """Rearranges units, samples or subjects, within blocks. Units of one kind are interchangeable."""

    blocks: Indices
    kinds: Indices
    order: Indices  # of the units by block and then by name, which no file's order changes

    @cached_property
    def _members(self) -> list[Indices]:
        return np.split(self.order, np.flatnonzero(np.diff(self.blocks[self.order])) + 1)

    @cached_property
    def _arrangements(self) -> list[int]:
        repeats = [np.unique(self.kinds[units], return_counts=True)[1].tolist() for units in self._members]
        return [factorial(sum(counts)) // prod(map(factorial, counts)) for counts in repeats]

    @property
    def count(self) -> int:
        return prod(self._arrangements)

    def random(self, start: int, count: int, seed: tuple[int, ...]) -> Indices:
        """(count, units): whose values each unit takes."""
        generator = np.random.Generator(np.random.PCG64(seed).advance(start * len(self.order)))
        keys = generator.random((count, len(self.order))) + self.blocks[self.order]
        return self.order[keys.argsort(axis=1)[:, np.argsort(self.order)]]

    def numbered(self, ranks: Indices) -> Indices:
        """The distinct arrangements that have these numbers, each below `count`."""
        donors = np.empty((len(ranks), len(self.order)), np.intp)
        draws = np.arange(len(ranks))
        for units, arrangements in zip(self._members, self._arrangements, strict=True):
            ranks, rank = np.divmod(ranks, arrangements)
            _, first, counts = np.unique(self.kinds[units], return_index=True, return_counts=True)
            left, total = np.tile(counts, (len(ranks), 1)), np.full(len(ranks), arrangements)
            for placed, unit in enumerate(units):
                beginning_with = total[:, None] * left // (len(units) - placed)
                ends = beginning_with.cumsum(axis=1)
                kind = (rank[:, None] >= ends).sum(axis=1)
                total = beginning_with[draws, kind]
                rank -= ends[draws, kind] - total
                left[draws, kind] -= 1
                donors[:, unit] = units[first[kind]]
        return donors


@dataclass(frozen=True)
class Scheme:
    """The tested columns are `(between[subjects] * within) @ mixing`, and each part has its own shuffle."""

    description: str
    within: Floats  # (n, p)
    samples: Shuffle | None
    wanted: int
    seed: int
    between: Floats | None = None  # (subjects, p)
    mixing: Floats | None = None  # (p, f)
    subjects: Shuffle | None = None
    subject_codes: Indices | None = None

    @cached_property
    def distinct(self) -> int:
        return prod(shuffle.count for shuffle in (self.samples, self.subjects) if shuffle)

    @property
    def exact(self) -> bool:
        return self.distinct <= self.wanted

    @property
    def count(self) -> int:
        return min(self.distinct, self.wanted)

    def pvalues(self, exceeding: Indices) -> Floats:
        """A full list has the observed arrangement in it; random draws need it added."""
        return np.maximum(exceeding, 1) / self.count if self.exact else (exceeding + 1) / (self.count + 1)

    def columns(self, start: int, count: int, pilot: bool = False) -> Floats:
        """(count, n, f) from draw `start` on. Pilot draws are random, and apart from the counted ones."""
        ranks, donors = np.arange(start, start + count), []
        for stream, shuffle in enumerate((self.samples, self.subjects)):
            if shuffle is not None and self.exact and not pilot:
                ranks, rank = np.divmod(ranks, shuffle.count)
                donors.append(shuffle.numbered(rank))
            elif shuffle is not None:
                donors.append(shuffle.random(start, count, (self.seed, stream, int(pilot))))
        within = self.within if self.samples is None else self.within[donors[0]]
        if self.between is None or self.mixing is None:
            return within
        return (self.between[donors[-1][:, self.subject_codes]] * within) @ self.mixing

    def __str__(self) -> str:
        drawn = f"all {self.count:,}" if self.exact else f"{self.count:,} random (seed {self.seed})"
        return f"{drawn} permutations of {self.description}"


def build_scheme(
    study: Study, coder: Coder, hypothesis: Hypothesis, strata: str | None, permutations: int, seed: int
) -> Scheme:
    for name, value, lowest, highest in (("permutations", permutations, 1, MAX_PERMUTATIONS), ("seed", seed, 0, 2**63)):
        if not isinstance(value, int | np.integer) or not lowest <= value <= highest:
            raise InputError(f"{name} cannot be {value!r}. Give a whole number from {lowest} to {highest:,}.")
    names = study.samples.index.to_numpy(str)
    layers = np.zeros(len(names), np.intp) if strata is None else levels(column(study.samples, strata))[0]
    subjects = repeated_subjects(study)
    where = "" if strata is None else f", within {strata}"
    blocks = layers if subjects is None else subjects.codes * len(names) + layers
    tested = hypothesis.tested
    scheme = Scheme(
        f"samples{' within subjects' if subjects else ''}{where}",
        tested,
        _shuffle(blocks, tested, names),
        permutations,
        seed,
    )
    if subjects is not None:
        within = [subjects.within_part(coder, term) for term in hypothesis.terms]
        all_between = all(part != term for part, term in zip(within, hypothesis.terms, strict=True))
        if all_between or () in within:
            if subjects.changes(layers[:, None].astype(float)):
                raise InputError(
                    f"No valid permutation exists: {hypothesis.label} compares whole subjects, but a subject's samples "
                    f"lie in different strata of {strata!r}. Put {strata} in the formula instead."
                )
            scheme = _whole_subjects(
                hypothesis, subjects, layers, names, None if all_between else blocks, scheme, where
            )
    if scheme.distinct == 1:
        raise InputError(
            f"No valid permutation exists: {hypothesis.label} stays the same under all permutations of "
            f"{scheme.description}. Use other strata, or test another term."
        )
    return scheme


def _whole_subjects(
    hypothesis: Hypothesis,
    subjects: Subjects,
    layers: Indices,
    names: NDArray[np.str_],
    blocks: Indices | None,
    plain: Scheme,
    where: str,
) -> Scheme:
    """Subjects swap their constant traits and keep their own visits, so missing ones do no harm."""

    def part(changing: bool) -> Floats:
        def of_factor(coded: Coded) -> Floats:
            values = coded.centred()
            return values if subjects.changes(coded.factor.values) == changing else np.ones_like(values)

        return hypothesis.columns.product(of_factor)

    triangle = hypothesis.columns.factorisation[1]
    mixing = np.linalg.solve(triangle, hypothesis.contrasts.T)
    used = np.abs(mixing).max(axis=1) * np.linalg.norm(triangle, axis=0) > 1e-10
    first = subjects.first_samples
    between, within = part(False)[first][:, used], part(True)[:, used]
    return Scheme(
        f"whole subjects{'' if blocks is None else ' and of samples within them'}{where}",
        within,
        None if blocks is None else _shuffle(blocks, within, names),
        plain.wanted,
        plain.seed,
        between,
        mixing[used],
        _shuffle(layers[first], between, np.arange(len(first))),
        subjects.codes,
    )


def _shuffle(blocks: Indices, values: Floats, names: NDArray[np.str_] | Indices) -> Shuffle:
    rounded = np.round(values / np.maximum(np.abs(values).max(axis=0), 1e-300), 9) + 0.0  # no negative zero
    blocks = np.unique(blocks, return_inverse=True)[1]
    return Shuffle(blocks, np.unique(rounded, axis=0, return_inverse=True)[1], np.lexsort((names, blocks)))
