"""Which strings a pattern that varies may be, as `p` does in `for p in PATTERNS: re.search(p, s)`.

The user's code is read backwards from the call. The running code compares the pattern with each
guess, so a wrong one only leaves records to Python.
"""

from __future__ import annotations

import builtins
import operator
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from inspect import getattr_static
from itertools import chain, islice, product
from types import BuiltinMethodType, NoneType
from typing import Any

from dryas.columns.records import Shape
from dryas.compiler import ir
from dryas.compiler.flow import flow_of
from dryas.compiler.ir import Method, Op
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.frames import Frame
from dryas.compiler.types import UNKNOWN, Object, Struct, Value

MOST = 24  # since each takes code of its own
_MOST_STEPS = 2000

_SCALARS = (str, bytes, int, float, bool, NoneType)
_CONTAINERS = (tuple, list, dict, set, frozenset)
_LAZY: Any = (map, zip, enumerate, type({}.items()), type({}.keys()), type({}.values()))
_PASSING = (Op.MOVE, Op.CELL, Op.SET_CELL, Op.CELL_VALUE, Op.LITERAL, iter)  # their last argument
# Functions, and names of methods. The first kind never looks at a container's items.
_MOVING = (list, tuple, zip, enumerate, ir.unpack, operator.getitem, "items", "keys", "values")
_PURE = (re.escape, format, str, len, sorted, map, operator.add, operator.iadd, operator.mod)
_PURE_METHODS = "join format upper lower strip replace split encode".split()


def guessed_patterns(b: Builder) -> list[Any]:
    """For the call of one of `re`'s functions that is being lowered."""
    frames = (
        [each for each in b.scope.frame.chain() if not each.is_library] if b.scope.frame else []
    )
    call: Any = frames and frames[0].statement
    if getattr(call, "function", None) is not operator.call or len(call.arguments) < 2:
        return []
    names = dict(zip(reversed(call.keywords), reversed(call.arguments), strict=False))
    guesser = _Guesser(b, frames)
    found = guesser.before(frames[0], call, names.get("pattern", call.arguments[1]))
    captures = b.compilation.captures
    for entry, value in enumerate(captures.values):  # so that other patterns get other code
        if id(value) in guesser.used and _is_plain(value):
            captures.pin(entry)
    return list(dict.fromkeys(each for each in found if type(each) in (str, bytes)))


class _Guesser:
    """Each method gives the objects that something may be. It never runs the user's code."""

    def __init__(self, b: Builder, frames: list[Frame]) -> None:
        self._b, self._frames = b, frames
        self._found: dict[tuple[Frame, ir.Block, int, str], list[Any]] = {}
        self.used: dict[int, Any] = {}  # by `id`

    def before(self, frame: Frame, statement: Any, operand: ir.Operand) -> list[Any]:
        for block in flow_of(frame.code).blocks.values():
            if statement in (steps := [*block.statements, block]):
                return self._at(frame, block, steps.index(statement), operand)
        return []

    def _at(self, frame: Frame, block: ir.Block, index: int, operand: ir.Operand) -> list[Any]:
        if not isinstance(operand, str):
            return [operand.value]
        if (key := (frame, block, index, operand)) not in self._found:
            self._found[key] = []  # for a loop that comes back here
            if len(self._found) < _MOST_STEPS:
                found = {id(each): each for each in self._variable(frame, block, index, operand)}
                self._found[key] = list(found.values())
                self.used |= found
        return self._found[key]

    def _variable(self, frame: Frame, block: ir.Block, index: int, name: str) -> Iterator[Any]:
        for at, statement in reversed(list(enumerate(block.statements[:index]))):
            if statement.target == name:
                arguments = [self._at(frame, block, at, each) for each in statement.arguments]
                yield from _results(frame, statement, arguments)
                return
        blocks = flow_of(frame.code).blocks
        if block is blocks[0]:
            yield from self._given(frame, name)
        for earlier in blocks.values():
            end, last = earlier.end, len(earlier.statements)
            for edge in (*earlier.edges, *earlier.handlers):
                if blocks.get(edge.target) is not block:
                    continue
                source = edge.moves.get(name, name)
                if isinstance(end, ir.Next) and source == end.item:
                    containers = filter(_is_container, self._at(frame, earlier, last, end.iterator))
                    yield from islice(chain.from_iterable(containers), MOST + 1)
                else:
                    yield from self._at(frame, earlier, last, source)

    def _given(self, frame: Frame, name: str) -> list[Any]:
        """A parameter, or a variable of an enclosing function."""
        code, outer = frame.code, self._frames[self._frames.index(frame) + 1 :]
        if name in code.co_freevars and code is frame.function.__code__:
            return _contents((frame.function.__closure__ or ())[code.co_freevars.index(name)])
        if name in code.co_freevars or name == ".0":
            maker = next((each for each in outer if code in each.code.co_consts), None)
            if maker is None:
                return []
            if name == ".0" and (start := _first_call_of(maker, code)):
                return self.before(maker, start, start.arguments[-1])
            return self.before(maker, maker.statement, name)
        if (
            name in frame.arguments
            and (value := self._object(frame.arguments[name])) is not UNKNOWN
        ):
            return [value]
        call: Any = outer[0].statement if outer else None
        if getattr(call, "function", None) is not operator.call or name not in code.co_varnames:
            return []
        count = len(call.arguments) - len(call.keywords) - 1
        names = code.co_varnames[code.co_varnames[0] == "self" :][:count]
        operands = dict(zip((*names, *call.keywords), call.arguments[1:], strict=False))
        return self.before(outer[0], call, operands[name]) if name in operands else []

    def _object(self, value: Value) -> Any:
        """The one that a value of the compiled code stands for, if it is constant or captured."""
        b, kind = self._b, value.type
        if isinstance(kind, Object):
            for entry, captured in enumerate(b.compilation.captures.values):
                _, own = b.memo.get((Op.CAPTURED, entry)) or (None, None)
                if isinstance(own, Object) and own.root is kind.root:
                    return captured
        if isinstance(kind, Struct) and kind.cls in (tuple, dict):
            items = tuple(map(self._object, value.items))
            if any(each is UNKNOWN for each in items):
                return UNKNOWN
            return items if kind.cls is tuple else dict(zip(kind.names, items, strict=True))
        return b.known(value, may_pin=True)


