"""Finds the ids in a graph's text that may be one node, or no node at all."""

import re
import unicodedata
from collections.abc import Collection
from decimal import Decimal
from itertools import filterfalse, islice

from dryas.errors import warn

# As dryas, pandas, R and NumPy write one. 007 and the gene 2310009E13 are names.
_WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d{0,17}(\.0+)?|0\.0+|-?\d(\.\d{1,30})?[eE]\+(0\d|1[0-7])")
_DIGITS = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE]\+[0-9]+)?")
_MOST_SLIPS = 3  # more are a habit of the graph's own


def numbers_if_spelled_twice(names: Collection[str]) -> dict[str, int] | None:
    """Each name's number, if all are whole numbers, and one has two spellings, as 5 and 5.0."""
    if not any(_WHOLE_NUMBER.fullmatch(name) for name in names if "." in name or "+" in name):
        return None
    values = ((name, Decimal(name)) for name in sorted(filter(_WHOLE_NUMBER.fullmatch, names)))
    wholes = {name: int(value) for name, value in values if value == int(value)}
    spellings = {number: name for name, number in wholes.items()}
    if (twice := next((name for name in wholes if spellings[wholes[name]] != name), None)) is None:
        return None
    if len(wholes) == len(names):
        return wholes
    warn(
        f"{twice} and {spellings[wholes[twice]]} are two nodes, since other ids are text, such as "
        f"{min(name for name in names if name not in wholes)}; if they are one, spell them alike"
    )
    return None


def warn_of_slips(names: Collection[str]) -> None:
    """Such as R's NA among numbers, or a name that was once typed otherwise."""
    words = sorted(islice(filterfalse(_DIGITS.fullmatch, names), _MOST_SLIPS + 1))
    if 0 < len(words) <= _MOST_SLIPS and len(names) > 2 * len(words):
        warn(f"{words[0]!r} is read as a node, but most ids are numbers; if it is none, remove it")
    plain = set(map(_plain, names))
    if 0 < len(names) - len(plain) <= _MOST_SLIPS:
        seen: dict[str, str] = {}
        for name in sorted(names):
            if (other := seen.setdefault(_plain(name), name)) != name:
                warn(f"{other!a} and {name!a} are two nodes; if they are one, spell them alike")


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")
