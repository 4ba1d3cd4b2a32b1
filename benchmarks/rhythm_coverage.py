"""How often the 95% intervals of `rhythms()` hold the truth, in percent. Run: python benchmarks/rhythm_coverage.py"""

import numpy as np
import pandas as pd

import gsmixed as gs

FORMULA = "~ group * rhythm(time, period=24)"
DESIGNS = ("independent", "unequal variances", "subjects", "crossover")
PEAKS = (23.0, 2.0)


def simulate(design, amplitudes, genes, seed=0, set_size=1):
    """Two groups, with `amplitudes` in residual SDs. Genes of one set share half their noise."""
    rng = np.random.default_rng(seed)
    copies = 8 if design in ("subjects", "crossover") else 3
    index = pd.MultiIndex.from_product([[0, 1], range(copies), range(0, 24, 4)], names=["group", "copy", "time"])
    group, copy, time = index.to_frame().to_numpy().T
    samples = pd.DataFrame({"group": np.array(["a", "b"])[group], "time": time}, [f"s{i}" for i in range(len(time))])
    subject = copy + copies * group * (design == "subjects")

    def noise(count):
        values = rng.normal(size=(count, len(time)))
        if design == "unequal variances":
            return values * np.where(group, 2, 1) * np.where(time == 8, 1.7, 1)
        if design == "independent":
            return values
        level, cosine, sine = rng.normal(size=(3, count, 2 * copies))[..., subject]  # each has a rhythm of its own
        return values + level + 0.6 * (cosine * np.cos(np.pi * time / 12) + sine * np.sin(np.pi * time / 12))

    signal = np.take(amplitudes, group) * np.cos(np.pi * (time - np.take(PEAKS, group)) / 12)
    values = signal + (noise(genes) + noise(genes // set_size).repeat(set_size, axis=0)) / 2**0.5
    expression = pd.DataFrame(values + rng.normal(8, 2, (genes, 1)), [f"g{i}" for i in range(genes)], samples.index)
    if design in ("subjects", "crossover"):
        return gs.Study(expression, samples.assign(subject=subject), subject="subject")
    return gs.Study(expression, samples, subject=False)


def coverage(table, amplitudes):
    """Of group b, and its change from a. A rhythm of amplitude 0 has every peak."""
    rows = table.xs("b", level="group")
    truth = {"amplitude": amplitudes[1], "peak": PEAKS[1], "amplitude_change": np.diff(amplitudes)[0]}
    found = {}
    for name, value in (truth | {"peak_change": PEAKS[1] - PEAKS[0]}).items():
        lower, upper = rows[f"{name}_lower"], rows[f"{name}_upper"]
        found[name] = 100 * ((value - lower) % (24 if "peak" in name else np.inf) <= upper - lower).mean()
    return found


def of_sets(study, size):
    genes = study.expression.index
    sets = {f"set{start}": genes[start : start + size].tolist() for start in range(0, len(genes), size)}
    return gs.mixed_model(study, sets, FORMULA, scale=False, gene_covariance=None).rhythms()


def main():
    rows = {}
    for design in DESIGNS:
        for amplitudes in ((0, 0), (0.3, 0.3), (1, 0), (2, 0.3), (1, 0.7), (3, 2)):
            genes = gs.gene_tests(simulate(design, amplitudes, 2_000), FORMULA, robust=design != "independent")
            rows["genes", design, amplitudes] = coverage(genes.rhythms(), amplitudes)
            sets = of_sets(simulate(design, amplitudes, 10_000, set_size=10), 10)
            rows["sets", design, amplitudes] = coverage(sets, amplitudes)
    print(pd.DataFrame(rows).T.sort_index().round(1).to_string())


if __name__ == "__main__":
    main()
