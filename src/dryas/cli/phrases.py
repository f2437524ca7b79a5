"""Words for the commands' summaries."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(name or "(unnamed)" for name in names[:8])
    return shown if len(names) <= 8 else f"{shown} and {len(names) - 8} more"
