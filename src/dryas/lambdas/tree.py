"""The expression tree of a function of one record.

A node is its own identity: where Python computes a value once and uses it twice, so does the tree.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")


class NotCompiledError(Exception):
    """A function, or one batch of its records, must run as Python. The message says why."""


@dataclass(eq=False)
class Argument:
    """The record."""


@dataclass(eq=False)
class Constant:
    value: Any


@dataclass(eq=False)
class Call:
    """Any operation: `a + b` calls `operator.add`, and `r.x` calls `getattr`."""

    function: Callable[..., Any]
    arguments: tuple[Node, ...]
    keywords: tuple[str, ...] = ()  # the names of the last arguments


@dataclass(eq=False)
class If:
    test: Node
    then: Suite
    otherwise: Suite


@dataclass(eq=False)
class Suite:
    """Every step runs, in order, since one whose value is never used may still raise."""

    steps: list[Call | If]
    result: Node | None  # None if the suite ends in `raise`


Node: TypeAlias = Argument | Constant | Call | If


@dataclass(eq=False)
class Tree:
    argument: Argument
    body: Suite

    def calls(self) -> Iterator[Call]:
        return (step for suite in self.suites() for step in suite.steps if isinstance(step, Call))

    def suites(self) -> Iterator[Suite]:
        pending = [self.body]
        while pending:
            yield (suite := pending.pop())
            for step in reversed(suite.steps):
                if isinstance(step, If):
                    pending += step.otherwise, step.then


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


def immutable(value: Any) -> Any:
    """The left side of `+=`, which is only then the same as `+`."""
    if isinstance(value, list | dict | set):
        raise TypeError
    return value
