"""Parses Wilkinson formulas with lme4's bars. Nothing here looks at data, or evaluates any text."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

import formulaic
from formulaic.errors import FormulaicError

from gsmixed.errors import InputError

Term = tuple[str, ...]  # its factors; none for the intercept

MAX_LENGTH = 2_000
_MAX_CROSSINGS = 10
_QUOTED = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'""")
_BAR = re.compile(r"\s*(iso)?\s*\((.*?)(\|\|?)(.*)\)\s*", re.S)


@dataclass(frozen=True)
class Bar:
    """Random effects `terms`, drawn once for each level of the combination `grouping`."""

    terms: tuple[Term, ...]
    grouping: Term
    isotropic: bool = False
    declared: bool = field(default=False, compare=False)  # the grouping was written as C(...)

    def __str__(self) -> str:
        return f"{'iso' if self.isotropic else ''}({write_terms(self.terms)} | {label(self.grouping)})"


@dataclass(frozen=True)
class Formula:
    fixed: tuple[Term, ...]
    bars: tuple[Bar, ...]
    fixed_text: str

    def __str__(self) -> str:
        return " + ".join([f"~ {self.fixed_text}", *map(str, self.bars)])


def label(term: Term) -> str:
    return ":".join(term) or "Intercept"


def write_terms(terms: tuple[Term, ...]) -> str:
    named = [label(term) for term in terms if term]
    return " + ".join(named if () in terms else ["0", *named]) or "1"


def quote(name: str) -> str:
    """A column's name as a formula spells it."""
    return name if name.isidentifier() else f"`{name}`"


def split_sides(text: str) -> tuple[str, str]:
    if not isinstance(text, str) or len(text) > MAX_LENGTH:
        raise InputError(f"A formula is text of up to {MAX_LENGTH:,} characters, such as '~ group * time'.")
    tilde = _mask_quoted(text).find("~")
    return text[: max(tilde, 0)].strip(), text[tilde + 1 :]


def parse_formula(text: str) -> Formula:
    left, right = split_sides(text)
    if left:
        raise InputError(f"Leave out the left side of {text!r}: the response is always the expression.")
    fixed, bars = [], []
    for part in _summands(right):
        masked = _mask_quoted(part)
        if match := _BAR.fullmatch(masked):
            bars += _parse_bar(part[slice(*match.span(2))], part[slice(*match.span(4))], match[3], bool(match[1]))
        elif "|" in masked:
            raise InputError(f"Cannot read {part.strip()!r}. Write random effects as '+ (1 | batch)'.")
        else:
            fixed.append(part.strip())
    fixed_text = " + ".join(fixed) or "1"
    return Formula(parse_terms(fixed_text), tuple(bars), fixed_text)


def parse_fixed_formula(text: str) -> Formula:
    formula = parse_formula(text)
    if formula.bars:
        raise InputError(
            f"Only the mixed model has random terms, so remove {formula.bars[0]}. Name subjects with "
            "Study(subject=...), and add a batch as a fixed term."
        )
    return formula


@lru_cache(256)
def parse_terms(text: str) -> tuple[Term, ...]:
    """The intercept, unless it is removed, then the terms by rising order."""
    # `^` must become `**` before formulaic normalises calls, where Python binds it more loosely.
    spelled = re.sub(rf"{_QUOTED.pattern}|\^", lambda match: "**" if match[0] == "^" else match[0], text)
    _check_powers(_mask_quoted(spelled), text)
    if re.search(r"(?<![\w.])\.(?![\w.])", _mask_quoted(text)):
        raise InputError(f"The formula {text!r} has a '.', which is not supported. List the terms.")
    try:
        parsed = formulaic.Formula(spelled)
    except (FormulaicError, SyntaxError, RecursionError, StopIteration) as error:
        reason = str(error).split("\n")[0].rstrip(".")
        raise InputError(
            f"Cannot read the formula {text!r}: {reason}. An example is '~ group * time'. "
            "A column with spaces goes in `backticks`."
        ) from None
    if not isinstance(parsed, formulaic.SimpleFormula):
        raise InputError(f"Cannot read the formula {text!r}: it has several parts. An example is '~ group * time'.")
    return tuple(
        tuple(
            quote(factor.expr) if factor.eval_method.value == "lookup" else factor.expr
            for factor in term.factors
            if factor.expr != "1"
        )
        for term in parsed
    )


def _check_powers(masked: str, text: str) -> None:
    """Outside calls, `*` and powers multiply the number of terms."""
    in_call = [False]
    crossings = 0
    for token in re.finditer(r"(\w?)\(|\)\s*\*\*[\s(]*(\d+)|\)|\*\*?", masked):
        if token[0].endswith("("):
            in_call.append(bool(token[1]) or in_call[-1])
        elif token[0][0] == ")" and len(in_call) > 1:
            in_call.pop()
        if not in_call[-1] and token[0] == "**":
            raise InputError(f"In {text!r}, a power only crosses terms. For a curve, write poly(time, 2).")
        if not in_call[-1] and "*" in token[0]:
            crossings += int(token[2] or 1) ** 2
    if crossings > _MAX_CROSSINGS:
        raise InputError(f"The formula {text!r} crosses too many terms. List the interactions that you need.")


def _parse_bar(left: str, right: str, bar: str, isotropic: bool) -> list[Bar]:
    terms = parse_terms(left)
    bare, declared = re.subn(r"\b(?:C|factor|as\.factor)\(([^()]*)\)", r"\1", right)
    groupings = [term for term in parse_terms(bare) if term]
    if not terms or not groupings:
        raise InputError(f"The random term ({left}{bar}{right}) has an empty side. An example is (1 | batch).")
    parts = [(term,) for term in terms] if bar == "||" and not isotropic else [terms]
    return [Bar(part, grouping, isotropic, bool(declared)) for grouping in groupings for part in parts]


def _mask_quoted(text: str) -> str:
    return _QUOTED.sub(lambda match: "_" * len(match[0]), text)


def _summands(text: str) -> list[str]:
    """The text between the plus signs that are outside all brackets."""
    depth, start, parts = 0, 0, []
    for place, character in enumerate(_mask_quoted(text)):
        depth += (character in "([{") - (character in ")]}")
        if character == "+" and depth == 0:
            parts.append(text[start:place])
            start = place + 1
    return [*parts, text[start:]]
