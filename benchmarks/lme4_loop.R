# The peer: lme4 + lmerTest, one gene set at a time. Called by peer.py.
#   Rscript lme4_loop.R FOLDER FORMULA eigen|studentized|none default|tight
source("read_study.R")
suppressMessages(library(lmerTest))
model <- as.formula(paste("y", right_side))
gene_covariance <- arguments[3]
# By default lme4 stops early enough to move df by several percent on flat likelihoods.
tolerances <- if (arguments[4] == "tight") list(xtol_abs = 1e-11, ftol_abs = 1e-13, xtol_rel = 0) else list()
control <- lmerControl(optCtrl = tolerances, check.nlev.gtr.1 = "ignore")

fixed <- model.matrix(nobars(model)[-2], samples)

studentized_residuals <- function(values, weights) {
  t(sapply(seq_len(nrow(values)), function(gene) {
    seen <- !is.na(values[gene, ])
    root <- sqrt(weights[gene, seen])
    decomposition <- qr(root * fixed[seen, , drop = FALSE])
    residuals <- qr.resid(decomposition, root * values[gene, seen])
    leverage <- hat(decomposition)
    spread <- sqrt(sum(residuals^2) / (sum(seen) - decomposition$rank))
    replace(numeric(length(seen)), seen, ifelse(leverage > 1 - 1e-10, 0, residuals / spread / sqrt(abs(1 - leverage))))
  }))
}

# lme4 has no syntax for columns that share a variance: swap them in for a stand-in factor's.
fit_with_columns <- function(long, columns) {
  long$standin <- factor(rep_len(seq_len(ncol(columns)), nrow(long)))
  parsed <- lFormula(update(model, . ~ . + (1 | standin)), long, weights = precision)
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
  weights <- if (is.null(precisions)) values^0 else precisions[rows, ]
  long <- data.frame(y = c(values), precision = c(weights), gene = factor(gene), array = factor(array), samples[array, , drop = FALSE])
  if (gene_covariance != "none") residuals <- studentized_residuals(values, weights)
  if (gene_covariance == "studentized") long <- cbind(long, studentized = c(residuals), whole = factor(1))
  long <- long[!is.na(long$y), ]
  if (gene_covariance != "eigen") {
    whole <- if (gene_covariance == "none") model else update(model, . ~ . + (0 + studentized | whole))
    return(do.call(lmer, list(whole, long, weights = quote(precision), control = control)))
  }
  spectrum <- eigen(cov(t(residuals)), symmetric = TRUE)
  kept <- spectrum$values > 1e-10 * spectrum$values[1]
  fit_with_columns(long, t(t(spectrum$vectors[, kept]) * sqrt(spectrum$values[kept]))[as.integer(long$gene), ])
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
save_results(do.call(rbind, results))
