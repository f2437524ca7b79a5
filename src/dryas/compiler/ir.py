"""A function as blocks of calls, the same on every version of Python.

A variable is a local's name, a temporary such as `%3`, or `$0`, which carries a value of the
interpreter's stack from block to block.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from types import CodeType
from typing import Any, NamedTuple, TypeAlias, TypeVar

T = TypeVar("T")

EXCEPTION = "%exception"  # on the edge to a handler
UNBOUND = object()  # in a variable that has no value


class NotCompiledError(Exception):
    """A function, or one batch of its records, must run as Python. The message says why."""


def reason_for(error: Exception) -> str:
    """A fault in the compiler need not fail a query, since Python can run the function."""
    is_foreseen = isinstance(error, NotCompiledError)
    return str(error) if is_foreseen else f"the compiler failed, with {error!r:.200}"


@dataclass(eq=False)
class Constant:
    value: Any


Operand: TypeAlias = str | Constant


class Op(Enum):
    """What Python does, and yet has no function for."""

    __hash__ = object.__hash__  # Enum's own is slow

    MOVE = auto()  # (value)
    BOUND = auto()  # (variable): its value, which it must have
    GLOBAL = auto()  # (name)
    SET_GLOBAL = auto()  # (name, value)
    IMPORT = auto()  # (module's name, whether the statement says `from`)
    CELL = auto()  # (first value): for a variable that inner functions share
    CELL_VALUE = auto()  # (cell)
    SET_CELL = auto()  # (cell, value): the cell
    FUNCTION = auto()  # (code, defaults, keyword defaults, cells)
    METHOD = auto()  # (owner, name): an attribute that is about to be called
    SPREAD = auto()  # (function, arguments, keywords): f(*arguments, **keywords)
    STARRED = auto()  # (value, before, after): the right side of `a, *b, c = value`
    LITERAL = auto()  # (constant): a large display of constants
    SET = auto()  # (*items)
    DICT = auto()  # (key, value, key, value, …)
    MERGED = auto()  # (*mappings): {**a, **b}
    KEYWORDS = auto()  # (*mappings): the same in a call, where no key may repeat
    IS_SEQUENCE = auto()  # (subject): as a pattern of `match` understands that
    IS_MAPPING = auto()  # (subject)
    MATCHED_KEYS = auto()  # (subject, keys): a tuple of their values, or None
    MATCHED_CLASS = auto()  # (subject, class, names, count of positions): likewise, of attributes
    NEXT = auto()  # (iterator): only lowering has this, for the end of a block that is `Next`
    CAPTURED = auto()  # (entry): only lowering has this, for a value that a function captures
    REDUCED = auto()  # (operator, x, y): only lowering has this, for a step of `Flow.reduced`
    COMPARED_ABS = auto()  # (number): likewise, for a call of `abs` that is in `Flow.compared`


@dataclass(frozen=True)
class Method:
    """Calls the method of this name on its first argument."""

    name: str

    def __call__(self, receiver: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return getattr(receiver, self.name)(*arguments, **keywords)


def invoke(function: Callable[..., T], values: Sequence[Any], keywords: tuple[str, ...]) -> T:
    positional = len(values) - len(keywords)
    return function(*values[:positional], **dict(zip(keywords, values[positional:], strict=True)))


def unpack(value: Any, count: int) -> tuple[Any, ...]:
    """The right side of `a, b = value`."""
    if len(value) != count:
        raise ValueError
    return tuple(value)


class Edge(NamedTuple):
    target: int
    moves: dict[str, Operand]  # all made at once


@dataclass(eq=False)
class Assign:
    """Any operation: `a + b` calls `operator.add`, `r.x` `getattr`, and `f(x)` `operator.call`."""

    target: str
    function: Any
    arguments: tuple[Operand, ...]
    keywords: tuple[str, ...]  # the names of the last arguments
    line: int
    handler: Edge | None


class Jump(NamedTuple):
    then: Edge


class Branch(NamedTuple):
    test: Operand
    then: Edge
    otherwise: Edge


class Next(NamedTuple):
    """One turn of a `for` loop."""

    iterator: Operand
    then: Edge
    otherwise: Edge
    item: str


class Return(NamedTuple):
    value: Operand


class Yield(NamedTuple):
    value: Operand | None  # None where a generator is made, and waits to be started
    then: Edge


class Raise(NamedTuple):
    exception: Operand | None


class Unreadable(NamedTuple):
    """What follows is not known."""

    construct: str


End: TypeAlias = Jump | Branch | Next | Return | Yield | Raise | Unreadable


@dataclass(eq=False)
class Block:
    statements: list[Assign]
    end: End
    line: int  # of its end
    handler: Edge | None  # likewise

    @property
    def edges(self) -> list[Edge]:
        """Those that it takes if nothing raises."""
        return [each for each in self.end if isinstance(each, Edge)]

    @property
    def handlers(self) -> list[Edge]:
        handlers = (*(each.handler for each in self.statements), self.handler)
        return [each for each in handlers if each]


@dataclass(eq=False)
class Function:
    code: CodeType
    blocks: dict[int, Block]  # by offset; it starts at 0
    catches_everything: bool  # with `finally` or a bare `except`

    def statements(self) -> Iterator[Assign]:
        return (each for block in self.blocks.values() for each in block.statements)
