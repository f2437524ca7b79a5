"""Users' names for columns and records, made fit for a table or a message."""

import re
from collections import Counter
from collections.abc import Sequence

from dryas.errors import InputError

# A spreadsheet drops a byte order mark at the start of a file.
_FORMULA = re.compile(r'\ufeff?"?\s*(=|[-+@](?![\w.]*$|[\d.]+[eE][-+]\d+$))')


def numbered(count: int) -> list[str]:
    """For columns that have no names of their own."""
    return [f"column{position}" for position in range(1, count + 1)]


def listed(names: Sequence[str], most: int = 8) -> str:
    """For a message."""
    shown = ", ".join(name or "(unnamed)" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def find_column(where: str, names: Sequence[str], name: str) -> int:
    """By its name, in any letter case that leaves no doubt, or by its position from 1."""
    if not isinstance(name, str):
        raise InputError(f"columns are named by text, such as 'x' or 'column1', not by {name!r}")
    if name in names:
        return names.index(name)
    alike = [i for i, each in enumerate(names) if each.casefold() == name.strip().casefold()]
    if len(alike) == 1:
        return alike[0]
    if name.strip().isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    raise InputError(f"{where} has no column {name!r}; choose from {listed(names, 30)}")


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
    """As plain text, and in quotes if it would break its row, which could start a formula."""
    text = as_plain_text(name)
    return quoted(text) if any(mark in text for mark in (delimiter, '"', "\r", "\n")) else text


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))
