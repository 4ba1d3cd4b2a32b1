"""Times the Python peers that are installed: statsmodels, mixedlm and lme-python. None computes df here."""

import warnings
from collections.abc import Callable, Iterable
from importlib.util import find_spec

import pandas as pd
import timing

import gsmixed as gs


def seconds_per_set(study: gs.Study, sets: dict[str, list[str]], formula: str) -> dict[str, float]:
    """statsmodels cannot cross correlated gene effects with arrays."""
    scaled = study.expression.div(study.expression.std(axis=1), axis=0).rename_axis(columns="array")
    tables = [
        scaled.loc[genes].stack().dropna().rename("y").reset_index().join(study.samples, on="array")
        for genes in sets.values()
    ]
    return _mean_seconds(_formula_peers(f"y {formula}"), tables)


def seconds_per_response(samples: pd.DataFrame, responses: pd.DataFrame) -> dict[str, float]:
    from statsmodels.formula.api import mixedlm

    formula = "y ~ group * time + (time | subject)"
    tables = [samples.assign(y=values) for _, values in responses.iterrows()]
    peers = _formula_peers(formula)
    peers["statsmodels"] = lambda table: mixedlm("y ~ group * time", table, groups="subject", re_formula="~time").fit()
    if find_spec("lme_python"):
        import lme_python

        prepared = lme_python.prepare_lmer(formula, _polars(tables[0]))
        peers["lme-python, prepared"] = lambda table: prepared.fit(y=table["y"].tolist())
    return _mean_seconds(peers, tables)


def _formula_peers(formula: str) -> dict[str, Callable]:
    peers = {}
    if find_spec("mixedlm"):
        import mixedlm

        peers["mixedlm"] = lambda table: mixedlm.lmer(formula, table)
    if find_spec("lme_python"):
        import lme_python

        peers["lme-python"] = lambda table: lme_python.lmer(formula, _polars(table))
    return peers


def _polars(table: pd.DataFrame):
    import polars

    return polars.DataFrame(table.to_dict("list"))


def _mean_seconds(peers: dict[str, Callable], tables: Iterable[pd.DataFrame]) -> dict[str, float]:
    found = {}
    with warnings.catch_warnings(action="ignore"):
        for name, fit in peers.items():
            try:
                found[name] = pd.Series([timing.seconds(lambda f=fit, t=table: f(t)) for table in tables]).mean()
            except Exception as error:
                print(f"  {name} could not fit it: {str(error)[:80]}")
    return found
