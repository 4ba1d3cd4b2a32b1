"""Spells a hypothesis out as plain differences of means, such as each visit against the first.

They describe an effect: its direction, its size, and when it is largest. The tests do not use them.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gsmixed.arrays import Floats
from gsmixed.formula.contrasts import rows_at
from gsmixed.formula.parsing import label
from gsmixed.formula.units import repeated_subjects
from gsmixed.methods.time_course import MAX_CURVES, Steps, TimeCourse, cell_means

_TOLERANCE = 1e-6
_MOST_UNSEEN = 0.2  # of a difference's weight: less than one corner of a difference of differences


class Comparisons(NamedTuple):
    rows: Floats  # (differences, p), on the coefficients of the hypothesis's basis
    labels: list[str]
    compared: list[str]  # the columns whose values every one compares; none if they have no such plain reading
    by: list[str]  # those at whose values they are made
    times: Sequence[Any] = ()  # of each: the later time that it compares, or the one at which it is made, or None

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
        if valid := [each for each in readings if _near(each.rows @ projector, each.rows).all()]:
            return max(valid, key=lambda each: np.linalg.matrix_rank(each.rows, rtol=_TOLERANCE))
    if single and np.isfinite(hypothesis.unit):
        return Comparisons(hypothesis.contrasts * hypothesis.unit, [hypothesis.label], [], [])
    rows, labels = np.vstack([each.rows for each in families]), [text for each in families for text in each.labels]
    times = [time for each in families for time in each.times]
    if len(kept := np.flatnonzero(_near(rows @ projector, rows))):
        return Comparisons(rows[kept], [labels[place] for place in kept], [], [], [times[place] for place in kept])
    return Comparisons(rows @ projector, [f"the tested part of {text}" for text in labels], [], [], times)


def _family(course: TimeCourse, compared: list[str], by: list[str]) -> Comparisons:
    """Each value of a column against its first. With several columns, the difference of those differences."""
    compared, columns = sorted(compared, key=lambda name: name == course.along), course.hypothesis.columns
    steps = {name: _steps(course, name) for name in (*compared, *by)}
    corners = list(product(*(range(len(each.values)) for each in steps.values())))
    points = {name: [steps[name].values[code[axis]] for code in corners] for axis, name in enumerate(steps)}
    rows = rows_at(columns, course.study.samples, points) @ np.linalg.inv(columns.factorisation[1])
    rows = rows.reshape(*(len(each.values) for each in steps.values()), -1)
    for axis in range(len(compared)):
        rows = np.delete(rows - rows.take([0], axis), 0, axis)

    said = {name: [course.say(name, each, code) for code in range(len(each.values))] for name, each in steps.items()}
    parts = [[f"{text} vs {said[name][0]}" for text in said[name][1:]] for name in compared]
    parts += [[f"{'at' if steps[name].numeric else 'in'} {text}" for text in said[name]] for name in by]
    labels = [", ".join(each) for each in product(*parts)]
    later = product(*(each.values[name in compared :] for name, each in steps.items()))
    times = [dict(zip(steps, each, strict=True)).get(course.along) for each in later]
    return Comparisons(rows.reshape(len(labels), -1), labels, compared, by, times)


def _steps(course: TimeCourse, name: str) -> Steps:
    """Of time, the values within every group's span. Of a covariate with many values, the lowest and highest."""
    if name == course.along and course.times.numeric and len(course.times.values) > 1:
        steps, spans = course.times, pd.Series(course.times.codes).groupby(course.groups.codes)
        first, last = spans.min().max(), spans.max().min()
        shared = slice(first, last + 1) if first < last else slice(None)
        return steps._replace(values=steps.values[shared], labels=steps.labels[shared])
    steps = course.reference_first(name)
    many = name != course.along and len(steps.values) > MAX_CURVES and not isinstance(steps.values[0], str)
    if not many and len(steps.values) > 1:
        return steps
    ends = course.study.samples[name].agg(["min", "max"]).tolist()
    return steps._replace(values=ends, labels=[f"{end:.4g}" for end in ends])


def _near(found: Floats, wanted: Floats) -> "np.typing.NDArray[np.bool_]":
    """For each row."""
    return np.asarray(np.abs(found - wanted).max(axis=1) <= _TOLERANCE * np.abs(wanted).max())
