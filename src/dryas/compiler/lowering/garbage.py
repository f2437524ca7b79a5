"""A loop takes back what one turn has put in the arena, if none of that outlives the turn.

Each loop has a floor, below which all is kept. When a new thing is put in one of its variables, or
in an older object that those may lead to, the floor rises to the top of the arena. After each turn
the top falls to the floor. Which objects those are is known only at the end, and so is this code.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from dryas.compiler.state import WORD, State
from dryas.compiler.types import (
    Buffer,
    Object,
    Pointer,
    Struct,
    Type,
    Union,
    Value,
    objects_in,
    reachable,
)

if TYPE_CHECKING:
    from dryas.compiler.lowering.builder import Builder

FENCE = 'fence syncscope("singlethread") seq_cst'  # before memory comes to hold other types


class Effects:
    """What a routine, or a turn of a loop, may do to the arena."""

    def __init__(self) -> None:
        self.made: list[Object | None] = []  # None for bytes and numbers
        self.linked: list[Object] = []  # those in which it puts pointers
        self.callees: list[Effects] = []
        self.keeps = False  # something, by way of the program's state
        self.has_nursery = False

    def with_callees(self) -> list[Effects]:
        found = [self]
        for each in found:
            found += (one for one in dict.fromkeys(each.callees) if one not in found)
        return found


class _Later:
    def __init__(self, write: Callable[[], Iterator[str]]) -> None:
        self._write = write

    def __str__(self) -> str:
        return "\n".join(self._write())


class Collector(Effects):
    """For one loop. It is made just before the loop, with the types of all that is live there."""

    def __init__(self, b: Builder, types: Sequence[Type]) -> None:
        super().__init__()
        self._code, self._module, self._types = b.code, b.module, types
        self._lasting, self._floor = b.compilation.lasting, b.code.new_name()
        b.code.do_first(self._if_needed(lambda _: iter([f"{self._floor} = alloca i64"])))
        b.code.do(self._if_needed(self._keep_all))

    def begin_a_turn(self) -> None:
        self._code.do(self._if_needed(self._save_the_nursery))

    def end_a_turn(self, carried: Sequence[Value]) -> None:
        onward = self._code.new_block()
        self._code.do(self._if_needed(partial(self._collect, carried, onward.label)))
        self._code.jump(onward)
        self._code.block = onward

    def note_link(self, owner: Value, value: Value) -> None:
        def lines(name: str) -> Iterator[str]:
            if self._older.issuperset(objects_in(owner.type)) and (new := [*_pointers_in(value)]):
                yield from self._load_bounds(name)
                to = f"{name}.top"
                if any(_pointers_in(owner)):  # one that is itself new keeps nothing yet
                    yield from _if_new(
                        to := f"{name}.to", owner.operand, name, f"{name}.0", f"{name}.top"
                    )
                yield from self._raise_the_floor(name, new, to)

        self._code.do(self._if_needed(lines))

    def note_keeping(self, effects: Effects) -> None:
        def lines(name: str) -> Iterator[str]:
            for each in effects.with_callees():
                if each.keeps or any(one.root in self._older for one in each.linked):
                    return self._keep_all(name)
            return iter(())

        self._code.do(self._if_needed(lines))

    @cached_property
    def _older(self) -> set[Object]:
        return reachable([*self._types, *self._lasting])

    @cached_property
    def _is_needed(self) -> bool:
        made = (one for each in self.with_callees() for one in each.made)
        return any(not one or one.root.is_on_heap for one in made)

    @cached_property
    def _may_move_the_nursery(self) -> bool:
        return any(each.has_nursery for each in self.with_callees())

    def _if_needed(self, write: Callable[[str], Iterator[str]]) -> _Later:
        name = self._code.new_name()  # with which those of its own values start
        return _Later(lambda: write(name) if self._is_needed else iter(()))

    def _state(self, name: str, word: State, stored: str = "") -> str:
        address = f"{name}.at = getelementptr i8, ptr %state, i64 {WORD * word}"
        access = f"store i64 {stored}" if stored else f"{name} = load i64"
        return f"{address}\n{access}, ptr {name}.at, {self._module.region(word)}"

    def _keep_all(self, name: str) -> Iterator[str]:
        yield self._state(name, State.TOP)
        yield f"store i64 {name}, ptr {self._floor}"

    def _load_bounds(self, name: str) -> Iterator[str]:
        yield self._state(f"{name}.top", State.TOP)
        yield f"{name}.0 = load i64, ptr {self._floor}"
        yield f"{name}.size = sub i64 {name}.top, {name}.0"

    def _raise_the_floor(self, name: str, pointers: Sequence[str], to: str) -> Iterator[str]:
        """The floor is then in the value whose name ends with the number of pointers."""
        for count, pointer in enumerate(pointers, 1):
            yield from _if_new(f"{name}.{count}", pointer, name, to, f"{name}.{count - 1}")
        yield f"store i64 {name}.{len(pointers)}, ptr {self._floor}"

    def _collect(self, carried: Sequence[Value], onward: str, name: str) -> Iterator[str]:
        pointers = [pointer for each in carried for pointer in _pointers_in(each)]
        floor = f"{name}.{len(pointers)}"
        yield from self._load_bounds(name)
        yield from self._raise_the_floor(name, pointers, f"{name}.top")
        yield f"{name}.is_clean = icmp eq i64 {floor}, {name}.top"
        yield f"br i1 {name}.is_clean, label {onward}, label {name}.sweep\n{name[1:]}.sweep:"
        yield self._state(f"{name}.falls", State.TOP, floor)
        if self._may_move_the_nursery:
            yield from self._restore_the_nursery(name, floor)
        yield FENCE

    def _save_the_nursery(self, _: str) -> Iterator[str]:
        if self._may_move_the_nursery:
            yield self._state(f"{self._floor}.nursery", State.NURSERY)
            yield self._state(f"{self._floor}.its_size", State.NURSERY_SIZE)

    def _restore_the_nursery(self, name: str, floor: str) -> Iterator[str]:
        """If this turn's is among the garbage, the last one serves again, as one that is full."""
        yield self._state(f"{name}.nursery", State.NURSERY)
        yield f"{name}.is_old = icmp ult i64 {name}.nursery, {floor}"
        yield f"br i1 {name}.is_old, label {name}.end, label {name}.back\n{name[1:]}.back:"
        yield self._state(f"{name}.start", State.NURSERY, f"{self._floor}.nursery")
        for word in (State.NURSERY_SIZE, State.NURSERY_USED):
            yield self._state(f"{name}.{word.name}", word, f"{self._floor}.its_size")
        yield f"br label {name}.end\n{name[1:]}.end:"


