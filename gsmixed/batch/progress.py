"""Shows what a long call is doing, on one line of a terminal or a notebook."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_QUIET_SECONDS, _REFRESH_SECONDS = 2.0, 0.25
_WIDTH = 60

_status: ContextVar[list[str] | None] = ContextVar("status", default=None)


def report_progress(doing: str, share: float | None = None) -> None:
    """Has an effect only in the thread that made the call."""
    if status := _status.get():
        status[0] = doing if share is None else f"{doing}: {share:.0%}"


@contextmanager
def showing_progress() -> Iterator[None]:
    """A thread of its own draws the line, so that the clock runs during compilation too."""
    stream = sys.stderr
    if _status.get() or stream is None or not (type(stream).__module__.startswith("ipykernel") or stream.isatty()):
        yield
        return
    status, finished, started = ["Preparing"], threading.Event(), time.monotonic()

    def write(text: str) -> None:
        print(f"\r{text:{_WIDTH}}\r", end="", file=stream, flush=True)

    def draw() -> None:
        if not finished.wait(_QUIET_SECONDS):
            while not finished.is_set():
                write(f"gsmixed: {status[0]} ({time.monotonic() - started:.0f} s)")
                finished.wait(_REFRESH_SECONDS)
            write("")

    drawer, token = threading.Thread(target=draw, daemon=True), _status.set(status)
    drawer.start()
    try:
        yield
    finally:
        _status.reset(token)
        finished.set()
        drawer.join()
