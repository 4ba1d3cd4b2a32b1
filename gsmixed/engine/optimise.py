"""Newton's method without bounds, on autodiff derivatives, for one problem. `vmap` it for many."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from gsmixed.engine.linalg import matvec

_MAX_PASSES = 300
_MAX_RETRIES = 3
_HOPELESS = 8.0  # a start this far above the best is not tried
_TIE = 1e-6
_TOLERANCE = 1e-9  # on the fall in the objective that one more step would bring
_FLAT = 1e-8  # curvature, relative to the Hessian's diagonal, that counts as none
_SHORTEST_STEP = 1e-9
_COASTING_FROM = 10  # parameters; with fewer, a Hessian costs little more than a gradient
_MAX_COASTING = 40

_Tree = TypeVar("_Tree")


class Minimum(NamedTuple):
    """`whitening` is a (k, k) matrix W such that WᵀW inverts the Hessian where it curves upward."""

    point: Array
    value: Array
    whitening: Array
    converged: Array


class _Search(NamedTuple):
    best: Minimum
    step: Array
    metric: Array  # like `whitening`, but with downward curvature counted as upward
    length: Array
    passes: Array


def minimise(objective: Callable[[Array], Array], starts: Array) -> Minimum:
    """The lowest minimum found from `starts`, (starts, k), which lie in order along a path.

    The search descends from each dip of the objective along that path, best first. While none
    has converged, it goes on to other starts.
    """
    if len(starts) == 1:
        return _descend(objective, starts[0])
    values = jnp.nan_to_num(jax.vmap(objective)(starts), nan=jnp.inf, posinf=jnp.inf)
    walled = jnp.pad(values, 1, constant_values=jnp.inf)
    dips = (values < walled[:-2]) & (values <= walled[2:]) & (values < values.min() + _HOPELESS)

    def waiting(state: tuple[Minimum, Array]) -> Array:
        best, tried = state
        retry = ~best.converged & (tried.sum() < _MAX_RETRIES) & jnp.isfinite(values)
        return ~tried & (dips | retry)

    def try_next(state: tuple[Minimum, Array]) -> tuple[Minimum, Array]:
        best, tried = state
        wanted = waiting(state)
        index = jnp.argmin(jnp.where(wanted, values, jnp.inf))
        found = _descend(objective, starts[index], wanted.any())
        better = found.value < best.value + jnp.where(found.converged & ~best.converged, _TIE, -_TIE)
        return _select(better, found, best), tried | (jnp.arange(len(starts)) == index)

    first = (_nowhere(starts[0]), jnp.zeros(len(starts), bool))
    return jax.lax.while_loop(lambda state: waiting(state).any(), try_next, first)[0]


def refine(objective: Callable[[Array], Array], start: Array, whitening: Array) -> Minimum:
    """The minimum near that of a similar, cheaper objective, whose curvature saves most Hessians."""
    return _descend(objective, start, whitening=whitening)


def _descend(
    objective: Callable[[Array], Array], start: Array, wanted: Array | bool = True, whitening: Array | None = None
) -> Minimum:
    """Go downhill to a point with no slope and no downward curvature.

    Each pass of the loop tries one point, so that the derivatives are compiled once. A problem
    that is not `wanted` takes no pass: under `vmap`, finished problems are carried along.
    """

    def gradient_and_more(point: Array) -> tuple[Array, tuple[Array, Array]]:
        value, gradient = jax.value_and_grad(objective)(point)
        return gradient, (value, gradient)

    def attempt(search: _Search) -> _Search:
        point = search.best.point + search.length * search.step
        if whitening is not None or start.size >= _COASTING_FROM:
            point = _coast(objective, point, search.metric, unfinished(search) & search.metric.any())
        hessian, (value, gradient) = jax.jacfwd(gradient_and_more, has_aux=True)(point)
        step, curvature, metric, converged = _newton_step(gradient, hessian)
        here = Minimum(jnp.where(converged, point + step, point), value, curvature, converged)
        moved = _Search(here, step, metric, jnp.minimum(1.0, 4 * search.length), search.passes + 1)
        stayed = search._replace(length=search.length / 4, passes=search.passes + 1)
        # The last steps gain less than the objective's rounding error.
        slack = jnp.where(converged, _TIE, _TOLERANCE + 1e-13 * jnp.abs(value))
        return _select(jnp.isfinite(value + step.sum()) & (value <= search.best.value + slack), moved, stayed)

    def unfinished(search: _Search) -> Array:
        stuck = (search.length < _SHORTEST_STEP) | (search.passes >= _MAX_PASSES)
        return wanted & ~search.best.converged & ~stuck

    nowhere = _nowhere(start)
    metric = nowhere.whitening if whitening is None else whitening
    first = _Search(nowhere, jnp.zeros_like(start), metric, jnp.ones((), start.dtype), jnp.zeros((), int))
    return jax.lax.while_loop(unfinished, attempt, first).best


class _Glide(NamedTuple):
    point: Array
    value: Array
    gradient: Array
    inverse_hessian: Array
    step: Array
    passes: Array


def _coast(objective: Callable[[Array], Array], start: Array, whitening: Array, wanted: Array) -> Array:
    """BFGS steps, which need only gradients, from a known curvature."""

    def attempt(glide: _Glide) -> _Glide:
        point = glide.point + glide.step
        value, gradient = jax.value_and_grad(objective)(point)
        change = gradient - glide.gradient
        along = (change * glide.step).sum()
        direction = jnp.where(along > 0, glide.step / along, 0.0)
        turn = jnp.eye(start.size) - direction[:, None] * change
        inverse = turn @ glide.inverse_hessian @ turn.T + direction[:, None] * glide.step
        moved = _Glide(point, value, gradient, inverse, -matvec(inverse, gradient), glide.passes + 1)
        stayed = glide._replace(step=glide.step / 4, passes=glide.passes + 1)
        return _select(value <= glide.value + 1e-13 * jnp.abs(value), moved, stayed)

    def unfinished(glide: _Glide) -> Array:
        promising = -(glide.gradient * glide.step).sum() > _TOLERANCE / 30
        return wanted & ((glide.passes == 0) | promising) & (glide.passes < _MAX_COASTING)

    zeros = jnp.zeros_like(start)
    first = _Glide(start, jnp.full((), jnp.inf, start.dtype), zeros, whitening.T @ whitening, zeros, jnp.zeros((), int))
    return jax.lax.while_loop(unfinished, attempt, first).point


def _nowhere(start: Array) -> Minimum:
    no_curvature = jnp.zeros((start.size, start.size), start.dtype)
    return Minimum(start, jnp.full((), jnp.inf, start.dtype), no_curvature, jnp.zeros((), bool))


def _select(condition: Array, if_true: _Tree, if_false: _Tree) -> _Tree:
    return jax.tree.map(lambda first, second: jnp.where(condition, first, second), if_true, if_false)


def _newton_step(gradient: Array, hessian: Array) -> tuple[Array, Array, Array, Array]:
    """A step downhill, the Hessian's whitening matrix, the step's metric, and whether this is a minimum already."""
    directions, curvature = _conjugate_directions(hessian)
    slope = matvec(directions, gradient)
    upward, downward = curvature > _FLAT, curvature < -1e3 * _FLAT
    root = jnp.sqrt(jnp.maximum(jnp.abs(curvature), _FLAT))
    # In these units a step of 1 changes the quadratic model by about 1. A zero variance always
    # has zero slope, so leave along downward curvature even where there is no slope to follow.
    distance = jnp.abs(slope) / root
    distance = jnp.where(downward, jnp.maximum(distance, 0.3), distance)
    step = matvec(directions.T, jnp.where(slope > 0, -distance, distance) / root)
    whitening = jnp.where(upward[:, None], directions / root[:, None], 0.0)
    metric = jnp.where((upward | downward)[:, None], directions / root[:, None], 0.0)
    return step, whitening, metric, (distance**2).sum() < _TOLERANCE


def _conjugate_directions(hessian: Array) -> tuple[Array, Array]:
    """Rows D and a vector c with D H Dᵀ = diag(c) for positive definite H, by pivoted elimination.

    For other H, pivots are raised as in Gill and Murray's modified Cholesky factorisation, which
    keeps D bounded, and c keeps the sign of the pivot that was met.
    """
    size = hessian.shape[0]
    order = jnp.arange(size)
    identity = jnp.eye(size, dtype=hessian.dtype)
    scale = jax.lax.rsqrt(jnp.abs(hessian * identity).sum(-1) + 1e-12)

    def eliminate(_: Array, state: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        remainder, directions, curvature, pending = state
        diagonal = (remainder * identity).sum(-1)
        chosen = order == jnp.argmax(jnp.where(pending, diagonal, -jnp.inf))
        pending = pending & ~chosen
        pivot = jnp.where(chosen, diagonal, 0.0).sum()
        column = jnp.where(pending[:, None] & chosen, remainder, 0.0).sum(-1)
        raised = jnp.maximum(jnp.abs(pivot), jnp.maximum(jnp.abs(column).max(), _FLAT))
        direction = jnp.where(chosen[:, None], directions, 0.0).sum(0)
        return (
            remainder - column[:, None] * column / raised,
            directions - column[:, None] * direction / raised,
            jnp.where(chosen, jnp.where(pivot < 0, -raised, raised), curvature),
            pending,
        )

    first = (hessian * scale * scale[:, None], identity * scale, jnp.zeros_like(scale), jnp.ones(size, bool))
    _, directions, curvature, _ = jax.lax.fori_loop(0, size, eliminate, first)
    return directions, curvature
