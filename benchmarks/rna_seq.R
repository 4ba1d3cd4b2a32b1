# The peer of rna_seq.py. Prints the seconds from counts in memory to the table.
#   Rscript rna_seq.R COUNTS SAMPLES GMT FORMULA SUBJECT
suppressMessages({library(edgeR); library(splines)})
arguments <- commandArgs(TRUE)
counts <- as.matrix(read.delim(arguments[1], row.names = 1, check.names = FALSE))
samples <- read.delim(arguments[2], row.names = 1)[colnames(counts), ]
sets <- lapply(strsplit(readLines(arguments[3]), "\t"), function(cells) cells[-(1:2)])
design <- model.matrix(as.formula(gsub("C(", "factor(", arguments[4], fixed = TRUE)), samples)

started <- proc.time()[["elapsed"]]
reads <- calcNormFactors(DGEList(counts[filterByExpr(counts, design), ]))
index <- ids2indices(sets, rownames(reads))
index <- index[lengths(index) >= 5 & lengths(index) <= 500]
if (nzchar(arguments[5])) {
  block <- samples[[arguments[5]]]
  fit <- suppressMessages(voomLmFit(reads, design, block = block, keep.EList = TRUE))
  found <- fry(fit$EList, index, design, ncol(design), block = block, correlation = fit$correlation)
} else {
  found <- fry(voom(reads, design), index, design, ncol(design))
}
cat(proc.time()[["elapsed"]] - started)
