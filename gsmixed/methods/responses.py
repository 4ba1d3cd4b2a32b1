"""How each set moves: its level in each sample, its largest effect, and that effect's direction."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gsmixed.arrays import Floats, Indices
from gsmixed.batch.profiles import membership_matrix
from gsmixed.methods.comparisons import Comparisons, comparisons_of
from gsmixed.methods.membership import Membership
from gsmixed.methods.scaling import set_cells
from gsmixed.methods.time_course import TimeCourse
from gsmixed.study import Study

_AGREEMENT = 1 / 3  # the genes' net effect as a share of all their movement: 1/3 is two to one


def centred_values(study: Study, membership: Membership, scale: bool) -> Floats:
    """(genes, n) as they were analysed, less each gene's mean. A missing cell is NaN."""
    values, weights = set_cells(study, membership, scale)
    return np.where(weights is None or weights > 0, values - values.mean(axis=1, keepdims=True), np.nan)


def largest(effects: Floats) -> tuple[Indices, Floats]:
    """For each row, the column that is furthest from 0, and its value."""
    places = np.nan_to_num(np.abs(effects), nan=-1).argmax(axis=1)
    return places, effects[np.arange(len(effects)), places]


@dataclass(frozen=True)
class Responses:
    """Arrays follow the membership's order of sets. `estimates` are the method's own, if it tests sets' means."""

    course: TimeCourse
    membership: Membership
    scale: bool
    estimates: pd.Series | None
    apart: NDArray[np.bool_] | None = None  # the sets whose genes move apart, if the method says so itself

    @cached_property
    def comparisons(self) -> Comparisons:
        return comparisons_of(self.course)

    @cached_property
    def values(self) -> Floats:
        return centred_values(self.course.study, self.membership, self.scale)

    @cached_property
    def scores(self) -> Floats:
        """(sets, n): the mean of each set's measured genes."""
        members = membership_matrix(self.membership.rows, self.membership.sizes, len(self.values))
        missing = np.isnan(self.values)
        counts = members @ ~missing if missing.any() else self.membership.sizes[:, None]
        with np.errstate(invalid="ignore"):
            return np.asarray(members @ np.where(missing, 0, self.values) / counts)

    @cached_property
    def effects(self) -> Floats:
        """(sets, differences). Where the method estimated the one tested coefficient, they follow from that."""
        found = self.comparisons.effects(self.course, self.scores)
        if self.estimates is None or len(self.course.hypothesis.contrasts) > 1:
            return found
        own = self.comparisons.given(self.course, self.estimates.loc[self.membership.names].to_numpy())
        return np.where(np.isfinite(own), own, found)

    @cached_property
    def peaks(self) -> tuple[Indices, Floats]:
        """Each set's largest difference, and its value."""
        return largest(self.effects)

    @cached_property
    def directions(self) -> NDArray[np.intp]:
        """1 or -1. It is 0 where the method looks for genes that move apart, and the set's do."""
        signs = np.where(self.peaks[1] < 0, -1, 1)
        if self.apart is not None:
            return signs * ~self.apart
        if self.estimates is not None:
            return signs
        effects = np.nan_to_num(self.comparisons.effects(self.course, self.values))
        members = membership_matrix(self.membership.rows, self.membership.sizes, len(effects))
        movement = (members @ np.abs(effects)).max(axis=1) / self.membership.sizes
        return np.where(np.abs(self.peaks[1]) >= _AGREEMENT * movement, signs, 0)
