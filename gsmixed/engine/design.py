"""The columns of a single mixed model, prepared once for any number of responses."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gsmixed.arrays import RANK_TOLERANCE, Floats, Indices
from gsmixed.batch.namespaces import Array, namespace, pytree, segment_sum
from gsmixed.engine.covariance import RandomTerm, effect_patterns, parameter_counts
from gsmixed.engine.linalg import inverse_and_logdet, matvec
from gsmixed.engine.solver import Patterns, Products
from gsmixed.errors import InputError

MAX_CROSSED_EFFECTS = 1_500
MAX_CELLS = 200_000_000


@pytree
@dataclass(frozen=True)
class Design:
    """The terms of the largest grouping are *blocked*: one small block a level. All others are *crossed*."""

    blocked: Floats  # (effects a level, n)
    codes: Indices  # (n,) levels of the largest grouping
    columns: Floats  # (c, n) the crossed effects', then the fixed ones, which are orthonormal
    patterns: Patterns
    to_fixed: Floats  # (p, p) from the coefficients of those to the given columns'
    to_terms: tuple[Floats, ...]  # the same for each term's effects
    shapes: tuple[tuple[int, int, int], ...] = field(metadata={"static": True})  # each term's k, levels, copies
    is_blocked: tuple[bool, ...] = field(metadata={"static": True})
    reml: bool = field(metadata={"static": True})

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(shape[0] for shape in self.shapes)

    @property
    def levels(self) -> int:
        return self.shapes[self.is_blocked.index(True)][1] if self.shapes else 1

    @property
    def fixed(self) -> Floats:
        return self.columns[-len(self.to_fixed) :]

    @property
    def floats_per_problem(self) -> int:
        """In the largest array of an evaluation."""
        c = len(self.columns) + 1
        return max(len(self.patterns.order) * c * (c + len(self.blocked) * self.levels), len(self.codes))


def blocked_terms(terms: Sequence[RandomTerm], n_fixed: int) -> tuple[bool, ...]:
    """Which terms share the largest grouping. Refuses a model that is too large."""
    largest = max(terms, key=lambda term: term.n_effects, default=None)
    is_blocked = tuple(largest is not None and np.array_equal(term.codes, largest.codes) for term in terms)
    in_block = sum(term.effects[0].size for term, blocked in zip(terms, is_blocked, strict=True) if blocked)
    crossed = sum(term.n_effects for term, blocked in zip(terms, is_blocked, strict=True) if not blocked)
    n = 0 if largest is None else len(largest.codes)
    if crossed > MAX_CROSSED_EFFECTS or n * in_block * (in_block + crossed + n_fixed) > MAX_CELLS:
        raise InputError(
            f"The model is too large: {n:,} rows, and {crossed:,} random effects beyond its largest grouping. "
            f"The limits are {MAX_CROSSED_EFFECTS:,} such effects, and {MAX_CELLS:,} for rows × columns × effects a "
            "level of that grouping. Use fewer crossed terms or rows."
        )
    return is_blocked


def arrange(fixed: Floats, terms: Sequence[RandomTerm], reml: bool = True) -> Design:
    """For orthonormal (n, p) `fixed` columns, and terms whose columns are of a length near 1 in each level."""
    (n, p), is_blocked = fixed.shape, blocked_terms(terms, fixed.shape[1])
    blocked, crossed = (
        [t for t, flag in zip(terms, is_blocked, strict=True) if flag == side] for side in (True, False)
    )
    shapes = tuple((term.width, term.levels, term.effects.shape[1]) for term in terms)
    return Design(
        blocked=np.vstack([np.empty((0, n)), *(term.effects.reshape(n, -1).T for term in blocked)]),
        codes=blocked[0].codes if blocked else np.zeros(n, np.intp),
        columns=np.vstack([*(term.columns.reshape(n, -1).T for term in crossed), fixed.T]),
        patterns=solver_patterns(
            [(k, copies * (1 if b else levels)) for (k, levels, copies), b in zip(shapes, is_blocked, strict=True)],
            is_blocked,
            p,
        ),
        to_fixed=np.eye(p),
        to_terms=tuple(np.eye(term.width) for term in terms),
        shapes=shapes,
        is_blocked=is_blocked,
        reml=reml,
    )


def solver_patterns(shapes: Sequence[tuple[int, int]], is_blocked: Sequence[bool], n_fixed: int) -> Patterns:
    """`shapes` has each term's width, and its number of draws: in a block, or in all if it is crossed."""
    blocked, crossed = (
        effect_patterns([shape for shape, flag in zip(shapes, is_blocked, strict=True) if flag == side])
        for side in (True, False)
    )
    by_variance = np.repeat(np.array(is_blocked, bool), parameter_counts([width for width, _ in shapes]))
    return Patterns(
        blocked,
        np.pad(crossed, ((0, 0), (0, n_fixed), (0, n_fixed))),
        np.repeat([0.0, 1.0], [crossed.shape[1], n_fixed]),
        np.argsort(~by_variance, kind="stable"),
    )


