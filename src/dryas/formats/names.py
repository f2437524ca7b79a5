"""Users' names for columns and records, made fit for a table."""

import re
from collections import Counter
from collections.abc import Sequence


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
    """An apostrophe stops a spreadsheet from taking it for a formula. -5 and @name are safe."""
    return f"'{name}" if re.match(r'"?\s*(=|[-+@](?![\w.]*$))', name) else name
