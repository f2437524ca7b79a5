"""Evaluates a tree over a column of records. Each arm of a branch sees only its own rows."""

from __future__ import annotations

from itertools import islice
from typing import Any

import numpy as np

from dryas.columns.concat import interleave
from dryas.columns.kinds import Column, Lists, Mixed, Numbers, Objects, Repeated, Rows
from dryas.columns.records import Records, Shape, subset
from dryas.compiler.ir import Constant, NotCompiledError
from dryas.lambdas.apply import apply, truth
from dryas.lambdas.operations.by_row import require
from dryas.lambdas.tree import Call, If, Node, Suite, Tree

_SAMPLE = 32  # of a table's values


def evaluate(tree: Tree, records: Column) -> Column:
    """The function's value for each record. Raises `NotCompiledError` unless all are sure.

    On no records it runs every branch, and so checks the types and finds the kind of the result.
    """
    scope = _Scope(len(records))
    scope.values[tree.argument] = records
    with np.errstate(all="ignore"):
        return scope.run(tree.body)


def added_width(tree: Tree) -> int:
    """About how many bytes its constants may add to each row, as text is joined or looked up."""
    nodes = [each for call in tree.calls() for each in call.arguments]
    nodes += (suite.result for suite in tree.suites() if suite.result)
    return sum(_width(each.value) for each in nodes if isinstance(each, Constant))


def _width(value: Any) -> int:
    if type(value) in (list, tuple, dict):
        sample = islice(value.values() if type(value) is dict else value, _SAMPLE)
        return max((len(each) for each in sample if type(each) is str), default=0)
    return len(value) if type(value) is str else 0


def flatten(column: Column) -> Column:
    """The items of each value, end to end."""
    return _lengths_and_items(column)[1]


def _lengths_and_items(column: Column) -> tuple[Any, Column]:
    count = len(column)
    if isinstance(column, Lists):
        return column.lengths, column.items
    if isinstance(column, Records) and column.shape.is_sequence:
        width = len(fields := column.fields)
        pieces = [(np.arange(count) * width + i, field) for i, field in enumerate(fields)]
        return width, interleave(pieces)
    if isinstance(column, Mixed):
        lengths, items = np.zeros(count, np.intp), []
        for index, part in enumerate(column.parts):
            counts, own = _lengths_and_items(part) if len(part) else (0, part)
            lengths[column.rows_of(index)] = counts
            items.append(own)
        choices = column.choices.repeat(lengths)
        return lengths, interleave([(np.flatnonzero(choices == i), e) for i, e in enumerate(items)])
    raise NotCompiledError("arrays cannot list its items")


class _Scope:
    """Some of its parent's rows, and the values known for them."""

    def __init__(self, length: int, parent: _Scope | None = None, rows: Any = None) -> None:
        self.values: dict[Node, Column] = {}
        self._length, self._parent = length, parent
        self._rows: Rows = rows

    def run(self, suite: Suite) -> Column:
        if suite.result is None:
            require(not self._length, "it raises")
            return Objects([])
        for step in suite.steps:
            self.values[step] = self._branch(step) if isinstance(step, If) else self._call(step)
        return self._value(suite.result)

    def _value(self, node: Node) -> Column:
        if isinstance(node, Constant):
            return Repeated(node.value, self._length)
        if node not in self.values:
            assert self._parent is not None
            self.values[node] = subset(self._parent._value(node), self._rows)
        return self.values[node]

    def _call(self, call: Call) -> Column:
        function, arguments = call.function, list(map(self._value, call.arguments))
        if isinstance(function, Shape):
            return Records(function, arguments, self._length)
        return apply(function, arguments, call.keywords)

    def _branch(self, branch: If) -> Column:
        test = self._value(branch.test)
        if isinstance(test, Repeated) and isinstance(branch.test, Constant):
            (is_true,) = truth(Repeated(test.value, 1))
            return self.run(branch.then if is_true else branch.otherwise)
        holds = truth(test).array
        if self._length and (count := np.count_nonzero(holds)) in (0, self._length):
            return self.run(branch.then if count else branch.otherwise)
        if isinstance(test, Numbers) and test.kind is bool and _is_conjunction(branch):
            rows, rest = self._arm(branch.then, holds)
            if isinstance(rest, Numbers) and rest.kind is bool:
                both = np.zeros(self._length, bool)
                both[rows] = rest.array
                return Numbers(both)
            return interleave([(rows, rest), self._arm(branch.otherwise, ~holds)])
        arms = [(branch.then, holds), (branch.otherwise, ~holds)]
        return interleave([self._arm(*arm) for arm in arms if arm[0].result or arm[1].any()])

    def _arm(self, suite: Suite, taken: Any) -> tuple[Rows, Column]:
        rows = np.flatnonzero(taken)
        return rows, _Scope(len(rows), self, rows).run(suite)


def _is_conjunction(branch: If) -> bool:
    """`a and b`, which most filters are, needs no work in the rows where `a` is false."""
    return branch.otherwise.result is branch.test and not branch.otherwise.steps
