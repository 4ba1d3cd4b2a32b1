"""Finds the column that tells which samples come from one subject, from the structure of the sample table."""

import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from gsmixed.arrays import Indices
from gsmixed.data.samples import column

# Names only settle what the structure leaves open: a counter of replicates looks like a subject in every arm.
_SUBJECT = re.compile(
    r"(.*[ _.]|u)?(subj(ect)?|patient|pat|pt|donor|individual|participant|person|volunteer|animal|mouse|rat|child)"
    r"[ _.]?(id|no|nr|num|number|code|name)?|pid"
)
_TECHNICAL = re.compile(r"batch|lane|plate|chip|slide|flow.?cell|plex|rep|copy|^run|date")
_CONDITION = re.compile(r"group|(?<![a-z])arm|treat|cond|dose|geno|strain|tissue|type|stage|phase|time|visit|^age")
_VISIT = re.compile(r"a?visit.*|session|occasion")
# Levels of a column with no telling name. Fewer are as likely to be groups or counters.
_FEW, _SEVERAL, _MANY = 4, 6, 8
_REGULAR = 0.7  # how near a pattern must come to that of subjects who attend every visit
_FILLED = 0.8  # the share of samples that must have a value, and share it with another

Verdict = Literal["followed", "repeated", "doubtful", "possible"] | None


class Candidates(NamedTuple):
    evident: str | None
    doubtful: Sequence[str] = ()
    possible: Sequence[str] = ()  # a subject only if the expression values say so


def choose_subject(samples: pd.DataFrame, time: str | None, given: str | Literal[False] | None) -> str | None:
    if given is not None:
        return None if given is False else str(column(samples, given).name)
    return subject_candidates(samples, time).evident


def subject_candidates(
    samples: pd.DataFrame, time: str | None, conditions: Collection[str] = (), covariates: Collection[str] = ()
) -> Candidates:
    """A formula, where there is one, says which columns are tested `conditions`, and which are `covariates`."""
    codes = {name: _codes(samples[name]) for name in samples.columns if name != time}
    repeating = {name: each for name, each in codes.items() if 1 < each.max() + 1 < np.count_nonzero(each >= 0)}
    if named := [name for name in repeating if _SUBJECT.fullmatch(name.lower())]:
        complete = all((codes[name] >= 0).all() for name in named)
        return _only(_extremes(named, codes, finest=False)) if complete else Candidates(None, named)

    timing = [time] if time else [name for name in codes if _VISIT.fullmatch(name.lower())][:1]
    if not repeating or not (timing or conditions):
        return Candidates(None, [])
    visits = _crossed(*(_codes(samples[name]) for name in timing or conditions))
    arms = _crossed(0 * visits, *(codes[name] for name in conditions if name in codes and name not in timing))

    def verdict_on(name: str) -> Verdict:
        own, known = codes[name], codes[name] >= 0
        others = [each[known] for other, each in codes.items() if other != name and each.max() < own.max()]
        found = _judge(name.lower(), own[known], visits[known], arms[known], others, bool(timing), name in covariates)
        if found == "repeated" and not conditions:
            return None
        if known.all():
            return found
        return "doubtful" if found in ("followed", "repeated") else None

    names = [name for name in repeating if name not in (*timing, *conditions) and (codes[name] >= 0).mean() > _FILLED]
    verdicts = {name: verdict_on(name) for name in names if _could_be_ids(samples[name], name in covariates)}
    # Any number that follows subjects through their visits tells them apart, whether it is an id or an age.
    amounts = [name for name in names if samples[name].dtype.kind in "fiu" and name not in (*verdicts, *covariates)]
    for evident in (
        [name for name in verdicts if verdicts[name] == "followed"],
        [name for name in verdicts if verdicts[name] == "repeated"],
        [name for name in amounts if timing and codes[name].max() + 1 >= _SEVERAL and verdict_on(name) == "followed"],
    ):
        if evident:
            return _only(_extremes(evident, codes, finest=True))
    return Candidates(
        None, *([name for name in verdicts if verdicts[name] == kind] for kind in ("doubtful", "possible"))
    )


