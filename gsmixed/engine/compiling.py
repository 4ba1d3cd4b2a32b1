"""Runs a batched function on chunks of one width, compiled with options that suit it. No global setting changes."""

import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import jax
import numpy as np

from gsmixed.engine.devices import shardings

# Problems in a chunk, and floats in its typical array. A chunk waits for its slowest problem, and
# should stay in the cache, which favours small ones on the CPU.
_CPU_CHUNK = (64, 2**15)
_ACCELERATOR_CHUNK = (2048, 2**25)

# On the CPU, handing tiny sums to a library makes the fit three times slower, and the newer
# code generator takes twice as long to compile it.
_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_cpu_use_fusion_emitters": False,
}

stored_kernels: Path | None = None  # a program that owns its process can name a private folder
_tracing = threading.Lock()
_restored: dict[Any, Callable[..., Any]] = {}


def chunk_width(floats_per_problem: int, cheap: bool = False) -> int:
    """For all devices together. `cheap` problems take so little time that the call's own would show."""
    most, floats = _CPU_CHUNK if jax.default_backend() == "cpu" else _ACCELERATOR_CHUNK
    return (
        int(np.clip(floats // floats_per_problem * (8 if cheap else 1), 1, most * (4 if cheap else 1)))
        * jax.local_device_count()
    )


class Kernel:
    """`function` takes arrays with a leading axis of problems, then `constants`. NumPy in, NumPy out."""

    def __init__(self, function: Callable[..., Any], width: int, *constants: Any) -> None:
        self.width, self._function = width, function
        self._split, whole = shardings(width)
        with jax.enable_x64():
            self._constants = jax.device_put(constants, whole)

    def __call__(self, *problems: Any) -> Any:
        count = len(jax.tree.leaves(problems)[0])
        if count < self.width:
            lanes = np.minimum(np.arange(self.width), count - 1)
            problems = jax.tree.map(lambda leaf: leaf[lanes], problems)
        with jax.enable_x64():
            if self._split is not None:
                problems = jax.device_put(problems, self._split)
            results = self._compiled((*problems, *self._constants), len(problems))(*problems, *self._constants)
            return jax.tree.map(lambda leaf: np.asarray(leaf)[:count], results)

    def _compiled(self, arguments: tuple[Any, ...], n_problems: int) -> Callable[..., Any]:
        if self._split is not None:
            return _on_each_device(self._function, self._split, n_problems, len(arguments))
        if stored_kernels is None:
            return _jit(self._function)
        from gsmixed.engine.stored import traced_once

        leaves, structure = jax.tree.flatten(arguments)
        key = (self._function, structure, *(leaf.shape for leaf in leaves))
        with _tracing:
            if key not in _restored:
                _restored[key] = _jit(traced_once(self._function, arguments, stored_kernels))
        return _restored[key]


@cache
def _jit(function: Callable[..., Any]) -> Callable[..., Any]:
    return jax.jit(function, compiler_options=_options())


@cache
def _on_each_device(function: Callable[..., Any], split: Any, n_problems: int, n_arguments: int) -> Callable[..., Any]:
    """Each device loops until its own problems are done, and waits for no other."""
    specs = (split.spec,) * n_problems + (jax.sharding.PartitionSpec(),) * (n_arguments - n_problems)
    return _jit(jax.shard_map(function, mesh=split.mesh, in_specs=specs, out_specs=split.spec, check_vma=False))


@cache
def _options() -> dict[str, Any]:
    on_cpu = jax.default_backend() == "cpu"
    return {name: value for name, value in _CPU_OPTIONS.items() if on_cpu and _is_known(name, value)}


def _is_known(name: str, value: Any) -> bool:
    """XLA's options come and go between releases."""
    try:
        jax.jit(lambda: None, compiler_options={name: value}).lower().compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True
