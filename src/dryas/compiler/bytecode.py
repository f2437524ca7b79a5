"""Reads the bytecode of CPython 3.11 to 3.15. No other module knows how those differ."""

from __future__ import annotations

import dis
import operator
import sys
from functools import lru_cache
from itertools import count, dropwhile
from types import CodeType
from typing import Any

from dryas.columns.records import Shape
from dryas.compiler import ir
from dryas.compiler.ir import Constant, Edge, Method, NotCompiledError, Op, Operand
from dryas.compiler.literals import with_literals

IS_KNOWN = sys.implementation.name == "cpython" and sys.version_info < (3, 16)

_IGNORED = {"RESUME", "NOP", "PRECALL", "EXTENDED_ARG", "COPY_FREE_VARS", "NOT_TAKEN"}
_DROPS = {"POP_TOP", "POP_EXCEPT", "END_FOR", "POP_ITER"}
_UNARY = {
    "UNARY_NEGATIVE": operator.neg,
    "UNARY_POSITIVE": operator.pos,
    "INTRINSIC_UNARY_POSITIVE": operator.pos,
    "UNARY_INVERT": operator.invert,
    "UNARY_NOT": operator.not_,
    "TO_BOOL": bool,
    "FORMAT_SIMPLE": format,
    "LIST_TO_TUPLE": tuple,
    "INTRINSIC_LIST_TO_TUPLE": tuple,
}
_ARITHMETIC = "add sub mul truediv floordiv mod pow and or xor lshift rshift matmul".split()
OPERATORS = {"[]": operator.getitem} | {
    symbol + equals: getattr(operator, f"__{in_place}{name}__")
    for symbol, name in zip("+ - * / // % ** & | ^ << >> @".split(), _ARITHMETIC, strict=True)
    for equals, in_place in [("", ""), ("=", "i")]
}
OPERATORS |= {
    symbol: getattr(operator, name)
    for symbol, name in zip(dis.cmp_op, "lt le eq ne gt ge".split(), strict=True)
}
_CONVERSIONS = [None, str, repr, ascii]  # in an f-string
_ADDERS = {"LIST_APPEND": "append", "LIST_EXTEND": "extend", "SET_ADD": "add"}
_ADDERS |= {"SET_UPDATE": "update"}
_FUNCTION_PARTS = {8: 3, 16: None, 4: None, 2: 2, 1: 1}  # a flag's place among Op.FUNCTION's
# Handlers that only serve `generator.throw`, or turn a StopIteration into a RuntimeError.
_OF_GENERATORS = ("CLEANUP_THROW", "INTRINSIC_STOPITERATION_ERROR")
_CONSTRUCTS = {"WITH": "a with statement", "SPECIAL": "a with statement"}
_CONSTRUCTS |= {"CLASS": "a class statement", "DELETE": "del"}
_PEEKS = {"GET_LEN": len, "MATCH_SEQUENCE": Op.IS_SEQUENCE, "MATCH_MAPPING": Op.IS_MAPPING}
_LONGEST_DISPLAY = 16  # constants that are put in a list one by one, and not copied there
_NONE = Constant(None)


@lru_cache(maxsize=4096)
def read(code: CodeType) -> ir.Function:
    if not IS_KNOWN:
        raise NotCompiledError("only the bytecode of CPython 3.11 to 3.15 is known")
    return _Reader(code).function()


def _name(instruction: dis.Instruction) -> str:
    return instruction.argrepr if "INTRINSIC" in instruction.opname else instruction.opname


def _is_short_tuple(operand: Operand) -> bool:
    value = getattr(operand, "value", None)
    return isinstance(value, tuple) and len(value) <= _LONGEST_DISPLAY


