"""Lets one piece of array code run under JAX and under NumPy, which needs no compilation.

JAX is imported only when it is used, as that takes longer than most analyses.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

Array = Any  # NumPy's or JAX's, with a leading axis of problems unless its shape is given

_Tree = TypeVar("_Tree")
_Class = TypeVar("_Class", bound=type)
_unregistered: list[type] = []


def namespace(*arrays: Array) -> Any:
    """`jax.numpy` if any of the arrays is JAX's, and otherwise `numpy`."""
    return np if all(isinstance(array, np.ndarray | np.generic) for array in arrays) else load_jax().numpy


def pytree(cls: _Class) -> _Class:
    """Makes a dataclass a JAX pytree, once JAX is loaded."""
    _unregistered.append(cls)
    return cls


def load_jax() -> Any:
    import jax

    while _unregistered:
        jax.tree_util.register_dataclass(_unregistered[0])
        del _unregistered[0]
    return jax


def tree_map(function: Callable[..., Array], tree: _Tree, *others: _Tree) -> _Tree:
    """Over the arrays in nested tuples and lists."""
    if isinstance(tree, tuple | list):
        parts = [tree_map(function, *children) for children in zip(tree, *others, strict=True)]
        return tree._make(parts) if hasattr(tree, "_make") else type(tree)(parts)
    return tree if tree is None else function(tree, *others)


def select(condition: Array, if_true: _Tree, if_false: _Tree) -> _Tree:
    """For each problem, all of one tree or all of the other."""
    xp = namespace(condition)
    if xp is np and condition.all():
        return if_true
    return tree_map(
        lambda one, other: xp.where(condition.reshape(-1, *[1] * (one.ndim - 1)), one, other), if_true, if_false
    )


def take(tree: _Tree, problems: Any) -> _Tree:
    """Some problems' entries. An array with a leading axis of 1 is shared by all."""
    return tree_map(lambda leaf: leaf if len(leaf) == 1 else leaf[problems], tree)


def put(tree: Any, problems: Any, entries: Any) -> None:
    """Overwrites some problems' entries in NumPy arrays."""
    tree_map(lambda whole, part: whole.__setitem__(problems, part), tree, entries)


def iterate(
    step: Callable[[_Tree, Any], _Tree], unfinished: Callable[[_Tree], Array], state: _Tree, data: Any
) -> _Tree:
    """Applies `step(state, data)` to each problem until it is finished.

    Under JAX this is a `while_loop` that carries finished problems along. Under NumPy they drop out.
    """
    active = unfinished(state)
    if namespace(active) is not np:
        return load_jax().lax.while_loop(
            lambda state: unfinished(state).any(),
            lambda state: select(unfinished(state), step(state, data), state),
            state,
        )
    final, places = tree_map(np.array, state), np.arange(len(active))
    while active.any():
        if not active.all():
            places, state, data = places[active], take(state, active), take(data, active)
        state = step(state, data)
        active = unfinished(state)
        if not active.all():
            put(final, places, state)
    return final


def segment_sum(values: Array, codes: Array, levels: int) -> Array:
    """(..., levels) sums of (..., n) values by their codes. Every level has a value."""
    xp = namespace(values, codes)
    if levels <= 48:
        return (values.reshape(-1, len(codes)) @ (codes[:, None] == xp.arange(levels)).astype(float)).reshape(
            *values.shape[:-1], levels
        )
    if xp is not np:
        return xp.zeros((*values.shape[:-1], levels)).at[..., codes].add(values)
    order = np.argsort(codes, kind="stable")
    ordered = values if (np.diff(codes) >= 0).all() else values.take(order, axis=-1)
    return np.add.reduceat(ordered, np.searchsorted(codes[order], np.arange(levels)), axis=-1)
