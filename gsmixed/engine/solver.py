"""Generalised least squares from cross-products, with the likelihood's first two derivatives in closed form.

The effects of one grouping form a small block for each of its levels, and are eliminated level by level. All
other effects are *crossed*, and are eliminated with the fixed ones. docs/model.md has the maths.
"""

from typing import NamedTuple

import numpy as np

from gsmixed.batch.namespaces import Array, namespace
from gsmixed.engine.linalg import (
    combine,
    flat,
    inverse_and_logdet,
    stack_inverse,
    stack_product,
    times_stack,
    trace_products,
)

_LARGE = 2**22  # floats, beyond which the variances are taken one at a time


class Patterns(NamedTuple):
    """What each variance adds to the effects' covariance. The c columns are the crossed ones, then the fixed."""

    blocked: Array  # (variances, b, b)
    crossed: Array  # (variances, c, c)
    is_fixed: Array  # (c,) 1 or 0
    order: Array  # of the model's variances: those of `blocked`, then those of `crossed`


class Products(NamedTuple):
    """Weighted cross-products of each level's block, and of the c columns followed by the response."""

    gram: Array  # (problems, b, b, levels)
    cross: Array  # (problems, b, c + 1, levels)
    total: Array  # (problems, c + 1, c + 1)


class Solution(NamedTuple):
    """V is relative to σ², and B is V without the crossed effects."""

    logdet: Array  # log|V| + log|XᵀV⁻¹X|
    rss: Array  # the residual sum of squares in the metric V⁻¹
    reduced: Products  # in the metric B⁻¹
    uncertainty: Array  # (problems, c, c) of `effects`
    effects: Array  # (problems, c) the crossed effects' BLUPs, and the fixed coefficients

    @property
    def to_residual(self) -> Array:
        """(problems, c + 1, 1) weights on the columns and the response."""
        xp = namespace(self.effects)
        return xp.concatenate([-self.effects, xp.ones((len(self.effects), 1))], axis=1)[..., None]


class Derivatives(NamedTuple):
    """Of the log determinant and of the rss, in that order, with respect to k variances."""

    value: Array  # (problems, 2)
    gradient: Array  # (problems, 2, k)
    hessian: Array  # (problems, 2, k, k)


def solve(parameters: Array, products: Products, patterns: Patterns) -> Solution:
    xp, (gram, cross, total) = namespace(parameters, products.total), products
    parameters, n_blocked = parameters[:, patterns.order], len(patterns.blocked)
    root = combine(parameters[:, :n_blocked], patterns.blocked)

    def on_both_sides(stack: Array) -> Array:
        return times_stack(root, xp.swapaxes(times_stack(root, stack), 1, 2))

    inner, blocks_logdet = stack_inverse(np.eye(gram.shape[1])[..., None] + on_both_sides(gram))
    gain = on_both_sides(inner)
    explained = stack_product(gain, cross)
    reduced = Products(
        gram - stack_product(gram, stack_product(gain, gram)),
        cross - stack_product(gram, explained),
        total - _by_column(cross) @ _by_column(explained).mT,
    )
    system = reduced.total[:, :-1, :-1]
    if len(patterns.crossed):
        scale = combine(parameters[:, n_blocked:], patterns.crossed) + xp.diag(patterns.is_fixed)
        inverse, logdet = inverse_and_logdet(scale @ system @ scale + xp.diag(1 - patterns.is_fixed))
        uncertainty = scale @ inverse @ scale
    else:
        uncertainty, logdet = inverse_and_logdet(system)
    effects = (uncertainty @ reduced.total[:, :-1, -1:])[..., 0]
    rss = reduced.total[:, -1, -1] - (effects * reduced.total[:, :-1, -1]).sum(1)
    return Solution(blocks_logdet + logdet, rss, reduced, uncertainty, effects)


