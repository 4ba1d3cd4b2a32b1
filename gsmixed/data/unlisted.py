"""Judges columns of numbers that the sample table does not name: forgotten samples, or facts about genes?"""

import re
from collections import Counter

import numpy as np
import pandas as pd

from gsmixed.data.log import Log
from gsmixed.data.sample_names import Words, words
from gsmixed.data.tables import column_names
from gsmixed.errors import examples

_ABOUT_GENES = re.compile(
    r"(?:.* )?(?:(?:gene|eff|effective)?length|width|start|end|stop|position|chr|chromosome|strand|gc|score|peptides?"
    r"|sequences|coverage|weight|[pq] ?val(?:ue)?|padj|fdr|logfc|log2foldchange|basemean|aveexpr|mean"
    r"|total|sum)(?: .*)?"
)
_INSPECTED_ROWS = 2_000
_INSPECTED_SAMPLES = 100


def unlisted_samples(table: pd.DataFrame, others: list[int], samples: list[int], log: Log) -> list[str]:
    """Those of the columns `others` that resemble the `samples`, in their headers or their values."""
    headers, names = table.columns.tolist(), column_names(table)
    if not others or not samples:
        return [headers[place] for place in others]
    listed = [words(headers[place]) for place in samples]
    prefix, suffix = _shared_start(listed), _shared_start([each[::-1] for each in listed])[::-1]
    cores = {each[len(prefix) : len(each) - len(suffix)] for each in listed}
    around = {place: _around(words(headers[place]), cores) for place in others}
    quantities = {
        affixes for affixes, count in Counter(around.values()).items() if affixes and count > 1
    }  # as "iBAQ s1"
    shapes = {_shape(headers[place]) for place in samples}
    quartiles = np.array([_quartiles(table.iloc[:, place]) for place in samples[:_INSPECTED_SAMPLES]])
    margin = np.nanmax([*(quartiles[:, 2] - quartiles[:, 0]), 1])
    found, doubtful = [], []
    for place in others:
        own = words(headers[place])
        has_affixes = (prefix or suffix) and own[: len(prefix)] == prefix and own[len(own) - len(suffix) :] == suffix
        if _shape(headers[place]) in shapes:
            found.append(headers[place])
        elif around[place] in quantities or not own:
            continue
        elif has_affixes and len(own) > len(prefix) + len(suffix):
            found.append(headers[place])
        elif len(prefix + suffix) < 2 and not quantities and not _ABOUT_GENES.fullmatch(names[place]):
            if (np.abs(quartiles[:, 1] - _quartiles(table.iloc[:, place])[1]) <= margin).any():
                found.append(headers[place])
            elif place > samples[0]:
                doubtful.append(headers[place])
    if doubtful:
        log.doubts.append(f"The sample table does not list {examples(doubtful)}, taken as annotation. Add any sample.")
    return found


def _shared_start(names: list[Words]) -> Words:
    count = next((place for place, each in enumerate(zip(*names, strict=False)) if len(set(each)) > 1), 0)
    return names[0][:count]


def _around(header: Words, cores: set[Words]) -> tuple[Words, Words] | None:
    """What stands before and after a listed sample's name."""
    spans = ((start, end) for end in range(len(header), 0, -1) for start in range(end))
    return next(((header[:start], header[end:]) for start, end in spans if header[start:end] in cores), None)


def _shape(header: str) -> str:
    return re.sub(r"\d+", "0", header)


def _quartiles(cells: pd.Series) -> list[float]:
    numbers = pd.to_numeric(cells.iloc[:: len(cells) // _INSPECTED_ROWS + 1], errors="coerce").astype(float)
    return numbers[np.isfinite(numbers)].quantile([0.25, 0.5, 0.75]).tolist()
