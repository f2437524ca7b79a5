"""A pattern as a tree in which no flags are left. The running Python's own parser reads it."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

from dryas.compiler.library.regex.characters import FAR, members, only, parser

_MOST_NODES = 1000
_CATEGORY = re.compile("CATEGORY_(NOT_)?(DIGIT|SPACE|WORD)")
_UNKNOWN_SYNTAX = "the pattern has syntax that is not compiled"


class Greed(Enum):
    MAX_REPEAT = auto()
    MIN_REPEAT = auto()
    POSSESSIVE_REPEAT = auto()


class Edge(Enum):
    START = auto()
    LINE_START = auto()
    END = auto()
    LINE_END = auto()
    LAST_LINE_END = auto()  # the end, or before a newline that ends the text


class Literal(NamedTuple):
    text: Any  # str or bytes

    @property
    def content(self) -> bytes:
        return self.text.encode() if isinstance(self.text, str) else bytes(self.text)


class Run(NamedTuple):
    """Of characters from one set."""

    characters: int
    least: int = 1
    most: int | None = 1
    greed: Greed = Greed.MAX_REPEAT


class Loop(NamedTuple):
    body: Nodes
    least: int
    most: int | None
    is_lazy: bool


class Branch(NamedTuple):
    alternatives: list[Nodes]


class Group(NamedTuple):
    body: Nodes
    number: int


class Atomic(NamedTuple):
    body: Nodes


class Look(NamedTuple):
    body: Nodes
    behind: int  # characters
    is_wanted: bool


class Boundary(NamedTuple):
    word: int  # the characters of one
    is_wanted: bool


class Reference(NamedTuple):
    number: int
    flags: int


class Condition(NamedTuple):
    alternatives: list[Nodes]  # for when the group has matched, and for when it has not
    number: int


Node: TypeAlias = (
    Literal | Run | Loop | Branch | Group | Atomic | Look | Edge | Boundary | Reference | Condition
)
Nodes: TypeAlias = list[Node]


def tree_of(pattern: re.Pattern[Any]) -> Nodes:
    """Raises NotImplementedError, with the reason, if it is not to be compiled."""
    reader = _Reader(is_text=isinstance(pattern.pattern, str))
    nodes = reader.nodes(parser.parse(pattern.pattern, pattern.flags), pattern.flags)
    if sum(1 for _ in walk(nodes)) > _MOST_NODES:
        raise NotImplementedError("the pattern is too long")
    return nodes


def walk(nodes: Nodes) -> Iterator[Node]:
    for node in nodes:
        yield node
        for inner in getattr(node, "alternatives", [getattr(node, "body", [])]):
            yield from walk(inner)


def groups_in(nodes: Nodes) -> list[int]:
    return [each.number for each in walk(nodes) if isinstance(each, Group)]


class _Reader:
    def __init__(self, *, is_text: bool) -> None:
        self._is_text = is_text
        self._closed: set[int] = set()  # groups

    def nodes(self, items: Any, flags: int) -> Nodes:
        if flags & re.LOCALE:
            raise NotImplementedError("the pattern depends on the locale")
        made: Nodes = []
        for operation, argument in items:
            for node in self._item(operation, argument, flags):
                if made and isinstance(node, Literal) and isinstance(made[-1], Literal):
                    made[-1] = Literal(made[-1].text + node.text)
                else:
                    made.append(node)
        return made

    def _item(self, operation: Any, argument: Any, flags: int) -> Nodes:
        match operation.name:
            case "LITERAL" if _is_exact(argument, flags):
                return [Literal(chr(argument) if self._is_text else bytes([argument]))]
            case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN" | "CATEGORY":
                _check_set(argument if operation is parser.IN else [(operation, argument)])
                key = tuple(argument) if operation is parser.IN else argument
                return [Run(members(operation, key, flags, self._is_text))]
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, items = argument
                most = None if most == parser.MAXREPEAT else most
                return _repeat(self.nodes(items, flags), least, most, Greed[operation.name])
            case "BRANCH":
                return [Branch([self.nodes(each, flags) for each in argument[1]])]
            case "SUBPATTERN":
                number, added, removed, items = argument
                if added & parser.TYPE_FLAGS & ~flags:  # which `re.search` heeds only in part
                    raise NotImplementedError("the pattern changes between ASCII and Unicode")
                body = self.nodes(items, (flags | added) & ~removed)
                self._closed.add(number)
                return [Group(body, number)] if number else body
            case "ATOMIC_GROUP":
                return [Atomic(self.nodes(argument, flags))]
            case "ASSERT" | "ASSERT_NOT":
                direction, items = argument
                behind = items.getwidth()[0] if direction < 0 else 0
                return [Look(self.nodes(items, flags), behind, operation is parser.ASSERT)]
            case "FAILURE":
                return [Run(0)]
            case "AT":
                return [_anchor(argument.name, flags, self._is_text)]
            case "GROUPREF" if self._is_text or not flags & re.IGNORECASE:
                return [Reference(argument, int(flags))]
            case "GROUPREF_EXISTS":
                number, *arms = argument
                if number not in self._closed:  # `re` may see what a failed attempt left there
                    raise NotImplementedError("the pattern tests a group before its end")
                return [Condition([self.nodes(each or [], flags) for each in arms], number)]
        raise NotImplementedError(_UNKNOWN_SYNTAX)


def _is_exact(code: int, flags: int) -> bool:
    """Whether it matches only itself, and has a form in UTF-8."""
    if flags & re.IGNORECASE and (code > 127 or chr(code).isalpha()):
        return False
    return not 0xD800 <= code < 0xE000


def _check_set(items: Any) -> None:
    for kind, value in items:
        if kind.name in ("LITERAL", "NOT_LITERAL", "RANGE"):
            low, high = value if kind is parser.RANGE else (value, value)
            if low >= FAR or FAR <= high < sys.maxunicode:
                raise NotImplementedError("the pattern has a set of characters beyond U+1FFFF")
        elif kind.name not in ("ANY", "NEGATE") and not _CATEGORY.fullmatch(str(value)):
            raise NotImplementedError(_UNKNOWN_SYNTAX)


def _anchor(name: str, flags: int, is_text: bool) -> Node:
    by_line = flags & re.MULTILINE
    match name:
        case "AT_BEGINNING" | "AT_BEGINNING_STRING":
            return Edge.LINE_START if by_line and name == "AT_BEGINNING" else Edge.START
        case "AT_END":
            return Edge.LINE_END if by_line else Edge.LAST_LINE_END
        case "AT_END_STRING":
            return Edge.END
        case "AT_BOUNDARY" | "AT_NON_BOUNDARY":
            word = members(parser.IN, ((parser.CATEGORY, parser.CATEGORY_WORD),), flags, is_text)
            return Boundary(word, name == "AT_BOUNDARY")
    raise NotImplementedError(_UNKNOWN_SYNTAX)


def _repeat(body: Nodes, least: int, most: int | None, greed: Greed) -> Nodes:
    match body:
        case _ if most == 0:
            return []
        case [Literal(text)] if len(text) == 1 and ord(text) < FAR:
            return [Run(only(text), least, most, greed)]
        case [Run(characters, 1, 1)]:
            return [Run(characters, least, most, greed)]
    if greed is Greed.POSSESSIVE_REPEAT:
        # Older Pythons lose their place, or their groups, when a turn fails part way.
        if sys.version_info < ((3, 13, 1) if groups_in(body) else (3, 11, 5)):
            raise NotImplementedError("the pattern has a possessive group")
        return [Atomic(_repeat([Atomic(body)], least, most, Greed.MAX_REPEAT))]
    is_lazy = greed is Greed.MIN_REPEAT
    if most == 1:
        return body if least else [Branch([[], body] if is_lazy else [body, []])]
    return [Loop(body, least, most, is_lazy)]
