"""Runs chunks of work on all cores. NumPy and JAX release the interpreter while they compute."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

_WORKER = "gsmixed-worker"  # work that a worker splits up stays in that worker
_MAX_THREADS = 8  # each holds a chunk in memory, and they share one interpreter

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Told how many chunks are done, and of how many.
progress: ContextVar[Callable[[int, int], None]] = ContextVar("progress", default=lambda done, total: None)


def in_parallel(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
    """Results in order. Few are held at a time, so that a caller can sum them in flat memory."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = min(cores, _MAX_THREADS)
    if min(threads, len(items)) <= 1 or threading.current_thread().name.startswith(_WORKER):
        for done, item in enumerate(items):
            progress.get()(done, len(items))
            yield work(item)
        return
    pool = ThreadPoolExecutor(threads, _WORKER)
    try:
        ahead = 16 * threads
        pending: deque[Future[_Result]] = deque(pool.submit(work, item) for item in items[:ahead])
        for done in range(len(items)):
            progress.get()(done, len(items))
            result = pending.popleft().result()
            if done + ahead < len(items):
                pending.append(pool.submit(work, items[done + ahead]))
            yield result
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
