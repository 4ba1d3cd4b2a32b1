"""The data that a benchmark runs on: the built-in example, or a folder."""

import argparse
from pathlib import Path

import gsmixed as gs


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("folder", nargs="?", type=Path, help="data folder; by default, the built-in example")
    arguments.add_argument("--expression", default="expression.tsv.gz", help="file in the folder")
    arguments.add_argument("--samples", default="samples.tsv", help="file in the folder")
    arguments.add_argument("--gene-sets", default="sets.gmt", help="file in the folder")
    arguments.add_argument("--subject", help="column of subjects; with it, the built-in example is the whole study")
    arguments.add_argument("--where", help="keep the samples with COLUMN=VALUE")
    arguments.add_argument("--counts", action="store_true", help="the expression is RNA-seq counts")
    arguments.add_argument("--max-size", type=int, default=500)
    return arguments


def load(options: argparse.Namespace) -> tuple[gs.Study, dict[str, list[str]]]:
    """The study, and the sets within the size limits, cut down to measured genes."""
    if options.folder is None:
        study, sets = gs.datasets.flu(independent=options.subject is None)
    else:
        read = gs.Study.from_counts if options.counts else gs.Study
        study = read(options.folder / options.expression, options.folder / options.samples, subject=options.subject)
        sets = gs.read_gene_sets(options.folder / options.gene_sets)
    if options.where:
        name, value = options.where.split("=")
        study = study.subset(study.samples[name].astype(str) == value)
    measured = {
        name: [gene for gene in dict.fromkeys(genes) if gene in study.gene_rows] for name, genes in sets.items()
    }
    return study, {name: genes for name, genes in measured.items() if 5 <= len(genes) <= options.max_size}


def spread_sample(sets: dict[str, list[str]], count: int) -> dict[str, list[str]]:
    """`count` sets at even steps through the sizes, so that their mean cost is that of all."""
    by_size = sorted(sets, key=lambda name: len(sets[name]))
    count = min(count, len(sets))
    return {name: sets[name] for name in (by_size[int((i + 0.5) * len(sets) / count)] for i in range(count))}


def changed(study: gs.Study, expression=None, samples=None) -> gs.Study:
    """The study with other values, for some of its genes and samples, or with other labels."""
    values = study.expression if expression is None else expression
    table = study.samples.loc[values.columns] if samples is None else samples
    return gs.Study(values, table, subject=study.subject, weights=study.weights, check_scale=False)
