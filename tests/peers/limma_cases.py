"""Studies on which `gene_tests` must equal limma. `make_limma.py` stores limma's numbers for them."""

import numpy as np
import pandas as pd

import gsmixed as gs

FOLD_CHANGE = 1.3


def cases():
    """Each has 60 genes, and three groups of four samples with an age."""
    rng = np.random.default_rng(11)
    samples = pd.DataFrame({"group": [*"aaaabbbbcccc"], "age": rng.normal(size=12)}).rename(index="s{}".format)
    means = rng.uniform(3, 12, (60, 1))
    noise = rng.normal(size=(60, 12))
    values = means + noise * np.exp(-means / 8) * np.sqrt(6 / rng.chisquare(6, (60, 1)))
    values[:10] += samples["age"].to_numpy() + 2 * (samples["group"] == "b").to_numpy()
    table = pd.DataFrame(values, columns=samples.index).rename(index="g{}".format)
    gaps = rng.random(values.shape) < 0.15
    gaps[0], gaps[1] = samples["group"] == "c", ~samples.index.isin(["s0", "s1", "s4", "s8"])  # no group c; no df
    weights = rng.lognormal(0, 0.6, values.shape) * rng.lognormal(0, 0.5, (60, 1))
    return {
        "plain": gs.Study(table, samples),
        "weights and gaps": gs.Study(table.mask(gaps), samples, weights=weights),
        "one variance": gs.Study(table * 0 + means + noise / noise.std(axis=1, keepdims=True), samples),
        "eight genes": gs.Study(table.iloc[5:13], samples),
    }
