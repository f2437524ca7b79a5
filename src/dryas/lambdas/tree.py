"""The expression tree of a function of one record.

A node is its own identity: where Python computes a value once and uses it twice, so does the tree.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from dryas.compiler.ir import Constant


@dataclass(eq=False)
class Argument:
    """The record."""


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


def immutable(value: Any) -> Any:
    """The left side of `+=`, which is only then the same as `+`."""
    if isinstance(value, list | dict | set):
        raise TypeError
    return value
