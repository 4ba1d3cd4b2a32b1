"""The error that bad input raises."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any


class InputError(ValueError):
    """The input cannot be analysed as given. The message names the cause and the cure."""


class InputWarning(UserWarning):
    """The input can be analysed, but is probably not what was meant."""


def examples(items: Iterable[object], most: int = 5) -> str:
    """The first few items, for a message."""
    listed = [repr(str(item)) for item in items]
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more


def check_alpha(alpha: float) -> None:
    if not isinstance(alpha, Real) or not 0 < alpha <= 1:
        raise InputError(f"alpha cannot be {alpha!r}. Give the largest adjusted p to call significant, such as 0.05.")


def check_confidence(confidence: float) -> None:
    if not 0 < confidence < 1:
        raise InputError(f"confidence cannot be {confidence!r}. Give a fraction, such as 0.95.")


def for_each_type(items: Mapping[str, Any], compute: Callable[[Any], Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The outcomes, and the reasons of the types that have none. It is an error only if no type has one."""
    outcomes, failed = {}, {}
    for name, item in items.items():
        try:
            outcomes[name] = compute(item)
        except ValueError as error:  # bad input, or a failure of linear algebra
            failed[name] = str(error)
    if not outcomes:
        name, reason = next(iter(failed.items()))
        raise InputError(reason if len(set(failed.values())) == 1 else f"Every cell type failed. In {name!r}: {reason}")
    return outcomes, failed
