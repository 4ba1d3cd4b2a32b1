# The peer: lme4 + lmerTest, one gene set at a time. Called by peer.py.
#   Rscript lme4_loop.R FOLDER FORMULA eigen|studentized|none default|tight
# FOLDER holds expression.tsv (already scaled), samples.tsv and sets.tsv; lme4.tsv is written there.
suppressMessages(library(lmerTest))
arguments <- commandArgs(TRUE)
in_folder <- function(name) file.path(arguments[1], name)
model <- as.formula(paste("y", arguments[2]))
gene_covariance <- arguments[3]
# By default lme4 stops early enough to move df by several percent on flat likelihoods.
tolerances <- if (arguments[4] == "tight") list(xtol_abs = 1e-11, ftol_abs = 1e-13, xtol_rel = 0) else list()
control <- lmerControl(optCtrl = tolerances, check.nlev.gtr.1 = "ignore")

expression <- as.matrix(read.delim(in_folder("expression.tsv"), row.names = 1))
samples <- read.delim(in_folder("samples.tsv"), row.names = 1, stringsAsFactors = TRUE)
membership <- read.delim(in_folder("sets.tsv"))
sets <- split(membership$row, membership$set)
fixed <- nobars(model)[-2]

studentized_residuals <- function(values) {
  decomposition <- qr(model.matrix(fixed, samples))
  residuals <- qr.resid(decomposition, t(values))
  leverage <- rowSums(qr.Q(decomposition)^2)
  spread <- sqrt(colSums(residuals^2) / (nrow(samples) - decomposition$rank))
  t(residuals / outer(sqrt(1 - leverage), spread))
}

# lme4 has no syntax for columns that share a variance: swap them in for a stand-in factor's.
fit_with_columns <- function(long, columns) {
  long$standin <- factor(rep_len(seq_len(ncol(columns)), nrow(long)))
  parsed <- lFormula(update(model, . ~ . + (1 | standin)), long)
  term <- which(names(parsed$reTrms$cnms) == "standin")
  parsed$reTrms$Ztlist[[term]] <- as(t(columns), "CsparseMatrix")
  parsed$reTrms$Zt <- do.call(rbind, parsed$reTrms$Ztlist)
  criterion <- do.call(mkLmerDevfun, parsed)
  optimum <- optimizeLmer(criterion, control = tolerances)
  fit <- mkMerMod(environment(criterion), optimum, parsed$reTrms, parsed$fr, mc = quote(lmer()))
  lmerTest:::as_lmerModLT(fit, criterion)
}

fit_set <- function(rows) {
  values <- expression[rows, ]
  gene <- rep(seq_along(rows), ncol(values))
  array <- rep(seq_len(ncol(values)), each = length(rows))
  long <- data.frame(y = c(values), gene = factor(gene), array = factor(array), samples[array, , drop = FALSE])
  if (gene_covariance == "none") return(lmer(model, long, control = control))
  residuals <- studentized_residuals(values)
  if (gene_covariance == "studentized") {
    long$studentized <- c(residuals)
    long$whole <- factor(1)
    return(lmer(update(model, . ~ . + (0 + studentized | whole)), long, control = control))
  }
  spectrum <- eigen(cov(t(residuals)), symmetric = TRUE)
  kept <- spectrum$values > 1e-10 * spectrum$values[1]
  fit_with_columns(long, t(t(spectrum$vectors[, kept]) * sqrt(spectrum$values[kept]))[gene, ])
}

# Tests the formula's last term.
describe <- function(fit) {
  term <- attr(getME(fit, "X"), "assign")
  tested <- which(term == max(term))
  test <- contest(fit, diag(length(term))[tested, , drop = FALSE])
  single <- length(tested) == 1
  effects <- ranef(fit, condVar = FALSE)$gene
  data.frame(
    reml = REMLcrit(fit),
    estimate = if (single) fixef(fit)[[tested]] else NA,
    se = if (single) sqrt(vcov(fit)[tested, tested]) else NA,
    f = test[["F value"]], df_num = test$NumDF, df = test$DenDF, pvalue = test[["Pr(>F)"]],
    singular = isSingular(fit),
    residual_variance = sigma(fit)^2,
    array_variance = VarCorr(fit)$array[1, 1],
    gene_variance = tail(c(VarCorr(fit)$gene), 1),
    deviations = paste(signif(effects[[ncol(effects)]], 6), collapse = " ")
  )
}

results <- lapply(names(sets), function(set) {
  started <- proc.time()[["elapsed"]]
  row <- suppressMessages(suppressWarnings(describe(fit_set(sets[[set]]))))
  cbind(set = set, row, seconds = proc.time()[["elapsed"]] - started)
})
write.table(do.call(rbind, results), in_folder("lme4.tsv"), sep = "\t", quote = FALSE, row.names = FALSE)
