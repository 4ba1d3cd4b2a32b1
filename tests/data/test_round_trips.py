"""Seeded properties: a table in any supported form reads back the same, and a damaged one is refused."""

import csv
import gzip
import os
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gsmixed as gs

SEEDS = 120


def random_study(rng):
    genes, samples = rng.integers(4, 90), rng.integers(3, 9)
    ids = rng.choice(["G{}", "ENSG{:011}.3", "{:03}", "Gène{}", "9{}00000"])
    names = [rng.choice(["s{}", "ctl-{} b", "0{}"]).format(k + 1) for k in range(samples)]
    values = pd.DataFrame(rng.normal(7, 2, (genes, samples)).round(4), map(ids.format, range(genes)), names)
    values[1:] = values[1:].mask(rng.random((genes - 1, samples)) < rng.choice([0, 0.1]))
    return values, pd.DataFrame({"time": rng.integers(0, 50, samples)}, names)


def written(values, rng):
    layout = rng.choice(["wide", "paths", "described", "numbered", "transposed", "long"])
    table = values.rename_axis("gene").reset_index()
    if layout == "paths":
        table = table.rename(columns={name: f"/run 2/{name}.sorted.bam" for name in values})
        table.insert(1, "Length", rng.integers(500, 5000, len(table)))
    elif layout == "described":
        table.insert(1, "description", rng.choice(['a "big" one; or, not', "two\nlines", "5' end"], len(table)))
    elif layout == "numbered":
        table.insert(0, "", np.sort(rng.choice(500, len(table), replace=False)))
    elif layout == "transposed":
        table = values.T.rename_axis("sample").reset_index()
    elif layout == "long":
        table = table.melt("gene", var_name="sample")
    separator, decimal = [("\t", "."), (",", "."), (";", "."), (";", ","), ("\t", ",")][rng.integers(5)]
    text = rng.choice(["", "My study\n\n", "# made by a tool\n"]) + table.to_csv(
        sep=separator,
        decimal=decimal,
        index=False,
        na_rep=rng.choice(["", "NA", "NaN"]),
        quoting=[csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL][rng.integers(3)],
    )
    data = text.replace("\n", rng.choice(["\n", "\r\n", "\r"])).encode(
        rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    )
    return gzip.compress(data) if rng.random() < 0.2 else data


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_table_reads_back_the_same(seed, save):
    rng = np.random.default_rng(seed)
    values, samples = random_study(rng)
    sheet = samples.sample(frac=1, random_state=seed).to_csv(index_label="sample")
    study = gs.Study(save("table.txt", written(values, rng)), save("samples.csv", sheet))
    assert (study.expression.index.tolist(), study.samples.index.tolist()) == (list(values.index), list(values))
    assert_allclose(study.expression, values, rtol=1e-12)
    assert study.samples["time"].tolist() == samples["time"].tolist()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_damage_is_refused_or_loses_no_row(seed, save):
    rng = np.random.default_rng(seed)
    values, samples = random_study(rng)
    separator = rng.choice([*"\t,;"])
    data = bytearray(values.to_csv(sep=separator, index_label="gene").encode())
    for place in rng.integers(0, len(data), rng.integers(1, 4)):
        data[place : place + rng.integers(2)] = [b'"', separator.encode(), b"\n", b"", b"\0", b"\x81", b"x"][
            rng.integers(7)
        ]
    try:
        study = gs.Study(save("table.txt", bytes(data)), samples)
    except gs.InputError:
        return
    assert study.expression.shape == values.shape


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_a_file_that_ends_early_is_refused(compress, save):
    values, samples = random_study(np.random.default_rng(0))
    data = compress(values.to_csv().encode().rstrip().rpartition(b",")[0])
    with pytest.raises(gs.InputError, match=r"cut short|ended before"):
        gs.Study(save("table.csv", data if compress is bytes else data[:-20]), samples)


def test_stray_quotes_swallow_no_rows(save):
    rows = [f"G{k}\t{chr(34) * (k % 40 == 30)}a protein\t{k / 8}\t2.5" for k in range(120)]
    study = gs.Study(save("a.tsv", "\n".join(["gene\tabout\ta\tb", *rows])), pd.DataFrame({"time": [0, 1]}, [*"ab"]))
    assert study.expression["a"].tolist() == [k / 8 for k in range(120)]


def test_samples_in_rows_may_have_many_genes(save):
    values = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (3, 20_000)).round(5), [*"abc"]).add_prefix("gene")
    study = gs.Study(save("wide.csv", values.to_csv()), pd.DataFrame({"time": [0, 1, 2]}, [*"abc"]))
    assert_allclose(study.expression, values.T)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_every_source_can_be_a_pipe(tmp_path):
    def pipe(name, text):
        os.mkfifo(tmp_path / name)
        threading.Thread(target=(tmp_path / name).write_text, args=[text], daemon=True).start()
        return tmp_path / name

    values, samples = random_study(np.random.default_rng(1))
    assert gs.Study(pipe("1", values.to_csv()), pipe("2", samples.to_csv())).expression.shape == values.shape
    assert len(gs.read_gene_sets(pipe("3", "".join(f"set{k}\tna\tA\tB\n" for k in range(2000))))) == 2000
