"""Writes lme4.tsv. Needs R with lmerTest: PYTHONPATH=tests:benchmarks python tests/peers/make_lme4.py"""

from pathlib import Path

import pandas as pd
from examples import some_sets
from peer import lme4_loop
from peers.lme4_cases import CASES

import gsmixed as gs

tables = {}
for case, (study, formula, covariance, count) in CASES.items():
    sets = some_sets(count)
    in_full = gs.mixed_model(study(), sets, formula, gene_covariance=covariance).formula
    tables[case] = lme4_loop(study(), sets, in_full, covariance, tight=True).drop(columns="seconds")
pd.concat(tables, names=["case"]).to_csv(Path(__file__).with_name("lme4.tsv"), sep="\t", float_format="%.11g")
