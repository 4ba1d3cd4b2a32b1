"""Parses Wilkinson formulas with lme4's bars. Nothing here looks at data, or evaluates any text."""

import re
from dataclasses import dataclass, field

from gsmixed.errors import InputError
from gsmixed.formula.arithmetic import quote
from gsmixed.formula.terms import Term, mask_quoted, parse_terms

__all__ = [
    "Bar",
    "Formula",
    "Term",
    "label",
    "parse_fixed_formula",
    "parse_formula",
    "parse_terms",
    "quote",
    "split_sides",
    "write_terms",
]

MAX_LENGTH = 2_000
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


def split_sides(text: str) -> tuple[str, str]:
    if not isinstance(text, str) or len(text) > MAX_LENGTH:
        raise InputError(f"A formula is text of up to {MAX_LENGTH:,} characters, such as '~ group * time'.")
    tilde = mask_quoted(text).find("~")
    return text[: max(tilde, 0)].strip(), text[tilde + 1 :]


def parse_formula(text: str) -> Formula:
    left, right = split_sides(text)
    if left:
        raise InputError(f"Leave out the left side of {text!r}: the response is always the expression.")
    fixed, bars = [], []
    for part in _summands(right):
        masked = mask_quoted(part)
        if match := _BAR.fullmatch(masked):
            bars += _parse_bar(part[slice(*match.span(2))], part[slice(*match.span(4))], match[3], bool(match[1]))
        elif "|" in masked:
            raise InputError(f"Cannot read {part.strip()!r}. Write random effects as '+ (1 | batch)'.")
        else:
            fixed.append(part.strip())
    fixed_text = "".join(f" {part}" if part[:1] == "-" else f" + {part}" for part in fixed).removeprefix(" +").strip()
    fixed_text = fixed_text or "1"
    return Formula(parse_terms(fixed_text), tuple(bars), fixed_text)


def names_in(text: str) -> list[str]:
    """Every word of a formula that could be a column."""
    return [quoted or word for quoted, word in re.findall(r"`([^`]+)`|([\w.]+)(?![\w.]|\s*[(=])", split_sides(text)[1])]


def parse_fixed_formula(text: str) -> Formula:
    formula = parse_formula(text)
    if formula.bars:
        raise InputError(
            f"Only the mixed model has random terms, so remove {formula.bars[0]}. Name subjects with "
            "Study(subject=...), and add a batch as a fixed term."
        )
    return formula


def _parse_bar(left: str, right: str, bar: str, isotropic: bool) -> list[Bar]:
    terms = parse_terms(left)
    bare, declared = re.subn(r"\b(?:C|factor|as\.factor)\(([^()]*)\)", r"\1", right)
    groupings = [term for term in parse_terms(bare) if term]
    if not terms or not groupings:
        raise InputError(f"The random term ({left}{bar}{right}) has an empty side. An example is (1 | batch).")
    parts = [(term,) for term in terms] if bar == "||" and not isotropic else [terms]
    return [Bar(part, grouping, isotropic, bool(declared)) for grouping in groupings for part in parts]


def _summands(text: str) -> list[str]:
    """The text between the plus and minus signs that are outside all brackets. A minus stays with what follows."""
    depth, start, parts = 0, 0, []
    for place, character in enumerate(mask_quoted(text)):
        depth += (character in "([{") - (character in ")]}")
        if depth == 0 and (character == "+" or (character == "-" and text[start:place].strip())):
            parts.append(text[start:place])
            start = place + (character == "+")
    return [*parts, text[start:]]
