"""The record of what reading did to an input."""

from dataclasses import dataclass, field


@dataclass
class Log:
    preparation: list[str] = field(default_factory=list)  # changes to the data, as sentences for a paper's methods
    notes: list[str] = field(default_factory=list)  # what was passed over or chosen, for the summary
    doubts: list[str] = field(default_factory=list)  # notes that also deserve a warning
    unless_logs: str | None = None  # why the numbers are ambiguous, if they are not on the log scale


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
