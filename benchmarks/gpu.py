"""Compares results and times, transfers included, on the CPU and on JAX's default device."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd


def measure(path: Path, responses: int, permutations: int) -> None:
    import inputs
    import jax
    import timing

    import gsmixed as gs

    study, sets = gs.datasets.flu(independent=True)
    sets, whole = inputs.spread_sample(dict(sets), 522), gs.datasets.flu().study
    many = pd.DataFrame(np.resize(whole.expression, (responses, len(whole.samples))), columns=whole.samples.index)
    jobs = {
        "mixed model criterion": lambda: gs.mixed_model(study, sets, "~ time").table["reml"],
        "refit p-values": lambda: gs.mixed_model(
            study, sets, "~ time", df="satterthwaite", permutations=permutations
        ).table["pvalue"],
        "GlobalANCOVA p-values": lambda: gs.global_ancova(study, sets, "~ time", permutations=10**5).table["pvalue"],
        "lmm criterion": lambda: gs.lmm("~ group * time + (time | subject)", whole.samples, responses=many).criterion,
    }
    results = {name: (job().sort_index(), timing.seconds(job)) for name, job in jobs.items()}
    pd.to_pickle((jax.devices()[0].device_kind, results), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--responses", type=int, default=1_000_000)
    parser.add_argument("--permutations", type=int, default=1000)
    parser.add_argument("--save", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.save:
        measure(options.save, options.responses, options.permutations)
        return
    runs = []
    for platform in ({"JAX_PLATFORMS": "cpu"}, {"GSMIXED_BACKEND": "jax"}):  # a process chooses its platform once
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "results")
            subprocess.run([sys.executable, *sys.argv, "--save", path], env=os.environ | platform, check=True)
            runs.append(pd.read_pickle(path))
    (_, on_cpu), (device, on_device) = runs
    agree = True
    for name, (expected, cpu_seconds) in on_cpu.items():
        found, seconds = on_device[name]
        gap = (found - expected).abs().max(skipna=False)
        agree &= gap <= (1e-6 if "criterion" in name else 2e-3)
        print(f"{name}: differ by {gap:.1e}; {cpu_seconds:.3f} s on the CPU, {seconds:.3f} s on {device}")
    sys.exit(not agree)


if __name__ == "__main__":
    main()
