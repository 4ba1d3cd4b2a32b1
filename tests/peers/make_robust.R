# Writes robust.tsv: pbkrtest's and clubSandwich's tests on the data in standard/. Run it in this folder.
suppressMessages({library(lme4); library(pbkrtest); library(clubSandwich)})
control <- lmerControl(optCtrl = list(xtol_abs = 1e-11, ftol_abs = 1e-13, xtol_rel = 0))
thinned <- function(name) {
  data <- read.delim(paste0("standard/", name, ".tsv"), stringsAsFactors = TRUE)
  place <- seq_len(nrow(data)) - 1
  data[place %% 7 != 2 & place %% 11 != 3, ]
}
rows <- list()
add <- function(...) rows[[length(rows) + 1]] <<- data.frame(...)

for (model in list(
  c("sleepstudy", "Reaction ~ Days + (Days | Subject)", "Days"),
  c("Penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)", "Intercept"),
  c("Pastes", "strength ~ 1 + (1 | batch/cask)", "Intercept"),
  c("cake", "angle ~ recipe + temp + (1 | recipe:replicate)", "recipe"),
  c("cake", "angle ~ recipe * temp + (1 | replicate) + (1 | recipe:replicate)", ":")
)) {
  fit <- lmer(as.formula(model[2]), thinned(model[1]), control = control)
  tested <- diag(length(fixef(fit)))[grep(model[3], names(fixef(fit))), , drop = FALSE]
  test <- KRmodcomp(fit, tested)$test["Ftest", ]
  add(peer = "pbkrtest", data = model[1], formula = model[2], f = test$stat, df = test$ddf)
}

# CR2 on the data whitened by a working covariance: that of a fit, or I + 10 for samples of one subject.
sleep <- thinned("sleepstudy")
whitened_test <- function(name, formula, covariance, cluster) {
  root <- solve(t(chol(as.matrix(covariance))))
  fit <- lm(root %*% sleep$Reaction ~ 0 + root %*% cbind(1, sleep$Days))
  test <- coef_test(fit, vcov = "CR2", cluster = cluster, test = "Satterthwaite")[2, ]
  add(peer = name, data = "sleepstudy", formula = formula, f = test$tstat^2, df = test$df_Satt)
}
identity <- diag(nrow(sleep))
for (formula in c("Reaction ~ Days + (1 | Subject)", "Reaction ~ Days + (Days | Subject)")) {
  fit <- lmer(as.formula(formula), sleep, control = control)
  whitened_test("clubSandwich", formula, identity + tcrossprod(getME(fit, "Z") %*% getME(fit, "Lambda")), sleep$Subject)
}
whitened_test("clubSandwich, working", "subjects", identity + 10 * outer(sleep$Subject, sleep$Subject, "=="), sleep$Subject)
whitened_test("clubSandwich, working", "samples", identity, seq_len(nrow(sleep)))
write.table(do.call(rbind, rows), "robust.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
