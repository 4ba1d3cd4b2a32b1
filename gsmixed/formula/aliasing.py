"""Says why the samples cannot tell a term from the others, and what to do about it."""

from itertools import product

import numpy as np

from gsmixed.data.log import counted
from gsmixed.errors import InputError
from gsmixed.formula.factors import Factor
from gsmixed.formula.parsing import quote

_CONFOUNDED = (
    "The terms are confounded, or there are too few distinct times, or a combination has no sample. "
    "Remove one of the terms."
)
_RELABEL = "if they are a shared baseline, give them the control's label"


class AliasedError(InputError):
    """The samples cannot tell two terms apart."""


def reason_and_cure(factors: list[Factor], terms: list[list[Factor]]) -> str:
    """`factors` are those of the aliased term, and `terms` those of each term of the model."""
    every = [factor for term in terms for factor in term]
    containing = [term for term in terms if all(factor in term for factor in factors)]
    return _short_curve(containing, every) or _own_baseline(factors, every) or _CONFOUNDED


def _short_curve(terms: list[list[Factor]], every: list[Factor]) -> str | None:
    """If a term gives a group a curve with more coefficients than the group has times."""
    for group, curve in (pair for term in terms for pair in product(term, term)):
        if not group.categorical or curve.categorical or len(curve.variables) != 1:
            continue
        counts = np.array([len(np.unique(curve.values[own > 0], axis=0)) for own in group.values.T])
        needed = 1 + len({name for each in every if each.variables == curve.variables for name in each.names})
        if (fewest := counts.min()) < needed and np.count_nonzero(counts > 1) > 1:
            along = curve.variables[0]
            other = _RELABEL if fewest == 1 else f"for a smooth curve, ns({quote(along)}, df={fewest - 1})"
            return (
                f"The samples of {group.variables[0]} {group.levels[counts.argmin()]!r} have "
                f"{counted(fewest, 'value')} of {along}, and their curve needs {needed}. Write C({quote(along)}) in "
                f"its place or, {other}."
            )
    return None


def _own_baseline(factors: list[Factor], every: list[Factor]) -> str | None:
    """If just one level of the term has the same samples as a level of another factor."""
    for one, other in product(factors, every):
        if len(factors) == 1 and min(len(one.levels), len(other.levels)) > 2:
            same = np.argwhere((one.values[:, :, None] == other.values[:, None]).all(axis=0))
            if len(same) == 1:
                return (
                    f"The samples of {one.variables[0]} {one.levels[same[0, 0]]!r} are those of {other.variables[0]} "
                    f"{other.levels[same[0, 1]]!r}. Remove one of the terms or, {_RELABEL}."
                )
    return None
