# The peers of gene_tests and competitive. Called by genes.py and competitive.py. Each tests the formula's last column.
#   Rscript gene_peers.R FOLDER FORMULA METHOD SUBJECT [RANDOM TERM]
source("read_study.R")
method <- arguments[3]
design <- model.matrix(as.formula(right_side), samples)
last <- ncol(design)
block <- if (nzchar(arguments[4])) samples[[arguments[4]]]
suppressMessages(library(if (method == "dream") "variancePartition" else "edgeR", character.only = TRUE))

moderated <- function(fit) eBayes(fit, trend = TRUE)$p.value[, last]
competing <- function(correlation) {
  if (!is.null(block)) { # camera has no blocks: give it the subjects as fixed terms, where that leaves the test
    wider <- cbind(model.matrix(~block), design)
    kept <- with(qr(wider), pivot[seq_len(rank)])
    if (ncol(wider) %in% kept) design <- wider[, kept]
  }
  camera(expression, sets, design, ncol(design), precisions, inter.gene.cor = correlation, allow.neg.cor = FALSE,
    sort = FALSE)$PValue
}
with_blocks <- function() {
  correlation <- duplicateCorrelation(expression, design, block = block, weights = precisions)$consensus
  moderated(lmFit(expression, design, weights = precisions, block = block, correlation = correlation))
}
by_dream <- function() {
  colnames(expression) <- rownames(samples)
  values <- if (is.null(precisions)) expression else new("EList", list(E = expression, weights = precisions))
  fit <- suppressWarnings(dream(values, as.formula(paste(right_side, "+", arguments[5])), samples))
  variancePartition::eBayes(fit)$p.value[, last][rownames(expression)]
}

cpu_seconds <- function() sum(proc.time()[c("user.self", "sys.self")])
started <- cpu_seconds()
pvalue <- switch(method,
  "camera" = competing(0.01),
  "camera, estimated" = competing(NA),
  "limma" = moderated(lmFit(expression, design, weights = precisions)),
  "limma, blocks" = with_blocks(),
  "voomLmFit" = moderated(suppressMessages(voomLmFit(calcNormFactors(DGEList(expression)), design, block = block))),
  "dream" = by_dream()
)
save_results(data.frame(set = seq_along(pvalue) - 1, pvalue, seconds = cpu_seconds() - started))
