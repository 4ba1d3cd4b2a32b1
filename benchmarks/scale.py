"""Size and endurance, on made-up data: genome scale, reading a large file, repeated runs, and the machine's limits."""

import argparse
import tempfile
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import timing
from gsmixed.engine.layout import RandomTerm, build_layout

import gsmixed as gs
from gsmixed.engine import compiling, summaries
from gsmixed.engine.likelihood import profile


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


def endurance() -> None:
    study, sets = made_up(2000, 24, 130)
    weighted = gs.Study(study.expression, study.samples, weights=np.random.default_rng(0).uniform(1, 3, (2000, 24)))
    for run in range(1, 201):
        gs.mixed_model(study, sets, "~ time + (1 | batch)")
        gs.mixed_model(weighted, sets, "~ time", max_size=8)
        gs.global_ancova(study, sets, "~ time", adjust="maxt", permutations=2000)
        gs.lmm("~ time + (time | batch)", study.samples, responses=study.expression.head(600))
        if run in (20, 100, 200):
            print(f"after {run} runs: peak {timing.peak_gigabytes():.3f} GB")


def limits() -> None:
    square, long = np.ones((2000, 2000)), np.ones(50_000_000)
    peak = 2 * 2000**3 / min(timing.seconds(lambda: square @ square) for _ in range(3)) / 1e9
    copying = 2 * long.nbytes / min(timing.seconds(lambda: np.negative(long, out=long)) for _ in range(3)) / 1e9
    print(f"this machine: {peak:.0f} GFLOP/s in a large matrix product, {copying:.0f} GB/s from memory")
    study, sets = made_up(4000, 12, 576)
    taken = timing.first_and_warm(lambda: gs.global_ancova(study, sets, "~ time", permutations=200_000))["warm call"]
    print(f"permutations: {2 * 576 * 66 * 200_000 / taken / 1e9:.0f} GFLOP/s in their one product, all else included")
    print(f"Model 1's Hessian: {_hessian_gigaflops(study):.1f} GFLOP/s on one core, by XLA's count")


def _hessian_gigaflops(study: gs.Study) -> float:
    values, rows = study.expression.to_numpy(), np.arange(64 * 20).reshape(64, 20)
    basis = np.linalg.qr(np.vander(study.samples["time"], 2, increasing=True)).Q
    layout, bases = build_layout(basis, [RandomTerm(np.zeros(len(basis), int), basis[:, None], True, True)], "eigen")
    genes = summaries.rotate_genes(values, summaries.studentize(values, None, basis), layout, bases)
    stack = summaries.summarise(genes, rows, rows >= 0, layout, bases)[0]
    hessian = jax.vmap(jax.hessian(lambda point, summary: profile(point, summary, layout)[0].criterion))
    with jax.enable_x64():
        arguments = jax.device_put((np.full((64, 5), 0.5), stack))
        compiled = compiling._jit(hessian).lower(*arguments).compile()
        taken = min(timing.seconds(lambda: compiled(*arguments).block_until_ready()) for _ in range(200))
    return compiled.cost_analysis()["flops"] / taken / 1e9


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["genome", "reading", "endurance", "limits"])
    print(timing.machine())
    globals()[parser.parse_args().part]()