def _if_new(name: str, pointer: str, bounds: str, then: str, otherwise: str) -> Iterator[str]:
    yield f"{name}.any = ptrtoint ptr {pointer} to i64"
    yield f"{name}.address = freeze i64 {name}.any"  # it may be of a union's absent member
    yield f"{name}.height = sub i64 {name}.address, {bounds}.0"
    yield f"{name}.is_new = icmp ule i64 {name}.height, {bounds}.size"
    yield f"{name} = select i1 {name}.is_new, i64 {then}, i64 {otherwise}"


def note_allocation(b: Builder, kind: Object | None) -> None:
    for each in _listeners(b):
        each.made.append(kind)


def note_store(b: Builder, owner: Value, value: Value) -> None:
    if "ptr" in value.type.layout:
        b.scope.effects.linked += objects_in(owner.type)
        for each in _collectors(b):
            each.note_link(owner, value)


def note_state(b: Builder, word: int, value: Value) -> None:
    """Of a word of the program's state that has been set."""
    if isinstance(value.type, Object):
        b.compilation.lasting.append(value.type)
    if isinstance(value.type, Object) or word in (State.NURSERY, State.INDEXED):
        effects = Effects()
        effects.keeps, effects.has_nursery = word != State.NURSERY, word == State.NURSERY
        note_call(b, effects)


def note_call(b: Builder, effects: Effects) -> None:
    for each in _listeners(b):
        each.callees.append(effects)
    for collector in _collectors(b):
        collector.note_keeping(effects)


def _collectors(b: Builder) -> Sequence[Collector]:
    return b.scope.frame.collectors if b.scope.frame else ()


def _listeners(b: Builder) -> list[Effects]:
    return [b.scope.effects, *_collectors(b)]


def _pointers_in(value: Value) -> Iterator[str]:
    """Those that may lead into the arena."""
    kind = value.type
    if isinstance(kind, Struct | Union):
        for each in value.items:
            yield from _pointers_in(each)
    elif isinstance(kind, Pointer) or (isinstance(kind, Object) and _may_be_in_the_arena(kind)):
        yield from (each for each in value.parts if each[0] == "%")


def _may_be_in_the_arena(kind: Object) -> bool:
    """A buffer that starts on the stack goes there when it grows."""
    return kind.root.is_on_heap or kind.cls is Buffer
