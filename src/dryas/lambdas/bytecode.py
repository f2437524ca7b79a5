"""Runs a function's bytecode on tree nodes in place of values, for CPython 3.11 to 3.13.

Only forward jumps are followed, so each instruction is seen about once. At a branch both arms run
until they meet, and the values in which they then differ become the result of an `If`.
"""

from __future__ import annotations

import dis
import operator
import sys
from collections.abc import Sequence
from functools import lru_cache
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple, Protocol

from dryas.columns.records import Shape
from dryas.lambdas import tree
from dryas.lambdas.tree import Call, Constant, If, Method, Node, NotCompiledError, Suite
from dryas.reflection.closures import closure_values

_END = sys.maxsize  # the offset that every return jumps to
_IGNORED = {"RESUME", "NOP", "PRECALL", "EXTENDED_ARG", "COPY_FREE_VARS", "MAKE_CELL"}
_UNARY = {
    "UNARY_NEGATIVE": operator.neg,
    "UNARY_POSITIVE": operator.pos,
    "INTRINSIC_UNARY_POSITIVE": operator.pos,
    "UNARY_INVERT": operator.invert,
    "UNARY_NOT": operator.not_,
    "TO_BOOL": bool,
    "FORMAT_SIMPLE": format,
}
_BINARY = {
    symbol: getattr(operator, name)
    for symbol, name in zip(
        "+ - * / // % ** & | ^ << >> @".split(),
        "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift matmul".split(),
        strict=True,
    )
}
_COMPARISONS = dict(zip(dis.cmp_op, ["lt", "le", "eq", "ne", "gt", "ge"], strict=True))
_CONVERSIONS = [None, str, repr, ascii]  # in an f-string
_DEFAULTS, _KEYWORD_DEFAULTS, _ANNOTATIONS, _CLOSURE = 1, 2, 4, 8  # MAKE_FUNCTION's flags
_LOOPS = {"GET_ITER", "FOR_ITER", "JUMP_BACKWARD", "RETURN_GENERATOR"}


class Builder(Protocol):
    """Adds steps to the suite that is being built, and returns their nodes."""

    steps: list[Call | If]

    def emit(self, function: Any, *arguments: Node) -> Node: ...

    def call(self, callee: Node, arguments: Sequence[Node], keywords: tuple[str, ...]) -> Node: ...

    def attribute(self, owner: Node, name: str) -> Node: ...

    def method(self, owner: Node, name: str) -> list[Node]:
        """A callee, and then the receiver if the callee takes it."""


class _Instruction(NamedTuple):
    name: str
    arg: int
    value: Any
    text: str
    following: int  # the next offset


class _Frame(NamedTuple):
    stack: list[Any]  # of nodes; None is the NULL that CPython puts beside a callee
    variables: dict[str, Node]

    def slots(self) -> dict[Any, Any]:
        return {**dict(enumerate(self.stack)), **self.variables}

    def pop(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]


def execute(function: FunctionType, variables: dict[str, Node], builder: Builder) -> Node | None:
    """The node of the function's result; None if it always raises."""
    variables.update((name, Constant(value)) for name, value in closure_values(function))
    frame = _Machine(function, builder).run(0, _END, _Frame([], variables))
    return None if frame is None else frame.stack[-1]


@lru_cache(maxsize=1024)
def _instructions(code: CodeType) -> dict[int, _Instruction]:
    if sys.version_info >= (3, 14) or sys.implementation.name != "cpython":
        raise NotCompiledError("only the bytecode of CPython 3.11 to 3.13 is known")
    listed = list(dis.get_instructions(code))
    if any(each.opname in _LOOPS or "BACKWARD" in each.opname for each in listed):
        raise NotCompiledError("it has a loop, a comprehension or a generator")
    if code.co_exceptiontable:
        raise NotCompiledError("it has a try or with statement")
    offsets = [each.offset for each in listed]
    return {
        each.offset: _Instruction(
            each.argrepr if each.opname == "CALL_INTRINSIC_1" else each.opname,
            each.arg or 0,
            each.argval,
            each.argrepr,
            following,
        )
        for each, following in zip(listed, [*offsets[1:], _END], strict=True)
    }


