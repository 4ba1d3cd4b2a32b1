"""Expands Wilkinson's operators, as R does: `a * b`, `a:b`, `a / b`, `a %in% b`, `(a + b)^2` and `- a`."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from gsmixed.errors import InputError
from gsmixed.formula.arithmetic import QUOTED, quote, respell

Term = tuple[str, ...]  # its factors; none for the intercept

_MAX_TERMS = 1_024
_MAX_NESTING = 50
_TOKEN = re.compile(r"\s*(?:(`[^`]+`)|((?:[^\W\d]|\.[^\W\d])[\w.]*)(\s*\()?|(\d[\w.]*|\*\*|%in%|\S))")


@lru_cache(256)
def parse_terms(text: str) -> tuple[Term, ...]:
    """The intercept, unless it is removed, then the terms by rising order."""
    parser = _Parser(text)
    terms = parser.sum([()])
    if parser.tokens:
        raise parser.error(f"{parser.tokens[-1].strip('$')!r} needs an operator before it")
    return tuple(sorted(terms, key=len))


def mask_quoted(text: str) -> str:
    return QUOTED.sub(lambda match: "_" * len(match[0]), text)


class _Parser:
    """One method for each level of precedence, loosest first. A token that starts with `$` is a factor."""

    def __init__(self, text: str) -> None:
        self.text, self.depth = text, 0
        self.tokens = list(self._scan())[::-1]

    def error(self, reason: str) -> InputError:
        return InputError(
            f"Cannot read the formula {self.text!r}: {reason}. An example is '~ group * time'. "
            "A column with spaces goes in `backticks`."
        )

    def sum(self, terms: list[Term]) -> list[Term]:
        sign = self._take("+", "-") or "+"
        while sign:
            adds = (sign == "+") != bool(self._take("-", "+") == "-")
            is_zero = self._take("0")
            operand: list[Term] = [()] if is_zero else self._product()
            removed = set(map(frozenset, operand))
            if adds != bool(is_zero):
                terms = self._distinct([*terms, *operand])
            else:
                terms = [term for term in terms if frozenset(term) not in removed]
            sign = self._take("+", "-")
        return terms

    def _product(self) -> list[Term]:
        terms = self._interaction()
        while operator := self._take("*", "/", "%in%"):
            right = self._interaction()
            if operator == "*":
                terms = self._distinct([*terms, *right, *self._cross(terms, right)])
            elif operator == "/":
                terms = self._distinct([*terms, *self._cross([sum(terms, ())], right)])
            else:
                terms = self._cross([sum(right, ())], terms)
        return terms

    def _interaction(self) -> list[Term]:
        terms = self._power()
        while self._take(":"):
            terms = self._cross(terms, self._power())
        return terms

    def _power(self) -> list[Term]:
        terms = base = self._operand()
        if self._take("^", "**"):
            if len(base) < 2:
                raise InputError(f"In {self.text!r}, a power only crosses terms. For a curve, write poly(time, 2).")
            if not self.tokens or not re.fullmatch(r"[1-9]\d?", order := self.tokens.pop()):
                raise self.error("a power must be a small whole number")
            for _ in range(int(order) - 1):
                terms = self._cross(terms, base)
        return terms

    def _operand(self) -> list[Term]:
        token = self.tokens.pop() if self.tokens else ""
        if token.startswith("$"):
            return [(token[1:],)]
        if token == "1":
            return [()]
        if token == ".":
            raise InputError(f"The formula {self.text!r} has a '.', which is not supported. List the terms.")
        if token != "(" or self.depth == _MAX_NESTING:
            raise self.error(f"{token!r} stands where a term should" if token else "a term is missing at its end")
        self.depth += 1
        terms = self.sum([])
        self.depth -= 1
        if not self._take(")"):
            raise self.error("a bracket is not closed")
        return terms

    def _take(self, *wanted: str) -> str:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else ""

    def _cross(self, left: list[Term], right: list[Term]) -> list[Term]:
        return self._distinct(tuple(dict.fromkeys(first + second)) for first in left for second in right)

    def _distinct(self, terms: Iterable[Term]) -> list[Term]:
        found: dict[frozenset[str], Term] = {}
        for term in terms:
            found.setdefault(frozenset(term), term)
            if len(found) > _MAX_TERMS:
                raise InputError(
                    f"The formula {self.text!r} crosses too many terms. List the interactions that you need."
                )
        return list(found.values())

    def _scan(self) -> Iterator[str]:
        place, masked = 0, mask_quoted(self.text)
        while match := _TOKEN.match(self.text, place):
            quoted, name, call, other = match.groups()
            place = match.end()
            if call:
                depth = 1
                while depth and place < len(masked):
                    depth += (masked[place] == "(") - (masked[place] == ")")
                    place += 1
                yield "$" + respell(self.text[match.start(2) : place])
            elif other == "$":
                raise self.error("'$' is no operator")
            else:
                yield other or "$" + quote(name or quoted[1:-1])
