"""The columns of a single mixed model, prepared once for any number of responses."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gsmixed.arrays import RANK_TOLERANCE, Floats
from gsmixed.engine.layout import RandomTerm
from gsmixed.errors import InputError

MAX_CROSSED_EFFECTS = 1_500
MAX_CELLS = 200_000_000


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Design:
    """The terms of the largest grouping are *blocked*: one small block a level. All others are *crossed*."""

    fixed: Floats  # (p, n) orthonormal rows
    blocked: Floats  # (effects a level, n)
    codes: NDArray[np.intp]  # (n,) levels of the largest grouping
    crossed: Floats  # (effects, n)
    to_fixed: Floats  # (p, p) from the coefficients of `fixed` to those of the given columns
    to_terms: tuple[Floats, ...]  # the same for each term's effects
    shapes: tuple[tuple[int, int, int], ...] = field(metadata={"static": True})  # each term's k, levels, copies
    is_blocked: tuple[bool, ...] = field(metadata={"static": True})
    reml: bool = field(metadata={"static": True})

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(shape[0] for shape in self.shapes)

    @property
    def levels(self) -> int:
        return self.shapes[self.is_blocked.index(True)][1]


def random_term(groups: ArrayLike, columns: ArrayLike | None = None) -> RandomTerm:
    """lme4's `(columns | groups)`: (n,) labels, and (n, k) columns, by default an intercept."""
    codes = np.unique(np.asarray(groups), return_inverse=True)[1]
    effects = np.ones(len(codes)) if columns is None else np.asarray(columns, float)
    return RandomTerm(codes, effects.reshape(len(effects), 1, -1))


def build_design(fixed: ArrayLike, terms: Sequence[RandomTerm], reml: bool = True) -> Design:
    """`fixed` is (n, p). This step runs in NumPy, outside `jit`."""
    basis, to_fixed = _orthonormal(np.asarray(fixed, float), "fixed columns")
    n = len(basis)
    if not terms or any(len(term.codes) != n or len(term.effects) != n for term in terms):
        raise InputError(f"Give at least one random term, each with a row for all {n:,} observations.")
    largest = max(terms, key=lambda term: term.levels * term.effects[0].size)
    is_blocked = tuple(np.array_equal(term.codes, largest.codes) for term in terms)
    counts = [0, 0]
    for term, blocked in zip(terms, is_blocked, strict=True):
        counts[blocked] += term.effects[0].size * (1 if blocked else term.levels)
    if counts[0] > MAX_CROSSED_EFFECTS or n * counts[1] * (sum(counts) + basis.shape[1]) > MAX_CELLS:
        raise InputError(
            f"The model is too large: {n:,} rows, and {counts[0]:,} random effects beyond its largest grouping. "
            f"The limits are {MAX_CROSSED_EFFECTS:,} such effects, and {MAX_CELLS:,} for rows × columns × effects a "
            "level of that grouping. Use fewer crossed terms or rows."
        )

    rows: tuple[list[Floats], list[Floats]] = ([np.empty((0, n))], [])
    to_terms, shapes = [], []
    for term, blocked in zip(terms, is_blocked, strict=True):
        _, copies, k = term.effects.shape
        effects, to_term = _orthonormal(term.effects.reshape(-1, k), "columns of a random term")
        scale = np.sqrt(term.levels * copies)  # gives each level's columns a length near 1
        scaled = term._replace(effects=scale * effects.reshape(n, copies, k))
        rows[blocked].append((scaled.effects if blocked else scaled.columns).T.reshape(-1, n))
        to_terms.append(scale * to_term)
        shapes.append((k, term.levels, copies))
    crossed, in_blocks = map(np.vstack, rows)
    return Design(
        basis.T, in_blocks, largest.codes, crossed, to_fixed, tuple(to_terms), tuple(shapes), is_blocked, reml
    )


def _orthonormal(columns: Floats, name: str) -> tuple[Floats, Any]:
    """An orthonormal basis, and what turns its coefficients into those of `columns`."""
    if columns.ndim != 2 or not 0 < columns.shape[1] < len(columns) or not np.isfinite(columns).all():
        raise InputError(f"The {name} must be a finite matrix, with at least one column and more rows than columns.")
    basis, triangle = np.linalg.qr(columns)
    if (np.abs(np.diag(triangle)) <= RANK_TOLERANCE * np.linalg.norm(triangle, axis=0)).any():
        raise InputError(f"The {name} are linearly dependent. Remove one.")
    signs = np.sign(np.diag(triangle))
    return basis * signs, np.linalg.inv(triangle) * signs
