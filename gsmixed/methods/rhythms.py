"""Amplitudes and peak times, and their changes between groups, from any method's tests of contrasts.

A rhythm is a point (cosine, sine) in the plane: its distance from 0 is the amplitude, and its angle the peak.
Testing it along a few directions traces its margin of error, an ellipse, under whatever errors the method uses.
"""

from collections.abc import Callable, Sequence
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtri, stdtrit

from gsmixed.arrays import Floats
from gsmixed.errors import InputError, check_confidence, examples
from gsmixed.formula.columns import Coded, Columns
from gsmixed.formula.estimable import is_estimable
from gsmixed.formula.factors import Factor
from gsmixed.formula.hypothesis import Hypothesis, from_rows
from gsmixed.methods.mixed_fit import Outcome
from gsmixed.methods.multiplicity import adjust_pvalues
from gsmixed.methods.time_course import MAX_CURVES, TimeCourse

MAX_GROUPS = 24
_DIRECTIONS = np.array([[1, 0], [0, 1], [1, 1], [1, -1]])
_MOST_CORRELATED = 0.99

Tester = Callable[[Sequence[Hypothesis]], list[Outcome]]


class Interval(NamedTuple):
    estimate: Floats
    lower: Floats
    upper: Floats

    def columns(self, name: str, unit: float = 1.0, shift: Any = 0.0) -> dict[str, Floats]:
        return {name + end: unit * values + shift for end, values in zip(("", "_lower", "_upper"), self, strict=True)}


class Wave(NamedTuple):
    """One group's rhythm, for each gene or set."""

    point: Floats  # (k, 2)
    margin: Floats  # (k, 2, 2): an interval's half width along a unit vector u is √(uᵀ margin u)
    pvalue: Floats
    evident: "np.typing.NDArray[np.bool_]"  # whether the test rules out an amplitude of 0
    widening: Floats  # of the margin, from one direction to all at once

    @property
    def outward(self) -> Floats:
        return np.column_stack([np.cos(self.angle), np.sin(self.angle)])

    @property
    def onward(self) -> Floats:
        return self.outward[:, ::-1] * [-1, 1]

    @property
    def angle(self) -> Floats:
        return np.arctan2(self.point[:, 1], self.point[:, 0])

    @property
    def amplitude(self) -> Interval:
        """Noise alone gives an amplitude, so near 0 the lower end gives way to the joint test's."""
        size, margin = np.hypot(*self.point.T), np.sqrt(_form(self.outward, self.margin, self.outward))
        lower = np.sqrt(((size - margin).clip(0) ** 2 - ((self.widening - 1) * margin) ** 2).clip(0))
        return Interval(size, lower * self.evident, size + margin)

    @property
    def faintness(self) -> Floats:
        """1 for an amplitude that may be all noise, falling quickly to 0 for a clear one."""
        size, _, upper = self.amplitude
        return np.asarray(((upper - size) / np.maximum(size, upper - size)) ** 4)

    @property
    def peak(self) -> Interval:
        """Fieller's interval, in radians: the tangents from 0 to the ellipse. Failing those, the whole cycle."""
        across, along = (_form(each, self.margin, each) for each in (self.onward, self.outward))
        mixed, room = _form(self.onward, self.margin, self.outward), (self.point**2).sum(axis=1) - along
        squares = mixed**2 + across * room
        bounded, root = self.evident & (squares > 0), np.sqrt(squares.clip(0))
        before, after = (np.where(bounded, np.arctan2(across, root + sign * mixed), np.pi) for sign in (-1, 1))
        return Interval(self.angle, self.angle - before, self.angle + after)


