"""The permutations that a design allows, and the tested columns under each.

Draw number i depends on the seed and on i alone, so no way of splitting the work changes a result.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import factorial, prod
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from gsmixed.arrays import Floats, Indices
from gsmixed.errors import InputError, examples
from gsmixed.formula.columns import Coder
from gsmixed.formula.hypothesis import Hypothesis
from gsmixed.formula.random_effects import grouping_columns, level_codes
from gsmixed.formula.units import Subjects

MAX_PERMUTATIONS = 100_000_000
_BLOCK = 4_096  # draws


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
        keys = _uniform(seed, start, count, len(self.order)) + self.blocks[self.order]
        return self.order[keys.argsort(axis=1)[:, np.argsort(self.order)]]

    def numbered(self, ranks: Indices) -> Indices:
        """The distinct arrangements that have these numbers, each below `count`."""
        donors = np.empty((len(ranks), len(self.order)), np.intp)
        draws = np.arange(len(ranks))
        for units, arrangements in zip(self._members, self._arrangements, strict=True):
            ranks, rank = np.divmod(ranks, arrangements)
            counts = np.unique(self.kinds[units], return_counts=True)[1]
            by_kind = units[np.argsort(self.kinds[units], kind="stable")]
            left, total = np.tile(counts, (len(ranks), 1)), np.full(len(ranks), arrangements)
            for placed, unit in enumerate(units):
                beginning_with = total[:, None] * left // (len(units) - placed)
                ends = beginning_with.cumsum(axis=1)
                kind = (rank[:, None] >= ends).sum(axis=1)
                total = beginning_with[draws, kind]
                rank -= ends[draws, kind] - total
                donors[:, unit] = by_kind[counts.cumsum()[kind] - left[draws, kind]]
                left[draws, kind] -= 1
        return donors


class Draws:
    """`wanted` random draws or, if no more than that are `distinct`, each once."""

    description: str
    kind: ClassVar[str]
    wanted: int
    seed: int

    @property
    def distinct(self) -> int:
        raise NotImplementedError

    @property
    def exact(self) -> bool:
        return self.distinct <= self.wanted

    @property
    def count(self) -> int:
        return min(self.distinct, self.wanted)

    def pvalues(self, exceeding: Indices) -> Floats:
        """A full list has the observed arrangement in it; random draws need it added."""
        return np.maximum(exceeding, 1) / self.count if self.exact else (exceeding + 1) / (self.count + 1)

    @property
    def ties(self) -> int:
        """How many draws are bound to equal the observed statistic."""
        return 0

    @property
    def floor(self) -> float:
        """The smallest p-value that the draws can give."""
        return float(self.pvalues(np.array([self.ties]))[0])

    def __str__(self) -> str:
        drawn = f"all {self.count:,}" if self.exact else f"{self.count:,} random (seed {self.seed})"
        return f"{drawn} {self.kind} of {self.description}"


@dataclass(frozen=True)
class SignFlips(Draws):
    """Turns over the residuals of whole subjects. Turning all over changes nothing, so the first one stays."""

    subjects: int
    wanted: int
    seed: int
    description: str = "whole subjects"
    kind: ClassVar[str] = "sign flips"

    @property
    def distinct(self) -> int:
        return int(2 ** (self.subjects - 1))

    def columns(self, start: int, count: int, pilot: bool = False) -> Floats:
        """(count, subjects, 1)"""
        if self.exact and not pilot:
            turned = (2 * np.arange(start, start + count)[:, None] >> np.arange(self.subjects)) % 2
        else:
            turned = _uniform((self.seed, 2, int(pilot)), start, count, self.subjects) < 0.5
        return (1.0 - 2 * turned)[..., None]


@dataclass(frozen=True)
class Scheme(Draws):
    """The permuted tested columns are `(between[subjects] * within) @ mixing`."""

    description: str
    within: Floats  # (n, p)
    samples: Shuffle | None
    wanted: int
    seed: int
    between: Floats | None = None  # (subjects, p)
    mixing: Floats | None = None  # (p, f)
    subjects: Shuffle | None = None
    subject_codes: Indices | None = None
    relabelled: Floats | None = None  # the model's centred columns, if a draw moves them all
    kind: ClassVar[str] = "permutations"

    @cached_property
    def distinct(self) -> int:
        return prod(shuffle.count for shuffle in (self.samples, self.subjects) if shuffle)

    @cached_property
    def ties(self) -> int:
        """Those of a full list that span the observed columns, as when two groups of one size swap their labels."""
        if not self.exact:
            return 0
        alike: list[int] = []
        for start in range(0, self.count, _BLOCK):
            drawn = self.columns(start, min(_BLOCK, self.count - start))
            alike += (start + np.flatnonzero(_lie_within(drawn, self.observed))).tolist()
        if self.relabelled is None:
            return len(alike)
        return sum(bool(_lie_within(self.design(draw, self.relabelled), self.relabelled)) for draw in alike)

    def donors(self, start: int, count: int, pilot: bool = False) -> list[Indices | None]:
        """For the samples and the subjects, from draw `start` on. Pilot draws are random, and not counted."""
        ranks = np.arange(start, start + count)
        donors: list[Indices | None] = [None, None]
        for stream, shuffle in enumerate((self.samples, self.subjects)):
            if shuffle is not None and self.exact and not pilot:
                ranks, rank = np.divmod(ranks, shuffle.count)
                donors[stream] = shuffle.numbered(rank)
            elif shuffle is not None:
                donors[stream] = shuffle.random(start, count, (self.seed, stream, int(pilot)))
        return donors

    def columns(self, start: int, count: int, pilot: bool = False) -> Floats:
        """(count, n, f)"""
        of_samples, of_subjects = self.donors(start, count, pilot)
        within = self.within if of_samples is None else self.within[of_samples]
        if self.between is None or self.mixing is None or of_subjects is None:
            return within
        return (self.between[of_subjects[:, self.subject_codes]] * within) @ self.mixing

    @property
    def observed(self) -> Floats:
        """(n, f) the tested columns where they stand."""
        if self.between is None or self.mixing is None:
            return self.within
        return (self.between[self.subject_codes] * self.within) @ self.mixing

    def design(self, draw: int, columns: Floats) -> Floats:
        """All of the model's (n, p) centred `columns` under one draw, of a scheme that was built for relabelling."""
        of_samples, of_subjects = self.donors(draw, 1)
        moved = (columns if self.between is None else self.within)[slice(None) if of_samples is None else of_samples[0]]
        return (
            moved
            if self.between is None or of_subjects is None
            else self.between[of_subjects[0, self.subject_codes]] * moved
        )


