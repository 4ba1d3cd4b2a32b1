# The peers that test all sets in one call. Called by peer.py.
#   Rscript set_tests.R FOLDER FORMULA fry|dearseq|permutation|approx PERMUTATIONS SUBJECT
source("read_study.R")
method <- arguments[3]
model <- as.formula(right_side)
design <- model.matrix(model, samples)
tested <- which(attr(design, "assign") == max(attr(design, "assign")))
suppressMessages(library(switch(method, fry = "limma", dearseq = "dearseq", "GlobalAncova"), character.only = TRUE))

started <- proc.time()[["elapsed"]]
if (method == "fry") {
  block <- if (nzchar(arguments[5])) samples[[arguments[5]]]
  some <- unique(round(seq(1, nrow(expression), length.out = 60)))
  correlation <- if (!is.null(block)) duplicateCorrelation(expression[some, ], design, block = block)$consensus
  found <- fry(expression, sets, design, tested, weights = precisions, block = block, correlation = correlation, sort = "none")
  results <- data.frame(pvalue = found$PValue)
} else if (method == "dearseq") {
  block <- if (nzchar(arguments[5])) samples[[arguments[5]]]
  found <- suppressMessages(dgsa_seq(
    expression, covariates = design[, -tested, drop = FALSE], variables2test = design[, tested, drop = FALSE],
    genesets = unname(sets), sample_group = block, which_test = "permutation", n_perm = 1999, adaptive = FALSE,
    which_weights = "none", preprocessed = TRUE, parallel_comp = FALSE, progressbar = FALSE
  ))
  results <- data.frame(pvalue = found$pvals$rawPval)
} else {
  found <- GlobalAncova(
    expression, model, model.dat = samples, test.terms = colnames(design)[tested],
    test.genes = lapply(sets, function(rows) rownames(expression)[rows]), method = method, perm = as.integer(arguments[4])
  )
  results <- data.frame(f = found[, "F.value"], pvalue = found[, ncol(found)])
}
save_results(cbind(set = names(sets), results, seconds = (proc.time()[["elapsed"]] - started) / length(sets)))
