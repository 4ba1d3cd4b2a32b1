"""Lays a study's samples out as curves: which column they run along, which split them, and where each sample lies."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gsmixed.arrays import Floats, Indices
from gsmixed.data.samples import column, levels, numbers
from gsmixed.formula.columns import Coder
from gsmixed.formula.contrasts import Contrast, at, every_row_at
from gsmixed.formula.estimable import is_estimable
from gsmixed.formula.hypothesis import Hypothesis
from gsmixed.study import Study

MAX_CURVES = 8
_MAX_TIMES, _BINS = 30, 10
_CURVE_POINTS = 41


class Steps(NamedTuple):
    """A column's distinct values, in order. Numbers that seldom repeat are pooled into bins, each at its median."""

    codes: Indices  # of each sample
    places: Floats  # on an axis
    values: list[Any]  # as a formula reads them
    labels: list[str]
    numeric: bool
    binned: bool = False


class Cells(NamedTuple):
    """Each combination of group and time that has samples."""

    codes: Indices  # of each sample
    groups: Indices
    times: Indices


class Curves(NamedTuple):
    """`rows @ estimator @ profile` is a profile's least squares curve, at `places` in `groups`."""

    groups: Indices
    places: Floats
    rows: Floats  # (points, p)
    estimator: Floats  # (p, n)


def steps_of(values: pd.Series, categorical: bool = False, most: int = _MAX_TIMES, bins: int = _BINS) -> Steps:
    """`categorical` says that the formula reads the column as labels, even if they are numbers."""
    parsed = numbers(values) if values.dtype.kind in "fiumM" or not categorical else None
    if parsed is None:
        codes, names = levels(values)
        return Steps(codes, np.arange(len(names), dtype=float), list(names), names, False)
    places, codes = np.unique(parsed, return_inverse=True)
    binned = not categorical and len(places) > most
    if binned:
        edges = np.quantile(parsed, np.linspace(0, 1, bins + 1)[1:-1])
        codes = np.unique(np.searchsorted(edges, parsed), return_inverse=True)[1]
        places = np.array([np.quantile(parsed[codes == code], 0.5, method="lower") for code in range(codes.max() + 1)])
    read = levels(values)[1] if categorical else places.tolist()
    return Steps(codes, places, list(read), _distinct_labels(places), True, binned)


def _distinct_labels(places: Floats) -> list[str]:
    """With as few digits as tell them apart."""
    for digits in range(4, 18):
        labels = [f"{place:.0f}" if place % 1 == 0 else f"{place:.{digits}g}" for place in places]
        if len(set(labels)) == len(labels):
            break
    return labels


def combine(columns: Sequence[Steps], n_samples: int) -> tuple[Indices, Indices]:
    """Each sample's combination of the columns, and (combinations, columns) their codes."""
    if not columns:
        return np.zeros(n_samples, np.intp), np.zeros((1, 0), np.intp)
    present, codes = np.unique(np.column_stack([each.codes for each in columns]), axis=0, return_inverse=True)
    return codes, present


def cell_means(values: Floats, codes: Indices) -> Floats:
    """(rows, cells) from (rows, n). A cell with no value is NaN."""
    indicators, observed = (codes[:, None] == np.arange(codes.max() + 1)).astype(float), ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.where(observed, values, 0) @ indicators / (observed @ indicators))


