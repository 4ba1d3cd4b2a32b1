"""Keeps traced kernels on disk. JAX's own cache saves compiling them, but not tracing, which takes as long."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax
from jax import export

from gsmixed.errors import InputError
from gsmixed.output import write_whole


def traced_once(function: Callable[..., Any], arguments: Any, folder: Path) -> Callable[..., Any]:
    """`function`, for arguments of these shapes. Only the user must be able to write to `folder`."""
    leaves, structure = jax.tree.flatten(arguments)
    shapes = [jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves]
    key = (_engine_version(), jax.default_backend(), function.__module__, function.__name__, structure, shapes)
    file = folder / f"kernel-{hashlib.sha256(repr(key).encode()).hexdigest()}"
    try:
        serialized, outputs = pickle.loads(file.read_bytes())
    except (OSError, EOFError, pickle.UnpicklingError):
        found = []

        def flat(*leaves: Any) -> list[Any]:
            results, outputs = jax.tree.flatten(function(*jax.tree.unflatten(structure, leaves)))
            found.append(outputs)
            return results

        serialized, outputs = export.export(jax.jit(flat))(*shapes).serialize(), found[0]
        with suppress(InputError):  # a full disk only costs time
            write_whole(file, lambda draft: draft.write_bytes(pickle.dumps((serialized, outputs))))
    exported = export.deserialize(serialized)
    return lambda *given: jax.tree.unflatten(outputs, exported.call(*jax.tree.leaves(given)))


@cache
def _engine_version() -> tuple[str, str]:
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return jax.__version__, hashlib.sha256(source).hexdigest()
