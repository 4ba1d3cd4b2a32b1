import os
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
from examples import independent, some_sets, with_gaps
from jax import export
from numpy.testing import assert_allclose

import gsmixed as gs
from gsmixed.engine import compiling, permutation_kernel


def results():
    sets, study = some_sets(10, largest=19), with_gaps()
    tables = [
        gs.mixed_model(study, sets, "~ time", gene_covariance=None).table,
        gs.global_ancova(study, sets, "~ group * time").table,
    ]
    tables.append(gs.lmm("~ time + (1 | batch)", study.samples, responses=study.expression.head(10)).test())
    return pd.concat([table["pvalue"].sort_index() for table in tables])


def test_three_devices_give_the_results_of_one():
    script = "import jax; from engine.test_devices import results; print(jax.local_device_count(), *results())"
    environment = os.environ | {
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": "3",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    devices, *pvalues = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split()
    assert devices == "3"
    assert_allclose(np.array(pvalues, float), results(), rtol=1e-6)


def test_every_kernel_lowers_for_cuda_with_no_call_to_the_host(monkeypatch):
    calls = {}

    def recording(function):
        def record(*arguments):
            calls[function] = arguments
            return function(*arguments)

        return record

    jit = compiling._jit
    monkeypatch.setattr(compiling, "_jit", lambda function: recording(jit(function)))
    monkeypatch.setattr(permutation_kernel, "_exceeding", recording(permutation_kernel._exceeding))
    monkeypatch.setattr(permutation_kernel, "_directions", recording(permutation_kernel._directions))
    results()
    gs.global_ancova(independent(), some_sets(200), "~ time")
    assert len(calls) == 5
    for function, arguments in calls.items():
        with jax.enable_x64():
            module = export.export(function, platforms=["cuda"])(*arguments).mlir_module()
        assert "custom_call" not in module
        assert "callback" not in module.replace("callbacks", "")