def build_scheme(
    coder: Coder,
    hypothesis: Hypothesis,
    subjects: Subjects | None,
    strata: Sequence[str],
    permutations: int,
    seed: int,
    relabelling: bool = False,
) -> Scheme:
    """With `relabelling`, arrangements are distinct if they differ in any column, not only in the tested ones."""
    for name, value, lowest, highest in (("permutations", permutations, 1, MAX_PERMUTATIONS), ("seed", seed, 0, 2**63)):
        if not isinstance(value, int | np.integer) or not lowest <= value <= highest:
            raise InputError(f"{name} cannot be {value!r}. Give a whole number from {lowest} to {highest:,}.")
    if coder.subject in coder.variables(hypothesis.terms):
        raise InputError(
            f"No valid permutation exists for {hypothesis.label}: it only renames subjects. Test another term."
        )
    names, columns = coder.samples.index.to_numpy(str), hypothesis.columns
    layers = level_codes(coder, grouping_columns(coder, tuple(strata)))
    tested = columns.of(hypothesis.terms)
    blocks = layers if subjects is None else subjects.codes * len(names) + layers
    samples = _shuffle(blocks, columns.centred if relabelling else hypothesis.tested, names)
    moved = f"samples{' within subjects' if subjects else ''}"
    scheme = Scheme(
        moved, hypothesis.tested, samples, permutations, seed, relabelled=columns.centred if relabelling else None
    )
    moves = _shuffle(blocks, hypothesis.term_columns, names).count > 1

    within = [] if subjects is None else [subjects.within_part(coder, term) for term in hypothesis.terms]
    all_between = all(part != term for part, term in zip(within, hypothesis.terms, strict=False))
    if subjects is not None and (all_between or () in within):
        if subjects.changes(layers[:, None].astype(float)):
            raise InputError(
                f"No valid permutation exists: {hypothesis.label} compares whole subjects, but a subject's samples "
                f"lie in different strata of {examples(strata)}. Make that a fixed term instead."
            )
        # Subjects swap their constant traits and keep their own visits, so these need not match.
        first, triangle = subjects.first_samples, columns.factorisation[1]
        traits, visits = subjects.part(columns, changing=False)[first], subjects.part(columns, changing=True)
        mixing = np.linalg.solve(triangle, hypothesis.contrasts.T)
        used = (np.abs(mixing).max(axis=1) * np.linalg.norm(triangle, axis=0) > 1e-10) | relabelling
        scheme = replace(
            scheme,
            description=f"whole subjects{'' if all_between else ' and of samples within them'}",
            within=visits[:, used],
            samples=None if all_between else _shuffle(blocks, visits[:, used], names),
            between=traits[:, used],
            mixing=mixing[used],
            subjects=_shuffle(layers[first], traits[:, used], np.arange(len(first))),
            subject_codes=subjects.codes,
        )
        moves = _shuffle(layers[first], traits[:, tested], first).count > 1
    if strata:
        scheme = replace(scheme, description=f"{scheme.description}, within {' and '.join(strata)}")
    if not moves:
        raise InputError(
            f"No valid permutation exists: {hypothesis.label} stays the same under all permutations of "
            f"{scheme.description}. To permute the levels of a grouping as wholes, name it with Study(subject=...)."
        )
    return scheme


def _shuffle(blocks: Indices, values: Floats, names: NDArray[np.str_] | Indices) -> Shuffle:
    rounded = np.round(values / np.maximum(np.abs(values).max(axis=0), 1e-300), 9) + 0.0  # no negative zero
    blocks = np.unique(blocks, return_inverse=True)[1]
    return Shuffle(blocks, np.unique(rounded, axis=0, return_inverse=True)[1], np.lexsort((names, blocks)))


def _lie_within(drawn: Floats, columns: Floats) -> NDArray[np.bool_]:
    """For each (n, k) matrix of `drawn`, whether `columns` span it."""
    basis = np.linalg.qr(columns).Q
    outside = np.linalg.norm(drawn - basis @ (basis.T @ drawn), axis=-2)
    return np.asarray((outside <= 1e-8 * np.linalg.norm(drawn, axis=-2)).all(axis=-1))


def _uniform(seed: tuple[int, ...], start: int, count: int, width: int) -> Floats:
    return np.random.Generator(np.random.PCG64(seed).advance(start * width)).random((count, width))
