"""Spots input that is valid, but probably not what was meant."""

import re
from collections.abc import Iterable

import pandas as pd

from gsmixed.errors import examples

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(
    rf"^(?:\d{{1,2}}[-. ]+{_MONTH}t?(?:-\d+)?|{_MONTH}-\d\d"
    rf"|\d{{4}}-\d\d-\d\d(?: 00:00:00)?|\d\d?[/.]\d\d?[/.]\d{{2,4}})$",
    re.I | re.M,
)
_SUBJECT_NAME = re.compile(
    r"(subject|subj|patient|pat|pt|donor|individual|participant|person|volunteer|animal|mouse|rat)"
    r"[ _.]?(id|no|number)?|pid"
)


def date_note(genes: Iterable[str], where: str) -> str | None:
    dates = _DATE.findall("\n".join(genes))
    if not dates:
        return None
    return (
        f"In {where}, some gene ids look like dates: {examples(dict.fromkeys(dates))}. A spreadsheet does that to "
        "symbols such as SEPT2 and MARCH1. Restore them from the original file: which gene each was cannot be told."
    )


def likely_subjects(samples: pd.DataFrame, time: str | None) -> list[str]:
    """Columns whose values repeat, and that are named like subjects, or follow each one through the times."""
    found = []
    for name in samples.columns:
        values = samples[name]
        if name == time or not 1 < (count := values.nunique()) < values.count():
            continue
        named = _SUBJECT_NAME.fullmatch(name.lower())
        if named or (
            time is not None
            and values.dtype.kind != "f"
            and count >= 4
            and len(samples) >= 1.5 * max(count, 2 * samples[time].nunique())
            and not re.search("rep|batch|lane|plate|group|arm|treat|cond|dose", name.lower())
            and not samples.duplicated([name, time]).any()
        ):
            found.append(name)
    return found


def subject_note(name: str) -> str:
    return (
        f"Column {name!r} looks like a subject id. If samples that share it come from one subject, the p-values are "
        f"wrong until you say so, with Study(..., subject={name!r}) or --subject."
    )