def _contents(cell: Any) -> list[Any]:
    with suppress(ValueError):
        return [cell.cell_contents]
    return []


def _first_call_of(frame: Frame, code: Any) -> ir.Assign | None:
    """That which starts a comprehension."""
    statements = list(flow_of(frame.code).function.statements())
    made = [
        each.target
        for each in statements
        if each.function is Op.FUNCTION and getattr(each.arguments[0], "value", None) is code
    ]
    calls = (each for each in statements if each.function is operator.call)
    return next((each for each in calls if each.arguments[0] in made), None)


def _results(frame: Frame, statement: ir.Assign, arguments: list[list[Any]]) -> Iterator[Any]:
    function = statement.function
    if function in _PASSING:
        yield from arguments[-1]
    elif function is operator.getitem and not arguments[1]:  # the record may choose any item
        for each in filter(_is_container, arguments[0]):
            yield from islice(each.values() if type(each) is dict else each, MOST + 1)
    else:
        for values in islice(product(*arguments), MOST * MOST):
            with suppress(Exception):
                yield _result(frame, function, values, statement.keywords)


def _result(frame: Frame, function: Any, values: Sequence[Any], keywords: tuple[str, ...]) -> Any:
    """It raises if that cannot be told."""
    if function is Op.GLOBAL:
        return (vars(builtins) | frame.function.__globals__)[values[0]]
    if function in (getattr, Op.METHOD):
        return (getattr if _is_container(values[0]) else getattr_static)(*values)
    if isinstance(function, Shape) and values:  # an empty list is about to be filled
        return function.cls(values)
    if function is Op.DICT and values:
        return dict(zip(values[::2], values[1::2], strict=True))
    if function is operator.call:
        function, *values = values
    if not _is_harmless(function, values):
        raise LookupError
    result = ir.invoke(operator.add if function is operator.iadd else function, values, keywords)
    return list(result) if type(result) in _LAZY else result


def _is_harmless(function: Any, values: Sequence[Any]) -> bool:
    if type(function) is BuiltinMethodType and _is_container(function.__self__):
        function, values = Method(function.__name__), [function.__self__, *values]
    name = function.name if type(function) is Method else ""
    if _is_among(function, _MOVING) or name in _MOVING:
        return all(_is_container(each) or type(each) in _SCALARS for each in values)
    is_pure = _is_among(function, _PURE) or name in _PURE_METHODS
    return is_pure and all(_is_plain(each) or _is_among(each, _PURE) for each in values)


def _is_among(value: Any, known: Sequence[Any]) -> bool:
    return any(value is each for each in known)


def _is_container(value: Any) -> bool:
    return type(value) in (str, bytes, *_CONTAINERS)


def _is_plain(value: Any, depth: int = 4) -> bool:
    if type(value) not in _CONTAINERS:
        return type(value) in _SCALARS
    items = value.items() if type(value) is dict else value
    return depth > 0 and all(_is_plain(each, depth - 1) for each in items)
