"""The one cache of compiled kernels: the latest few in memory, and more on disk for later processes."""

import hashlib
import os
import pickle
import platform
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jaxlib
from jax.experimental import serialize_executable
from platformdirs import user_cache_path

from gsmixed.errors import InputError
from gsmixed.output import write_whole

KEPT_IN_MEMORY = 32  # each holds memory maps, and running out of those is a crash
KEPT_ON_DISK = 2**28  # bytes

# On the CPU, handing tiny sums to a library is slower, and can miscompile (jax-ml/jax#39103).
_CPU_OPTIONS: dict[str, Any] = {"xla_cpu_experimental_ynn_fusion_type": "", "xla_cpu_use_fusion_emitters": False}
_DIGEST = hashlib.sha256().digest_size

_lock = threading.Lock()
_kernels: OrderedDict[Any, Callable[..., Any]] = OrderedDict()


def compiled(function: Callable[..., Any], arguments: Any, static: Any, device: Any) -> Callable[..., Any]:
    """`function` for arguments of these shapes on this device, with `static` after them."""
    leaves, structure = jax.tree.flatten(arguments)
    key = (function.__module__, function.__qualname__, static, structure, tuple(map(jax.typeof, leaves)), device)
    with _lock:
        if key not in _kernels:
            file = _file_for(key, device)
            _kernels[key] = _load(file, device) or _store(file, _compile(function, arguments, static, device))
        _kernels.move_to_end(key)
        while len(_kernels) > KEPT_IN_MEMORY:
            _kernels.popitem(last=False)
        return _kernels[key]


def _compile(function: Callable[..., Any], arguments: Any, static: Any, device: Any) -> Any:
    options = {name: value for name, value in _CPU_OPTIONS.items() if device.platform == "cpu" and _is_known(name)}
    return jax.jit(lambda *given: function(*given, *static)).lower(*arguments).compile(options)


@cache
def _is_known(option: str) -> bool:
    """XLA's options come and go between releases."""
    try:
        jax.jit(lambda: None).lower().compile({option: _CPU_OPTIONS[option]})
    except jax.errors.JaxRuntimeError:
        return False
    return True


def _file_for(key: Any, device: Any) -> Path | None:
    """The files hold machine code, so they live in a folder that only this user can write."""
    try:
        (folder := user_cache_path("gsmixed")).mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError:
        return None
    return folder / f"kernel-{hashlib.sha256(repr((_versions(), device.device_kind, key)).encode()).hexdigest()}"


@cache
def _versions() -> tuple[str, ...]:
    """Machine code suits one machine, though several may share a home folder."""
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return jax.__version__, jaxlib.__version__, platform.node(), hashlib.sha256(source).hexdigest()


def _load(file: Path | None, device: Any) -> Any:
    """None if the file is missing or damaged; it is then written anew."""
    with suppress(OSError, jax.errors.JaxRuntimeError):
        if file and (stored := file.read_bytes())[:_DIGEST] == hashlib.sha256(stored[_DIGEST:]).digest():
            os.utime(file)
            code, inputs, outputs = pickle.loads(stored[_DIGEST:])
            return serialize_executable.deserialize_and_load(code, inputs, outputs, device.client, [device])
    return None


def _store(file: Path | None, kernel: Any) -> Any:
    """Also removes the files that were used longest ago. A full disk only costs time."""
    if file is None:
        return kernel
    with suppress(OSError, InputError, ValueError, jax.errors.JaxRuntimeError):
        stored = pickle.dumps(serialize_executable.serialize(kernel))
        write_whole(file, lambda draft: draft.write_bytes(hashlib.sha256(stored).digest() + stored))
        total = 0
        for other in sorted(file.parent.iterdir(), key=lambda other: -other.stat().st_mtime):
            if other.is_file() and (total := total + other.stat().st_size) > KEPT_ON_DISK:
                other.unlink()
    return kernel
