"""Size and endurance, on made-up data: genome scale, many subjects, reading, many designs, and the machine's limits."""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import timing

import gsmixed as gs
from gsmixed.batch import chunks, kernels, parallel


def made_up(genes: int, samples: int, sets: int) -> tuple[gs.Study, dict[int, list[str]]]:
    """Set sizes are spread like GO's, with a median of 22."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(genes, samples)) + rng.normal(8, 2, (genes, 1)) + rng.normal(0, 0.3, samples)
    table = pd.DataFrame({"time": np.arange(samples) % 6, "batch": np.arange(samples) // 6}).rename(index=str)
    study = gs.Study(pd.DataFrame(values, [f"g{i}" for i in range(genes)]), table)
    sizes, names = rng.lognormal(3.1, 1.15, sets).clip(5, 500).astype(int), study.expression.index.to_numpy()
    return study, {number: names[rng.choice(genes, size, replace=False)].tolist() for number, size in enumerate(sizes)}


def genome() -> None:
    study, sets = made_up(60_000, 200, 30_000)
    tenth = dict(list(sets.items())[::10])
    for method in (gs.mixed_model, gs.global_ancova):
        few = timing.first_and_warm(lambda run=method: run(study, tenth, "~ time"))["warm call"]
        many = timing.seconds(lambda run=method: run(study, sets, "~ time"))
        print(f"{method.__name__}: 3,000 sets {few:.2f} s, 30,000 {many:.2f} s, peak {timing.peak_gigabytes():.2f} GB")


def reading() -> None:
    study = made_up(60_000, 500, 0)[0]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "expression.tsv")
        study.expression.round(4).to_csv(path, sep="\t")
        for name, read in (
            ("pandas.read_csv", lambda: pd.read_csv(path, sep="\t", index_col=0)),
            ("Study", lambda: gs.Study(path, study.samples)),
        ):
            print(f"{name}: {min(timing.seconds(read) for _ in range(3)):.2f} s")


def subjects() -> None:
    """Five visits at times of their own, and 2% of the cells missing."""
    for count in (100, 1000):
        rng, (study, sets) = np.random.default_rng(1), made_up(5000, 5 * count, 5000)
        subject = np.repeat(np.arange(count), 5)
        samples = study.samples[[]].assign(
            subject=subject, group=np.where(subject % 2, "a", "b"), time=rng.uniform(0, 9, 5 * count)
        )
        values = study.expression + rng.normal(size=(5000, count))[:, subject]
        study = gs.Study(values.mask(rng.random(values.shape) < 0.02), samples)
        del values
        taken = timing.seconds(lambda study=study, sets=sets: gs.mixed_model(study, sets, "~ group * time"))
        print(f"{count:,} subjects, 5,000 sets: {taken:.1f} s, peak {timing.peak_gigabytes():.2f} GB", flush=True)


def designs() -> None:
    """Each has its own number of samples, so with GSMIXED_BACKEND=jax each compiles."""
    for count in range(1, 501):
        study, sets = made_up(100, 11 + count, 0)[0], {"set": [f"g{i}" for i in range(9)]}
        gs.global_ancova(study, sets, "~ time", permutations=100)
        if not os.environ.get("GSMIXED_BACKEND"):
            gs.mixed_model(study, sets, "~ time")
        if count in (50, 250, 500):
            maps = len(Path("/proc/self/maps").read_text().splitlines())
            print(f"after {count} designs: peak {timing.peak_gigabytes():.3f} GB, {maps:,} memory maps", flush=True)


def lanes() -> None:
    """With the accelerator's chunks, on any machine: how much is padding, and how much time is inside kernels."""
    import jax

    os.environ["GSMIXED_BACKEND"], run, calls = "jax", kernels.Runner.run, []
    chunks.CPU_FLOATS, parallel._MAX_THREADS = chunks.ACCELERATOR_FLOATS, 1

    def timed(runner, function, problems, *others):
        found, count = [], max(map(len, jax.tree.leaves(problems)))
        taken = timing.seconds(lambda: found.append(run(runner, function, problems, *others)))
        calls.append((count, runner.padded(count, 4), taken))
        return found[0]

    kernels.Runner.run = timed
    study, sets = made_up(4000, 12, 522)
    for name, job in {
        "fits": lambda: gs.mixed_model(study, sets, "~ time"),
        "refits": lambda: gs.mixed_model(study, sets, "~ time", df="satterthwaite", permutations=30),
        "permutations": lambda: gs.global_ancova(study, sets, "~ time", permutations=10**6),
    }.items():
        job()
        calls.clear()
        total, (real, padded, inside) = timing.seconds(job), np.sum(calls, axis=0)
        print(f"{name}: {real / padded:.0%} of lanes are real, and {inside / total:.0%} of the time is in kernels")


def limits() -> None:
    square, long = np.ones((2000, 2000), np.float32), np.ones(50_000_000)
    peak = 2 * 2000**3 / min(timing.seconds(lambda: square @ square) for _ in range(3)) / 1e9
    copying = 2 * long.nbytes / min(timing.seconds(lambda: np.negative(long, out=long)) for _ in range(3)) / 1e9
    print(f"this machine: {peak:.0f} GFLOP/s in a large single-precision product, {copying:.0f} GB/s from memory")
    study, sets = made_up(4000, 12, 576)
    taken = timing.first_and_warm(lambda: gs.global_ancova(study, sets, "~ time", permutations=200_000))["warm call"]
    print(f"permutations: {4 * 576 * 78 * 200_000 / taken / 1e9:.0f} GFLOP/s in their one product, all else included")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["genome", "subjects", "reading", "designs", "lanes", "limits"])
    print(timing.machine())
    globals()[parser.parse_args().part]()
