"""Compiles the engine's kernels with options that suit them, and changes no global setting."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax

# On the CPU, handing tiny sums to a library makes the fit three times slower, and the newer
# code generator takes twice as long to compile it.
_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_cpu_use_fusion_emitters": False,
}


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    on_cpu = jax.default_backend() == "cpu"
    options = {name: value for name, value in _CPU_OPTIONS.items() if on_cpu and _is_known(name, value)}
    return jax.jit(function, compiler_options=options)


def _is_known(name: str, value: Any) -> bool:
    """XLA's options come and go between releases."""
    try:
        jax.jit(lambda: None, compiler_options={name: value}).lower().compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True
