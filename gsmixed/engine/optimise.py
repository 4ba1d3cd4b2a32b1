"""Newton's method without bounds, for a batch of problems."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gsmixed.batch.namespaces import Array, iterate, namespace, put, select, take

Objective = Callable[[Array, Any], tuple[Array, Array, Array]]  # of points and data: value, gradient and Hessian

_MAX_STEPS = 300
_MAX_TRIES = 3
_HOPELESS = 8.0  # a start this far above the best is not tried
_TIE = 1e-6
_TOLERANCE = 1e-7  # on the fall in the objective that one more step would bring
_FLAT = 1e-8  # curvature, relative to the Hessian's diagonal, that counts as none
_SHORTEST_STEP = 1e-9
_REACH, _OFFSET = 1.5, 0.5  # a parameter θ moves by about _REACH × (|θ| + _OFFSET) at most


class Minimum(NamedTuple):
    point: Array
    value: Array
    converged: Array


class _Search(NamedTuple):
    best: Minimum
    step: Array
    length: Array
    steps_taken: Array


def minimise(objective: Objective, data: Any, start: Array, wanted: Array | bool = True) -> Minimum:
    """Go downhill to a point with no slope and no downward curvature. Each pass tries one point."""
    xp = namespace(start)

    def attempt(search: _Search, data: Any) -> _Search:
        point = search.best.point + search.length[:, None] * search.step
        value, gradient, hessian = objective(point, data)
        step, converged = newton_step(gradient, hessian, _REACH * (xp.abs(point) + _OFFSET))
        here = Minimum(xp.where(converged[:, None], point + step, point), value, converged)
        moved = _Search(here, step, xp.minimum(1.0, 4 * search.length), search.steps_taken + 1)
        length = xp.where(search.steps_taken > 0, search.length / 4, 0.0)
        stayed = search._replace(length=length, steps_taken=search.steps_taken + 1)
        # The last steps gain less than the objective's rounding error.
        slack = xp.where(converged, _TIE, _TOLERANCE + 1e-13 * xp.abs(value))
        return select(xp.isfinite(value + step.sum(1)) & (value <= search.best.value + slack), moved, stayed)

    def unfinished(search: _Search) -> Array:
        return ~search.best.converged & (search.length >= _SHORTEST_STEP) & (search.steps_taken < _MAX_STEPS)

    first = _Search(_nowhere(start), xp.zeros_like(start), xp.ones(len(start)) * wanted, xp.zeros(len(start), int))
    return iterate(attempt, unfinished, first, data).best


def minimise_from_path(objective: Objective, data: Any, starts: Array, values: Array) -> Minimum:
    """The lowest minimum from (problems, starts, k) points along a path, whose heights are `values`.

    The search descends from each dip of the path, best first. While none has converged, it tries other starts.
    """
    xp, (count, length) = namespace(starts), values.shape
    values, wall = xp.where(xp.isfinite(values), values, xp.inf), xp.full((count, 1), xp.inf)
    before, after = xp.concatenate([wall, values[:, :-1]], 1), xp.concatenate([values[:, 1:], wall], 1)
    dips = (values < before) & (values <= after) & (values < values.min(1, keepdims=True) + _HOPELESS)

    def waiting(state: tuple[Minimum, Array, Array]) -> Array:
        best, untried, dips = state
        retry = ~best.converged & (xp.isinf(untried).sum(1) < _MAX_TRIES)
        return xp.where(dips | retry[:, None], untried, xp.inf)

    def unfinished(state: tuple[Minimum, Array, Array]) -> Array:
        return xp.isfinite(waiting(state)).any(1)

    def try_next(state: tuple[Minimum, Array, Array], given: tuple[Any, Array]) -> tuple[Minimum, Array, Array]:
        (best, untried, dips), (data, starts), index = state, given, xp.argmin(waiting(state), axis=1)
        found = minimise(objective, data, starts[xp.arange(len(index)), index], unfinished(state))
        better = found.value < best.value + xp.where(found.converged & ~best.converged, _TIE, -_TIE)
        return select(better, found, best), xp.where(xp.arange(length) == index[:, None], xp.inf, untried), dips

    best = _nowhere(starts[:, 0])
    if xp is np and dips.any():  # all dips at once, so that their slowest descents overlap
        owners, places = np.nonzero(dips)
        found = minimise(objective, take(data, owners), starts[owners, places])
        worst_first = np.argsort(_TIE * found.converged - found.value)
        put(best, owners[worst_first], take(found, worst_first))
        values = np.where(dips, np.inf, values)
    return iterate(try_next, unfinished, (best, values, dips), (data, starts))[0]


def newton_step(gradient: Array, hessian: Array, reach: Array | None = None) -> tuple[Array, Array]:
    """A step downhill, and whether the point is a minimum already.

    It solves by elimination, with pivots raised as in Gill and Murray's modified Cholesky factorisation, and
    further where a parameter would move beyond its `reach`. Without that, it solves the linear system alone.
    """
    xp, size = namespace(gradient), gradient.shape[1]
    scale = (xp.abs(xp.diagonal(hessian, axis1=1, axis2=2)).T + 1e-12) ** -0.5
    # With the problems last, each step of the elimination runs along them.
    rest = xp.concatenate([xp.moveaxis(hessian, 0, 2) * scale, gradient.T[:, None]], axis=1)
    rest = (np.ascontiguousarray(rest) if xp is np else rest) * scale[:, None]
    rows, pivots, raised = [], [], []
    radius = xp.full_like(scale, np.inf) if reach is None else reach.T / scale
    for index in range(size):
        pivot, row = rest[0, 0], rest[0, 1:]
        pivots.append(pivot)
        least = xp.maximum((row[:-1] ** 2).max(0, initial=_FLAT), xp.abs(row[-1]) / radius[index])
        raised.append(xp.maximum(xp.abs(pivot), least))
        rows.append(row / raised[-1])
        rest = rest[1:, 1:] - row[:-1, None] * rows[-1]
    root = xp.sqrt(xp.stack(raised))
    # In these units a step of 1 changes the quadratic model by about 1. A zero variance always
    # has zero slope, so leave along downward curvature even where there is no slope to follow.
    slope = xp.stack([row[-1] for row in rows]) * root
    downward = (xp.stack(pivots) < -1e3 * _FLAT) & (reach is not None)
    distance = xp.maximum(xp.abs(slope), xp.where(downward, xp.minimum(0.3, radius * root), 0))
    moves = xp.where(slope > 0, -distance, distance) / root
    step = moves[-1:]
    for index in range(size - 2, -1, -1):
        step = xp.concatenate([moves[index : index + 1] - (rows[index][:-1] * step).sum(0), step])
    return (step * scale).T, (distance**2).sum(0) < _TOLERANCE


def _nowhere(start: Array) -> Minimum:
    xp = namespace(start)
    return Minimum(xp.array(start), xp.full(len(start), xp.inf, float), xp.zeros(len(start), bool))
