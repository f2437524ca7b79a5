"""Users' names for columns and records, made fit for a table or a message."""

import re
from collections import Counter
from collections.abc import Sequence

# A spreadsheet drops a byte order mark at the start of a file.
_FORMULA = re.compile(r'\ufeff?"?\s*(=|[-+@](?![\w.]*$|[\d.]+[eE][-+]\d+$))')


def numbered(count: int) -> list[str]:
    """For columns that have no names of their own."""
    return [f"column{position}" for position in range(1, count + 1)]


def listed(names: Sequence[str], most: int = 8) -> str:
    """For a message."""
    shown = ", ".join(name or "(unnamed)" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def each_once(names: Sequence[str]) -> list[str]:
    """A repeat gets a number, as in `x_2`, which takes no other's name."""
    taken, seen, unique = set(names), Counter[str](), []
    for name in names:
        candidate = name
        while seen[name] and candidate in taken:
            seen[name] += 1
            candidate = f"{name}_{seen[name]}"
        seen[name] = seen[name] or 1
        taken.add(candidate)
        unique.append(candidate)
    return unique


def as_plain_text(name: str) -> str:
    """An apostrophe stops a spreadsheet from taking it for a formula. -1e-5 and @name are safe."""
    # Unlike a format, `join` takes the text itself from a subclass such as an enum.
    return "".join(("'", name)) if _FORMULA.match(name) else name


def as_cell(name: str, delimiter: str) -> str:
    """In quotes if it would break its row, since what follows a break could be a formula."""
    if any(mark in name for mark in (delimiter, '"', "\r", "\n")):
        return quoted(name)
    return name


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))
