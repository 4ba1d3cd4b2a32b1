"""Studies and sets for the tests, cut from the built-in example."""

from functools import cache

import numpy as np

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
