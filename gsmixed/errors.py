"""The error that bad input raises."""

from collections.abc import Iterable
from numbers import Real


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
