"""Finds the column that tells which samples come from one subject, from the structure of the sample table."""

import re
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from gsmixed.arrays import Indices
from gsmixed.data.samples import column

# A name is never enough: it only settles what the structure leaves open.
_SUBJECT_WORD = re.compile(
    r"subj|patient|donor|individual|participant|volunteer|animal|person|"
    r"(?<![a-z])(pat|pt|pid|ptid|mouse|mice|rat|child|culture)(id|no|number)?(?![a-z])"
)
_TECHNICAL_WORD = re.compile(r"batch|lane|plate|chip|slide|flowcell|plex|(?<![a-z])(bio|tech)?(rep|run|copy)")
_FEWEST_UNNAMED = 4  # fewer levels than this are as likely to be groups or replicates


class Candidates(NamedTuple):
    evident: list[str]  # finest first
    doubtful: list[str]


def choose_subject(samples: pd.DataFrame, time: str | None, given: str | Literal[False] | None) -> str | None:
    if given is not None:
        return None if given is False else str(column(samples, given).name)
    evident = subject_candidates(samples, time).evident
    return evident[0] if len(evident) == 1 else None


def subject_candidates(samples: pd.DataFrame, time: str | None) -> Candidates:
    return Candidates([], [])


def codes_of(values: pd.Series) -> Indices:
    return np.asarray(pd.factorize(values)[0], np.intp)
