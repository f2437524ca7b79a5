"""What stands in a function's way, as far as can be told without the types of its records."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from dryas.compiler import bytecode, ir, library
from dryas.compiler.flow import flow_of, reached
from dryas.compiler.inputs import is_data
from dryas.compiler.ir import NotCompiledError, Op
from dryas.compiler.lowering.traps import Obstacle, Place, name_of
from dryas.compiler.registry import IMPLEMENTATIONS, METHODS
from dryas.reflection.authorship import is_own_function, is_own_name
from dryas.reflection.closures import closure_values


def survey(function: Any) -> list[Obstacle]:
    """Those that only some records meet. Raises `NotCompiledError` for one that all do."""
    library.load()
    rare: list[Obstacle] = []
    if obstacle := _Survey(rare).of_callee(function, "", 0):
        raise NotCompiledError(str(obstacle))
    return list(dict.fromkeys(rare))


class _Survey:
    def __init__(self, rare: list[Obstacle]) -> None:
        self._rare = rare
        self._found: dict[CodeType, Obstacle | None] = {}

    def of_callee(self, callee: Any, caller: str, line: int, spelling: str = "") -> Obstacle | None:
        while isinstance(callee, partial | MethodType) and not _is_known(callee):
            callee = callee.func if isinstance(callee, partial) else callee.__func__
        callee = getattr(callee, "__wrapped__", callee) if hasattr(callee, "cache_info") else callee
        if isinstance(callee, FunctionType) and is_own_function(callee):
            return self._of_code(callee.__code__, callee)
        if _is_known(callee):
            return None
        name = f"{spelling}()" if spelling else name_of(callee)
        return Obstacle(Place(caller, line, f"it calls {name}"), "")

    def _of_code(self, code: CodeType, function: FunctionType) -> Obstacle | None:
        if code not in self._found:
            self._found[code] = None
            blocks = bytecode.read(code).blocks
            names = dict(closure_values(function))
            met = {at: self._in(block, code, function, names) for at, block in blocks.items()}
            stops = {at: first for at, each in met.items() if (first := next(each, None))}
            if stops and not _can_return(blocks, set(stops)):
                self._found[code] = next(iter(stops.values()))
            else:
                self._rare += stops.values()
        return self._found[code]

    def _in(
        self, block: ir.Block, code: CodeType, function: FunctionType, names: dict[str, Any]
    ) -> Iterator[Obstacle]:
        """`names` has the variables whose values are known."""
        for statement in () if isinstance(block.end, ir.Raise) else block.statements:
            values = [
                each.value if isinstance(each, ir.Constant) else names.get(each, ir.UNBOUND)
                for each in statement.arguments
            ]
            found, value = None, ir.UNBOUND
            match statement.function, values:
                case Op.GLOBAL, [name]:
                    value = (vars(builtins) | function.__globals__).get(name, value)
                case Op.MOVE | Op.CELL_VALUE, [value]:
                    pass
                case Op.METHOD | builtins.getattr, [ModuleType() | type() as owner, str(name)]:
                    value = getattr(owner, name, value)
                case operator.call | Op.SPREAD, [callee, *_] if callee is not ir.UNBOUND:
                    spelling = flow_of(code).spellings.get(statement.arguments[0], "")
                    found = self.of_callee(callee, code.co_name, statement.line, spelling)
                case Op.FUNCTION, [inner, *_]:
                    found = self._of_code(inner, function)
                case Op.SET_GLOBAL, [name, _]:
                    changes = f"it changes the global variable {name!r}"
                    found = Obstacle(Place(code.co_name, statement.line, changes), "")
            names[statement.target] = value
            if found:
                yield found
        if isinstance(block.end, ir.Unreadable):
            yield Obstacle(Place(code.co_name, block.line, ""), f"it has {block.end.construct}")


def _is_known(callee: Any) -> bool:
    if isinstance(callee, type) and issubclass(callee, BaseException):
        return True
    is_method = is_data(getattr(callee, "__self__", None)) or hasattr(callee, "__objclass__")
    cls = callee if isinstance(callee, type) else type(callee)
    is_getter = cls in (operator.itemgetter, operator.attrgetter)
    is_listed = cls.__hash__ is not None or cls is callee
    is_implemented = is_listed and callee in IMPLEMENTATIONS
    is_ufunc = callee is not cls and "__call__" in vars(METHODS.get(cls, object))
    return is_method or is_getter or is_implemented or is_ufunc or is_own_name(cls.__module__)


def _can_return(blocks: dict[int, ir.Block], stops: set[int]) -> bool:
    passed = reached([0], lambda at: (edge.target for edge in blocks[at].edges), stops) - stops
    return any(isinstance(blocks[at].end, ir.Return) for at in passed)
