"""What the command line sets up around an analysis, as the owner of its process."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from gsmixed.errors import InputWarning


@contextmanager
def working() -> Iterator[None]:
    _cache_compilations()
    warnings.simplefilter("ignore", InputWarning)  # the summary has them
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    from gsmixed.batch.parallel import progress

    columns = ("Working", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        progress.set(lambda done, total: bar.update(task, completed=done, total=total))
        yield


def _cache_compilations() -> None:
    """The cache holds machine code, so it lives in a folder that only this user can write."""
    import jax
    from platformdirs import user_cache_path

    from gsmixed.engine import compiling

    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    folder = user_cache_path("gsmixed")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError:
        return  # without a cache, each run compiles
    compiling.stored_kernels = folder
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02)