def rhythm_table(
    course: TimeCourse, test: Tester, names: pd.Index, period: float | None, confidence: float, order: pd.Index
) -> pd.DataFrame:
    """`test` has an entry for each of `names`. The table has a row for each of those and each group, in `order`."""
    check_confidence(confidence)
    columns = course.hypothesis.columns
    factor = rhythm_of(course.hypothesis, period)
    groups, rows = rhythm_groups(course, factor)
    row_sets = [each for own in rows for each in (own, *(_DIRECTIONS @ own)[:, None])]
    for own in rows[1:]:
        row_sets += [own - rows[0], *((a + sign * b)[None] for a in own for b in rows[0] for sign in (1, -1))]
    outcomes = iter(test([from_rows(each, columns, "The rhythm") for each in row_sets]))
    first, *others = waves = [_wave(list(islice(outcomes, 5)), confidence) for _ in rows]

    cycle = float(factor.period or 0)
    tables = [
        wave.amplitude.columns("amplitude")
        | wave.peak.columns("peak", cycle / (2 * np.pi), cycle * (wave.angle < 0))
        | {"pvalue": wave.pvalue}
        for wave in waves
    ]
    for own_columns, wave in zip(tables[1:], others, strict=True):
        own_columns |= _changes(wave, first, list(islice(outcomes, 9)), cycle)
    stacked = pd.concat(
        [pd.DataFrame(each).reindex(names.get_indexer(order)).reset_index(drop=True) for each in tables]
    )
    table = stacked.sort_index(kind="stable")
    levels = [pd.Index(np.tile(each, len(order)), name=key) for key, each in groups.items()]
    table.index = pd.MultiIndex.from_arrays([order.repeat(len(groups)), *levels]) if levels else order
    for suffix in ("", "_change")[: len(rows)]:
        adjusted = adjust_pvalues(table[f"pvalue{suffix}"].to_numpy(), "bh")
        table.insert(list(table).index(f"pvalue{suffix}") + 1, f"padj{suffix}", adjusted)
    return table


def rhythm_of(hypothesis: Hypothesis, period: float | None) -> Factor:
    """By default, the formula's first."""
    found = {factor.period: factor for factor in hypothesis.columns.factors if factor.period}
    if not found:
        raise InputError("The formula has no rhythm. Add one, as in '~ group * rhythm(time, period=24)'.")
    if period is not None and period not in found:
        raise InputError(f"The formula has no rhythm of period {period!r}. Choose from {examples(found)}.")
    return found[period or next(iter(found))]


def tested_period(hypothesis: Hypothesis) -> float | None:
    """That of the first tested rhythm, if the test is of whole terms that each have one."""
    columns = hypothesis.columns
    periods = [
        next((each.factor.period for each in coded if each.factor.period), None)
        for term, coded in zip(columns.coded_terms, columns.coded, strict=True)
        if term in hypothesis.terms
    ]
    return periods[0] if all(periods) and len(hypothesis.contrasts) == len(columns.of(hypothesis.terms)) else None


def rhythm_groups(course: TimeCourse, rhythm: Factor) -> tuple[pd.DataFrame, list[Floats]]:
    """The combinations of the columns that the rhythm is crossed with, the reference first, and each one's rows.

    A column of many numbers stays at its mean.
    """
    columns = course.hypothesis.columns
    crossed = [each.factor for term in columns.coded if any(each.factor is rhythm for each in term) for each in term]
    steps = {name: course.reference_first(name) for each in crossed for name in each.variables}
    labelled = {name for each in crossed if each.categorical for name in each.variables}
    values = {
        name: each.values
        for name, each in steps.items()
        if name in labelled or (name not in rhythm.variables and len(each.values) <= MAX_CURVES)
    }
    if np.prod([float(len(each)) for each in values.values()]) > MAX_GROUPS:
        raise InputError(f"The rhythm is crossed with over {MAX_GROUPS} groups. Analyse fewer at a time.")
    settings = [dict(zip(values, each, strict=True)) for each in product(*values.values())]
    found = [(each, rows) for each in settings if is_estimable(rows := _rows(columns, rhythm, each), columns).all()]
    return pd.DataFrame([each for each, _ in found]), [columns.kept(rows) for _, rows in found]


