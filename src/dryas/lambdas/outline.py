"""The outline of a function that has loops: what it does with its arguments, in no certain order.

A variable that is set only once is followed. Whatever goes into any other is lost from sight, and
so is needed whole. An outline tells the planner what a function reads, and is never evaluated.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from dryas.columns.frozen import IMMUTABLE
from dryas.compiler import bytecode, ir
from dryas.compiler.ir import Constant, Method, NotCompiledError, Op
from dryas.lambdas.purity import SEE_THE_FRAME, is_pure
from dryas.lambdas.statements import STORES, Bound, Builder, evaluated
from dryas.lambdas.tree import Call, Node, immutable

_ONLY_READ = {"items", "keys", "values", "index", "copy"}


def lost(*values: Any) -> Any:
    """Stands for whatever may become of these values."""


def outline(function: FunctionType, variables: dict[str, Node], builder: Builder) -> Node:
    """The node of its result, of which nothing is known."""
    first = len(builder.steps)
    result = _Walk(function, function.__code__, builder).run(variables)
    if any(isinstance(each, Call) and _changes_a_constant(each) for each in builder.steps[first:]):
        raise NotCompiledError("it changes a captured value")
    return result


def _changes_a_constant(call: Call) -> bool:
    """Then what was read from that while planning may not be what the function finds there."""
    function, target = call.function, next(iter(call.arguments), None)
    is_method = isinstance(function, Method) and function.name not in _ONLY_READ
    changes = function in (*STORES, immutable, lost) or (is_method and not is_pure(function))
    return changes and isinstance(target, Constant) and not _is_fixed(target.value)


def _is_fixed(value: Any) -> bool:
    is_definition = callable(value) or isinstance(value, ModuleType)
    is_harmless = type(value) in IMMUTABLE or value is ir.UNBOUND or is_definition
    return is_harmless and not any(value is each for each in SEE_THE_FRAME)


class _Walk:
    """`code` is that of the function, or of one inside it."""

    def __init__(self, function: FunctionType, code: CodeType, builder: Builder) -> None:
        self._function, self._builder = function, builder
        self._blocks = bytecode.read(code).blocks.values()
        self._unknown = builder.emit(lost)
        self._variables: dict[str, Any] = {}
        self._varying: set[str] = set()

    def run(self, arguments: dict[str, Node]) -> Node:
        counts = Counter([*arguments, *self._assigned()])
        self._varying = {name for name, count in counts.items() if count > 1}
        for name, value in arguments.items():
            self._set(name, value)
        for block in self._blocks:
            for statement in block.statements:
                if statement.function is not Op.CELL:
                    self._set(statement.target, self._result(statement))
            self._finish(block)
        return self._unknown

    def _assigned(self) -> Iterator[str]:
        for block in self._blocks:
            yield from (each.target for each in block.statements if each.function is not Op.CELL)

    def _result(self, statement: ir.Assign) -> Any:
        builder, function = self._builder, statement.function
        if function is Op.SET_GLOBAL:
            raise NotCompiledError("it changes a global variable")
        operands = statement.arguments[function is Op.SET_CELL :]
        values = list(map(self._value, operands))
        if (result := evaluated(statement, values, self._function, builder)) is not None:
            return result
        if function is not Op.FUNCTION:
            return builder.emit(function, *values)
        definition, *defaults, cells = values
        for each in defaults:
            self._lose(each)
        code = definition.value
        shared = cells.arguments if isinstance(cells, Call) else map(Constant, cells.value or ())
        if cells in builder.steps:  # only the inner function uses them, and that is followed
            builder.steps.remove(cells)
        given = dict(zip(code.co_freevars, shared, strict=True))
        return _Walk(self._function, code, builder).run(given)

    def _finish(self, block: ir.Block) -> None:
        match block.end:
            case ir.Unreadable(construct):
                raise NotCompiledError(f"it has {construct}")
            case ir.Branch(test):
                self._builder.emit(bool, self._value(test))
            case ir.Return(value) | ir.Yield(value) | ir.Raise(value) if value:
                self._lose(self._value(value))
        for edge in (*block.edges, *block.handlers):
            for source in edge.moves.values():
                self._lose(self._value(source))

    def _value(self, operand: ir.Operand) -> Any:
        if isinstance(operand, Constant):
            return operand
        if operand not in self._variables:  # it may have been set in an earlier turn of a loop
            self._varying.add(operand)
        return self._variables.get(operand, self._unknown)

    def _set(self, name: str, value: Any) -> None:
        if name in self._varying:
            self._lose(value)
        else:
            self._variables[name] = value

    def _lose(self, value: Node | Bound) -> None:
        value = value.owner if isinstance(value, Bound) else value
        is_fixed = isinstance(value, Constant) and _is_fixed(value.value)
        if value is not self._unknown and not is_fixed:
            self._builder.emit(lost, value)
