"""Single cells: their sums, and every method over the cell types."""

import pickle
import subprocess
import sys
import tracemalloc
from functools import cache

import anndata
import numpy as np
import pandas as pd
import pytest
from examples import cells
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse
from scipy.stats import false_discovery_control

import gsmixed as gs
from gsmixed.data import single_cells

GENES = [f"g{number}" for number in range(200)]
SETS = {f"set{start // 20}": GENES[start : start + 20] for start in range(0, 200, 20)}
ASKED = {"sample": ["donor", "state"], "by": "type", "formula": "~ state"}


@cache
def types():
    return gs.pseudobulk(cells(), **ASKED)


def test_a_study_is_that_of_the_summed_counts():
    own = cells()[cells().obs["type"] == "T"]
    sums = own.to_df().astype(int).groupby(own.obs["donor"] + "_" + own.obs["state"]).sum().T
    study = types()["T"]
    expected = gs.Study.from_counts(sums, study.samples, formula="~ state")
    assert_allclose(study.expression, expected.expression)
    assert (list(study.samples), study.subject) == (["donor", "state", "n_cells"], "donor")
    factors = (study.weights / expected.weights).iloc[0]
    assert factors.corr(study.samples["n_cells"], "spearman") > 0.99
    assert_allclose(gs.pseudobulk(own, sample=["donor", "state"], formula="~ state").weights, study.weights)


def test_thin_samples_and_types_are_dropped_and_reported():
    assert list(types()) == ["B", "T"]
    assert types().dropped.query("cell_type == 'B'").to_numpy().tolist() == [["B", "d0_rest", 4], ["B", "d0_stim", 4]]
    assert "only 2 samples" in types().skipped["NK"]
    assert "'d0_rest', 'd0_stim'" in repr(types()["B"])
    assert types().n_cells.to_numpy().sum() == len(cells())


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
@pytest.mark.parametrize("place", ["memory", "backed", "file", "layer", "raw"])
def test_every_storage_gives_the_same_sums(layout, place, tmp_path, monkeypatch):
    monkeypatch.setattr(single_cells, "_SLICE", 20_000)
    counts = layout(cells().X.toarray().astype(np.float32))
    data = anndata.AnnData(counts, cells().obs.copy(), cells().var)
    if place in ("layer", "raw"):
        data.raw, data.layers["layer"] = data, counts
        data.X = np.log1p(counts)
    data.write_h5ad(path := tmp_path / "cells.h5ad")
    source = data if place == "memory" else anndata.read_h5ad(path, backed="r") if place == "backed" else path
    found = gs.pseudobulk(source, **ASKED, layer=place if place in ("layer", "raw") else None)
    assert_allclose(found["B"].expression, types()["B"].expression)
    if place in ("layer", "raw"):
        with pytest.raises(gs.InputError, match=r"not counts.*'raw', 'layer'"):
            gs.pseudobulk(source, **ASKED)


