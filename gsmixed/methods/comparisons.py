"""Spells a hypothesis out as plain differences of means, such as each visit against the first.

They describe an effect: its direction, its size, and when it is largest. The tests do not use them.
"""

from collections.abc import Mapping, Sequence
from itertools import compress, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsmixed.arrays import Floats
from gsmixed.errors import InputError
from gsmixed.formula.contrasts import Contrast, contrast_row, every_row_at
from gsmixed.formula.estimable import is_estimable
from gsmixed.formula.parsing import label
from gsmixed.formula.units import repeated_subjects
from gsmixed.methods.rhythms import tested_period
from gsmixed.methods.time_course import MAX_CURVES, Steps, TimeCourse, cell_means

_TOLERANCE, _ROUNDING = 1e-6, 1e-12
_MOST_STARTS = 4  # of a column's values that are tried as its first
_MOST_UNSEEN = 0.2  # of a difference's weight: less than one corner of a difference of differences


class Comparisons(NamedTuple):
    rows: Floats  # (differences, p), on the coefficients of the hypothesis's basis
    labels: list[str]
    compared: list[str]  # the columns whose values every one compares; none if they have no such plain reading
    by: list[str]  # those at whose values they are made
    times: Sequence[Any] = ()  # of each: the later time that it compares, or the one at which it is made, or None
    said: Mapping[str, list[str]] = {}  # for each of `compared`, the values that take part, the reference first
    since: str | None = None  # the time that changes are measured from, if it is not the first
    cyclic: bool = False  # of a rhythm, whose differences have a sign only once a first time is chosen

    def effects(self, course: TimeCourse, values: Floats) -> Floats:
        """(rows, differences) by least squares, from (rows, n). NaN if it leans on a cell that has no value."""
        weights = self._weights(course)
        effects = course.filled(values) @ weights.T
        if np.isnan(values).any():
            unseen = np.isnan(cell_means(values, course.cells.codes))[:, course.cells.codes]
            effects[unseen @ np.abs(weights).T > _MOST_UNSEEN * np.abs(weights).sum(axis=1)] = np.nan
        return np.asarray(effects)

    def given(self, course: TimeCourse, estimates: Floats) -> Floats:
        """(rows, differences) from a method's own estimates of the one tested coefficient."""
        return np.outer(estimates / course.hypothesis.unit, self.rows @ course.hypothesis.contrasts[0])

    def _weights(self, course: TimeCourse) -> Floats:
        """Within subjects where that is possible, so that a missed visit does not pass for a change."""
        basis = course.hypothesis.basis
        if subjects := repeated_subjects(course.study):
            within = basis - cell_means(basis.T, subjects.codes)[:, subjects.codes].T
            weights = self.rows @ np.linalg.pinv(within, _TOLERANCE)
            if within.any() and _near(weights @ basis, self.rows).all():
                return np.asarray(weights)
        return np.asarray(self.rows @ basis.T)


def comparisons_of(course: TimeCourse) -> Comparisons:
    return _spelled_out(course)._replace(cyclic=tested_period(course.hypothesis) is not None)


def tested_differences(course: TimeCourse) -> tuple[dict[int, Contrast], bool]:
    """By their places in `course.differences`, those that the test is about.

    If it is about none, as with an interaction, it may be about their changes from the first time. Then it is those,
    and True.
    """
    columns, tested = course.hypothesis.columns, course.hypothesis.contrasts

    def is_tested(contrast: Contrast) -> bool:
        try:
            row = contrast_row(columns, course.study.samples, contrast) @ np.linalg.inv(columns.factorisation[1])
        except InputError:  # the formula does not tell these cells apart
            return False
        return bool(_near(row[None] @ tested.T @ tested, row[None])[0])

    contrasts, groups = course.difference_contrasts, course.cells.groups[course.differences[:, 0]]
    if own := {place: each for place, each in enumerate(contrasts) if is_tested(each)}:
        return own, False
    changes = [each - contrasts[np.argmax(groups == group)] for each, group in zip(contrasts, groups, strict=True)]
    return {place: each for place, each in enumerate(changes) if is_tested(each)}, True


def _spelled_out(course: TimeCourse) -> Comparisons:
    hypothesis = course.hypothesis
    single, projector = len(hypothesis.contrasts) == 1, hypothesis.contrasts.T @ hypothesis.contrasts
    tested = [course.coder.variables([term]) for term in hypothesis.terms]
    lowest = {frozenset(each): each for each in tested if not any(set(other) < set(each) for other in tested)}

    def family(compared: list[str]) -> Comparisons:
        others = (name for each in tested if set(each) > set(compared) for name in each if name not in compared)
        return _family(course, compared, list(dict.fromkeys(others)))

    families = [family(compared) for compared in lowest.values()]
    if len(families) == 1 and (not single or hypothesis.label.startswith(label(hypothesis.terms[0]))):
        # Without time's own term, group:time is not a difference between groups, but time within each group.
        readings = families + [family([name]) for name in families[0].compared if len(families[0].compared) > 1]
        if hypothesis.columns.left_out:  # then a main effect touches the interaction's coefficients too
            readings.append(_family(course, families[0].compared, []))
        if valid := [each for each in readings if each.labels and _near(each.rows @ projector, each.rows).all()]:
            return max(valid, key=lambda each: np.linalg.matrix_rank(each.rows, rtol=_TOLERANCE))
    if single and np.isfinite(hypothesis.unit):
        return Comparisons(hypothesis.contrasts * hypothesis.unit, [hypothesis.label], [], [])
    rows, labels = np.vstack([each.rows for each in families]), [text for each in families for text in each.labels]
    times = [time for each in families for time in each.times]
    if not labels:
        parts = [f"part {number + 1} of {hypothesis.label}" for number in range(len(hypothesis.contrasts))]
        return Comparisons(hypothesis.contrasts * np.abs(hypothesis.tested).max(), parts, [], [])
    if len(kept := np.flatnonzero(_near(rows @ projector, rows))):
        return Comparisons(rows[kept], [labels[place] for place in kept], [], [], [times[place] for place in kept])
    return Comparisons(rows @ projector, [f"the tested part of {text}" for text in labels], [], [], times)