class _Machine:
    def __init__(self, function: FunctionType, builder: Builder) -> None:
        self._function, self._builder = function, builder
        self._code = _instructions(function.__code__)
        self._keywords: tuple[str, ...] = ()  # of the next call
        self._has_made_a_closure = False

    def run(self, offset: int, stop: int, frame: _Frame | None) -> _Frame | None:
        """The frame on reaching `stop`; None if the code raises first."""
        while offset != stop and frame is not None:
            instruction = self._code[offset]
            successors = self._successors(offset)
            if len(successors) == 2:
                meeting = self._meeting(successors, stop)
                offset, frame = meeting, self._branch(instruction, meeting, frame)
            elif not successors:
                return None
            else:
                self._step(instruction, frame)
                (offset,) = successors
        if frame is not None and stop == _END:
            return _Frame(frame.stack[-1:], {})
        return frame

    def _successors(self, offset: int) -> set[int]:
        name, _, target, _, following = self._code[offset]
        if name.startswith("RETURN"):
            return {_END}
        if "JUMP" in name:
            return {target, following} if "IF" in name else {target}
        return set() if name == "RAISE_VARARGS" else {following}

    def _meeting(self, offsets: set[int], stop: int) -> int:
        """The first offset that every path from these passes through, unless it raises."""
        while len(offsets) > 1:
            offsets = offsets - {first := min(offsets)} | self._successors(first)
        return min([*offsets, stop])

    def _branch(self, jump: _Instruction, meeting: int, frame: _Frame) -> _Frame | None:
        builder = self._builder
        top = test = frame.stack.pop()
        if jump.name.endswith("NONE"):
            test = builder.emit(operator.is_, top, Constant(None))
        elif isinstance(top, Call) and top.function is bool and len(top.arguments) == 1:
            test = top.arguments[0]
        jumped = (jump.value, [top] if jump.name.endswith("OR_POP") else [])
        paths = [jumped, (jump.following, [])]
        if "IF_FALSE" in jump.name or "NOT_NONE" in jump.name:
            paths.reverse()
        outer, arms = builder.steps, []
        for start, kept in paths:
            builder.steps = []
            end = self.run(start, meeting, _Frame(frame.stack + kept, dict(frame.variables)))
            arms.append((builder.steps, end))
        builder.steps = outer
        return self._merge(test, arms)

    def _merge(self, test: Node, arms: list[tuple[list[Any], _Frame | None]]) -> _Frame | None:
        ends = [(steps, end.slots()) for steps, end in arms if end is not None]
        slots = {k: v for _, own in ends[:1] for k, v in own.items() if k in ends[-1][1]}
        differing = [
            key
            for key, node in slots.items()
            if any(own[key] is not node or own[key] in steps for steps, own in ends)
        ]
        suites = []
        for steps, end in arms:
            values = [end.slots()[key] for key in differing] if end is not None else []
            if end is not None and len(values) != 1:
                steps.append(Call(Shape(tuple), tuple(values)))
                values = steps[-1:]
            suites.append(Suite(steps, values[0] if values else None))
        self._builder.steps.append(merged := If(test, *suites))
        for position, key in enumerate(differing):
            slots[key] = self._item(merged, position) if len(differing) > 1 else merged
        stack = [node for key, node in slots.items() if isinstance(key, int)]
        variables = {key: node for key, node in slots.items() if isinstance(key, str)}
        return _Frame(stack, variables) if ends else None

    def _step(self, instruction: _Instruction, frame: _Frame) -> None:
        name, arg, value, text, _ = instruction
        stack, emit = frame.stack, self._builder.emit
        push, pop = stack.append, frame.pop
        match name:
            case _ if name in _IGNORED or name in ("JUMP_FORWARD", "RETURN_VALUE"):
                pass
            case _ if name in _UNARY:
                push(emit(_UNARY[name], stack.pop()))
            case _ if "_FAST" in name or name in ("LOAD_DEREF", "STORE_DEREF", "LOAD_CLOSURE"):
                self._move_variables(name, value, frame)
            case "LOAD_CONST" | "RETURN_CONST":
                push(Constant(value))
            case "LOAD_ASSERTION_ERROR":
                push(Constant(AssertionError))
            case "LOAD_GLOBAL":
                stack += [*[None] * (arg & 1), self._global(value)]
            case "LOAD_ATTR" if sys.version_info < (3, 12) or not arg & 1:
                push(self._builder.attribute(stack.pop(), value))
            case "LOAD_ATTR" | "LOAD_METHOD":
                stack += [None, *self._builder.method(stack.pop(), value)][-2:]
            case "PUSH_NULL":
                push(None)
            case "POP_TOP":
                stack.pop()
            case "COPY":
                push(stack[-arg])
            case "SWAP":
                stack[-1], stack[-arg] = stack[-arg], stack[-1]
            case "KW_NAMES":
                self._keywords = self._function.__code__.co_consts[arg]
            case "CALL" | "CALL_KW":
                keywords = stack.pop().value if name == "CALL_KW" else self._keywords
                self._keywords = ()
                callee, *arguments = (node for node in pop(arg + 2) if node is not None)
                push(self._builder.call(callee, arguments, keywords))
            case "BINARY_OP":
                left, right = pop(2)
                left = emit(tree.immutable, left) if text.endswith("=") else left
                push(emit(_BINARY[text.removesuffix("=")], left, right))
            case "COMPARE_OP":
                result = emit(getattr(operator, _COMPARISONS[value]), *pop(2))
                push(emit(bool, result) if text.startswith("bool") else result)
            case "IS_OP":
                push(emit(operator.is_not if arg else operator.is_, *pop(2)))
            case "CONTAINS_OP":
                found = emit(operator.contains, stack.pop(), stack.pop())
                push(emit(operator.not_, found) if arg else found)
            case "BINARY_SUBSCR":
                push(emit(operator.getitem, *pop(2)))
            case "BINARY_SLICE":
                span = emit(slice, *pop(2))
                push(emit(operator.getitem, stack.pop(), span))
            case "UNPACK_SEQUENCE":
                items = emit(tree.unpack, stack.pop(), Constant(arg))
                stack += [self._item(items, position) for position in range(arg)][::-1]
            case "MAKE_FUNCTION" | "SET_FUNCTION_ATTRIBUTE":
                push(self._make_function(stack.pop().value, arg, stack))
            case _:
                push(self._build(instruction, frame))

    def _build(self, instruction: _Instruction, frame: _Frame) -> Node:
        arg, emit, pop = instruction.arg, self._builder.emit, frame.pop
        match instruction.name:
            case "BUILD_TUPLE" | "BUILD_LIST":
                return emit(Shape(tuple if instruction.name == "BUILD_TUPLE" else list), *pop(arg))
            case "LIST_EXTEND":  # as in [1, 2, 3]
                match pop(2):
                    case [Call(Shape(), start), Constant(tuple() as items)]:
                        return emit(Shape(list), *start, *map(Constant, items))
            case "BUILD_CONST_KEY_MAP":
                return self._dict(list(map(Constant, frame.stack.pop().value)), pop(arg))
            case "BUILD_MAP":
                pairs = pop(2 * arg)
                return self._dict(pairs[::2], pairs[1::2])
            case "BUILD_SLICE":
                return emit(slice, *pop(arg))
            case "BUILD_STRING":
                return emit(Method("join"), Constant(""), emit(Shape(tuple), *pop(arg)))
            case "CONVERT_VALUE":
                return emit(_CONVERSIONS[arg], *pop(1))
            case "FORMAT_WITH_SPEC":
                return emit(format, *pop(2))
            case "FORMAT_VALUE":
                value, *spec = pop(2 if arg & 4 else 1)
                return emit(format, emit(_CONVERSIONS[arg & 3], value) if arg & 3 else value, *spec)
        raise NotCompiledError(f"it uses the instruction {instruction.name}")

    def _move_variables(self, instruction: str, names: Any, frame: _Frame) -> None:
        """3.13 joins two moves, as in STORE_FAST_LOAD_FAST."""
        verbs = [word for word in instruction.split("_") if word in ("LOAD", "STORE", "DELETE")]
        for verb, name in zip(verbs, [names] if isinstance(names, str) else names, strict=True):
            is_shared = self._has_made_a_closure or name in self._function.__code__.co_freevars
            if verb == "DELETE" or (instruction == "STORE_DEREF" and is_shared):
                raise NotCompiledError(f"it changes the variable {name!r}")
            if verb == "STORE":
                frame.variables[name] = frame.stack.pop()
            elif name in frame.variables:
                frame.stack.append(frame.variables[name])
            else:
                raise NotCompiledError(f"the variable {name!r} may have no value")

    def _global(self, name: str) -> Node:
        function: Any = self._function
        for names in (function.__globals__, function.__builtins__):
            if name in names:
                return Constant(names[name])
        raise NotCompiledError(f"the name {name!r} has no value")

    def _item(self, sequence: Node, position: int) -> Node:
        return self._builder.emit(operator.getitem, sequence, Constant(position))

    def _dict(self, keys: Sequence[Node], values: Sequence[Node]) -> Node:
        names = [key.value for key in keys if isinstance(key, Constant)]
        if len(names) < len(keys) or not all(type(name) is str for name in names):
            raise NotCompiledError("it makes a dict whose keys are not constant strings")
        fields = dict(zip(names, values, strict=True))
        return self._builder.emit(Shape(dict, tuple(fields)), *fields.values())

    def _make_function(self, made: Any, flags: int, stack: list[Any]) -> Node:
        """A real function, if what it captures is constant. 3.13 sets one attribute at a time."""
        if isinstance(made, CodeType):
            cells = tuple(CellType() for _ in made.co_freevars)
            made = FunctionType(made, self._function.__globals__, None, None, cells)
        for flag in (_CLOSURE, _ANNOTATIONS, _KEYWORD_DEFAULTS, _DEFAULTS):
            if flags & flag and not isinstance(stack[-1], Constant):
                raise NotCompiledError("it makes a function that depends on the record")
            if flags & flag == _CLOSURE:
                self._has_made_a_closure = True
                for cell, value in zip(made.__closure__, stack[-1].value, strict=True):
                    cell.cell_contents = value
            elif flags & flag == _DEFAULTS:
                made.__defaults__ = stack[-1].value
            if flags & flag:
                stack.pop()
        return Constant(made)
