"""Finds rows that describe the samples: a second header, or the covariates of a table that had samples in rows."""

import re
from itertools import takewhile

import pandas as pd

from gsmixed.data.cells import as_names
from gsmixed.data.log import Log
from gsmixed.data.sample_names import words
from gsmixed.errors import examples

# Where the sample table lacks a covariate, only its name tells it from a gene.
_COVARIATE = re.compile(
    r"(?:time ?(?:point)?|hours?|days?|weeks?|visit|age|sex|gender|bmi|weight|height|rin|pmi|dose|group|condition"
    r"|treatment|batch|plate|lane|replicate|subject|patient|donor)(?: (?:id|h|hours|min|d|days|weeks|years|k?g|cm))?"
)
_ALSO_GENES = {"rin", "Pmi", "pmi", "PMI"}
_INSPECTED_ROWS = 30


def gene_span(genes: pd.Index, cells: pd.DataFrame, samples: pd.DataFrame | None, log: Log) -> slice:
    """The rows between those at the top and at the bottom that are about samples."""
    columns = {} if samples is None else {words(str(name)): _spelled(own) for name, own in samples.items()}

    def is_about_samples(row: int) -> bool:
        name, own = words(genes[row]), _spelled(cells.iloc[row])
        if _COVARIATE.fullmatch(" ".join(name)) and not (genes[row] in _ALSO_GENES and _has_fractions(own)):
            return True
        if _has_fractions(own) and len(set(own)) == len(own):  # a gene, even if the sample table has a copy of it
            return False
        # Low counts can equal a column of codes by chance.
        is_telling = len(set(own)) > 1 and not set(own) <= {"0", "1", "2"} and not re.search(r"\d", genes[row])
        # A column may also be named after a gene, for its genotype. Then the two group the samples differently.
        pairs = set(zip(own, columns.get(name, ()), strict=False))
        groups_alike = len(pairs) == len(set(own)) == len(set(columns.get(name, ()))) < len(own)
        return groups_alike or (is_telling and own in columns.values())

    top = list(takewhile(is_about_samples, range(len(genes))))
    bottom = list(takewhile(is_about_samples, reversed(range(len(top), len(genes)))))
    if top or bottom:
        log.notes.append(f"Passed over {examples(genes[top + bottom[::-1]], 20)}: about the samples, not genes.")
    return slice(len(top), len(genes) - len(bottom))


def doubt_whole_numbers(values: pd.DataFrame, log: Log) -> None:
    """Leading rows of whole numbers, above genes that all have fractions, may be covariates of any name."""
    head = values.to_numpy()[:_INSPECTED_ROWS]
    is_whole = (head == head.round()).all(axis=1) & (head != head[:, :1]).any(axis=1)
    count = int(is_whole.argmin())
    if count and len(head) == _INSPECTED_ROWS > 3 * count and (head[count:] % 1 > 0).any(axis=1).all():
        log.doubts.append(
            f"Unlike the genes that follow, {examples(values.index[:count])} holds only whole numbers. It was read as "
            "a gene. If it describes the samples, move it to the sample table."
        )


def _spelled(cells: pd.Series) -> list[str]:
    return [cell.casefold().removesuffix(".0") for cell in as_names(cells.astype(object)).tolist()]


def _has_fractions(cells: list[str]) -> bool:
    return any(re.fullmatch(r"-?\d*[.,]\d+(?:e.*)?", cell) for cell in cells)
