"""What can be told of a pattern before there is a text."""

from __future__ import annotations

import operator
import re
from functools import reduce
from typing import Any, NamedTuple

from dryas.compiler.library.regex.characters import (
    ANYTHING,
    BEYOND_ASCII,
    BINARY,
    END,
    UNICODE,
    first_bytes,
    only,
)
from dryas.compiler.library.regex.syntax import (
    Atomic,
    Boundary,
    Branch,
    Condition,
    Edge,
    Group,
    Literal,
    Look,
    Loop,
    Node,
    Nodes,
    Reference,
    Run,
    tree_of,
    walk,
)

_LONGEST_PREFIX = 6  # bytes; so many leave one place in thousands, even in DNA
_LINE_END = END | only("\n")


class Parsed:
    def __init__(self, pattern: re.Pattern[Any]) -> None:
        self.pattern, self.groups, self.nodes = pattern, pattern.groups, tree_of(pattern)
        self.certain = {0} | _certain_groups(self.nodes)  # which take part in every match
        self.is_text = isinstance(pattern.pattern, str)
        self.may_be_empty = not _prefix(self.nodes)[0]


class Place(NamedTuple):
    """One of the bytes with which every match starts."""

    byte_set: int
    may_be_wide: bool  # if it is beyond ASCII, the later places are further on


def first(nodes: Nodes, follow: int) -> int:
    """The characters at which these can match, if what comes next can only at `follow`."""
    for node in reversed(nodes):
        follow = _first(node, follow)
    return follow


def _first(node: Node, follow: int) -> int:
    match node:
        case Literal(text):
            return only(text[:1])
        case Run(characters, least):
            return characters if least else characters | follow
        case Loop(body, least):
            return first(body, follow) | (0 if least else follow)
        case Branch(alternatives) | Condition(alternatives):
            return reduce(operator.or_, (first(each, follow) for each in alternatives))
        case Group(body) | Atomic(body):
            return first(body, follow)
        case Look(body, 0, True):
            return first(body, ANYTHING) & follow
        case Edge.END:
            return follow & END
        case Edge.LINE_END | Edge.LAST_LINE_END:
            return follow & _LINE_END
        case Reference():
            return ANYTHING
    return follow


def prefix_of(parsed: Parsed) -> tuple[Place, ...]:
    """At least one place. Only an empty match, at the end of the text, may lack it."""
    places, _ = _prefix(parsed.nodes)
    opening = first_bytes(first(parsed.nodes, ANYTHING) & (UNICODE if parsed.is_text else BINARY))
    head = places[0] if places else Place(opening, may_be_wide=True)
    return Place(head.byte_set & opening, head.may_be_wide), *places[1:_LONGEST_PREFIX]


def _prefix(nodes: Nodes) -> tuple[list[Place], bool]:
    """And whether the places are all that the nodes match."""
    places: list[Place] = []
    for node in nodes:
        more, is_whole = _places(node)
        places += more
        if not is_whole or len(places) > _LONGEST_PREFIX:
            return places, False
    return places, True


def _places(node: Node) -> tuple[list[Place], bool]:
    match node:
        case Literal():
            return [Place(1 << byte, may_be_wide=False) for byte in node.content], True
        case Run(characters, least, most):
            place = Place(first_bytes(characters), bool(characters & BEYOND_ASCII))
            return [place] * min(least, _LONGEST_PREFIX), least == most and least <= _LONGEST_PREFIX
        case Group(body) | Atomic(body):
            return _prefix(body)
        case Loop(body, least) if least:
            return _prefix(body)[0], False
        case Branch(alternatives):
            rows, are_whole = zip(*map(_prefix, alternatives), strict=True)
            places = [reduce(_either, column) for column in zip(*rows, strict=False)]
            return places, all(are_whole) and len(set(map(len, rows))) == 1
    return [], isinstance(node, Look | Edge | Boundary)


def _either(one: Place, other: Place) -> Place:
    return Place(one.byte_set | other.byte_set, one.may_be_wide or other.may_be_wide)


def is_anchored(nodes: Nodes) -> bool:
    return _opening(nodes) is Edge.START


def opening_run(nodes: Nodes) -> int:
    """The characters of a run such that, if no match starts at its start, none starts within it."""
    node = _opening(nodes)
    if not isinstance(node, Run) or node.most is not None:
        return 0
    return 0 if any(isinstance(each, Reference) for each in walk(nodes)) else node.characters


def _opening(nodes: Nodes) -> Node | None:
    node = next(iter(nodes), None)
    return _opening(node.body) if isinstance(node, Group) else node


def _certain_groups(nodes: Nodes) -> set[int]:
    found = set()
    for node in nodes:
        match node:
            case Group(body, number):
                found |= {number} | _certain_groups(body)
            case Atomic(body) | Look(body, _, True):
                found |= _certain_groups(body)
            case Loop(body, least) if least:
                found |= _certain_groups(body)
    return found
