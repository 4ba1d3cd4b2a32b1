"""Studies and sets for the tests, cut from the built-in example."""

from functools import cache

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import gsmixed as gs


@cache
def whole():
    return gs.datasets.flu().study


@cache
def independent():
    """17 people, one array each, with time in standard deviations and a made-up batch."""
    study = gs.datasets.flu(independent=True).study
    time = study.samples["time"]
    return gs.Study(
        study.expression, study.samples.assign(time=(time - time.mean()) / time.std(), batch=[*"abcd" * 4, "a"])
    )


@cache
def repeated():
    """17 people at up to 4 visits."""
    study = whole().subset(whole().samples["time"].isin([0, 21, 60, 101]))
    return gs.Study(study.expression, study.samples.assign(time=study.samples["time"] / 50 - 1), subject="subject")


@cache
def go():
    return gs.datasets.flu().gene_sets


def some_sets(count, largest=60):
    names = [name for name, genes in go().items() if len(genes) <= largest]
    return {name: list(go()[name]) for name in np.random.default_rng(1).choice(names, count, replace=False).tolist()}


def changed(study, expression=None, **columns):
    values = study.expression if expression is None else expression
    return gs.Study(values, study.samples.assign(**columns), subject=study.subject)


@cache
def with_gaps():
    study = independent()
    return changed(study, study.expression.mask(np.random.default_rng(2).random(study.expression.shape) < 0.08))


@cache
def weighted():
    study = independent()
    weights = np.random.default_rng(3).lognormal(1, 0.7, study.expression.shape)
    return gs.Study(study.expression, study.samples, weights=weights)


def counts():
    """Negative binomial reads of 400 genes in two groups of five, a tenth of which respond."""
    rng = np.random.default_rng(4)
    means = rng.lognormal(3.5, 2, (400, 1)) * rng.uniform(0.5, 2, 10)
    means[:40, 5:] *= 6
    reads = rng.poisson(means * rng.gamma(15, 1 / 15, means.shape))
    return pd.DataFrame(reads, [f"g{i}" for i in range(400)], [f"s{i}" for i in range(10)])


@cache
def cells():
    """Six donors, at rest and stimulated. 20 genes rise in T cells alone. B cells are few in one, NK in most."""
    rng = np.random.default_rng(0)
    rows, means, level = [], [], rng.lognormal(0, 0.7, 200)
    for donor in range(6):
        for state in ("rest", "stim"):
            own = level * rng.lognormal(0, 0.1, 200)
            for kind, count in {"T": rng.integers(20, 90), "B": 30 if donor else 4, "NK": 15 * (donor == 1)}.items():
                rows += [(f"d{donor}", state, kind)] * count
                means += [own * np.where(np.arange(200) < 20, 3 if (kind, state) == ("T", "stim") else 1, 1)] * count
    order = rng.permutation(len(rows))
    obs = pd.DataFrame(np.array(rows)[order], [f"cell{i}" for i in order], ["donor", "state", "type"])
    counts = sparse.csr_matrix(rng.poisson(np.array(means)[order] / 2).astype(np.uint8))
    return anndata.AnnData(
        counts, obs.assign(depth=rng.random(len(obs))), pd.DataFrame(index=[f"g{number}" for number in range(200)])
    )