class _Reader:
    """Runs the instructions on a stack of operands. None is the NULL beside a callee."""

    def __init__(self, code: CodeType) -> None:
        self._code, bytecode = code, dis.Bytecode(code)
        self._listed = list(bytecode)
        self._index = {each.offset: index for index, each in enumerate(self._listed)}
        self._handlers = [
            entry
            for entry in bytecode.exception_entries  # type: ignore[attr-defined]
            if _name(self._listed[self._index[entry.target]]) not in _OF_GENERATORS
        ]
        self._starts = {each.argval for each in self._listed if each.opcode in dis.hasjrel}
        self._starts |= {entry.target for entry in self._handlers}
        self._stacks: dict[int, list[Any]] = {0: []}  # with which each block starts
        self._temporaries = map("%{}".format, count())
        self._stack: list[Any] = []
        self._statements: list[ir.Assign] = []
        self._at, self._line = self._listed[0], code.co_firstlineno
        self._keywords: tuple[str, ...] = ()  # of the next call
        deleted = {each.argval for each in self._listed if each.opname == "DELETE_FAST"}
        self._parameters = set(code.co_varnames[: code.co_argcount]) - deleted
        self._assigned: set[str] = set()  # for certain, at this point of the block
        self._supers: set[Operand] = set()  # that hold `super`, in a method

    def function(self) -> ir.Function:
        blocks: dict[int, ir.Block] = {}
        while unread := self._stacks.keys() - blocks.keys():
            blocks[min(unread)] = self._block(min(unread))
        return ir.Function(self._code, dict(sorted(blocks.items())), self._catches_everything())

    def _catches_everything(self) -> bool:
        for index, instruction in enumerate(self._listed):
            if instruction.opname == "PUSH_EXC_INFO":
                names = (each.opname for each in self._listed[index + 1 :])
                test = next(dropwhile(lambda name: name.startswith(("LOAD", "BUILD")), names))
                if test != "CHECK_EXC_MATCH":
                    return True
        return not {"BaseException", "GeneratorExit"}.isdisjoint(self._code.co_names)

    def _block(self, start: int) -> ir.Block:
        self._stack, self._statements = list(self._stacks[start]), []
        self._assigned = set(self._parameters)
        for index in count(self._index[start]):
            self._at = instruction = self._listed[index]
            self._line = (instruction.positions and instruction.positions.lineno) or self._line
            if instruction.offset in self._starts and instruction.offset != start:
                end: ir.End | None = ir.Jump(self._edge(instruction.offset, self._stack))
                break
            if end := self._end(instruction, index + 1) or self._step(instruction):
                break
        assert end is not None
        handler = self._handler() if isinstance(end, ir.Branch | ir.Next | ir.Raise) else None
        return ir.Block(with_literals(self._statements), end, self._line, handler)

    def _edge(self, target: int, stack: list[Any]) -> Edge:
        slots = [each and f"${depth}" for depth, each in enumerate(stack)]
        self._stacks.setdefault(target, slots)
        return Edge(target, {to: of for to, of in zip(slots, stack, strict=True) if to != of})

    def _handler(self) -> Edge | None:
        for start, end, target, depth, has_offset in self._handlers:
            if start <= self._at.offset < end:
                kept = [*self._stack, *[_NONE] * depth][:depth]
                return self._edge(target, [*kept, *[_NONE] * has_offset, ir.EXCEPTION])
        return None

    def _end(self, instruction: dis.Instruction, following: int) -> ir.End | None:
        name, target, stack = instruction.opname, instruction.argval, self._stack

        def onward(*pushed: Operand) -> Edge:
            return self._edge(self._listed[following].offset, [*stack, *pushed])

        match name:
            case "RETURN_VALUE" | "RETURN_CONST":
                return ir.Return(stack.pop() if name == "RETURN_VALUE" else Constant(target))
            case "RAISE_VARARGS" | "RERAISE":
                raised = self._pop(1 if name == "RERAISE" else target)
                return ir.Raise(raised[0] if raised else None)
            case "RETURN_GENERATOR" | "YIELD_VALUE":
                return ir.Yield(stack.pop() if name == "YIELD_VALUE" else None, onward(_NONE))
            case "FOR_ITER" | "SEND":  # `yield from` sends only None
                size = len(stack) + dis.stack_effect(instruction.opcode, instruction.arg, jump=True)
                self._pop(name == "SEND")
                spent = [*stack, None][: size - (name == "SEND")] + [_NONE] * (name == "SEND")
                item = next(self._temporaries)
                return ir.Next(
                    stack[-1] or stack[-2], onward(item), self._edge(target, spent), item
                )
            case _ if "JUMP" in name and "IF" in name:
                test = top = stack.pop()
                if name.endswith("NONE"):
                    test = self._emit(operator.is_, top, _NONE)
                jump = self._edge(target, stack + [top] * name.endswith("OR_POP"))
                is_negated = "IF_FALSE" in name or "NOT_NONE" in name
                return ir.Branch(test, *((onward(), jump) if is_negated else (jump, onward())))
            case _ if "JUMP" in name:
                return ir.Jump(self._edge(target, stack))
        return None

    def _step(self, instruction: dis.Instruction) -> ir.Unreadable | None:
        name, arg, value = _name(instruction), instruction.arg or 0, instruction.argval
        stack, push, pop, emit = self._stack, self._stack.append, self._pop, self._emit
        match name:
            case _ if name in _IGNORED:
                pass
            case _ if name in _DROPS:
                pop(-self._effect())
            case _ if name in _UNARY:
                push(emit(_UNARY[name], *pop(1)))
            case _ if "_FAST" in name or name.endswith(("_DEREF", "_CLOSURE", "_CELL")):
                self._variables(name, value)
            case "LOAD_CONST" | "LOAD_SMALL_INT":
                push(Constant(value))
            case "LOAD_COMMON_CONSTANT":
                push(Constant(vars(dis)["_common_constants"][arg]))
            case "LOAD_ASSERTION_ERROR":
                push(Constant(AssertionError))
            case "LOAD_GLOBAL":
                self._push_callee(found := emit(Op.GLOBAL, Constant(value)), arg & 1)
                if value == "super" and "__class__" in self._code.co_freevars:
                    self._supers.add(found)
            case "STORE_GLOBAL":
                emit(Op.SET_GLOBAL, Constant(value), *pop(1))
            case "IMPORT_NAME" if stack[-2].value == 0:
                push(emit(Op.IMPORT, Constant(value), Constant(bool(pop(2)[1].value))))
            case "IMPORT_FROM":
                push(emit(getattr, stack[-1], Constant(value)))
            case "LOAD_ATTR" | "LOAD_METHOD":
                is_called = self._effect()
                found = emit(Op.METHOD if is_called else getattr, *pop(1), Constant(value))
                self._push_callee(found, is_called)
            case "STORE_ATTR":
                emit(setattr, stack.pop(), Constant(value), stack.pop())
            case "PUSH_NULL":
                push(None)
            case "COPY":
                push(stack[-arg])
            case "SWAP":
                stack[-1], stack[-arg] = stack[-arg], stack[-1]
            case "KW_NAMES":
                self._keywords = self._code.co_consts[arg]
            case "CALL" | "CALL_KW":
                keywords = stack.pop().value if name == "CALL_KW" else self._keywords
                self._keywords = ()
                callee, *given = filter(None, pop(arg + 2))
                push(emit(operator.call, callee, *given or self._unsaid(callee), keywords=keywords))
            case "LOAD_SUPER_ATTR":
                self._push_callee(
                    emit(getattr, emit(operator.call, *pop(3)), Constant(value)), self._effect() + 2
                )
            case "CALL_FUNCTION_EX":
                push(emit(Op.SPREAD, *filter(None, pop(1 - self._effect()))))
            case "MAKE_FUNCTION" | "SET_FUNCTION_ATTRIBUTE":
                self._function(arg, is_new=name == "MAKE_FUNCTION")
            case "GET_ITER" | "GET_YIELD_FROM_ITER":
                stack += [emit(iter, *pop(1)), *[None] * self._effect()]
            case "END_SEND":
                push(pop(1 - self._effect())[-1])
            case "PUSH_EXC_INFO":
                stack.insert(-1, _NONE)
            case "CHECK_EXC_MATCH":
                push(emit(isinstance, stack[-2], stack.pop()))
            case _ if not (self._operate(name, arg, value) or self._build(name, arg)):
                words = (words for key, words in _CONSTRUCTS.items() if key in name)
                return ir.Unreadable(next(words, f"the instruction {name}"))
        return None

    def _operate(self, name: str, arg: int, value: Any) -> bool:
        stack, push, pop, emit = self._stack, self._stack.append, self._pop, self._emit
        match name:
            case "BINARY_OP" | "BINARY_SUBSCR":
                push(emit(OPERATORS[self._at.argrepr or "[]"], *pop(2)))
            case "COMPARE_OP":
                result = emit(OPERATORS[value], *pop(2))
                push(emit(bool, result) if self._at.argrepr.startswith("bool") else result)
            case "IS_OP":
                push(emit(operator.is_not if arg else operator.is_, *pop(2)))
            case "CONTAINS_OP":
                found = emit(operator.contains, stack.pop(), stack.pop())
                push(emit(operator.not_, found) if arg else found)
            case "BINARY_SLICE" | "STORE_SLICE":
                push(emit(slice, *pop(2)))
                self._operate(name.replace("SLICE", "SUBSCR"), arg, value)
            case "STORE_SUBSCR":
                emit(operator.setitem, *pop(2), stack.pop())
            case "DELETE_SUBSCR":
                emit(operator.delitem, *pop(2))
            case "UNPACK_SEQUENCE":
                self._push_items(emit(ir.unpack, stack.pop(), Constant(arg)), arg)
            case "UNPACK_EX":
                counts = arg & 0xFF, arg >> 8
                items = emit(Op.STARRED, stack.pop(), *map(Constant, counts))
                self._push_items(items, sum(counts) + 1)
            case _ if name in _PEEKS:
                push(emit(_PEEKS[name], stack[-1]))
            case "MATCH_KEYS":
                push(emit(Op.MATCHED_KEYS, *stack[-2:]))
            case "MATCH_CLASS":
                push(emit(Op.MATCHED_CLASS, *pop(3), Constant(arg)))
            case "CONVERT_VALUE":
                push(emit(_CONVERSIONS[arg], *pop(1)))
            case "FORMAT_WITH_SPEC":
                push(emit(format, *pop(2)))
            case "FORMAT_VALUE":
                shown, *spec = pop(2 if arg & 4 else 1)
                push(emit(format, emit(_CONVERSIONS[arg & 3], shown) if arg & 3 else shown, *spec))
            case _:
                return False
        return True

    def _build(self, name: str, arg: int) -> bool:
        stack, push, pop, emit = self._stack, self._stack.append, self._pop, self._emit
        match name:
            case "BUILD_TUPLE" | "BUILD_LIST":
                push(emit(Shape(tuple if name == "BUILD_TUPLE" else list), *pop(arg)))
            case "BUILD_SET" | "BUILD_SLICE":
                push(emit(Op.SET if name == "BUILD_SET" else slice, *pop(arg)))
            case "BUILD_STRING":
                push(emit(Method("join"), Constant(""), emit(Shape(tuple), *pop(arg))))
            case "BUILD_MAP":
                push(emit(Op.DICT, *pop(2 * arg)))
            case "BUILD_CONST_KEY_MAP":
                pairs = zip(map(Constant, stack.pop().value), pop(arg), strict=True)
                push(emit(Op.DICT, *(each for pair in pairs for each in pair)))
            case "LIST_EXTEND" if _is_short_tuple(stack[-1]) and (
                display := self._display(stack[-2], Shape(list))
            ):
                display.arguments += tuple(map(Constant, stack.pop().value))  # as in [1, 2, 3]
            case _ if name in _ADDERS:
                emit(Method(_ADDERS[name]), stack[-arg - 1], stack.pop())
            case "MAP_ADD":
                emit(operator.setitem, stack[-arg - 2], *pop(2))
            case "DICT_UPDATE" | "DICT_MERGE":
                both = pop(2)
                is_empty = (display := self._display(both[0], Op.DICT)) and not display.arguments
                if display and is_empty:
                    self._statements.remove(display)
                merge = Op.MERGED if name == "DICT_UPDATE" else Op.KEYWORDS
                push(emit(merge, *both[bool(is_empty) :]))
            case _:
                return False
        return True

    def _variables(self, instruction: str, names: Any) -> None:
        """From 3.13 on, one instruction may make two moves, as STORE_FAST_LOAD_FAST does."""
        stack, is_cell = self._stack, instruction.endswith("DEREF")
        verbs = [w for w in instruction.split("_") if w in ("LOAD", "STORE", "DELETE", "MAKE")]
        for verb, name in zip(verbs, [names] if isinstance(names, str) else names, strict=True):
            is_unchecked = sys.version_info < (3, 12) and name not in self._assigned
            may_be_unbound = "CHECK" in instruction or is_unchecked
            (self._assigned.discard if verb == "DELETE" else self._assigned.add)(name)
            if verb == "DELETE" or (verb == "LOAD" and may_be_unbound and "FAST" in instruction):
                self._emit(Op.CELL_VALUE if is_cell else Op.BOUND, name)
            if verb == "LOAD":
                stack.append(self._emit(Op.CELL_VALUE, name) if is_cell else name)
            if verb == "MAKE":
                self._assign(name, Op.CELL, name)
            elif verb != "LOAD" or instruction.endswith("CLEAR"):
                value = stack.pop() if verb == "STORE" else Constant(ir.UNBOUND)
                self._assign(name, *((Op.SET_CELL, name) if is_cell else (Op.MOVE,)), value)

    def _assign(self, name: str, function: Op, *arguments: Operand) -> None:
        if name in self._stack:
            old = self._emit(Op.MOVE, name)
            self._stack[:] = [old if each == name else each for each in self._stack]
        self._emit(function, *arguments)
        self._statements[-1].target = name

    def _function(self, flags: int, *, is_new: bool) -> None:
        """From 3.13 on, its parts are set one at a time."""
        top = self._stack.pop()
        made = self._emit(Op.FUNCTION, top, _NONE, _NONE, _NONE) if is_new else top
        parts = list(self._statements[-1].arguments)
        for flag, place in _FUNCTION_PARTS.items():
            if flags & flag and (part := self._stack.pop()) and place:
                parts[place] = part
        self._statements[-1].arguments = tuple(parts)
        self._stack.append(made)

    def _unsaid(self, callee: Operand) -> list[Operand]:
        """The arguments of `super()`, which it would find in its caller's frame."""
        code = self._code
        if callee not in self._supers or not code.co_argcount:
            return []
        if (first := code.co_varnames[0]) in code.co_cellvars:
            first = self._emit(Op.CELL_VALUE, first)
        return [self._emit(Op.CELL_VALUE, "__class__"), first]

    def _display(self, operand: Operand, function: Any) -> ir.Assign | None:
        """The statement that made this container, if nothing has been added to it since."""
        uses = [each for each in self._statements if operand in (each.target, *each.arguments)]
        return uses[0] if len(uses) == 1 and uses[0].function == function else None

    def _emit(self, function: Any, *arguments: Operand, keywords: tuple[str, ...] = ()) -> str:
        target = next(self._temporaries)
        self._statements.append(
            ir.Assign(target, function, arguments, keywords, self._line, self._handler())
        )
        return target

    def _effect(self) -> int:
        return dis.stack_effect(self._at.opcode, self._at.arg)

    def _pop(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _push_callee(self, callee: str, nulls: int) -> None:
        # In `module.function()`, a look-up of the attribute follows, on whatever is on top.
        pushed = [callee, *[None] * nulls]
        self._stack += pushed if sys.version_info >= (3, 13) else pushed[::-1]

    def _push_items(self, items: str, count: int) -> None:
        each = [self._emit(operator.getitem, items, Constant(at)) for at in range(count)]
        self._stack += reversed(each)
