"""Compiled kernels: their results, devices and cache."""

import os
import subprocess
import sys
from collections import OrderedDict

import jax
import numpy as np
import pandas as pd
import pytest
from examples import independent, some_sets, with_gaps
from jax import export
from numpy.testing import assert_allclose

import gsmixed as gs
from gsmixed.batch import cache, kernels

SETS = {name: genes[:8] for name, genes in some_sets(10).items()}


def results():
    tables = [
        gs.mixed_model(with_gaps(), SETS, "~ time", df="satterthwaite", gene_covariance=None).table,
        gs.global_ancova(independent(), SETS, "~ group * time", permutations=500).table,
        gs.lmm("~ time + (1 | batch)", with_gaps().samples, responses=with_gaps().expression.head(10)).test(),
    ]
    return pd.concat([table["pvalue"].sort_index() for table in tables])


def doubled(values, factor):
    return values * factor


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """Those made by any thread, from empty caches."""
    made, original = [], cache._compile
    monkeypatch.setenv("GSMIXED_BACKEND", "jax")
    monkeypatch.setattr(cache, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(cache, "_kernels", OrderedDict())
    monkeypatch.setattr(cache, "_compile", lambda *given: made.append(given) or original(*given))
    return made


def test_jax_gives_numpys_results_compiles_once_and_lowers_for_cuda(compilations, monkeypatch):
    compiled, count = results(), len(compilations)
    assert {made[0].__name__ for made in compilations} == {"fit_collapsed", "fit_exact", "_count_reached", "fit_batch"}
    others = {name: genes[::-1] for name, genes in reversed(SETS.items())}
    gs.mixed_model(with_gaps(), others, "~ time", df="satterthwaite", gene_covariance=None)
    assert len(compilations) == count
    for function, arguments, static, _ in compilations:
        with jax.enable_x64():
            kernel = jax.jit(lambda *given, function=function, static=static: function(*given, *static))
            assert (
                "callback" not in export.export(kernel, platforms=["cuda"])(*arguments).mlir_module().split("#loc")[-1]
            )
    monkeypatch.setenv("GSMIXED_BACKEND", "numpy")
    assert_allclose(compiled, results(), rtol=1e-4)


def test_the_cache_is_bounded_and_heals(compilations, monkeypatch, tmp_path):
    def run(width):
        return kernels.Runner().run(doubled, (np.ones((2, width)),), np.float64(2)).tolist()

    monkeypatch.setattr(cache, "KEPT_IN_MEMORY", 2)
    for width in (1, 2, 3, 1):
        assert run(width) == [[2.0] * width] * 2
    assert (len(compilations), len(cache._kernels), len(list(tmp_path.iterdir()))) == (3, 2, 3)
    for file in tmp_path.iterdir():
        file.write_bytes(file.read_bytes()[:200])
    for _ in range(2):
        cache._kernels.clear()
        assert run(1) == [[2.0]] * 2
    assert len(compilations) == 4
    monkeypatch.setattr(cache, "KEPT_ON_DISK", 0)
    run(4)
    assert not list(tmp_path.iterdir())


def test_four_lanes_in_five_are_real(compilations):
    runner = kernels.Runner()
    assert all(0.8 * runner.padded(count, 4) <= count <= runner.padded(count, 4) for count in range(1, 5000))


def test_chunks_go_round_the_devices_unless_one_is_chosen(tmp_path):
    script = """
import jax, numpy as np
from gsmixed.batch import cache, kernels
def add(left, right):
    return left + right
def run():
    runner, seen = kernels.Runner(), len(cache._kernels)
    for _ in range(3):
        assert runner.run(add, (np.ones(2),), np.ones(1)).tolist() == [2, 2]
    print(*(key[-1].id for key in list(cache._kernels)[seen:]))
with jax.default_device(jax.devices()[2]):
    run()
run()
"""
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3", "XDG_CACHE_HOME": str(tmp_path)}
    chosen, others = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).splitlines()
    assert (chosen, len(others.split())) == ("2", 2)
