"""Puts labels such as `0h, 6h, 12h` or `visit2, visit10` in the order that people mean."""

import re

import pandas as pd

_HOURS = {
    **dict.fromkeys(["s", "sec", "second"], 1 / 3600),
    **dict.fromkeys(["min", "minute"], 1 / 60),
    **dict.fromkeys(["h", "hr", "hour", "hpi", "hpf"], 1.0),
    **dict.fromkeys(["d", "day", "dpi", "dpf"], 24.0),
    **dict.fromkeys(["w", "wk", "week"], 168.0),
    **dict.fromkeys(["mo", "month"], 730.5),
    **dict.fromkeys(["y", "yr", "year"], 8766.0),
}
_NUMBER = r"-?\d+(?:\.\d+)?"
_DURATION = re.compile(rf"({_NUMBER})[ _]?([a-z]+)|([a-z]+)[ _]?({_NUMBER})")
_FIRST = {"screening": -3, "pre": -2, "before": -2, "baseline": -1}
_TIME_NAMES = {"time", "timepoint", "time_point", "minute", "hour", "day", "week", "month", "year"}


def infer_time(samples: pd.DataFrame) -> str | None:
    likely = [name for name in samples.columns if name.lower().removesuffix("s") in _TIME_NAMES]
    return likely[0] if len(likely) == 1 else None


def durations(labels: list[str]) -> list[float] | None:
    """If all are durations: their numbers, in the unit that most of them use."""
    amounts, units = [], []
    for text in labels:
        if re.fullmatch(r"0+(\.0*)?", text.strip()):  # the same in any unit
            amounts.append(0.0)
            units.append(0.0)
            continue
        match = _DURATION.fullmatch(text.strip().lower())
        word = (match[2] or match[3]) if match else ""
        unit = _HOURS.get(word, _HOURS.get(word.removesuffix("s")))
        if match is None or unit is None:
            return None
        amounts.append(float(match[1] or match[4]))
        units.append(unit)
    common = max(sorted(set(units) - {0}), key=units.count, default=1)
    return [amount * (unit / common) for amount, unit in zip(amounts, units, strict=True)]


def with_numeric_time(samples: pd.DataFrame, time: str | None) -> pd.DataFrame:
    if time is None or samples[time].dtype.kind != "O" or isinstance(samples[time].dtype, pd.CategoricalDtype):
        return samples
    labels = samples[time].dropna().unique().tolist()
    numbers = durations(list(map(str, labels))) if labels else None
    if numbers is None:
        return samples
    return samples.assign(**{time: samples[time].map(dict(zip(labels, numbers, strict=True))).astype(float)})


def _earliness(text: str) -> int:
    """By the first word: pre, Pre-treatment and PreOp all come early, and prednisone does not."""
    word = re.match("[A-Z]?[a-z]+|[A-Z]+|", re.sub("(?i)^(pre)(treat|dose|op$|vac|inf)", r"\1 ", text))
    return _FIRST.get(word[0].casefold(), 0) if word else 0


def natural_order(labels: list[str]) -> list[str]:
    if labels and (numbers := durations(labels)):
        return [text for _, text in sorted(zip(numbers, labels, strict=True))]

    def key(text: str) -> tuple[int, list[str | float], str]:
        pieces = re.split(r"((?:^-)?\d+(?:\.\d+)?)", text.casefold())
        return _earliness(text), [float(x) if i % 2 else x for i, x in enumerate(pieces)], text

    first = sorted((text for text in labels if _earliness(text)), key=key)
    return first + natural_order([text for text in labels if text not in first]) if first else sorted(labels, key=key)
