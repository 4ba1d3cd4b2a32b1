"""Spots input that is valid, but probably not what was meant."""

import re
from collections.abc import Iterable

from gsmixed.errors import examples

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(
    rf"^(?:\d{{1,2}}[-. ]+{_MONTH}t?(?:-\d+)?|{_MONTH}-\d\d"
    rf"|\d{{4}}-\d\d-\d\d(?: 00:00:00)?|\d\d?[/.]\d\d?[/.]\d{{2,4}})$",
    re.I | re.M,
)


def date_note(genes: Iterable[str], where: str) -> str | None:
    dates = _DATE.findall("\n".join(genes))
    if not dates:
        return None
    return (
        f"In {where}, some gene ids look like dates: {examples(dict.fromkeys(dates))}. A spreadsheet does that to "
        "symbols such as SEPT2 and MARCH1. Restore them from the original file: which gene each was cannot be told."
    )
