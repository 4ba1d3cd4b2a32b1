# Writes standard/: the field's standard data sets, and lmerTest's fits of them. Run it in this folder.
suppressMessages(library(lmerTest))
models <- list(
  c("sleepstudy", "Reaction ~ Days + (Days | Subject)"),
  c("sleepstudy", "Reaction ~ Days + (Days || Subject)"),
  c("Dyestuff", "Yield ~ 1 + (1 | Batch)"),
  c("Dyestuff2", "Yield ~ 1 + (1 | Batch)"),
  c("Penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)"),
  c("Pastes", "strength ~ 1 + (1 | batch/cask)"),
  c("cake", "angle ~ recipe * temp + (1 | recipe:replicate)")
)
control <- lmerControl(optCtrl = list(xtol_abs = 1e-11, ftol_abs = 1e-13, xtol_rel = 0))
joined <- function(values) paste(signif(values, 10), collapse = " ")
rows <- list()
for (model in models) {
  whole <- get(model[1])
  write.table(whole, paste0("standard/", model[1], ".tsv"), sep = "\t", quote = FALSE, row.names = FALSE)
  for (variant in c("balanced", "rows removed", "weighted", "ML")) {
    place <- seq_len(nrow(whole)) - 1
    data <- cbind(whole, w = if (variant == "weighted") 1 + place %% 3 else 1)
    if (variant != "balanced") data <- data[place %% 7 != 2 & place %% 11 != 3, ]
    fit <- suppressMessages(lmer(as.formula(model[2]), data, weights = w, REML = variant != "ML", control = control))
    table <- coef(summary(fit))
    effects <- ranef(fit)[[1]]
    rows[[length(rows) + 1]] <- data.frame(
      data = model[1], formula = model[2], variant = variant, criterion = joined(-2 * logLik(fit)),
      residual = joined(sigma(fit)^2), estimate = joined(table[, 1]), se = joined(table[, 2]), df = joined(table[, 3]),
      last_f = joined(tail(c(NA, anova(fit)[["F value"]]), 1)), blups = joined(sort(effects[[1]]))
    )
  }
}
write.table(do.call(rbind, rows), "standard/fits.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
