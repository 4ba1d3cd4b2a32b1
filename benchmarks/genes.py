"""`gene_tests` beside limma, voomLmFit and dream: size and power on simulated studies, or speed. Needs R."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import inputs
import numpy as np
import pandas as pd
import peer
from null_designs import serial, slopes, together, trial
from size import rates

import gsmixed as gs

RESPONDING = 2  # every so many genes


def designs():
    """Samples, formula, the effect, the covariance that subjects add, and dream's random term."""
    course, uneven = trial(6, 6, 5), trial(4, 10, 4)
    pairs = trial(8, 8, 2).drop([0, 3, 4, 7, 16, 19, 20, 23]).reset_index(drop=True)
    few = trial(3, 3, 4)
    level, treated = (lambda table: together(table, "subject")), (lambda table: 1.0 * (table["arm"] == "b"))
    change = 0.7 * treated(course) * course["time"]
    yield "between 12 subjects", course, "~ time + arm", 2.5 * treated(course), level(course), "(1 | subject)"
    yield "between 6 subjects", few, "~ time + arm", 4 * treated(few), level(few), "(1 | subject)"
    yield "within 12 subjects", course, "~ arm * time", change, level(course), "(1 | subject)"
    yield "within 6 subjects", few, "~ time", 0.7 * few["time"], level(few), "(1 | subject)"
    yield "half unpaired", pairs, "~ arm + time", 1.8 * pairs["time"], level(pairs), "(1 | subject)"
    own_rates = level(course) + slopes(course, 0.1)
    yield "subjects' own slopes", course, "~ arm * time", 1.5 * change, own_rates, "(time | subject)"
    yield "serial correlation", course, "~ arm * time", 1.5 * change, 2 * serial(course, 0.6), "(1 | subject)"
    noisy = np.where(uneven["arm"] == "a", 2.5, 1)
    small_arm = np.outer(noisy, noisy) * level(uneven)
    yield "a small, noisy arm", uneven, "~ time + arm", 5 * treated(uneven), small_arm, "(1 | subject)"


def simulate(samples: pd.DataFrame, effect, covariance: np.ndarray, count: int) -> gs.Study:
    """Genes differ in their variance, and in the subjects' share of it."""
    rng, n = np.random.default_rng(0), len(samples)
    of_subjects = rng.multivariate_normal(np.zeros(n), covariance, count, method="eigh")
    values = rng.normal(size=(count, n)) + of_subjects * rng.lognormal(0, 0.5, (count, 1))
    values[::RESPONDING] += np.asarray(effect)
    values = 0.3 * values * np.sqrt(6 / rng.chisquare(6, (count, 1))) + rng.normal(8, 1.5, (count, 1))
    return gs.Study(pd.DataFrame(values).rename(index="g{}".format), samples, subject="subject")


def first_genes(study: gs.Study, count: int) -> gs.Study:
    return inputs.changed(study, study.expression[:count])


def power(options) -> None:
    print("% of null genes; of responding ones, at 5% and 0.1%", "gsmixed", *options.peers, sep=" | ")
    for name, samples, formula, effect, covariance, bar in designs():
        study = simulate(samples, effect, covariance, options.genes)
        some = first_genes(study, options.peer_genes or options.genes)
        ours = gs.gene_tests(study, formula).table.loc[some.expression.index]
        tables = [ours, *(peer.gene_peer(each, some, formula, bar=bar) for each in options.peers)]
        responding, found = np.arange(len(ours)) % RESPONDING == 0, [each["pvalue"].to_numpy() for each in tables]
        print(name, *(f"{rates(p[~responding])}; {rates(p[responding])}" for p in found), sep=" | ", flush=True)


def speed(options) -> None:
    """CPU time from counts, in 12 subjects at 5 visits."""
    rng, samples, formula = np.random.default_rng(0), trial(6, 6, 5).rename(index="s{}".format), "~ arm * time"
    means = rng.lognormal(5, 1, (options.genes, 1)) * rng.lognormal(0, 0.3, (options.genes, 12)).repeat(5, axis=1)
    reads = rng.poisson(means * rng.gamma(20, 1 / 20, means.shape))
    counts = pd.DataFrame(reads, columns=samples.index).rename(index="g{}".format)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / name for name in ("counts.tsv", "samples.tsv")]
        counts.to_csv(files[0], sep="\t", index_label="gene")
        samples.to_csv(files[1], sep="\t", index_label="sample")
        shell = ["genes", "--counts", "--expression", files[0], "--samples", files[1], "--formula", formula]
        subprocess.run([sys.executable, "-m", "gsmixed", *shell], check=True, capture_output=True)
        print(f"gsmixed genes, the whole command: {os.times().children_user + os.times().children_system:.2f} s")
    for call in ("first", "second"):
        started = time.process_time()
        study = gs.Study.from_counts(counts, samples, formula=formula)
        weighted = time.process_time()
        gs.gene_tests(study, formula)
        print(f"{call} call: from_counts {weighted - started:.2f} s, gene_tests {time.process_time() - weighted:.2f} s")
    some = first_genes(study, options.peer_genes or options.genes)
    for name in options.peers:
        raw = counts.loc[some.expression.index] if name == "voomLmFit" else None
        found = peer.gene_peer(name, some, formula, bar="(1 | subject)", counts=raw)
        print(f"{name}: {found['seconds'].iloc[0] * options.genes / len(found):.1f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["power", "speed"])
    parser.add_argument("--genes", type=int, default=20_000)
    parser.add_argument("--peer-genes", type=int, help="compare on this many; the peers' times are scaled up to all")
    parser.add_argument("--peers", nargs="*", default=[], choices=["limma", "limma, blocks", "voomLmFit", "dream"])
    options = parser.parse_args()
    (power if options.what == "power" else speed)(options)
