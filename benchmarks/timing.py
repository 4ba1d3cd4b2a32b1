"""Measures a call and a command, cold and warm, and prints them beside peers."""

import os
import platform
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import gsmixed as gs


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def first_and_warm(work: Callable[[], object]) -> dict[str, float]:
    """The warm time is the median of as many calls as fit in about three seconds, up to 31."""
    first, warm = seconds(work), []
    while sum(warm) < 3 and len(warm) < 31:
        warm.append(seconds(work))
    return {"warm call": statistics.median(warm), "first call": first}


def whole_process(command: str, study: gs.Study, sets: dict[str, list[str]], flags: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        study.expression.to_csv(folder / "expression.tsv", sep="\t")
        study.samples.to_csv(folder / "samples.tsv", sep="\t")
        (folder / "sets.gmt").write_text("".join("\t".join([name, "", *genes]) + "\n" for name, genes in sets.items()))
        files = ["--expression", "expression.tsv", "--samples", "samples.tsv", "--gene-sets", "sets.gmt"]
        subject = ["--subject", study.subject] if study.subject else []
        if study.weights is not None:
            study.weights.to_csv(folder / "weights.tsv", sep="\t")
            files += ["--weights", "weights.tsv"]
        ours = ["-m", "gsmixed", command, *files, *subject, *flags, "--out", "out.tsv"]
        environment = os.environ | {"XDG_CACHE_HOME": name}

        def run(arguments: list[str]) -> float:
            options = {"cwd": folder, "env": environment, "check": True, "stdout": subprocess.DEVNULL}
            return seconds(lambda: subprocess.run([sys.executable, *arguments], **options))

        return {
            "command, first run ever": run(ours),
            "command, later runs": min(run(ours) for _ in range(2)),
            "import jax, pandas": min(run(["-c", "import jax, pandas"]) for _ in range(2)),
        }


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def machine() -> str:
    return f"{os.cpu_count()} cores ({platform.machine()}), backend {os.environ.get('GSMIXED_BACKEND', 'default')}"


def report(ours: dict[str, float], peers: dict[str, float]) -> None:
    for name, taken in ours.items():
        print(f"  {name:44}{taken:10.4f} s")
    for name, taken in peers.items():
        print(f"  {name:44}{taken:10.4f} s  {_ratios(taken, ours)}")


def _ratios(taken: float, ours: dict[str, float]) -> str:
    return f"{taken / ours['warm call']:,.1f} times the warm call, {taken / ours['first call']:,.1f} the first"
