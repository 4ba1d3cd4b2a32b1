"""Writes globalancova.tsv. Needs R with GlobalAncova: PYTHONPATH=tests:benchmarks python THIS_FILE"""

from pathlib import Path

import pandas as pd
from examples import independent, some_sets
from peer import set_test

tables = {}
for formula in ("~ time", "~ age + sex + group", "~ time + batch"):
    permuted, asymptotic = (
        set_test(m, independent(), some_sets(25), formula, 50_000) for m in ("permutation", "approx")
    )
    tables[formula] = pd.DataFrame(
        {"f": permuted["f"], "permutation": permuted["pvalue"], "hummel": asymptotic["pvalue"]}
    )
pd.concat(tables, names=["formula"]).to_csv(Path(__file__).with_name("globalancova.tsv"), sep="\t")