def cross_products(design: Design, values: Array, weights: Array | None) -> tuple[Products, Array]:
    """Of (problems, n) finite values, less their least squares fit, so that no large sums cancel; and that fit.

    Without `weights`, the design's own products are formed once.
    """
    xp, fixed, columns = namespace(values, design.columns), design.fixed, design.columns
    offset = values @ fixed.T
    if weights is not None:
        offset = matvec(inverse_and_logdet((fixed * weights[:, None]) @ fixed.T)[0], (weights * values) @ fixed.T)
    residuals = values - offset @ fixed
    weights = xp.ones((1, values.shape[1])) if weights is None else weights

    def by_level(rows: Array) -> Array:
        """Of each blocked effect with (..., n) rows."""
        sums = [segment_sum(weights[:, None] * effect * rows, design.codes, design.levels) for effect in design.blocked]
        return xp.stack(sums, axis=1) if sums else xp.zeros((1, 0, rows.shape[-2], 1))

    def for_all(array: Array) -> Array:
        return xp.broadcast_to(array, (len(values), *array.shape[1:]))

    cross = xp.concatenate([for_all(by_level(columns)), for_all(by_level(residuals[:, None]))], axis=2)
    with_response = (weights * residuals) @ columns.T
    last = xp.concatenate([with_response, (weights * residuals**2).sum(1, keepdims=True)], axis=1)
    rest = xp.concatenate([for_all((columns * weights[:, None]) @ columns.T), with_response[..., None]], axis=2)
    return Products(by_level(design.blocked), cross, xp.concatenate([rest, last[:, None]], axis=1)), offset


def orthonormal(columns: Floats, name: str) -> tuple[Floats, Floats]:
    """An orthonormal basis, and what turns its coefficients into those of `columns`."""
    if columns.ndim != 2 or not 0 < columns.shape[1] < len(columns) or not np.isfinite(columns).all():
        raise InputError(f"The {name} must be a finite matrix, with at least one column and more rows than columns.")
    basis, triangle = np.linalg.qr(columns)
    if (np.abs(np.diag(triangle)) <= RANK_TOLERANCE * np.linalg.norm(triangle, axis=0)).any():
        raise InputError(f"The {name} are linearly dependent. Remove one.")
    signs = np.sign(np.diag(triangle))
    return basis * signs, np.linalg.inv(triangle) * signs


def normalised(term: RandomTerm) -> tuple[RandomTerm, Floats]:
    """The term with orthogonal columns, of a length near 1 in each level, and what turns its effects into the given."""
    effects, to_term = orthonormal(term.effects.reshape(-1, term.width), "columns of a random term")
    scale = np.sqrt(term.levels * term.effects.shape[1])
    return RandomTerm(term.codes, scale * effects.reshape(term.effects.shape)), scale * to_term
