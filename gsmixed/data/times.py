"""The one parser for time: durations such as `6h` or `Day-3`, and dates, whatever the file or dtype."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd

from gsmixed.arrays import Floats
from gsmixed.data.cells import decimal_mark, to_numbers
from gsmixed.data.log import Log
from gsmixed.errors import InputError, examples

_UNITS = {
    "seconds": (1 / 3600, "s sec second"),
    "minutes": (1 / 60, "min minute mn"),
    "hours": (1.0, "h hr hour hpi hpf hpt zt ct"),
    "days": (24.0, "d day dpi dpf dpt"),
    "weeks": (168.0, "w wk week wpi"),
    "months": (730.5, "mo mth month"),
    "years": (8766.0, "y yr year"),
}
_UNIT_OF = {word + end: unit for unit, (_, words) in _UNITS.items() for word in words.split() for end in ("", "s")}
_NUMBER = r"\d+(?:[.,]\d+)?|\.\d+"
_UNIT_FIRST = re.compile(rf"([a-z]+)([ _.:-]*\+?)({_NUMBER})")
_AFTER_T = re.compile(rf"(t)([ _=-]*\+?)({_NUMBER}).*")
_UNIT_LAST = re.compile(rf"({_NUMBER})[ _-]*([a-z]+)\.?[ _]*")
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d))?")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_HOUR = r"(?:[ t]\d\d?:\d\d.*)?"
_YEAR_FIRST = re.compile(rf"\d{{4}}([-/.])\d\d?\1\d\d?{_HOUR}")
_STAMP = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:\.0)?"  # 20240131
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(?:\d\d){{1,2}}{_HOUR}")
_MONTH_NAMED = re.compile(rf"(?:\d\d?[-. ]*{_MONTH}[-., ]*|{_MONTH}[-. ]+\d\d?[-, ]+)(?:\d\d){{1,2}}{_HOUR}")
_SHORT_DATE = re.compile(rf"(\d\d)[-/. ](0?[1-9]|1[0-2]|{_MONTH})[-/. ](\d\d)({_HOUR})")
_BASELINE = re.compile(
    r"(?:un|non?[-_ ]?)(?:treat|stim|inf|induc|expos).*|control|ctr?l|ctr|con|mock|naive|sham|veh(?:icle)?|dmso|pbs"
    r"|none|basal|base|rest(?:ing)?|bl|nt|ut"
)
_FIRST = {"screening": -3, "pre": -2, "before": -2, "baseline": -1}
_TIME_NAME = re.compile(r"time|time[ _.]?point|(?:minute|hour|day|week|month|year)s?|times|time[ _.]?points")
_NAME_WITH_UNIT = re.compile(r"time[ _.(\[]+(?:in[ _])?([a-z]+)[)\].]?")


class Times(NamedTuple):
    values: Floats  # NaN where a cell is empty
    unit: str | None


def infer_time(samples: pd.DataFrame) -> str | None:
    names = {name: name.lower() for name in samples.columns}
    likely = [name for name, plain in names.items() if _TIME_NAME.fullmatch(plain)]
    likely = likely or [name for name, plain in names.items() if plain.startswith("time") and _unit_in_name(plain)]
    return likely[0] if len(likely) == 1 else None


def convert_time(samples: pd.DataFrame, time: str | None, log: Log) -> tuple[pd.DataFrame, str | None]:
    """The sample table with its time column as numbers, where that can be, and their unit."""
    if time is None or (times := parse_times(samples[time])) is None:
        return samples, None
    if samples[time].dtype.kind in "fiu" and not _are_stamps(samples[time]):
        return samples, times.unit
    order = np.unique(times.values, return_index=True)[1][: len(set(times.values[~np.isnan(times.values)]))]
    pairs = [f"{samples[time].iloc[row]} as {times.values[row]:g}" for row in order[:6]]
    log.notes.append(f"Read {time} in {times.unit or 'numbers'}: {', '.join(pairs)}{', and so on' * (len(order) > 6)}.")
    return samples.assign(**{time: times.values}), times.unit


def parse_times(column: pd.Series) -> Times | None:
    """None if the column holds labels with no amount, such as `pre` and `post`."""
    named_unit = _unit_in_name(str(column.name).lower())
    if _are_stamps(column):
        return parse_times(
            column.astype(str).str.replace(r"(....)(..)(..).*", r"\1-\2-\3", regex=True).mask(column.isna())
        )
    if column.dtype.kind in "fiu":
        return Times(column.to_numpy(float, na_value=np.nan), named_unit)
    if (days := elapsed_days(column)) is not None:
        return Times(days, "days")
    codes, labels = _distinct(column)
    if labels and all(re.fullmatch(rf"[-+]?(?:{_NUMBER})", label) for label in labels):
        parsed = Times(to_numbers(pd.Series(labels), f"column {column.name!r}")[0].to_numpy(float), named_unit)
    elif (found := _durations(labels, f"Column {column.name!r}")) is not None:
        _refuse_midnight(labels, found.values, f"Column {column.name!r}")
        parsed = found
    else:
        return None
    return Times(np.append(parsed.values, np.nan)[codes], parsed.unit)


def elapsed_days(column: pd.Series) -> Floats | None:
    """Dates as days from the first, and timedeltas as days. None for anything else."""
    if column.dtype.kind not in "mM":
        codes, labels = _distinct(column)
        if (dates := _dates(labels, f"Column {column.name!r}")) is None:
            return None
        column = pd.Series(dates).reindex(codes)
    elapsed = column - column.min() if column.dtype.kind == "M" else column
    return np.asarray(elapsed.to_numpy() / np.timedelta64(1, "D"), float)


def natural_order(labels: list[str]) -> list[str]:
    """As people mean it: `30min, 6h, 2d`, `visit2, visit10`, `pre, post`, `mock, 6hpi`."""
    first = sorted((text for text in labels if _earliness(text)), key=_sort_key)
    rest = sorted((text for text in labels if not _earliness(text)), key=_sort_key)
    numbered = [text for text in rest if re.search(r"\d", text)]
    plain = [_plain(text) for text in numbered]
    try:
        # Beside a word, labels such as E2 and KO1 are groups.
        any_unit = numbered == rest or all(map(_AFTER_T.fullmatch, plain))
        dates, durations = _dates(plain, ""), _durations(plain, "", any_unit)
    except InputError:  # their order is unclear, but they still serve as labels
        return first + rest
    if (amounts := durations.values if durations else dates) is None:
        return first + rest
    ordered = iter([numbered[place] for place in np.argsort(amounts, kind="stable")])
    amounted = set(numbered)
    rest = [next(ordered) if text in amounted else text for text in rest]
    return first + sorted(rest, key=lambda text: not _BASELINE.fullmatch(_plain(text)))


def _refuse_midnight(labels: list[str], hours: Floats, where: str) -> None:
    """Times of day may run through midnight if they are listed so, or are out of order and cluster around it."""
    if len(labels) < 2 or hours.max() >= 24 or not all(_CLOCK.fullmatch(each) and "day" not in each for each in labels):
        return
    widest = np.diff(np.sort(hours)).max()
    falls_once = np.count_nonzero(np.diff(hours) < 0) == 1 and hours[-1] < hours[0]
    if (widest > 12 and (np.diff(hours) < 0).any()) or (falls_once and widest >= 24 - np.ptp(hours)):
        raise InputError(
            f"{where} has {examples(labels)}, which may run through midnight. "
            "Write the hours since the start as plain numbers, or give each time its date."
        )


def _are_stamps(column: pd.Series) -> bool:
    return bool(column.count()) and all(re.fullmatch(_STAMP, str(cell)) for cell in column.dropna().unique())


def _distinct(column: pd.Series) -> tuple["np.typing.NDArray[np.intp]", list[str]]:
    """An empty cell has the code -1."""
    cells = [None if pd.isna(cell) else _plain(str(cell)) or None for cell in column.tolist()]
    codes, labels = pd.factorize(np.array(cells, object))
    return codes, labels.tolist()


def _plain(label: str) -> str:
    return re.sub("[−–—‐]", "-", unicodedata.normalize("NFKC", label)).strip().lower()


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _unit_in_name(name: str) -> str | None:
    match = _NAME_WITH_UNIT.fullmatch(name)
    return _UNIT_OF.get(match[1] if match else name)


def _durations(labels: list[str], where: str, any_unit: bool = False) -> Times | None:
    """In the unit that most labels use. With `any_unit`, a word that they all share will do, as in `T-1, T0`."""
    prefixed = {label: match for label in labels if (match := _UNIT_FIRST.fullmatch(label))}
    after_t = {label: match for label in labels if (match := _AFTER_T.fullmatch(label))}
    if len(prefixed) < len(after_t) == len(labels):  # T-30min, T0, T2h
        prefixed, parts = after_t, [_parts(label[after_t[label].start(3) :], None) for label in labels]
    else:
        parts = [_parts(label, prefixed.get(label)) for label in labels]
    words = {word for each in parts for _, word in each or ()}
    if None in parts or not words or (words - _UNIT_OF.keys() - {"m"} and not (any_unit and len(words) == 1)):
        return None
    # This refuses 1,440 min beside 60 min.
    decimal_mark(re.findall(_NUMBER, " ".join(labels)), where.replace("Column", "column", 1))
    negative = _below_zero(prefixed, where)
    units = {word: _UNIT_OF.get(word) or _unit_of_m(words, labels, where) for word in words}
    hours = {word: _UNITS[unit][0] if unit else 1.0 for word, unit in units.items()}
    leading = [each[0][1] for each in parts if each]
    common = max(
        sorted(set(leading), key=hours.__getitem__), key=lambda word: sum(units[w] == units[word] for w in leading)
    )
    amounts = [sum(amount * (hours[word] / hours[common]) for amount, word in each or ()) for each in parts]
    signs = [-1 if label in negative or label.startswith("-") else 1 for label in labels]
    return Times(np.multiply(amounts, signs) + 0.0, units[common])


def _parts(label: str, prefixed: re.Match[str] | None) -> list[tuple[float, str]] | None:
    """Amounts and their units, without sign: `1h30min` has two, and a bare 0 none."""
    if prefixed:
        return [(_number(prefixed[3]), prefixed[1])]
    label = re.sub(r"^(?:[-+]|t[ _=]?(?=\d))", "", label)
    if re.fullmatch(r"0+(\.0*)?", label):
        return []
    if clock := _CLOCK.fullmatch(label):
        days, hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        return [(24 * days + hours, "h"), (minutes, "min"), (seconds, "s")]
    label = re.sub(r"(?<=\dh)([0-5]\d)$", r"\1min", label)
    if not label or _UNIT_LAST.sub("", label):
        return None
    return [(_number(amount), word) for amount, word in _UNIT_LAST.findall(label)]


def _below_zero(prefixed: dict[str, re.Match[str]], where: str) -> set[str]:
    """A dash after the unit joins `Day-0, Day-3`, and is a minus in `D-1, D0, D7`. The other labels tell which.

    One that is set off from the unit and touches the number, as in `Day -3`, is a minus.
    """
    signed = {label for label, match in prefixed.items() if re.search(r"[ _.:]-$", match[2])}
    dashes = {label: match[2].count("-") for label, match in prefixed.items() if label not in signed}
    joining = min(dashes.values(), default=0)
    negative = signed | {label for label, count in dashes.items() if count > joining}
    zeros = {label for label, match in prefixed.items() if not _number(match[3])}
    if negative & zeros or (negative - signed and not joining and not prefixed.keys() - negative - zeros):
        raise InputError(
            f"{where} has {examples(prefixed)}, where a dash may or may not be a minus sign. "
            "Write the times as plain numbers."
        )
    return negative


def _unit_of_m(words: set[str], labels: list[str], where: str) -> str | None:
    """Minutes beside hours, and months beside weeks. Alone, its unit does not matter."""
    others = {_UNIT_OF[word] for word in words if word in _UNIT_OF}
    short, long = others & {"seconds", "minutes", "hours"}, others & {"weeks", "months", "years"}
    if others and bool(short) == bool(long):
        raise InputError(f"{where} has {examples(labels)}, where m may be minutes or months. Write 'min' or 'mo'.")
    return "minutes" if short else "months" if long else None


def _dates(labels: list[str], where: str) -> pd.DatetimeIndex | None:
    forms = (_YEAR_FIRST, _YEAR_LAST, _MONTH_NAMED)
    if not labels or not all(any(form.fullmatch(label) for form in forms) for label in labels):
        return None
    numeric = [match for label in labels if (match := _YEAR_LAST.fullmatch(label))]
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in numeric)  # no country writes month.day.year
    month_first = any(int(match[3]) > 12 for match in numeric)
    if day_first == month_first and any(int(match[1]) != int(match[3]) for match in numeric):
        raise InputError(
            f"{where} has dates such as {examples(labels, 3)}, which are ambiguous: the day or the month may come "
            "first. Write them year first, as in 2024-03-01, or replace them with labels such as visit1."
        )
    dates = []
    for label in labels:
        swapped = re.sub(r"^(\d+)\D(\d+)\D", r"\2/\1/", label) if day_first and _YEAR_LAST.fullmatch(label) else label
        try:
            dates.append(pd.Timestamp(swapped.upper()))
        except ValueError:
            raise InputError(f"{where} has the date {label!r}, which does not exist. Correct it.") from None
    found = pd.to_datetime(dates, utc=True)
    if _are_closer_year_first(labels, found):
        raise InputError(
            f"{where} has dates such as {examples(labels, 3)}, which are ambiguous: the year may come first or last. "
            "Write it in full, as in 2024-03-01, or replace them with labels such as visit1."
        )
    return found


def _are_closer_year_first(labels: list[str], dates: pd.DatetimeIndex) -> bool:
    """With the year last, 24-01-15 and 24-01-22 lie seven years apart. With it first, a week."""
    short = [match for label in labels if (match := _SHORT_DATE.fullmatch(label))]
    try:
        others = pd.to_datetime([pd.Timestamp(match.expand(r"20\1-\2-\3\4").upper()) for match in short], utc=True)
    except ValueError:
        return False
    return len(short) == len(labels) and others.max() - others.min() < dates.max() - dates.min()


def _earliness(text: str) -> int:
    """By the first word: pre, Pre-treatment and PreOp all come early, and prednisone does not."""
    word = re.match("[A-Z]?[a-z]+|[A-Z]+|", re.sub("(?i)^(pre)(treat|dose|op$|vac|inf)", r"\1 ", text))
    return _FIRST.get(word[0].casefold(), 0) if word else 0


def _sort_key(text: str) -> tuple[int, list[str | float], str]:
    pieces = re.split(r"((?:^-)?\d+(?:\.\d+)?)", text.casefold())
    return _earliness(text), [float(piece) if place % 2 else piece for place, piece in enumerate(pieces)], text
