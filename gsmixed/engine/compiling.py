"""Runs a batched function on chunks of one width, compiled with options that suit it. No global setting changes."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import numpy as np

# Problems in a chunk, and floats in its typical array. A chunk waits for its slowest problem, and
# should stay in the cache, which favours small ones on the CPU.
_CPU_CHUNK = (64, 2**17)
_ACCELERATOR_CHUNK = (4096, 2**25)

# On the CPU, handing tiny sums to a library makes the fit three times slower, and the newer
# code generator takes twice as long to compile it.
_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_cpu_use_fusion_emitters": False,
}


def chunk_width(floats_per_problem: int, cheap: bool = False) -> int:
    """`cheap` problems take so little time that the call's own would show."""
    most, floats = _CPU_CHUNK if jax.default_backend() == "cpu" else _ACCELERATOR_CHUNK
    return int(np.clip(floats // floats_per_problem, 1, most * (4 if cheap else 1)))


class Kernel:
    """`function` takes arrays with a leading axis of problems, then `constants`. NumPy in, NumPy out."""

    def __init__(self, function: Callable[..., Any], width: int, *constants: Any) -> None:
        self.width = width
        self._function = _compiled(function)
        with jax.enable_x64():
            self._constants = jax.device_put(constants)

    def __call__(self, *problems: Any) -> Any:
        count = len(jax.tree.leaves(problems)[0])
        if count < self.width:
            lanes = np.minimum(np.arange(self.width), count - 1)
            problems = jax.tree.map(lambda leaf: leaf[lanes], problems)
        with jax.enable_x64():
            return jax.tree.map(lambda leaf: np.asarray(leaf)[:count], self._function(*problems, *self._constants))


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return jax.jit(function, compiler_options=_options())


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
