"""Runs chunks of work on all cores. NumPy and JAX release the interpreter while they compute."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ContextDecorator
from functools import cached_property
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from gsmixed.batch.progress import report_progress

_WORKER = "gsmixed-worker"  # work that a worker splits up stays in that worker
_MAX_THREADS = 8  # each holds a chunk in memory, and they share one interpreter

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class _SerialBlas(ContextDecorator):
    """While any analysis runs, BLAS keeps to the calling thread: its own threads would fight ours for the cores."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    @cached_property
    def _controller(self) -> ThreadpoolController:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limits = self._controller.limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limits.restore_original_limits()


serial_blas = _SerialBlas()


def thread_count() -> int:
    """How many threads `in_parallel` would use here."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return 1 if threading.current_thread().name.startswith(_WORKER) else min(cores, _MAX_THREADS)


def whole_rounds(chunks: int) -> int:
    """A number of chunks that leaves no thread idle at the end. One is not worth sharing."""
    return chunks + -chunks % thread_count() if chunks > 1 else chunks


def in_parallel(work: Callable[[_Item], _Result], items: Sequence[_Item], doing: str = "Working") -> Iterator[_Result]:
    """Results in order. Few are held at a time, so that a caller can sum them in flat memory."""
    threads = thread_count()
    if min(threads, len(items)) <= 1:
        for done, item in enumerate(items):
            report_progress(doing, done / len(items))
            yield work(item)
        return
    pool = ThreadPoolExecutor(threads, _WORKER)
    try:
        ahead = 16 * threads
        pending: deque[Future[_Result]] = deque(pool.submit(work, item) for item in items[:ahead])
        for done in range(len(items)):
            report_progress(doing, done / len(items))
            result = pending.popleft().result()
            if done + ahead < len(items):
                pending.append(pool.submit(work, items[done + ahead]))
            yield result
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
