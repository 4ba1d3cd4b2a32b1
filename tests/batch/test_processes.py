"""Results travel between processes, long calls show progress, and imports run one way."""

import ast
import io
import os
import pickle
import subprocess
import sys
import time
from graphlib import TopologicalSorter
from pathlib import Path

import joblib
import pandas as pd
import pytest
from examples import independent, repeated, some_sets

import gsmixed as gs
from gsmixed.batch import progress

SETS = some_sets(6)
NAME = next(iter(SETS))
ROOT = Path(gs.__file__).parent


def test_joblib_spreads_cohorts_and_brings_their_results_back():
    cohorts = [repeated().subset(repeated().samples["group"] == group) for group in ("sx", "asx")]
    formula = "~ ns(time, df=2)"
    results = joblib.Parallel(2)(joblib.delayed(gs.mixed_model)(cohort, SETS, formula) for cohort in cohorts)
    for cohort, result in zip(cohorts, results, strict=True):
        pd.testing.assert_frame_equal(result.contrasts("time"), gs.mixed_model(cohort, SETS, formula).contrasts("time"))


@pytest.mark.parametrize("method", ["mixed_model", "global_ancova", "fisher"])
def test_a_result_pickles_whole(method):
    result = getattr(gs, method)(repeated(), SETS, "~ group * time + I(time^2)")
    result.themes(1.0)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.summary() == result.summary()
    pd.testing.assert_frame_equal(copy.genes(NAME), result.genes(NAME))


def test_lmms_result_pickles():
    fit = gs.lmm("~ poly(time, 2) + (1 | batch)", independent().samples, responses=independent().expression.head(3))
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).anova(), fit.anova())


def test_a_forked_worker_works_and_a_default_call_never_loads_jax(tmp_path):
    script = """
import multiprocessing, os, sys
import gsmixed as gs
study, sets = gs.datasets.flu(independent=True)
def best(_):
    return gs.mixed_model(study, sets, "~ time", max_size=5).table.index[0]
first = best(0)
print("jax" in sys.modules)
os.environ["GSMIXED_BACKEND"] = "jax"
gs.global_ancova(study, sets, "~ time", max_size=5, permutations=99)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map_async(best, [0]).get(60) == [first])
"""
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split() == [
        "False",
        "True",
    ]


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_to_a_person(terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0.05)
    with progress.showing_progress():
        progress.report_progress("Fitting", 0.5)
        time.sleep(0.5)
    assert ("Fitting: 50%" in stream.getvalue()) == terminal


def test_no_import_cycle_between_packages():
    """Imports inside functions do not count: `result.report` and the like call upward on request."""
    imports = {}
    for path in ROOT.rglob("*.py"):
        package = path.relative_to(ROOT).parts[0].removesuffix(".py")
        modules = [node.module for node in ast.parse(path.read_text()).body if isinstance(node, ast.ImportFrom)]
        imports.setdefault(package, set()).update(
            {each.split(".")[1] for each in modules if "gsmixed." in each} - {package}
        )
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("batch") < order.index("engine") < order.index("sets") < order.index("methods")