def _family(course: TimeCourse, compared: list[str], by: list[str]) -> Comparisons:
    """Each value of a column against its first. With several columns, the difference of those differences.

    Where combinations have no sample, the first value is the one that leaves the most differences to estimate.
    """
    compared = sorted(compared, key=lambda name: name == course.along)
    steps = {name: _steps(course, name) for name in (*compared, *by)}
    if not course.hypothesis.columns.left_out:
        return _against_first(course, compared, steps)

    def starting_at(starts: tuple[int, ...]) -> Comparisons:
        cut = {name: _part(steps[name], slice(start, None)) for name, start in zip(compared, starts, strict=True)}
        return _against_first(course, compared, steps | cut)

    starts = product(*(range(min(len(steps[name].values) - 1, _MOST_STARTS)) for name in compared))
    return max(map(starting_at, starts), key=lambda each: len(each.labels))


def _against_first(course: TimeCourse, compared: list[str], steps: dict[str, Steps]) -> Comparisons:
    """`steps` has those of `compared`, and then of the columns at whose values they are compared."""
    rows, known = _differences(course, len(compared), {name: each.values for name, each in steps.items()})
    places = list(
        compress(product(*(range(name in compared, len(each.values)) for name, each in steps.items())), known)
    )
    codes = {name: [place[axis] for place in places] for axis, name in enumerate(steps)}
    said = {name: [course.say(name, each, code) for code in range(len(each.values))] for name, each in steps.items()}

    def part(name: str, code: int) -> str:
        if name in compared:
            return f"{said[name][code]} vs {said[name][0]}"
        return f"{'at' if steps[name].numeric else 'in'} {said[name][code]}"

    labels, along = [", ".join(map(part, steps, place)) for place in places], course.along
    times = [steps[along].values[code] for code in codes[along]] if along in steps else [None] * len(labels)
    late = along in compared and _starts_late(course, steps[along], len({0, *codes[along]}))
    return Comparisons(
        rows[known],
        labels,
        compared,
        list(steps)[len(compared) :],
        times,
        {name: [said[name][code] for code in sorted({0, *codes[name]})] for name in compared},
        said[along][0] if late else None,
    )


def _starts_late(course: TimeCourse, steps: Steps, n_used: int) -> bool:
    """A label such as "untreated" may sort anywhere, so any that takes no part may be the baseline."""
    if not steps.numeric:
        return n_used < len(course.times.values)
    return not steps.binned and steps.values[0] != course.times.values[0]


def _differences(course: TimeCourse, n_compared: int, values: dict[str, list[Any]]) -> tuple[Floats, NDArray[np.bool_]]:
    """(differences, p), and which are estimable. Each averages over those levels of other columns where it is."""
    columns = course.hypothesis.columns
    others = {name: course.steps(name).values for name in columns.gap_variables if name not in values}
    corners = product(*values.values(), *others.values())
    points = dict(zip([*values, *others], zip(*corners, strict=True), strict=True))
    rows = every_row_at(columns, course.study.samples, points)
    width = rows.shape[1]
    rows = rows.reshape(*map(len, values.values()), -1, width)
    for axis in range(n_compared):
        rows = np.delete(rows - rows.take([0], axis), 0, axis)
    rows = rows.reshape(-1, *rows.shape[-2:])
    rows[np.abs(rows) < _ROUNDING * columns.extents] = 0
    known = is_estimable(rows.reshape(-1, width), columns).reshape(len(rows), -1, 1)
    means = (rows * known).sum(axis=1) / known.sum(axis=1).clip(1)
    return columns.kept(means) @ np.linalg.inv(columns.factorisation[1]), np.asarray(known.any(axis=(1, 2)))


def _part(steps: Steps, kept: slice) -> Steps:
    return steps._replace(values=steps.values[kept], labels=steps.labels[kept])


def _steps(course: TimeCourse, name: str) -> Steps:
    """Of time, the values within every group's span. Of a covariate with many values, the lowest and highest."""
    if name == course.along and course.times.numeric and len(course.times.values) > 1:
        steps, spans = course.times, pd.Series(course.times.codes).groupby(course.groups.codes)
        first, last = spans.min().max(), spans.max().min()
        return _part(steps, slice(first, last + 1) if first < last else slice(None))
    steps = course.reference_first(name)
    many = name != course.along and len(steps.values) > MAX_CURVES and not isinstance(steps.values[0], str)
    if not many and len(steps.values) > 1:
        return steps
    ends = course.study.samples[name].agg(["min", "max"]).tolist()
    return steps._replace(values=ends, labels=[f"{end:.4g}" for end in ends])


def _near(found: Floats, wanted: Floats) -> NDArray[np.bool_]:
    """For each row."""
    return np.asarray(np.abs(found - wanted).max(axis=1) <= _TOLERANCE * np.abs(wanted).max())
