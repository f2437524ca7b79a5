"""Runs one statement of the compiler's IR on tree nodes in place of values."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Sequence
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple, Protocol

from dryas.columns.records import Shape
from dryas.compiler import bytecode, ir
from dryas.compiler.ir import Constant, Method, NotCompiledError, Op
from dryas.lambdas.tree import Call, If, Node, immutable

UNBOUND = Constant(ir.UNBOUND)
IN_PLACE = {
    bytecode.OPERATORS[f"{symbol}="]: function
    for symbol, function in bytecode.OPERATORS.items()
    if f"{symbol}=" in bytecode.OPERATORS and symbol not in ("<", ">")
}
STORES = (setattr, operator.setitem, operator.delitem)


class Builder(Protocol):
    """Adds steps to the suite that is being built, and returns their nodes."""

    steps: list[Call | If]

    def emit(self, function: Any, *arguments: Node) -> Node: ...

    def call(self, callee: Node, arguments: Sequence[Node], keywords: tuple[str, ...]) -> Node: ...

    def attribute(self, owner: Node, name: str) -> Node: ...

    def method(self, owner: Node, name: str) -> Node | Bound: ...


class Bound(NamedTuple):
    """A method that is about to be called."""

    method: Method
    owner: Node


def evaluated(
    statement: ir.Assign, values: list[Any], function: FunctionType, builder: Builder
) -> Node | Bound | None:
    """None if no tree can say what it does. A cell is held as the value that it contains."""
    match statement.function, values:
        case Op.BOUND | Op.CELL_VALUE, [value] if value is UNBOUND:
            raise NotCompiledError(f"the variable {statement.arguments[0]!r} may have no value")
        case Op.SET_CELL, _ if statement.target in function.__code__.co_freevars:
            raise NotCompiledError(f"it changes the variable {statement.target!r}")
        case Op.MOVE | Op.BOUND | Op.CELL | Op.CELL_VALUE | Op.SET_CELL, [*_, value]:
            return value  # type: ignore[no-any-return]
        case Op.GLOBAL, [Constant(name)]:
            return _global(function, name)
        case Op.METHOD, [owner, Constant(name)]:
            return builder.method(owner, name)
        case builtins.getattr, [owner, Constant(name)]:
            return builder.attribute(owner, name)
        case operator.call, [Bound(method, owner), *arguments]:
            return builder.call(Constant(method), [owner, *arguments], statement.keywords)
        case operator.call, [callee, *arguments]:
            return builder.call(callee, arguments, statement.keywords)
        case Op.DICT, _:
            return _dict(builder, values[::2], values[1::2])
        case Op.FUNCTION, [Constant(code), *parts]:
            return _inner_function(function, code, parts)
        case Op() | builtins.iter | Method("append" | "extend" | "add" | "update"), _:
            return None
        case operation, [left, right] if operation in IN_PLACE:
            return builder.emit(IN_PLACE[operation], builder.emit(immutable, left), right)
    return None if statement.function in STORES else builder.emit(statement.function, *values)


def _global(function: Any, name: str) -> Node:
    for names in (function.__globals__, function.__builtins__):
        if name in names:
            return Constant(names[name])
    raise NotCompiledError(f"the name {name!r} has no value")


def _dict(builder: Builder, keys: Sequence[Node], values: Sequence[Node]) -> Node | None:
    names = [key.value for key in keys if isinstance(key, Constant) and type(key.value) is str]
    if len(names) < len(keys):
        return None
    fields = dict(zip(names, values, strict=True))
    return builder.emit(Shape(dict, tuple(fields)), *fields.values())


def _inner_function(outer: FunctionType, code: CodeType, parts: Sequence[Node]) -> Node | None:
    """A real function, if its defaults and what it captures are constant."""
    if _rebinds(code):
        raise NotCompiledError("an inner function changes one of its variables")
    constants = [each.value for each in parts if isinstance(each, Constant)]
    if len(constants) < len(parts) or any(each is ir.UNBOUND for each in constants[-1] or ()):
        return None
    defaults, _, cells = constants
    closure = tuple(map(CellType, cells or ()))
    return Constant(FunctionType(code, outer.__globals__, None, defaults, closure))


def _rebinds(code: CodeType) -> bool:
    """Whether it, or a function inside it, sets a variable that is `nonlocal`."""
    stores = (each for each in bytecode.read(code).statements() if each.function is Op.SET_CELL)
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return any(each.target in code.co_freevars for each in stores) or any(map(_rebinds, inner))
