# Reads what peer.py wrote. The script's first two arguments are the folder and the formula.
library(splines)
arguments <- commandArgs(TRUE)
in_folder <- function(name) file.path(arguments[1], name)
read_matrix <- function(name) as.matrix(read.delim(in_folder(name), row.names = 1))
right_side <- gsub("C(", "factor(", arguments[2], fixed = TRUE)

expression <- read_matrix("expression.tsv")
precisions <- if (file.exists(in_folder("weights.tsv"))) read_matrix("weights.tsv")
samples <- read.delim(in_folder("samples.tsv"), row.names = 1, stringsAsFactors = TRUE)
membership <- read.delim(in_folder("sets.tsv"))
sets <- split(membership$row, membership$set)
save_results <- function(table) write.table(table, in_folder("results.tsv"), sep = "\t", quote = FALSE, row.names = FALSE)
