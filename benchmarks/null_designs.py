"""Simulated studies whose samples are not exchangeable. `size.py` runs them at length, and the tests briefly.

Every set has its own genes, and noise that they share.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

import gsmixed as gs


class Design(NamedTuple):
    samples: pd.DataFrame
    formula: str
    covariance: np.ndarray  # of every gene's noise, over the samples
    whole_set: np.ndarray | None = None  # of more noise, which moves all genes of a troubled set alike
    troubled: int = 1  # every so many sets
    missing: np.ndarray | float = 0.0  # the chance, by sample
    effect: np.ndarray | None = None  # in every fifth set
    test: object = None
    bar: str | None = "(1 | subject)"  # lmm's random term


def layout(**columns) -> pd.DataFrame:
    return pd.DataFrame(product(*columns.values()), columns=list(columns))


def trial(first: int, second: int, visits: int) -> pd.DataFrame:
    table = layout(subject=[f"p{number:02}" for number in range(first + second)], time=range(visits))
    return table.assign(arm=np.where(table.index < first * visits, "a", "b"))


def together(table: pd.DataFrame, *names: str) -> np.ndarray:
    codes = table.groupby(list(names)).ngroup().to_numpy()
    return np.equal.outer(codes, codes).astype(float)


def serial(table: pd.DataFrame, correlation: float) -> np.ndarray:
    return together(table, "subject") * (1 + correlation ** np.abs(np.subtract.outer(*[table["time"].to_numpy()] * 2)))


def slopes(table: pd.DataFrame, variance: float, of: str = "subject") -> np.ndarray:
    return variance * together(table, of) * np.outer(table["time"], table["time"])


def scaled(covariance: np.ndarray, sd) -> np.ndarray:
    return covariance * np.outer(sd, sd)


def _independent() -> dict[str, Design]:
    small = trial(3, 9, 4).drop(columns="subject")
    noisy = np.where(small["arm"] == "a", 2.0, 1.0)
    course = layout(arm="ab", time=[0, 1, 2, 4, 8, 24], copy=range(3)).drop(columns="copy")
    batched = layout(time=range(6), copy=range(4)).assign(batch=np.repeat([*"xyz"], 8)).drop(columns="copy")
    lanes = layout(arm="ab", time=range(3), copy=range(3), lane=[1, 2])
    lanes = lanes.assign(library=[f"L{number // 2}" for number in lanes.index]).drop(columns="copy")
    designs = {
        "unequal groups and variances": Design(small, "~ arm * C(time)", np.diag(noisy**2)),
        "the same, in whole sets only": Design(small, "~ time + arm", np.eye(48), np.diag(8.0 * (noisy > 1))),
        "variance grows with time": Design(course, "~ arm * time", np.diag((1 + course["time"] / 12) ** 2)),
        "one outlier array": Design(course, "~ time", np.diag([1.0] * 35 + [25])),
        "early cells missing": Design(course, "~ time", np.eye(36), missing=np.where(course["time"] < 24, 0.5, 0.1)),
        "power: 36 arrays": Design(course, "~ time", np.eye(36), effect=course["time"].to_numpy() / 20),
    }
    return {name: design._replace(bar=None) for name, design in designs.items()} | {
        "batches follow time": Design(
            batched, "~ time + (1 | batch)", together(batched, "batch") + np.eye(24), bar="(1 | batch)"
        ),
        "libraries on two lanes": Design(
            lanes, "~ arm * time", together(lanes, "library") + np.eye(36) / 4, bar="(1 | library)"
        ),
    }


def _repeated() -> dict[str, Design]:
    few, twelve, many, uneven = trial(2, 2, 6), trial(6, 6, 8), trial(10, 10, 4), trial(4, 10, 4)
    level = together(twelve, "subject") + np.eye(96)
    dropping = many[(many["arm"] == "a") | (many["time"] < 2) | (many["subject"] > "p15")].reset_index(drop=True)
    leaving = trial(4, 4, 8).query("time < 2 or subject in ('p00', 'p04')").reset_index(drop=True)
    litters = twelve.assign(litter=twelve.index // 16)
    lanes = trial(5, 5, 3).merge(layout(lane=[1, 2]), how="cross")
    crossover = layout(subject="ABCDEF", arm="ab", time=range(4))
    crossed = together(crossover, "subject") + together(crossover, "subject", "arm") / 4 + np.eye(48)
    one_visit = 2.0 * ((crossover["arm"] == "b") & (crossover["time"] == 2)).to_numpy()
    return {
        "serial correlation, trend": Design(twelve, "~ time", serial(twelve, 0.6)),
        "serial correlation, every visit": Design(twelve, "~ C(time)", serial(twelve, 0.6)),
        "four subjects, whole sets respond": Design(few, "~ C(time)", serial(few, 0.7), slopes(few, 0.1)),
        "whole sets respond": Design(twelve, "~ arm * time", level, slopes(twelve, 0.03)),
        "one set in ten responds": Design(twelve, "~ arm * time", level, slopes(twelve, 0.1), troubled=10),
        "a small, noisy arm": Design(
            uneven, "~ arm * time", scaled(serial(uneven, 0.6), np.where(uneven["arm"] == "a", 2.5, 1))
        ),
        "drop-outs in one arm": Design(dropping, "~ arm * C(time)", serial(dropping, 0.5) + slopes(dropping, 0.5)),
        "one completer an arm": Design(leaving, "~ arm * time", serial(leaving, 0.3) + slopes(leaving, 0.5)),
        "litters respond": Design(
            litters, "~ arm * time + (1 | litter)", level + slopes(litters, 0.05, "litter"), bar="(1 | litter)"
        ),
        "subjects, and two lanes": Design(
            lanes, "~ C(time)", together(lanes, "subject") + together(lanes, "subject", "time") + np.eye(60) / 4
        ),
        "ids reused in each arm": Design(twelve.assign(subject=np.repeat([*range(6)] * 2, 8)), "~ time + arm", level),
        "subjects called anything": Design(
            twelve.rename(columns={"subject": "code", "time": "visit"}),
            "~ arm * visit",
            level + slopes(twelve, 0.3),
            bar="(1 | code)",
        ),
        "crossover": Design(crossover, "~ time + arm", crossed),
        "power: 12 subjects": Design(twelve, "~ time", level, effect=twelve["time"].to_numpy() / 9),
        "power: one visit": Design(
            crossover,
            "~ arm * C(time)",
            crossed,
            effect=one_visit,
            test=gs.at(arm="b", time=2) - gs.at(arm="a", time=2),
        ),
    }


DESIGNS = _independent() | _repeated()


def simulate(design: Design, count: int, size: int = 12, seed: int = 0) -> tuple[gs.Study, dict[str, list[str]]]:
    """No subject is declared."""
    rng, n = np.random.default_rng(seed), len(design.samples)
    shared = rng.beta(3, 7, (count, 1, 1))
    noise = np.sqrt(shared) * rng.normal(size=(count, 1, n)) + np.sqrt(1 - shared) * rng.normal(size=(count, size, n))
    values = noise @ np.linalg.cholesky(design.covariance).T
    if design.whole_set is not None:
        troubled = values[:: design.troubled]
        troubled += rng.multivariate_normal(np.zeros(n), design.whole_set, (len(troubled), 1), method="eigh")
    if design.effect is not None:
        values[::5] += design.effect
    values = values * rng.lognormal(-1, 0.3, (count, size, 1)) + rng.normal(8, 1.5, (count, size, 1))
    values[rng.random(values.shape) < design.missing] = np.nan
    genes, samples = np.array([f"g{number}" for number in range(count * size)]), design.samples.rename(index=str)
    study = gs.Study(pd.DataFrame(values.reshape(-1, n), genes, samples.index), samples)
    return study, {f"set{number}": members.tolist() for number, members in enumerate(genes.reshape(count, size))}


def can_express(method: str, design: Design) -> bool:
    takes_bars = method in ("mixed", "refits", "competitive", "effect-size", "genes")
    return design.bar is not None if method == "lmm" else takes_bars or "|" not in design.formula


def pvalues(method: str, study: gs.Study, sets: dict, formula: str, test=None, bar: str | None = None) -> np.ndarray:
    """In the order of `sets`, with default settings. `lmm` and `genes` take each set's first gene."""
    if method == "lmm":
        responses = study.expression.loc[list(dict.fromkeys(genes[0] for genes in sets.values()))]
        weights = None if study.weights is None else study.weights.loc[responses.index]
        typed = formula if "|" in formula else f"{formula} + {bar}"
        return gs.lmm(typed, study.samples, responses=responses, weights=weights).test(test)["pvalue"].to_numpy()
    if method == "genes":
        found = gs.gene_tests(study, formula, test=test).table["pvalue"]
        return found[[genes[0] for genes in sets.values()]].to_numpy()
    call, options = {
        "mixed": (gs.mixed_model, {}),
        "refits": (gs.mixed_model, {"permutations": 199}),
        "permutation": (gs.global_ancova, {}),
        "analytic": (gs.global_ancova, {"method": "analytic"}),
        "heterogeneity": (gs.global_ancova, {"heterogeneity": True}),
        "fisher": (gs.fisher, {}),
        "competitive": (gs.competitive, {}),
        "effect-size": (gs.competitive, {"effect": "size"}),
    }[method]
    return call(study, sets, formula, test=test, **options).table["pvalue"].reindex(list(sets)).to_numpy()