def _rows(columns: Columns, rhythm: Factor, settings: dict[str, Any]) -> Floats:
    """(2, every column): what gives one group's coefficients of the cosine and the sine."""

    def read(coded: Coded) -> Floats:
        if coded.factor is rhythm:
            return np.eye(3)[:, :2]
        return np.repeat(coded.centred({name: [value] for name, value in settings.items()}), 3, axis=0)

    rows = columns.every_product(read, 3)
    return np.asarray(rows[:2] - rows[2])


def _wave(outcomes: list[Outcome], confidence: float) -> Wave:
    """From the joint test, and those along `_DIRECTIONS`."""
    joint, *single = outcomes
    df = np.mean([each.df for each in single], axis=0)
    cosine, sine, plus, minus = ((each.se * stdtrit(each.df, (1 + confidence) / 2)) ** 2 for each in single)
    # Moderation and df differ a little between directions, so the four need not lie on one ellipse.
    scale = (1 + (plus + minus) / (2 * (cosine + sine))) / 2
    limit = _MOST_CORRELATED * scale * np.sqrt(cosine * sine)
    mixed = ((plus - minus) / 4).clip(-limit, limit)
    margin = np.array([[scale * cosine, mixed], [mixed, scale * sine]]).transpose(2, 0, 1)
    widening = np.sqrt(2 * fdtri(2, df, confidence)) / stdtrit(df, (1 + confidence) / 2)
    point = np.column_stack([single[0].estimate, single[1].estimate])
    return Wave(point, margin, joint.pvalue, joint.pvalue <= 1 - confidence, widening)


def _changes(wave: Wave, first: Wave, outcomes: list[Outcome], period: float) -> dict[str, Floats]:
    """`outcomes` are the joint test of the change, then each sum and difference of one coefficient from either group.

    Those give the groups' correlation, which shared subjects and a set's shared genes cause.
    """
    joint, *single = outcomes
    plus, minus = np.array([each.se**2 for each in single]).T.reshape(-1, 2, 2, 2).transpose(3, 0, 1, 2)
    own, other = (np.einsum("kii->ki", each.margin) for each in (wave, first))
    between = (plus - minus) / (plus + minus) * (own[:, :, None] + other[:, None]) / 2

    def correlation(left: Floats, right: Floats) -> Floats:
        spread = np.sqrt(_form(left, wave.margin, left) * _form(right, first.margin, right))
        return (_form(left, between, right) / spread).clip(-_MOST_CORRELATED, _MOST_CORRELATED)

    # Where either rhythm may be noise, its direction is unknown, and so is the sign of the correlation.
    both = wave.evident & first.evident
    of_sizes, of_angles = both * correlation(wave.outward, first.outward), both * correlation(wave.onward, first.onward)
    # Noise inflates a faint amplitude. That is a bias, which adds to the other's error in full.
    below, above = ((1 - each.faintness) * of_sizes - each.faintness for each in (wave, first))
    amplitude = _difference(wave.amplitude, first.amplitude, below, above)
    shift, lower, upper = _difference(wave.peak, first.peak, of_angles, of_angles)
    nearest = (shift + np.pi) % (2 * np.pi) - np.pi
    peak = Interval(nearest, nearest - (shift - lower).clip(max=np.pi), nearest + (upper - shift).clip(max=np.pi))
    changes = amplitude.columns("amplitude_change") | peak.columns("peak_change", period / (2 * np.pi))
    return changes | {"pvalue_change": joint.pvalue}


def _difference(left: Interval, right: Interval, correlation_below: Floats, correlation_above: Floats) -> Interval:
    """Each end combines the two margins that point its way, so that lopsided intervals stay so."""

    def combined(one: Floats, other: Floats, correlation: Floats) -> Floats:
        return np.sqrt(one**2 + other**2 - 2 * correlation * one * other)

    change = left.estimate - right.estimate
    below = combined(left.estimate - left.lower, right.upper - right.estimate, correlation_below)
    above = combined(left.upper - left.estimate, right.estimate - right.lower, correlation_above)
    return Interval(change, change - below, change + above)


def _form(left: Floats, matrices: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("ki,kij,kj->k", left, matrices, right))
