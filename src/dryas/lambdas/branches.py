"""The tree of a function that only branches, and has no loop and no `try`.

At a branch both arms run until they meet, and the variables in which they then differ become the
result of an `If`.
"""

from __future__ import annotations

import operator
import sys
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, TypeAlias

from dryas.columns.records import Shape
from dryas.compiler import bytecode, ir
from dryas.compiler.flow import flow_of
from dryas.compiler.ir import Constant, NotCompiledError, Op
from dryas.lambdas.statements import UNBOUND, Builder, evaluated
from dryas.lambdas.tree import Call, If, Node, Suite

Variables: TypeAlias = dict[str, Any]

_END = sys.maxsize  # the block that every return leads to
_RESULT = "%result"


def execute(function: FunctionType, variables: Variables, builder: Builder) -> Node | None:
    """The node of the function's result; None if it always raises."""
    if not _only_branches(function.__code__):
        raise NotCompiledError("it does more than branch")
    at_the_end = _Walk(function, builder).run(0, _END, dict(variables))
    return None if at_the_end is None else at_the_end[_RESULT]


@lru_cache(maxsize=1024)
def _only_branches(code: CodeType) -> bool:
    return all(
        isinstance(block.end, ir.Jump | ir.Branch | ir.Return | ir.Raise)
        and all(edge.target > at for edge in block.edges)
        and not block.handlers
        for at, block in bytecode.read(code).blocks.items()
    )


class _Walk:
    def __init__(self, function: FunctionType, builder: Builder) -> None:
        self._function, self._builder = function, builder
        self._flow = flow_of(function.__code__)
        self._has_made_a_closure = False

    def run(self, at: int, stop: int, variables: Variables | None) -> Variables | None:
        """The live variables on reaching `stop`; None if the code raises first."""
        while at != stop and variables is not None:
            block = self._flow.blocks[at]
            for statement in block.statements:
                self._assign(statement, variables)
            match block.end:
                case ir.Return(value):
                    at, variables = _END, {_RESULT: _value(value, variables)}
                case ir.Jump(edge):
                    at, variables = edge.target, self._carried(edge, variables)
                case ir.Branch(test, then, otherwise):
                    at = self._meeting({then.target, otherwise.target}, stop)
                    variables = self._branch(_value(test, variables), block.edges, at, variables)
                case _:
                    return None
        return variables

    def _assign(self, statement: ir.Assign, variables: Variables) -> None:
        values = [_value(each, variables) for each in statement.arguments]
        result = evaluated(statement, values, self._function, self._builder)
        if result is None or (statement.function is Op.SET_CELL and self._has_made_a_closure):
            raise NotCompiledError("it does more than compute a value")
        if statement.function is Op.FUNCTION and values[0].value.co_freevars:
            self._has_made_a_closure = True
        variables[statement.target] = result

    def _carried(self, edge: ir.Edge, variables: Variables) -> Variables:
        live = self._flow.live[edge.target]
        return {name: _value(edge.moves.get(name, name), variables) for name in live}

    def _meeting(self, blocks: set[int], stop: int) -> int:
        """The first block that every path from these passes through, unless it raises."""
        while len(blocks) > 1:
            blocks.remove(first := min(blocks))
            returns = isinstance(self._flow.blocks[first].end, ir.Return)
            blocks.update([_END] if returns else self._flow.successors[first])
        return min([*blocks, stop])

    def _branch(
        self, test: Node, edges: list[ir.Edge], meeting: int, variables: Variables
    ) -> Variables | None:
        if isinstance(test, Call) and test.function is bool and len(test.arguments) == 1:
            test = test.arguments[0]
        builder = self._builder
        outer, arms = builder.steps, []
        for edge in edges:
            builder.steps = []
            end = self.run(edge.target, meeting, self._carried(edge, variables))
            arms.append((builder.steps, end))
        builder.steps = outer
        return self._merged(test, arms)

    def _merged(
        self, test: Node, arms: list[tuple[list[Any], Variables | None]]
    ) -> Variables | None:
        ends = [(steps, end) for steps, end in arms if end is not None]
        variables = {
            name: node
            for _, first in ends[:1]
            for name, node in first.items()
            if all(end[name] is not UNBOUND for _, end in ends)
        }
        differing = [
            name
            for name, node in variables.items()
            if any(end[name] is not node or end[name] in steps for steps, end in ends)
        ]
        suites = []
        for steps, end in arms:
            values = [end[name] for name in differing] if end is not None else []
            if end is not None and len(values) != 1:
                steps.append(Call(Shape(tuple), tuple(values)))
                values = steps[-1:]
            suites.append(Suite(steps, values[0] if values else None))
        self._builder.steps.append(merged := If(test, *suites))
        for position, name in enumerate(differing):
            variables[name] = merged if len(differing) == 1 else self._item(merged, position)
        return variables if ends else None

    def _item(self, sequence: Node, position: int) -> Node:
        return self._builder.emit(operator.getitem, sequence, Constant(position))


def _value(operand: ir.Operand, variables: Variables) -> Any:
    if isinstance(operand, Constant):
        return UNBOUND if operand.value is ir.UNBOUND else operand
    return variables.get(operand, UNBOUND)