class Slopes:
    """Derivatives with respect to the variances. P is the precision of the residuals, and V_a is ∂V / ∂a."""

    def __init__(self, solution: Solution, patterns: Patterns) -> None:
        self._solution, self._patterns = solution, patterns
        self._xp = xp = namespace(solution.rss)
        self._back = xp.argsort(patterns.order)
        cross, blocked = solution.reduced.cross, patterns.blocked
        self._cross = by_column = _by_column(cross)
        # How much each blocked variance lowers `reduced.total`: (problems, k, c + 1, c + 1).
        parts = [blocked] if cross.size * len(blocked) < _LARGE else xp.split(blocked, len(blocked))
        lowering = [by_column[:, None] @ flat(self._patterned(part, cross).swapaxes(2, 3)).mT for part in parts]
        self._lowering = xp.concatenate(lowering, axis=1)

    def derivatives(self, uncertainty: Array) -> Derivatives:
        """For REML, `uncertainty` is the solution's. For the likelihood itself, it is that given the fixed effects."""
        solution = self._solution
        traces, trace_pairs = self._traces(uncertainty)
        squares, square_pairs = self._quadratics(solution.to_residual)
        return Derivatives(
            self._xp.stack([solution.logdet, solution.rss], 1),
            self._xp.stack([traces, -squares[:, :, 0, 0]], 1),
            self._xp.stack([-trace_pairs, 2 * square_pairs[:, :, 0, :, 0]], 1),
        )

    def _traces(self, uncertainty: Array) -> tuple[Array, Array]:
        """tr(P V_a) and tr(P V_a P V_b)."""
        xp, (blocked, crossed, *_), (gram, cross, total) = self._xp, self._patterns, self._solution.reduced
        lowering, columns = self._lowering[:, :, :-1, :-1], xp.swapaxes(cross[:, :, :-1], 1, 2)
        shared = stack_product(cross[:, :, :-1], times_stack(uncertainty, columns))
        first = flat((gram - shared).sum(3)) @ flat(blocked).T
        left, right = self._patterned(blocked, gram), self._patterned(blocked, gram - 2 * shared).swapaxes(2, 3)
        spread = uncertainty[:, None] @ lowering
        second = flat(flat(left)) @ flat(flat(right)).mT + trace_products(spread, spread)
        if len(crossed):
            passing = self._passing(uncertainty)
            precision = total[:, :-1, :-1] @ passing
            between = flat(passing.mT[:, None] @ lowering @ passing[:, None]) @ flat(crossed).T
            patterned = precision[:, None] @ crossed
            first = xp.concatenate([first, flat(precision) @ flat(crossed).T], axis=1)
            second = _in_blocks(second, between, trace_products(patterned, patterned))
        return first[:, self._back], second[:, self._back][:, :, self._back]

    def _quadratics(self, weights: Array) -> tuple[Array, Array]:
        """uᵀ V_a u, (problems, k, r, r), and uᵀ V_a P V_b u, (problems, k, r, k, r).

        u is B⁻¹ times the columns and the response, combined by the (problems, c + 1, r) `weights`.
        """
        xp, (blocked, crossed, *_), (gram, cross, total) = self._xp, self._patterns, self._solution.reduced
        count, r, uncertainty = len(weights), weights.shape[2], self._solution.uncertainty
        on_blocks = (weights.mT @ self._cross).reshape(count, r, gram.shape[1], gram.shape[3]).swapaxes(1, 2)
        patterned = self._patterned(blocked, on_blocks).swapaxes(1, 2)
        patterned = patterned.reshape(count, gram.shape[1], len(blocked) * r, gram.shape[3])
        lowered = self._lowering @ weights[:, None]
        first = weights.mT[:, None] @ lowered
        moved = lowered[:, :, :-1].mT.reshape(count, len(blocked) * r, cross.shape[2] - 1)
        second = _by_column(patterned) @ _by_column(stack_product(gram, patterned)).mT - moved @ uncertainty @ moved.mT
        if len(crossed):
            passing, on_crossed = self._passing(uncertainty), (total[:, :-1] @ weights).mT[:, None]
            patterned = on_crossed @ crossed
            first = xp.concatenate([first, patterned @ on_crossed.mT], axis=1)
            patterned = patterned.reshape(count, len(crossed) * r, -1)
            through = passing @ patterned.mT
            second = _in_blocks(second, moved @ through, patterned @ total[:, :-1, :-1] @ through)
        second = second.reshape(count, len(self._back), r, len(self._back), r)
        return first[:, self._back], second[:, self._back][:, :, :, self._back]

    def of_covariance(self, n_fixed: int) -> tuple[Array, Array]:
        """For L, the fixed coefficients' estimator: L V_a Lᵀ, which is their covariance's slope, and L V_a P V_b Lᵀ."""
        uncertainty = self._solution.uncertainty[:, :, -n_fixed:]
        return self._quadratics(self._xp.concatenate([uncertainty, self._xp.zeros_like(uncertainty[:, :1])], axis=1))

    def _passing(self, uncertainty: Array) -> Array:
        """P times the columns is B⁻¹ times the columns times this."""
        return np.eye(uncertainty.shape[1]) - uncertainty @ self._solution.reduced.total[:, :-1, :-1]

    @staticmethod
    def _patterned(patterns: Array, stack: Array) -> Array:
        """(problems, k, b, columns, levels): each pattern times the stack."""
        k, b, _ = patterns.shape
        return (patterns.reshape(k * b, b) @ flat(stack)).reshape(len(stack), k, *stack.shape[1:])


def block_effects(covariance: Array, solution: Solution) -> Array:
    """(problems, b, levels) BLUPs, from the (problems, b, b) relative `covariance` of a block's effects."""
    return covariance @ (solution.reduced.cross * solution.to_residual[:, None]).sum(2)


def _by_column(stack: Array) -> Array:
    """(problems, columns, rows × levels), so that a matrix product sums over the levels too."""
    return flat(stack.swapaxes(1, 2))


def _in_blocks(first: Array, between: Array, second: Array) -> Array:
    xp = namespace(first)
    return xp.concatenate([xp.concatenate([first, between], 2), xp.concatenate([between.mT, second], 2)], 1)
