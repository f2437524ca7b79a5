"""Lowers the blocks of one inlined call, in order, with a `Value` for each variable."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from types import CodeType, FunctionType, GeneratorType, NoneType
from typing import Any, NamedTuple

from dryas.compiler import ir
from dryas.compiler.choices import Choice, choice_between
from dryas.compiler.flow import flow_of
from dryas.compiler.ir import Op
from dryas.compiler.lowering import memory
from dryas.compiler.lowering.assembly import AS_IT_IS, WHOLLY_IF_AT_ALL, Block, Phi
from dryas.compiler.lowering.attributes import global_of
from dryas.compiler.lowering.builder import Arrival, Builder, DeadEnd
from dryas.compiler.lowering.fuel import burn_own_fuel
from dryas.compiler.lowering.garbage import Collector
from dryas.compiler.lowering.lengths import length_of
from dryas.compiler.lowering.traps import Place
from dryas.compiler.registry import is_library, stands_for
from dryas.compiler.types import BOOL, INT, Static, Type, Union, Value, is_static, static
from dryas.reflection.authorship import is_own_function

UNBOUND = static(ir.UNBOUND)
_PLAIN = {NoneType, bool, int, float, str, bytes}  # constants that take no code
_MOVE, _BOUND, _GLOBAL = Op.MOVE, Op.BOUND, Op.GLOBAL  # an enum is slow to find its members


@stands_for(GeneratorType)
class Generator:
    """Its fields are its state, and the variables that are live where it has stopped."""


class _Loop(NamedTuple):
    header: Block
    phis: dict[str, tuple[Value, list[Phi]]]
    types: list[Type]  # of all that is live there
    first_made: int
    collector: Collector | None
    is_short: bool


class Frame:
    """`function` has the globals of `code`: it is that function, or the one that it is inside."""

    def __init__(self, b: Builder, code: CodeType, function: FunctionType) -> None:
        self._b, self.code, self.function = b, code, function
        self._flow, self._site, self._parent = flow_of(code), b.site, b.scope.frame
        self.is_library = is_library(function)
        self.is_users = not self.is_library and is_own_function(function)
        outer = self._parent
        self.users: Frame | None = self if self.is_users else outer and outer.users  # the innermost
        # Whether it is in a call of some installed package, which has not called the user back.
        self.is_in_package: bool = not self.is_users and (
            not self.is_library or bool(outer and outer.is_in_package)
        )
        self._outer_collectors: list[Collector] = outer.collectors if outer else []
        self.collectors: list[Collector] = self._outer_collectors  # of the loops that it is now in
        self.is_bounded = code is function.__code__ and hasattr(function, "is_bounded")
        self.generator: Value | None = None  # that is being resumed
        self.arguments: dict[str, Value] = {}  # by name
        self.statement: Any = None  # or the block whose end is being lowered
        self._operation: tuple[Any, Sequence[Value]] = None, ()
        self._place: Place | None = None  # of that
        self._variables: dict[str, Value] = {}
        self._pending: dict[int, list[Arrival]] = {}
        self._loops: dict[int, _Loop] = {}
        self._returns: list[Arrival] = []
        self._first_made = len(b.made)
        b.catches_everything |= self._flow.function.catches_everything

    def call(self, variables: dict[str, Value]) -> Value:
        self._variables = self.arguments = variables
        self._go(ir.Edge(0, {}))
        return self._run()

    def resume(self, generator: Value) -> Value:
        """Its state is the block at which it goes on; or 0 once spent, and -1 while it runs."""
        b, self.generator = self._b, generator
        state = memory.load(b, generator, "state").operand
        memory.store(b, generator, "state", b.constant(-1))
        for at in self._flow.resumptions:
            b.code.block, others = b.code.fork(b.code.emit(f"icmp eq i64 {state}, {at}"))
            with suppress(DeadEnd):  # it has not been seen to stop there
                live = self._flow.live[at]
                self._variables = {name: memory.load(b, generator, (at, name)) for name in live}
                self._go(ir.Edge(at, {}))
            b.code.block = others
        b.give_up_if(
            b.code.emit(f"icmp ne i64 {state}, 0"), "a generator is running, or has raised"
        )
        with suppress(DeadEnd):
            self._finish_generator()
        return self._run()

    def chain(self) -> Iterator[Frame]:
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame._parent

    def place(self) -> Place:
        if self._place is None:
            line = self.statement.line if self.statement else self.code.co_firstlineno
            first = getattr(self.statement, "arguments", None) or [""]
            spelling = self._flow.spellings.get(first[0], "")
            self._place = Place.of(self.code, line, spelling, *self._operation)
        return self._place

    def may_catch(self, cls: type) -> bool:
        handler = self.statement and self.statement.handler
        return self._ends_a_loop(cls) or bool(handler and handler.target in self._flow.recovering)

    def catch(self, exception: Value) -> bool:
        if self._ends_a_loop(exception.type.cls):
            self._go(self.statement.end.otherwise)
        elif handler := self.statement and self.statement.handler:
            self._go(handler, {**self._variables, ir.EXCEPTION: exception})
        else:
            return False
        return True

    def _ends_a_loop(self, cls: type) -> bool:
        return isinstance(getattr(self.statement, "end", None), ir.Next) and issubclass(
            cls, StopIteration
        )

    def _run(self) -> Value:
        b, pending, place_in_order = self._b, self._pending, self._flow.order.__getitem__
        b.scope.frame = self
        try:
            while pending:
                try:
                    self._enter(at := min(pending, key=place_in_order))
                    self._lower(self._flow.blocks[at])
                except DeadEnd:
                    continue
            for at, loop in self._loops.items():
                if self._flow.loops[at] is None:
                    b.compilation.lifetimes.append((b.made[self._first_made :], loop.types))
            self._begin(None)
            return b.merge(self._returns)[0]
        finally:
            b.scope.frame = self._parent

    def _begin(self, statement: Any, function: Any = None, values: Sequence[Value] = ()) -> None:
        self.statement, self._operation, self._place = statement, (function, values), None

    def _lower(self, block: ir.Block) -> None:
        b = self._b
        b.count_statements(len(block.statements) + 1)
        only_raises = isinstance(block.end, ir.Raise)
        if only_raises and not self.is_library:
            self._begin(block)
            if not b.may_catch(StopIteration) and not block.handlers:
                b.give_up("it raises an exception")  # and need not build its message
        if not self.is_users:
            for each in block.statements:
                self._assign(each)
            self._end(block)
            return
        statements: list[Any] = [*block.statements, block]
        b.lines.update((self.code, each.line) for each in statements)
        for statement in statements:
            first = len(b.unsupported_so_far)
            try:
                self._assign(statement) if isinstance(statement, ir.Assign) else self._end(block)
            except DeadEnd:
                if not only_raises:
                    b.obstacles += b.unsupported_so_far[first:][:1]
                raise
            finally:
                del b.unsupported_so_far[first:]

    def _value(self, operand: ir.Operand, variables: dict[str, Value] | None = None) -> Value:
        if isinstance(operand, str):
            return (variables or self._variables).get(operand, UNBOUND)
        if (value := self._b.compilation.constants.get(operand)) is None:
            value = self._b.constant(operand.value)
            if type(operand.value) in _PLAIN:
                self._b.compilation.constants[operand] = value
        return value

    def _assign(self, statement: ir.Assign) -> None:
        b, function, target = self._b, statement.function, statement.target
        first: Any = statement.arguments and statement.arguments[0]
        self.statement, self._operation, self._place = statement, (None, ()), None
        if function is _MOVE:
            result = self._value(first)
        elif function is _GLOBAL:
            result = global_of(b, self.function, first.value)
        elif function is _BOUND:
            target, result = first, memory.bound(b, self._value(first))
        else:
            values = list(map(self._value, statement.arguments))
            self._operation, self._place = (function, values), None
            if statement in self._flow.compared and is_static(values[0], abs):
                result = b.apply(Op.COMPARED_ABS, values[1])
            elif function is operator.call:
                result = b.call(*values, keywords=statement.keywords)
            elif not self.is_library and statement in self._flow.reduced:
                result = b.apply(Op.REDUCED, static(function), *values)
            else:
                result = b.apply(function, *values)
        self._variables[target] = result

    def _end(self, block: ir.Block) -> None:
        b = self._b
        self._begin(block)
        match block.end:
            case ir.Jump(then):
                self._go(then)
            case ir.Branch(test, then, otherwise):
                self._branch(self._value(test), then, otherwise)
            case ir.Next(iterator, then, _, item):
                self._begin(block, next, [self._value(iterator)])
                self._variables[item] = b.apply(Op.NEXT, self._value(iterator))
                self._go(then)
            case ir.Return(value) if self.generator:
                if not is_static(self._value(value), None):
                    b.unsupported("a generator returns a value")
                self._finish_generator()
            case ir.Return(value):
                self._returns.append(Arrival(b.code.block, [self._value(value)]))
            case ir.Yield(value, then):
                self._suspend(value, self._flow.threaded(then))
            case ir.Raise(None):
                b.give_up("it raises an exception again")
            case ir.Raise(exception) if exception:
                b.split(self._value(exception), self._raise)
            case ir.Unreadable(construct):
                b.unsupported(f"it has {construct}")

    def _branch(self, test: Value, then: ir.Edge, otherwise: ir.Edge) -> None:
        b, variables = self._b, self._variables
        if test.type is not BOOL:
            self._begin(self.statement, bool, [test])
            test = b.apply(bool, test)
        holds = test.operand
        if holds in ("true", "false"):
            self._go(then if holds == "true" else otherwise)
            return
        if (implied := b.implied.get((b.code, holds))) is None:
            choice = choice_between(self._flow, then, otherwise) if self.is_users else None
            if choice and all(self._value(each).type is INT for each in choice.inputs):
                self._choose(holds, choice)
                return
            b.code.block, other = b.code.fork(holds)
            self._go(then)
            b.code.block = other
            self._go(otherwise)
            return
        tag, *outcomes = implied
        arms = zip(b.code.fork(holds), (then, otherwise), outcomes, strict=True)
        for b.code.block, edge, keys in arms:
            self._go(edge, variables | self._narrowed(tag, keys))

    def _choose(self, holds: str, choice: Choice) -> None:
        """Both arms come before the branch, which is then empty, and which LLVM removes."""
        b, before, carried = self._b, self._variables, []
        for arm, test in zip(choice.arms, (holds, b.code.emit(f"xor i1 {holds}, 1")), strict=True):
            self._variables = dict(before)
            b.lines.update((self.code, each.line) for each in arm.statements)
            with b.changed(only_if=test):
                for each in arm.statements:
                    self._assign(each)
            carried.append(self._carried(arm.exit or arm.entry))
        self._arrive(choice.meeting, b.merge(list(map(Arrival, b.code.fork(holds), carried))))

    def _narrowed(self, tag: str, keys: set[Hashable]) -> dict[str, Value]:
        """The variables of which more is known, where a union is one of these members."""
        b = self._b
        found = {
            name: b.narrowed(value, keys)
            for name, value in self._variables.items()
            if value.parts[:1] == (tag,) and isinstance(value.type, Union)
        }
        if derived := b.derived.get((b.code, tag)):
            source, gives = derived
            found |= self._narrowed(source, {key for key in gives if gives[key] in keys})
        return found

    def _raise(self, exception: Value) -> Value:
        if isinstance(exception.type, Static) and isinstance(exception.type.value, type):
            exception = self._b.apply(exception.type.value)
        if isinstance(exception.type, Static) or not issubclass(exception.type.cls, BaseException):
            self._b.give_up("it raises an object that it did not make")
        self._b.throw(exception)

    def _suspend(self, value: ir.Operand | None, edge: ir.Edge) -> None:
        b = self._b
        if self._flow.function.catches_everything:
            b.unsupported(
                "a generator has `finally` or a bare `except`, which run as it is dropped"
            )
        if (generator := self.generator) is None:
            generator = memory.new(b, Generator, (self.code, self.function))
        for name, each in zip(self._flow.live[edge.target], self._carried(edge), strict=True):
            memory.store(b, generator, (edge.target, name), each)
        memory.store(b, generator, "state", b.constant(edge.target))
        result = generator if value is None else self._value(value)
        self._returns.append(Arrival(b.code.block, [result]))

    def _finish_generator(self) -> None:
        b, frame = self._b, self._b.scope.frame
        assert self.generator
        memory.store(b, self.generator, "state", b.constant(0))
        b.scope.frame = self._parent
        try:
            b.throw(b.apply(StopIteration))
        finally:
            b.scope.frame = frame

    def _carried(self, edge: ir.Edge, variables: dict[str, Value] | None = None) -> list[Value]:
        live, moves = self._flow.live[edge.target], edge.moves
        if not moves:
            return list(map((variables or self._variables).get, live, repeat(UNBOUND)))
        return [self._value(moves.get(name, name), variables) for name in live]

    def _go(self, edge: ir.Edge, variables: dict[str, Value] | None = None) -> None:
        self._arrive(edge.target, self._carried(edge, variables))

    def _arrive(self, at: int, values: Sequence[Value]) -> None:
        if at in self._loops:
            self._go_round(at, values)
        else:
            self._pending.setdefault(at, []).append(Arrival(self._b.code.block, values))

    def _enter(self, at: int) -> None:
        b, live = self._b, self._flow.live[at]
        self._begin(None)
        self._variables = dict(zip(live, b.merge(self._pending.pop(at)), strict=True))
        if at in self._flow.loops:
            self._begin_a_loop(at)
        if self._loops:
            self.collectors = self._outer_collectors + [
                loop.collector
                for header, loop in self._loops.items()
                if loop.collector and at in getattr(self._flow.loops[header], "blocks", ())
            ]

    def _begin_a_loop(self, at: int) -> None:
        b, live, shape, entering = self._b, self._flow.live[at], self._flow.loops[at], {}
        for name in live if shape is None else filter(shape.assigned.__contains__, live):
            value = self._variables[name]
            entering[name] = b.coerce(value, b.inference.assume((self._site, at, name), value.type))
        types = [each.type for each in (self._variables | entering).values()]
        is_collected = self.users or hasattr(self.function, "is_collected")
        collector = Collector(b, types) if shape and is_collected and not self.is_bounded else None
        before = b.code.block
        b.code.jump(header := b.code.new_block())
        b.code.block = header
        self._loops[at] = loop = _Loop(
            header, {}, types, len(b.made), collector, self._is_short(at)
        )
        for name, value in entering.items():
            phis = [Phi(b.code.new_name(), llvm) for llvm in value.type.layout]
            for phi, part in zip(phis, value.parts, strict=True):
                phi.sources.append((part, before))
            header.lines += phis
            self._variables[name] = Value(value.type, tuple(phi.name for phi in phis))
            loop.phis[name] = self._variables[name], phis
        if collector:
            collector.begin_a_turn()

    def _is_short(self, at: int) -> bool:
        """Whether it is a `for` over a few items, which LLVM may then unroll."""
        block = self._flow.blocks[at]
        if not isinstance(block.end, ir.Next) or block.statements or not self._flow.loops[at]:
            return False
        return length_of(self._value(block.end.iterator).type) is not None

    def _go_round(self, at: int, values: Sequence[Value]) -> None:
        b, loop = self._b, self._loops[at]
        b.compilation.lifetimes.append((b.made[loop.first_made :], loop.types))
        if not (self.is_bounded or loop.is_short):
            burn_own_fuel(b)
        carried: list[tuple[list[Phi], Value]] = []
        for name, value in zip(self._flow.live[at], values, strict=True):
            if name in loop.phis:
                current, phis = loop.phis[name]
                key = self._site, at, name
                if b.inference.widen(b.inference.assumed, key, value.type) is current.type:
                    carried.append((phis, b.coerce(value, current.type)))
        if loop.collector:
            loop.collector.end_a_turn([value for _, value in carried])
        for phis, value in carried:
            for phi, part in zip(phis, value.parts, strict=True):
                phi.sources.append((part, b.code.block))
        b.code.jump(loop.header, AS_IT_IS if self.is_bounded else WHOLLY_IF_AT_ALL)
