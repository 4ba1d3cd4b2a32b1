"""Writes voom.tsv. Needs R with edgeR and limma: PYTHONPATH=tests python THIS_FILE"""

import subprocess
from pathlib import Path

from examples import counts

SCRIPT = """
suppressMessages(library(edgeR))
reads <- DGEList(as.matrix(read.csv(file("stdin"), row.names = 1)))
design <- model.matrix(~ gl(2, 5))
fitted <- voom(calcNormFactors(reads[filterByExpr(reads, design), , keep.lib.sizes = FALSE]), design)
write.table(signif(cbind(fitted$E, fitted$weights), 8), sep = "\t", quote = FALSE, col.names = FALSE)
"""
table = subprocess.check_output(["Rscript", "-e", SCRIPT.replace("\t", "\\t")], input=counts().to_csv(), text=True)
Path(__file__).with_name("voom.tsv").write_text(table)