def possible_units(
    samples: pd.DataFrame, time: str | None, conditions: Collection[str], modelled: Collection[str]
) -> dict[str, Indices]:
    """The groupings outside the model, such as litters or cages, of which each tested condition has several.

    Only the expression values can tell whether they matter.
    """
    codes = {name: _codes(samples[name]) for name in samples.columns if name not in (time, *modelled)}
    shared = {name: own for name, own in codes.items() if own.min() == 0 and own.max() > 1 and _is_shared(own)}
    if not conditions or not shared:
        return {}
    cells = _crossed(*(_codes(samples[name]) for name in [name for name in conditions if name != time] or conditions))
    occasions = _crossed(cells, *(_codes(samples[name]) for name in (*conditions, time) if name))
    found = {}
    for name, own in shared.items():
        units, seen, plain = _crossed(own, cells), _crossed(own, occasions).max() + 1, name.lower()
        several = np.bincount(cells[np.unique(units, return_index=True)[1]]).min() > 1
        only_labels_occasions = _is_shared(occasions) and seen == occasions.max() + 1
        if not several or only_labels_occasions:
            continue
        # Numbers that start again in each condition are units only if each is seen once on each occasion.
        counted = seen == len(own) > units.max() + 1 and not _TECHNICAL.search(plain)
        if (units.max() == own.max() or counted) and (own.max() + 1 >= _SEVERAL or not _CONDITION.search(plain)):
            found[name] = units
    return found


def _judge(
    name: str, own: Indices, visits: Indices, arms: Indices, others: list[Indices], timed: bool, modelled: bool
) -> Verdict:
    """Whether the levels are followed from one occasion to another, or are measured repeatedly on one."""
    n, levels, sizes, occasions = len(own), own.max() + 1, np.bincount(own), _crossed(visits, arms)
    if levels < (_MANY if _CONDITION.search(name) else _FEW) or not _is_shared(own):
        return None
    seen, seen_at_visits = (_crossed(own, each).max() + 1 for each in (occasions, visits))
    if seen < 1.15 * levels:  # as with a library on several lanes
        replicated = levels >= max(_SEVERAL, 1.5 * (occasions.max() + 1)) and sizes.max() <= 4
        return "repeated" if replicated and not modelled and not _CONDITION.search(name) else None
    if seen_at_visits < 0.4 * levels * (visits.max() + 1) and not (levels >= _MANY and seen_at_visits > 0.95 * n):
        return None  # too sparse to be more than a coincidence, unless each has times of its own
    if _repeats_by_chance(own, visits):
        return None
    # A subject stays in its arm or, in a crossover, has about as many samples as each other one.
    regular = (timed and _crossed(own, arms).max() == own.max()) or (sizes == sizes.max()).mean() >= _REGULAR
    if _TECHNICAL.search(name):
        return "followed" if regular and timed and not modelled and n < 1.15 * seen_at_visits else None
    if n < 1.15 * seen:
        return "followed" if regular or modelled else "possible"
    if modelled:
        return None
    if any(_crossed(own, occasions, other).max() + 1 == n for other in others):  # such as by arm, or by lane
        return "followed" if regular and levels >= _SEVERAL else "possible"
    return "possible" if levels >= _SEVERAL and n <= 3 * seen else None


def _repeats_by_chance(own: Indices, visits: Indices) -> bool:
    """Subjects are spread over as many visits as they can be. Equal ages fall on the same visit as often as any two."""
    sizes, shares = np.bincount(own), np.bincount(visits) / len(visits)
    by_chance = (1 - (1 - shares) ** sizes[:, None]).sum()
    room = np.minimum(sizes, len(shares)).sum() - by_chance
    return bool(room >= 2 and _crossed(own, visits).max() + 1 - by_chance < _REGULAR * room)


def _could_be_ids(values: pd.Series, modelled: bool) -> bool:
    """Numbers that count up or are large could be; ages, doses and dates could not."""
    if values.dtype.kind not in "fiu":
        return values.dtype.kind not in "mMb" and not re.match(r"\d+([-/.])\d\d?\1\d\d", str(values.iloc[0]))
    distinct = values.unique()
    counting = np.ptp(distinct) < 1.5 * len(distinct) and (distinct.min() <= 1 or not modelled)
    return bool((distinct % 1 == 0).all() and (counting or distinct.min() > 100))


def _extremes(names: list[str], codes: dict[str, Indices], finest: bool) -> list[str]:
    """Of columns that are nested in each other, only the finest or the coarsest."""
    kept: list[str] = []
    for name in sorted(names, key=lambda name: codes[name].max() * (-1 if finest else 1)):
        if not any(_crossed(codes[name], codes[k]).max() == max(codes[name].max(), codes[k].max()) for k in kept):
            kept.append(name)
    return kept


def _is_shared(codes: Indices) -> bool:
    """Whether most samples share their value with another."""
    return bool((np.bincount(codes)[codes] > 1).mean() >= _FILLED)


def _only(names: list[str]) -> Candidates:
    return Candidates(names[0], []) if len(names) == 1 else Candidates(None, names)


def _codes(values: pd.Series) -> Indices:
    """-1 where a cell is empty."""
    return np.asarray(pd.factorize(values)[0], np.intp)


def _crossed(*codes: Indices) -> Indices:
    combined = np.zeros(len(codes[0]), np.intp)
    for each in codes:
        combined = np.unique(combined * (len(each) + 1) + each + 1, return_inverse=True)[1]
    return combined