class TimeCourse:
    """By default, curves run along time if the formula has it, and are split by the other tested columns."""

    def __init__(
        self,
        study: Study,
        coder: Coder,
        hypothesis: Hypothesis,
        along: str | None = None,
        by: Sequence[str] | None = None,
        time_unit: str | None = None,
    ) -> None:
        self.study, self.coder, self.hypothesis = study, coder, hypothesis
        self.variables = coder.variables(hypothesis.columns.terms)
        tested = coder.variables(hypothesis.terms)
        if along is None and study.time in self.variables:
            along = study.time
        elif along is None:
            along = max(reversed(tested), key=lambda name: (self.steps(name).numeric, len(self.steps(name).labels)))
        self.along = str(column(study.samples, along or "").name)
        if by is None:
            by = [name for name in tested if name != self.along]
            by = by if np.prod([float(study.samples[name].nunique()) for name in by]) <= MAX_CURVES else []
        self.by = [str(column(study.samples, name).name) for name in by]
        self.time_unit = (time_unit or study.time_unit) if study.time in (None, self.along) else None

    def steps(self, name: str) -> Steps:
        factors = self.hypothesis.columns.factors
        categorical = any(factor.categorical and name in factor.variables for factor in factors)
        return steps_of(column(self.study.samples, name), categorical)

    @cached_property
    def times(self) -> Steps:
        return self.steps(self.along)

    @cached_property
    def places(self) -> Floats:
        """Each sample's own place on the axis."""
        exact = numbers(self.study.samples[self.along]) if self.times.binned else None
        return self.times.places[self.times.codes] if exact is None else exact

    @cached_property
    def groups(self) -> Steps:
        """The combinations of `by`, the model's reference first. Each of `values` maps those columns to a value."""
        columns = {name: self.reference_first(name) for name in self.by}
        codes, present = combine(list(columns.values()), len(self.study.samples))
        picks = [list(zip(columns, columns.values(), row, strict=True)) for row in present]
        values = [{name: steps.values[code] for name, steps, code in pick} for pick in picks]
        labels = [", ".join(self.say(name, steps, code) for name, steps, code in pick) for pick in picks]
        return Steps(codes, np.arange(len(picks), dtype=float), values, labels, False)

    def reference_first(self, name: str) -> Steps:
        """A column's steps, starting at the level that `C(name, ref=...)` names."""
        steps, factors = self.steps(name), self.hypothesis.columns.factors
        factor = next((each for each in factors if each.categorical and each.variables == (name,)), None)
        first = 0 if factor is None else int(steps.codes[factor.values[:, 0].argmax()])
        order = np.argsort(np.arange(len(steps.labels)) != first, kind="stable")
        values, labels = ([each[place] for place in order] for each in (steps.values, steps.labels))
        return steps._replace(
            codes=np.argsort(order)[steps.codes], places=steps.places[order], values=values, labels=labels
        )

    @cached_property
    def cells(self) -> Cells:
        codes, present = combine([self.groups, self.times], len(self.study.samples))
        return Cells(codes, *present.T)

    def filled(self, values: Floats) -> Floats:
        """(rows, n), with a missing value taken as the mean of its cell or, failing that, of its row."""
        for codes in (self.cells.codes, np.zeros_like(self.cells.codes)):
            if (missing := np.isnan(values)).any():
                values = np.where(missing, cell_means(values, codes)[:, codes], values)
        return values

    @cached_property
    def differences(self) -> Indices:
        """(pairs, 2) cells, each with the one that it is measured from.

        That is the same time in the first group that shares any. If none does, it is the group's own first time.
        """
        groups, times = self.cells.groups, self.cells.times
        between = (groups[:, None] > groups) & (times[:, None] == times)
        between &= groups == groups[between.any(axis=0).argmax()]
        first = np.diff(groups, prepend=-1) > 0
        return np.argwhere(between if between.any() else (groups[:, None] == groups) & ~first[:, None] & first)

    @property
    def difference_contrasts(self) -> list[Contrast]:
        """The same differences, of a model's fitted means."""
        means = [
            at(**self.groups.values[group], **{self.along: self.times.values[time]})
            for group, time in zip(self.cells.groups, self.cells.times, strict=True)
        ]
        return [means[cell] - means[other] for cell, other in self.differences]

    def difference_label(self, pair: Indices) -> str:
        """What a row of `differences` shares with the others of its group."""
        (group, other), start = self.cells.groups[pair], self.cells.times[pair[1]]
        if group != other:
            return f"{self.groups.labels[group]} − {self.groups.labels[other]}"
        return f"Change from {self.say(self.along, self.times, start)}" + (
            f" in {self.groups.labels[group]}" if self.by else ""
        )

    @cached_property
    def curves(self) -> Curves:
        """Each group's curve spans its own times, with the formula's other columns at that group's average."""
        columns, samples = self.hypothesis.columns, self.study.samples
        smooth = self.times.numeric and not isinstance(self.times.values[0], str)
        groups, places, rows = [], [], []
        for code, settings in enumerate(self.groups.values):
            members = self.groups.codes == code
            own, seen = self.places[members], np.unique(self.times.codes[members])
            grid = np.linspace(own.min(), own.max(), _CURVE_POINTS) if smooth else self.times.places[seen]
            times = np.r_[seen, self.times.codes[members]]
            read = [*grid, *own] if smooth else [self.times.values[time] for time in times]
            points = {name: [value] * len(read) for name, value in settings.items()} | {self.along: read}
            found = every_row_at(columns, samples, {name: points[name] for name in points if name in self.variables})
            if is_estimable(found, columns).all():
                found = np.broadcast_to(columns.kept(found), (len(read), len(columns.names)))
                rows.append(
                    found[: len(grid)] + columns.centred[members].mean(axis=0) - found[len(grid) :].mean(axis=0)
                )
            else:  # an average would need a combination with no sample, so each time has its own samples' fit
                grid = self.times.places[seen]
                rows.append(cell_means(columns.centred[members].T, self.times.codes[members]).T[seen])
            groups.append(np.full(len(grid), code))
            places.append(grid)
        basis, triangle = columns.factorisation
        estimator = np.asarray(np.linalg.solve(triangle, basis.T), float)
        return Curves(np.concatenate(groups), np.concatenate(places), np.vstack(rows), estimator)

    @property
    def axis_label(self) -> str:
        named = self.along[:1].upper() + self.along[1:] if self.along.islower() else self.along
        unit = self.time_unit if self.times.numeric else None
        return f"{named} ({unit})" if unit and unit.removesuffix("s") not in self.along.lower() else named

    def say(self, name: str, steps: Steps, code: int) -> str:
        return in_words(name, steps, code, self.time_unit if name == self.along else None)


def in_words(name: str, steps: Steps, code: int, unit: str | None = None) -> str:
    """One value of a column, in words that can stand alone: `treated`, `24 hours`, `dose 10`."""
    text = steps.labels[code]
    if unit and steps.numeric:
        return f"{text} {singular(unit) if text == '1' else unit}"
    return f"{name} {text}" if steps.numeric or text in ("True", "False") or text.isdecimal() else text


def singular(unit: str) -> str:
    return unit.removesuffix("s") if len(unit) > 2 else unit
