# Exports the built-in example. Run from the repository root:
#   apt-get install r-bioc-qusage r-bioc-org.hs.eg.db r-bioc-go.db
#   Rscript scripts/export_flu.R
suppressMessages({
  library(org.Hs.eg.db)
  library(GO.db)
})
folder <- "gsmixed/datasets/flu_files"
data(fluExample, package = "qusage")

save_lines <- function(lines, name) {
  path <- file.path(folder, name)
  connection <- if (endsWith(name, ".gz")) gzfile(path, "w", compression = 9) else file(path, "w")
  writeLines(lines, connection)
  close(connection)
}
save_table <- function(table, name) {
  save_lines(c(paste(names(table), collapse = "\t"), do.call(paste, c(table, sep = "\t"))), name)
}

# Three decimals of log2 intensity are far below the arrays' noise, and keep the file small.
save_table(data.frame(gene = rownames(eset.full), round(eset.full, 3)), "expression.tsv.gz")
save_table(
  with(flu.meta, data.frame(
    sample = SampleID, subject = Subject, group = Condition,
    time = Hours.Numeric, sex = Gender, age = Age
  )),
  "samples.tsv"
)

# GOALL holds each gene's terms and all of their ancestors.
measured <- intersect(rownames(eset.full), keys(org.Hs.eg.db, "SYMBOL"))
annotation <- suppressMessages(select(org.Hs.eg.db, measured, "GOALL", "SYMBOL"))
annotation <- annotation[annotation$ONTOLOGYALL %in% "BP", ]
sets <- lapply(split(annotation$SYMBOL, annotation$GOALL), function(genes) sort(unique(genes), method = "radix"))
sets <- sets[lengths(sets) >= 5 & lengths(sets) <= 500]
save_lines(
  paste(names(sets), Term(names(sets)), vapply(sets, paste, "", collapse = "\t"), sep = "\t"),
  "go_bp.gmt.gz"
)
