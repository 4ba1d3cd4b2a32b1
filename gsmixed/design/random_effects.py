"""Completes a formula with its default random terms, and turns those into the engine's columns."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gsmixed.data.samples import column, levels
from gsmixed.design.columns import Coder, Columns
from gsmixed.design.formula import Bar, Formula, Term, label, quote
from gsmixed.design.hypothesis import Hypothesis
from gsmixed.engine.covariance import parameter_counts
from gsmixed.engine.layout import Floats, RandomTerm, new_directions
from gsmixed.errors import InputError

GENE, ARRAY = "gene", "array"
MAX_UNSTRUCTURED = 4  # columns of a default term
MAX_PARAMETERS = 40
MAX_EFFECTS = 500  # columns of all random terms, for one gene

_ARRAY_BAR = Bar(((),), (ARRAY,))


@dataclass(frozen=True)
class RandomEffect:
    term: RandomTerm
    grouping: str
    names: list[str]
    to_user: Floats  # (k, k) from the engine's effects to those of the user's columns
    per_level: int  # columns for each level of the grouping


def complete_formula(formula: Formula, coder: Coder, hypothesis: Hypothesis, subject: str | None) -> Formula:
    """The formula that is fitted: gene terms, the array term, then the others."""
    bars = [bar for bar in formula.bars if bar != _ARRAY_BAR]
    varying = tuple(term for term in formula.fixed if any(coder.contains(tested, term) for tested in hypothesis.terms))
    if not any(bar.grouping == (GENE,) for bar in bars):
        bars.append(Bar(varying, (GENE,), isotropic=len(hypothesis.columns.of(list(varying))) > MAX_UNSTRUCTURED))
    if subject is not None and not any(subject in _sample_columns(coder, bar.grouping) for bar in bars):
        bars += _subject_bars(coder, varying, subject)
    bars.append(_ARRAY_BAR)
    bars.sort(key=lambda bar: (bar.grouping != (GENE,), bar != _ARRAY_BAR))
    return replace(formula, bars=tuple(bars))


def _subject_bars(coder: Coder, varying: tuple[Term, ...], subject: str) -> list[Bar]:
    """Whatever part of the tested term changes within a subject does so at the subject's own rate."""
    codes = _level_codes(coder, (quote(subject),))
    if codes.max() + 1 == len(codes):
        return []
    first = np.unique(codes, return_index=True)[1][codes]

    def changes(text: str) -> bool:
        values = coder.factor(text).values
        return bool((np.abs(values - values[first]) > 1e-9 * np.ptp(values, axis=0)).any())

    within = tuple(sorted(dict.fromkeys(tuple(filter(changes, term)) for term in varying), key=len))
    wide = len(coder.columns(within, "the subject term").names) > MAX_UNSTRUCTURED
    return [Bar(within, (quote(subject),), isotropic=wide), Bar(((),), (GENE, quote(subject)))]


def build_effects(formula: Formula, coder: Coder, hypothesis: Hypothesis) -> list[RandomEffect]:
    """Those that vary by gene come first. The engine adds the array term itself."""
    effects: list[RandomEffect] = []
    for bar in sorted(formula.bars, key=lambda bar: GENE not in bar.grouping):
        if bar == _ARRAY_BAR:
            continue
        if ARRAY in bar.grouping:
            raise InputError(f"{bar} cannot be estimated: a gene is measured once on an array. Use (1 | array).")
        columns, codes = coder.columns(bar.terms, str(bar)), _level_codes(coder, bar.grouping)
        if (
            sum(effect.term.columns[0].size for effect in effects) + (codes.max() + 1) * len(columns.names)
            > MAX_EFFECTS
        ):
            raise InputError(f"With {bar}, the model has over {MAX_EFFECTS} random effects a gene. Use fewer terms.")
        indicators = (codes[:, None] == np.arange(codes.max() + 1)).astype(float)
        added = (_isotropic if bar.isotropic else _unstructured)(bar, columns, indicators, coder)
        _refuse_unidentified(bar, added, indicators, hypothesis)
        effects += added

    parameters = sum(parameter_counts([len(effect.names) for effect in effects]))
    if parameters > MAX_PARAMETERS:
        raise InputError(
            f"The random terms have {parameters} variance parameters, and the limit is {MAX_PARAMETERS}. "
            "Write iso(...) around a wide term, which gives one variance a term."
        )
    return effects


def _sample_columns(coder: Coder, grouping: Term) -> list[str]:
    return [str(column(coder.samples, name.strip("`")).name) for name in grouping if name not in (GENE, ARRAY)]


def _level_codes(coder: Coder, grouping: Term) -> NDArray[np.intp]:
    codes = np.zeros(len(coder.samples), np.intp)
    for name in _sample_columns(coder, grouping):
        codes = np.unique(codes * len(codes) + levels(coder.samples[name])[0], return_inverse=True)[1]
    return codes


def _effect(bar: Bar, columns: Floats, names: list[str], to_user: Floats, per_level: int) -> RandomEffect:
    term = RandomTerm(columns, by_gene=GENE in bar.grouping, in_blup=bar.grouping == (GENE,))
    return RandomEffect(term, label(bar.grouping), names, to_user, per_level)


def _unstructured(bar: Bar, columns: Columns, indicators: Floats, _: Coder) -> list[RandomEffect]:
    basis = columns.factorisation[0]
    scale = np.sqrt(indicators.shape[1])  # gives each level's columns a length near 1
    to_user = scale * columns.to_raw
    return [_effect(bar, indicators[:, :, None] * scale * basis[:, None], columns.names, to_user, len(columns.names))]


def _isotropic(bar: Bar, columns: Columns, indicators: Floats, coder: Coder) -> list[RandomEffect]:
    """One variance a term, on an orthonormal basis of what it adds to the terms that it contains."""
    n, n_levels = indicators.shape
    effects = []
    for term in bar.terms:
        inner = [other for other in bar.terms if other != term and coder.contains(term, other)]
        below = np.linalg.qr(columns.centred[:, columns.of(inner)]).Q
        basis = np.sqrt(n_levels) * new_directions(below, columns.centred[:, columns.of([term])])
        spread = (indicators[:, :, None] * basis[:, None]).reshape(n, -1, 1)
        to_mean_square = np.sqrt(np.full((1, 1), (basis**2).sum() / n))
        effects.append(_effect(bar, spread, [label(term)], to_mean_square, basis.shape[1]))
    return effects


def _refuse_unidentified(bar: Bar, effects: list[RandomEffect], indicators: Floats, hypothesis: Hypothesis) -> None:
    n, n_levels = indicators.shape
    if bar.grouping == (GENE,):
        return
    if n_levels == 1:
        raise InputError(f"{bar} cannot be estimated: {label(bar.grouping)} has a single level. Remove the term.")
    if n_levels == n:
        raise InputError(f"{bar} cannot be estimated: each sample has its own level, as in (1 | array). Remove it.")
    columns = np.hstack([effect.term.columns.reshape(n, -1) for effect in effects])
    if GENE not in bar.grouping and not new_directions(hypothesis.basis, columns).size:
        raise InputError(
            f"{bar} cannot be estimated: the fixed terms already explain every difference between its levels. "
            "Remove one or the other; if they are confounded, the design cannot separate them."
        )
