"""Writes limma.tsv. Needs R with limma: PYTHONPATH=tests/peers python THIS_FILE"""

import io
import subprocess
from pathlib import Path

import pandas as pd
from limma_cases import FOLD_CHANGE, cases

SCRIPT = f"""
library(limma)
rows <- as.matrix(read.csv(file("stdin"), row.names = 1))
genes <- seq_len((nrow(rows) - 1) / 2)
design <- model.matrix(~ gl(3, 4) + rows[nrow(rows), ])
fit <- suppressWarnings(lmFit(rows[genes, ], design, weights = rows[max(genes) + genes, ]))
fit <- eBayes(fit, trend = TRUE)
beyond <- treat(fit[, 4], lfc = log2({FOLD_CHANGE}), trend = TRUE)
found <- data.frame(estimate = fit$coefficients[, 4], stat = fit$t[, 4], df = fit$df.total, pvalue = fit$p.value[, 4],
  mean = fit$Amean, treat = beyond$p.value[, 1], b_vs_a = fit$t[, 2], f = topTable(fit, 2:3, Inf, sort.by = "none")$F)
write.csv(signif(found, 10))
"""
tables = {}
for name, study in cases().items():
    weights = study.expression.notna() * 1.0 if study.weights is None else study.weights
    rows = pd.concat([study.expression, weights.add_prefix("w", axis=0), study.samples[["age"]].T])
    text = subprocess.check_output(["Rscript", "-e", SCRIPT], input=rows.to_csv(), text=True)
    tables[name] = pd.read_csv(io.StringIO(text), index_col=0)
pd.concat(tables, names=["case", "gene"]).to_csv(Path(__file__).with_name("limma.tsv"), sep="\t")