def test_a_file_is_read_a_slice_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(single_cells, "_SLICE", 50_000)
    counts = sparse.hstack([sparse.vstack([cells().X] * 8)] * 5, "csr", np.float32)
    obs = pd.concat([cells().obs] * 8, ignore_index=True).rename(index=str)
    anndata.AnnData(counts, obs, layers={"unused": counts}).write_h5ad(tmp_path / "cells.h5ad")
    tracemalloc.start()
    with single_cells.open_cells(tmp_path / "cells.h5ad", None) as opened:
        sums = single_cells.sum_cells(opened, np.arange(len(obs)) % 3, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sums.sum() == 40 * cells().X.sum()
    assert peak < counts.data.nbytes / 3


def test_cells_without_a_label_are_left_out():
    data = cells().copy()
    data.obs.loc[data.obs.index[:7], "type"] = np.nan
    found = gs.pseudobulk(data, **ASKED)
    assert found.n_cells.to_numpy().sum() == len(data) - 7
    assert "7 cells with no label" in repr(found["T"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sample": "donor"}, "differ in 'state'.*several"),
        ({"sample": "patient"}, "no column 'patient'"),
        ({"sample": "depth", "formula": None}, "names samples and not cells"),
        ({"formula": "~ type * state"}, "leave it out of the formula"),
        ({"layer": "counts"}, "no layer 'counts'"),
        ({"min_cells": 0}, "min_cells"),
    ],
)
def test_bad_input_is_explained(changes, message):
    with pytest.raises(gs.InputError, match=message):
        gs.pseudobulk(cells(), **ASKED | changes)


@pytest.mark.parametrize("make", [gs.Study, gs.Study.from_counts, gs.Study.from_intensities])
def test_cells_given_as_samples_are_pointed_to_pseudobulk(make):
    for given in ((cells(),), (cells().to_df().T, cells().obs)):
        with pytest.raises(gs.InputError, match=r"gs\.pseudobulk"):
            make(*given)


@pytest.mark.parametrize("method", ["mixed_model", "global_ancova", "fisher", "competitive", "gene_tests"])
def test_every_method_runs_over_the_types(method, tmp_path):
    arguments = ["~ state"] if method == "gene_tests" else [SETS, "~ state"]
    result, alone = getattr(gs, method)(types(), *arguments), getattr(gs, method)(types()["T"], *arguments)
    table = result.table
    assert table.index.names[0] == "cell_type"
    assert table["pvalue"].is_monotonic_increasing
    assert_allclose(table["padj"], false_discovery_control(table["pvalue"]))
    assert_frame_equal(table.loc["T"].drop(columns="padj"), alone.table.drop(columns="padj"))
    assert_frame_equal(table.loc["T"], result["T"].table)
    assert table.loc["T"].index[0] in ["set0", *SETS["set0"]]
    assert "No result for NK" in repr(result)
    assert_frame_equal(pickle.loads(pickle.dumps(result)).table, table)
    result.to_tsv(tmp_path / "table.tsv")
    assert pd.read_table(tmp_path / "table.tsv", index_col=[0, 1]).index.equals(table.index)


def test_one_type_that_fails_does_not_stop_the_others():
    resting = types()["B"].subset(types()["B"].samples["state"] == "rest")
    result = gs.mixed_model({"resting": resting, **types()}, SETS, "~ state")
    assert list(result.results) == ["B", "T"]
    assert "in every sample" in result.failed["resting"]
    contrasts = result.contrasts("state")
    assert contrasts.index.names == ["cell_type", "set", "contrast"]
    assert_allclose(contrasts["padj"], false_discovery_control(contrasts["pvalue"]))
    with pytest.raises(gs.InputError, match="no column 'dose'"):
        gs.mixed_model(types(), SETS, "~ dose")


def test_max_t_shares_its_level_between_the_types():
    options = {"adjust": "maxt", "permutations": 200}
    together, alone = (gs.global_ancova(each, SETS, "~ state", **options) for each in (types(), types()["T"]))
    assert_allclose(together["T"].table["padj"], (2 * alone.table["padj"]).clip(upper=1))


def test_the_command_line(tmp_path):
    cells().copy().write_h5ad(tmp_path / "cells.h5ad")
    (tmp_path / "sets.gmt").write_text(
        "".join("\t".join([name, "", *genes]).upper() + "\n" for name, genes in SETS.items())
    )
    options = "--expression cells.h5ad --pseudobulk donor --pseudobulk state --cell-type type --formula ~state"
    options += f" --gene-sets sets.gmt --fold-case --out {tmp_path}/out.tsv"
    options = options.replace("cells.h5ad", str(tmp_path / "cells.h5ad")).replace(
        "sets.gmt", str(tmp_path / "sets.gmt")
    )
    printed = subprocess.check_output([sys.executable, "-m", "gsmixed", "competitive", *options.split()], text=True)
    expected = gs.competitive(types(), SETS, "~ state").table
    assert_allclose(pd.read_table(tmp_path / "out.tsv")["padj"], expected["padj"])
    assert ["T", "SET0"] in [line.split()[:2] for line in printed.splitlines()]
