"""Describes a tested rhythm by its amplitude and peak, since up and down would depend on which time is 0.

A wave is a complex number: its size is the amplitude, and its angle the peak's place in the cycle.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsmixed.arrays import Floats, Indices
from gsmixed.errors import InputError
from gsmixed.methods.responses import largest
from gsmixed.methods.rhythms import rhythm_groups, rhythm_of, tested_period
from gsmixed.methods.time_course import TimeCourse
from gsmixed.methods.wording import Direction, levels_in_words

_QUARTERS = 4
_CLEAR_RATIO = 2  # of amplitudes: beyond it, the fainter rhythm's peak may be mostly noise
_STRONGER, _SHIFTED = 1, 2  # negative for weaker, and for earlier


class Waves(NamedTuple):
    """Of some genes or sets."""

    amplitudes: Floats  # (rows, groups)
    peaks: Floats  # (rows, groups), in the unit of time
    effects: Floats  # (rows, comparisons): each group's amplitude, or its change from the first group's
    places: Indices  # the comparison that describes the row
    kinds: Indices  # keys of `RhythmTest.directions`

    @property
    def effect(self) -> Floats:
        return self.effects[np.arange(len(self.places)), self.places]


@dataclass(frozen=True)
class RhythmTest:
    """Its groups are those of the tested terms. It averages over any others, as the test does."""

    course: TimeCourse
    period: float
    settings: pd.DataFrame  # of each group that the rhythm is crossed with
    rows: list[Floats]  # and its cosine and sine, on the model's coefficients

    def of_result(self, result: Any, names: pd.Index) -> Waves:
        """From the method's own estimates, for those rows of its table."""
        table = result.rhythms(period=self.period)
        waves = table["amplitude"].to_numpy() * np.exp(2j * np.pi * table["peak"].to_numpy() / self.period)
        return self._described(waves.reshape(-1, len(self.rows))[result.table.index.get_indexer(names)])

    def of_values(self, values: Floats) -> Waves:
        """By least squares, from (rows, n)."""
        weights = np.array([cosine + 1j * sine for cosine, sine in self.rows]) @ self.course.curves.estimator
        return self._described(self.course.filled(values) @ weights.T)

    def _described(self, waves: NDArray[np.complex128]) -> Waves:
        waves = np.column_stack([waves[:, np.equal(self._labels, group)].mean(axis=1) for group in self.groups])
        amplitudes, shares = np.abs(waves), np.angle(waves) / (2 * np.pi) % 1
        each = np.arange(len(waves))
        if not self.compares:
            places = largest(amplitudes)[0]
            quarters = (_QUARTERS * np.nan_to_num(shares[each, places])).astype(np.intp) % _QUARTERS
            return Waves(amplitudes, self.period * shares, amplitudes, places, 1 + quarters)

        places, distance = largest(np.abs(waves[:, 1:] - waves[:, :1]))
        first, other = waves[:, 0], waves[each, places + 1]
        low, high = np.sort(np.abs([first, other]), axis=0)
        # The squared distance between two waves is that of their amplitudes, plus a part for their peaks.
        resized = (high >= _CLEAR_RATIO * low) | (2 * (high - low) ** 2 >= distance**2)
        stronger, later = np.abs(other) > np.abs(first), np.angle(other * first.conj()) > 0
        kinds = np.where(resized, np.where(stronger, _STRONGER, -_STRONGER), np.where(later, _SHIFTED, -_SHIFTED))
        return Waves(amplitudes, self.period * shares, amplitudes[:, 1:] - amplitudes[:, :1], places, kinds)

    @cached_property
    def _crossed(self) -> list[list[str]]:
        """For each tested term, its columns other than the rhythm's."""
        own = rhythm_of(self.course.hypothesis, self.period).variables
        tested = (self.course.coder.variables([term]) for term in self.course.hypothesis.terms)
        return [[name for name in names if name not in own] for names in tested]

    @cached_property
    def _by(self) -> list[str]:
        return list(dict.fromkeys(name for names in self._crossed for name in names))

    @cached_property
    def _labels(self) -> list[str]:
        """Of each of `rows`."""
        steps = {name: self.course.steps(name) for name in self._by if name in self.settings}

        def say(name: str, row: int) -> str:
            return self.course.say(name, steps[name], steps[name].values.index(self.settings[name].iloc[row]))

        return [", ".join(say(name, row) for name in steps) for row in range(len(self.rows))]

    @property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(self._labels))

    @property
    def compares(self) -> bool:
        """Whether the test is of a difference between groups' rhythms."""
        return all(self._crossed) and len(self.groups) > 1

    @property
    def effect_name(self) -> str:
        return "Change in amplitude" if self.compares else "Amplitude"

    @property
    def axis_name(self) -> str:
        return f"{self.effect_name} from {self.groups[0]}" if self.compares else self.effect_name

    @property
    def comparisons(self) -> list[str]:
        """What each of `Waves.effects` is."""
        if self.compares:
            return [f"amplitude in {group} minus that in {self.groups[0]}" for group in self.groups[1:]]
        return [f"amplitude in {group}" if group else "amplitude" for group in self.groups]

    @property
    def asked(self) -> str:
        """Completes "Which sets ..."."""
        rhythm, by = f"have a rhythm of {self._time(self.period, 'period')}", " and ".join(self._by)
        if self.compares:
            return f"{rhythm} that differs between {levels_in_words(by, self.groups)[2]}"
        if by:
            return f"{rhythm} that changes with {by}" if all(self._crossed) else f"{rhythm} in any {by}"
        return rhythm

    @property
    def directions(self) -> dict[int, Direction]:
        if not self.compares:
            edges = self.period * np.arange(_QUARTERS + 1) / _QUARTERS
            return {
                code: Direction("◷", f"peak {start:g}–{end:g}", f"peak from {self._time(start)} to {self._time(end)}")
                for code, (start, end) in enumerate(pairwise(edges), 1)
            } | {0: Direction("◆", "out of step", "have genes that peak at different times")}
        first, other, _ = levels_in_words(" and ".join(self._by), self.groups)
        where = f"in {other} than in {first}"
        return {
            -_STRONGER: Direction("▼", "weaker", f"have a weaker rhythm {where}"),
            _STRONGER: Direction("▲", "stronger", f"have a stronger rhythm {where}"),
            _SHIFTED: Direction("►", "later", f"peak later {where}"),
            -_SHIFTED: Direction("◄", "earlier", f"peak earlier {where}"),
            0: Direction("◆", "out of step", "have genes whose changes of rhythm cancel in their mean"),
        }

    def _time(self, value: float, name: str | None = None) -> str:
        variables = rhythm_of(self.course.hypothesis, self.period).variables
        unit = self.course.time_unit if variables == (self.course.along,) else None
        return f"{value:g} {unit}" if unit else f"{name or variables[0]} {value:g}"


def rhythm_test(course: TimeCourse) -> RhythmTest | None:
    """None if the test is of anything else, or `rhythms` would refuse its groups."""
    if (period := tested_period(course.hypothesis)) is None:
        return None
    try:
        return RhythmTest(course, period, *rhythm_groups(course, rhythm_of(course.hypothesis, period)))
    except InputError:
        return None
