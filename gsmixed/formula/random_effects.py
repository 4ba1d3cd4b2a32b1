"""Turns a formula's bars into the engine's terms, and refuses those that cannot be estimated."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from gsmixed.arrays import Floats, new_directions
from gsmixed.data.samples import column, levels
from gsmixed.engine.covariance import RandomTerm, parameter_counts
from gsmixed.errors import InputError
from gsmixed.formula.columns import Coder, Columns
from gsmixed.formula.parsing import Bar, Term, label

MAX_PARAMETERS = 40
_DENSE_SAMPLES = 400


@dataclass(frozen=True)
class RandomEffect:
    term: RandomTerm
    bar: Bar
    names: list[str]
    to_user: Floats  # (k, k) from the engine's effects to those of the user's columns

    @property
    def grouping(self) -> str:
        return label(self.bar.grouping)

    @property
    def span(self) -> Floats:
        """(n, all its columns)"""
        return self.term.columns.reshape(len(self.term.codes), -1)


def grouping_columns(coder: Coder, grouping: Term, reserved: Collection[str] = ()) -> list[str]:
    return [str(column(coder.samples, name.strip("`")).name) for name in grouping if name not in reserved]


def level_codes(coder: Coder, names: Sequence[str]) -> NDArray[np.intp]:
    codes = np.zeros(len(coder.samples), np.intp)
    for name in names:
        codes = np.unique(codes * len(codes) + levels(coder.samples[name])[0], return_inverse=True)[1]
    return codes


def bar_effects(bar: Bar, codes: NDArray[np.intp], coder: Coder) -> list[RandomEffect]:
    """Columns are orthogonal, and each level's have a length near 1."""
    coder.check_grouping(bar)
    columns, scale = coder.columns(bar.terms, str(bar)), np.sqrt(codes.max() + 1)
    if not bar.isotropic:
        term = RandomTerm(codes, scale * columns.factorisation[0][:, None])
        return [RandomEffect(term, bar, columns.names, scale * columns.to_raw)]
    effects = []
    for term_factors in bar.terms:
        basis = scale * _own_directions(term_factors, bar, columns, coder)
        to_mean_square = np.sqrt(np.full((1, 1), (basis**2).sum() / len(codes)))
        effects.append(RandomEffect(RandomTerm(codes, basis[:, :, None]), bar, [label(term_factors)], to_mean_square))
    return effects


def _own_directions(term: Term, bar: Bar, columns: Columns, coder: Coder) -> Floats:
    """An orthonormal basis of what a term adds to the terms that it contains."""
    inner = [other for other in bar.terms if other != term and coder.contains(term, other)]
    below = np.linalg.qr(columns.centred[:, columns.of(inner)]).Q
    return new_directions(below, columns.centred[:, columns.of([term])])


def check_levels(bar: Bar, codes: NDArray[np.intp]) -> None:
    if codes.max() == 0:
        raise InputError(f"{bar} cannot be estimated: {label(bar.grouping)} has a single level. Remove the term.")
    if codes.max() + 1 == len(codes):
        raise InputError(f"{bar} cannot be estimated: each sample has its own level. Remove the term.")


def check_beyond_fixed(effects: list[RandomEffect], basis: Floats) -> None:
    """`effects` are those of one bar."""
    few = effects[0].term.levels <= basis.shape[1]
    if few and not new_directions(basis, np.hstack([effect.span for effect in effects])).size:
        raise InputError(
            f"{effects[0].bar} cannot be estimated: the fixed terms already explain every difference between its "
            "levels. Remove one or the other; if they are confounded, the design cannot separate them."
        )


def check_parameters(effects: list[RandomEffect]) -> None:
    parameters = sum(parameter_counts([len(effect.names) for effect in effects]))
    if parameters > MAX_PARAMETERS:
        raise InputError(
            f"The random terms have {parameters} variance parameters, and the limit is {MAX_PARAMETERS}. "
            "Write iso(...) around a wide term, which gives one variance a term."
        )


def check_identified(effects: list[RandomEffect], with_residual: bool) -> None:
    """Each parameter must add a pattern of covariance between samples that the others cannot make."""
    if not effects:
        return
    n = len(effects[0].term.codes)
    residual = RandomTerm(np.arange(n), np.ones((n, 1, 1)))
    sides = [_effect_columns(term) for term in [*[residual] * with_residual, *(effect.term for effect in effects)]]
    places = [(term, a, b) for term, columns in enumerate(sides) for a in range(len(columns)) for b in range(a + 1)]
    cross = {
        (s, t): [[left.T @ right for right in sides[t]] for left in sides[s]]
        for s in range(len(sides))
        for t in range(s + 1)
    }
    products = np.zeros((len(places), len(places)))
    for i, (s, a, b) in enumerate(places):
        for j, (t, c, d) in enumerate(places[: i + 1]):
            pair = cross[s, t]
            products[i, j] = products[j, i] = (pair[a][c] * pair[b][d]).sum() + (pair[a][d] * pair[b][c]).sum()
        lengths = np.sqrt(np.diag(products)[: i + 1])
        if np.linalg.eigvalsh(products[: i + 1, : i + 1] / lengths / lengths[:, None])[0] < 1e-11:
            raise InputError(
                f"{effects[s - with_residual].bar} cannot be identified: these samples cannot tell its variances "
                "from each other, from another term's, or from the residual. A slope may be constant within each "
                "level, levels may have too few samples, or two groupings may be the same. Simplify or remove it."
            )


def _effect_columns(term: RandomTerm) -> list[Any]:
    """For each of the k effects, (n, levels × copies): sparse, unless that is small."""
    n, copies, k = term.effects.shape
    if n <= _DENSE_SAMPLES:
        return list(term.columns.transpose(2, 0, 1))
    where = (np.repeat(np.arange(n), copies), (term.codes[:, None] * copies + np.arange(copies)).ravel())
    return [csr_array((term.effects[:, :, place].ravel(), where)) for place in range(k)]
