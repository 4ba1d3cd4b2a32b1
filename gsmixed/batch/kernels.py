"""Runs a function of a batch: compiled by JAX where that pays, and otherwise as it stands, under NumPy.

No global setting of JAX changes.
"""

import itertools
import os
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from math import ceil
from typing import Any

import numpy as np

from gsmixed.batch import chunks
from gsmixed.batch.namespaces import load_jax, tree_map
from gsmixed.errors import InputError

_WIDTH_STEPS = 4  # between powers of 2, so that padding is under a fifth of the lanes

_forked: list[bool] = []
os.register_at_fork(after_in_child=lambda: _forked.append(True)) if hasattr(os, "register_at_fork") else None


class Runner:
    """Where one call's kernels run. Make it in the caller's thread, to which `jax.default_device` is local."""

    def __init__(self) -> None:
        self.devices = _devices()
        self._turns = itertools.cycle(self.devices)
        accelerated = self.devices and self.devices[0].platform != "cpu"
        self.floats = chunks.ACCELERATOR_FLOATS if accelerated else chunks.CPU_FLOATS
        self._constants: dict[tuple[int, Any], tuple[Any, Any]] = {}

    def padded(self, length: int, steps: int = 1) -> int:
        """A length to pad an axis to, so that few shapes are compiled."""
        unit = max(2 ** (length - 1).bit_length() // (2 * steps), 1) if self.devices and length else 1
        return ceil(length / unit) * unit

    def run(self, function: Callable[..., Any], problems: Any, constants: Any, *static: Any) -> Any:
        """`function(*problems, constants, *static)`, NumPy in and out.

        Arrays in `problems` and in the result have a leading axis of problems, or of 1 if all share them.
        `constants` go to each device once.
        """
        if not self.devices:
            with np.errstate(all="ignore"):  # a problem that fails is NaN
                return function(*problems, constants, *static)
        from gsmixed.batch.cache import compiled

        jax, device = load_jax(), next(self._turns)
        count = max(map(len, jax.tree.leaves(problems)))
        lanes = np.minimum(np.arange(self.padded(count, _WIDTH_STEPS)), count - 1)
        with jax.enable_x64():
            if (key := (id(constants), device)) not in self._constants:
                self._constants[key] = (constants, jax.device_put(constants, device))
            padded = tree_map(lambda leaf: leaf if len(leaf) == 1 else leaf[lanes], problems)
            arguments = (*jax.device_put(padded, device), self._constants[key][1])
            results = compiled(function, arguments, static, device)(*arguments)
        return tree_map(lambda leaf: np.asarray(leaf)[:count], results)


def _devices() -> list[Any]:
    """None if NumPy is to do the work: on a lone CPU, and in a forked process, where JAX would hang."""
    backend = os.environ.get("GSMIXED_BACKEND", "")
    if backend not in ("", "jax", "numpy"):
        raise InputError(f"GSMIXED_BACKEND cannot be {backend!r}. Set it to 'jax' or 'numpy', or unset it.")
    if backend == "numpy" or _forked or not (backend or "jax" in sys.modules or _has_plugin()):
        return []
    jax = load_jax()
    chosen = jax.config.jax_default_device
    devices = jax.local_devices(backend=chosen) if chosen is None or isinstance(chosen, str) else [chosen]
    return list(devices) if backend or devices[0].platform != "cpu" or jax.local_device_count("cpu") > 1 else []


@cache
def _has_plugin() -> bool:
    return any(find_spec(name) for name in ("jax_plugins", "libtpu"))
