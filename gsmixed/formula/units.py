"""Which samples come from one subject, and which parts of a model change within a subject."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gsmixed.arrays import Floats
from gsmixed.data.samples import column, levels
from gsmixed.formula.columns import Coder
from gsmixed.formula.parsing import Term
from gsmixed.study import Study


@dataclass(frozen=True)
class Subjects:
    name: str
    codes: NDArray[np.intp]  # of each sample

    @cached_property
    def first_samples(self) -> NDArray[np.intp]:
        return np.unique(self.codes, return_index=True)[1]

    @cached_property
    def indicators(self) -> Floats:
        return np.eye(len(self.first_samples))[self.codes]

    def changes(self, values: Floats) -> bool:
        """Whether (n, k) columns differ between any subject's samples."""
        return bool((np.abs(values - values[self.first_samples[self.codes]]) > 1e-9 * np.ptp(values, axis=0)).any())

    def within_part(self, coder: Coder, term: Term) -> Term:
        return tuple(text for text in term if self.changes(coder.factor(text).values))


def repeated_subjects(study: Study) -> Subjects | None:
    """None if each sample has a subject of its own."""
    if study.subject is None:
        return None
    codes, names = levels(column(study.samples, study.subject))
    return None if len(names) == len(codes) else Subjects(study.subject, codes)
