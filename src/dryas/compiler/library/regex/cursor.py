"""Writes the steps of a matcher that leave no choice open. A test that fails jumps to `fail`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dryas.compiler.library.regex import scanning
from dryas.compiler.library.regex.characters import (
    BEYOND_ASCII,
    BINARY,
    UNICODE,
    bitmap_of,
    single_bytes,
    table_of,
)
from dryas.compiler.library.regex.syntax import Edge
from dryas.compiler.lowering.assembly import Block
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.fuel import burn_fuel
from dryas.compiler.lowering.memory import load_state
from dryas.compiler.lowering.traps import TOO_MUCH_MEMORY
from dryas.compiler.state import WORD, State
from dryas.compiler.types import INT, Pointer, Value, static

_NEWLINE = ord("\n")
_TANK = 4096  # each byte of a run burns one unit, as each step back does
_MOST_STEPS = 16  # a run that may be longer is read a vector at a time
_LONGEST_WORD = 8  # bytes that are compared at once


class Cursor:
    """Its operands are LLVM's, and its variables are stack slots, which LLVM makes registers."""

    def __init__(self, b: Builder, data: Value, at: Value, end: Value) -> None:
        self.b, self.code, self.data, self.end = b, b.code, data, end.operand
        self.variables: list[str] = []
        self.at, self.fuel = self.variable(at.operand), self.variable(_TANK)
        self.top = self.variable(load_state(b, State.TOP))  # of a stack in the arena's free part

    def variable(self, value: object = None) -> str:
        self.variables.append(name := self.code.new_name())
        self.code.do_first(f"{name} = alloca i64")
        if value is not None:
            self.set(name, value)
        return name

    def get(self, variable: str) -> str:
        return self.code.emit(f"load i64, ptr {variable}")

    def set(self, variable: str, value: object) -> None:
        self.code.do(f"store i64 {value}, ptr {variable}")

    def add(self, variable: str, amount: object) -> str:
        self.set(variable, total := self.code.emit(f"add i64 {self.get(variable)}, {amount}"))
        return total

    def compare(self, left: object, relation: str, right: object) -> str:
        return self.code.emit(f"icmp {relation} i64 {left}, {right}")

    def require(self, test: str, fail: Block) -> None:
        onward = self.code.new_block()
        self.code.do(f"br i1 {test}, label {onward.label}, label {fail.label}")
        self.code.block = onward

    def enter(self, block: Block | None = None) -> Block:
        """Goes on in a block to which other code may jump."""
        self.code.jump(block := block or self.code.new_block())
        self.code.block = block
        return block

    @contextmanager
    def aside(self, block: Block | None = None) -> Iterator[Block]:
        """Writes a block that is off the present path."""
        present, self.code.block = self.code.block, block or self.code.new_block()
        yield self.code.block
        self.code.block = present

    def burn_fuel(self) -> None:
        burn_fuel(self.b, self.fuel)

    def push(self, variables: list[str]) -> None:
        top = self.add(self.top, WORD * len(variables))
        is_full = self.compare(top, "sgt", load_state(self.b, State.LIMIT))
        self.b.give_up_if(is_full, TOO_MUCH_MEMORY)
        for variable, slot in zip(variables, self.slots(top, len(variables)), strict=True):
            self.code.write(f"store i64 {self.get(variable)}, ptr {slot}")

    def pop(self, variables: list[str]) -> None:
        slots = self.slots(self.get(self.top), len(variables))
        for variable, slot in zip(variables, slots, strict=True):
            self.set(variable, self.get(slot))
        self.add(self.top, -WORD * len(variables))

    def slots(self, top: str, count: int) -> list[str]:
        pointer = self.code.emit(f"inttoptr i64 {top} to ptr")
        return [self.code.offset(pointer, WORD * index) for index in range(-count, 0)]

    def shared(self, cls: type, key: Any) -> Value:
        """`cls(key)`, the same each time, so that the loops which take it are compiled once."""
        kept = self.b.compilation.kept
        if (cls, key) not in kept:
            kept[cls, key] = cls(key)
        return static(kept[cls, key])

    def scan(self, function: Any, first: Value, at: str, *others: str) -> str:
        """Calls one of `scanning`."""
        numbers = (Value(INT, (each,)) for each in (at, self.end, *others))
        return self.b.apply(function, first, self.data, *numbers).operand

    def load(self, at: str, size: int = 1) -> str:
        address = self.code.emit(f"getelementptr i8, ptr {self.data.operand}, i64 {at}")
        region = self.b.module.region(Pointer)
        return self.code.emit(f"load i{8 * size}, ptr {address}, align 1, {region}")

    def byte(self, at: str) -> str:
        return self.code.emit(f"zext i8 {self.load(at)} to i64")

    def is_among(self, byte: str, byte_set: int) -> str:
        emit = self.code.emit
        if byte_set.bit_count() == 1:
            return self.compare(byte, "eq", byte_set.bit_length() - 1)
        entry = emit(f"getelementptr i8, ptr {self.b.module.data(table_of(byte_set))}, i64 {byte}")
        return emit(f"icmp ne i8 {emit(f'load i8, ptr {entry}')}, 0")

    def literal(self, content: bytes, fail: Block) -> None:
        start = self.get(self.at)
        self.require(self.compare(self.add(self.at, len(content)), "sle", self.end), fail)
        size = min(1 << len(content).bit_length() - 1, _LONGEST_WORD)
        for offset in [*range(0, len(content) - size, size), len(content) - size]:
            found = self.load(self.code.emit(f"add i64 {start}, {offset}"), size)
            wanted = int.from_bytes(content[offset : offset + size], "little")
            self.require(self.code.emit(f"icmp eq i{8 * size} {found}, {wanted}"), fail)

    def step(self, characters: int, fail: Block) -> None:
        """Over one of them. If it fails, it has not moved."""
        code, at = self.code, self.get(self.at)
        self.require(self.compare(at, "slt", self.end), fail)
        byte, other = self.byte(at), code.new_block() if characters & BEYOND_ASCII else fail
        self.require(self.is_among(byte, single_bytes(characters)), other)
        self.add(self.at, 1)
        if other is not fail:
            onward, code.block = self.enter(), other
            self.require(self.compare(byte, "sgt", 127), fail)
            bitmap = Value(self.data.type, (self.b.module.data(bitmap_of(characters)),))
            span = (Value(INT, (each,)) for each in (at, code.emit(f"add i64 {at}, 1")))
            after = self.b.apply(scanning.end_of_wide_run, bitmap, self.data, *span).operand
            self.require(self.compare(after, "ne", at), fail)
            self.set(self.at, after)
            self.enter(onward)

    def steps(self, characters: int, count: int, fail: Block) -> None:
        """If it fails, it has moved over as many as there are."""
        if count == 1:
            self.step(characters, fail)
        elif count > _MOST_STEPS:
            alphabet, start = self.shared(scanning.Alphabet, characters), self.get(self.at)
            numbers = (Value(INT, (each,)) for each in (start, self.end, str(count)))
            stop, left = self.b.apply(
                scanning.end_of_counted_run, alphabet, self.data, *numbers
            ).parts
            self.advance(stop)
            self.require(self.compare(left, "eq", 0), fail)
        elif count:
            left, again = self.variable(count), self.enter()
            self.step(characters, fail)
            self.require(self.compare(self.add(left, -1), "eq", 0), again)

    def skip(self, characters: int, most: int | None = None) -> None:
        """As many of them as there are."""
        if most is not None:
            self.steps(characters, most, onward := self.code.new_block())
            self.enter(onward)
        elif characters in (UNICODE, BINARY):
            self.set(self.at, self.end)
        elif characters:
            alphabet, start = self.shared(scanning.Alphabet, characters), self.get(self.at)
            self.advance(self.scan(scanning.end_of_run, alphabet, start))

    def advance(self, stop: str) -> None:
        self.add(self.fuel, self.code.emit(f"sub i64 {self.get(self.at)}, {stop}"))
        self.set(self.at, stop)

    def step_back(self, count: int, fail: Block) -> None:
        at = Value(INT, (self.get(self.at),))
        moved = self.b.apply(scanning.stepped_back, self.data, at, self.b.constant(count)).operand
        self.move_to(moved, fail)

    def move_to(self, at: str, fail: Block) -> None:
        """It fails if that is negative."""
        self.require(self.compare(at, "sge", 0), fail)
        self.set(self.at, at)

    def edge(self, edge: Edge, fail: Block) -> None:
        at, is_start = self.get(self.at), edge in (Edge.START, Edge.LINE_START)
        limit = 0 if is_start else self.end
        if edge in (Edge.START, Edge.END):
            self.require(self.compare(at, "eq", limit), fail)
            return
        self.require(self.compare(at, "ne", limit), onward := self.code.new_block())
        beside = self.code.emit(f"add i64 {at}, {-1 if is_start else 1}")
        if edge is Edge.LAST_LINE_END:
            self.require(self.compare(beside, "eq", limit), fail)
        self.require(self.compare(self.byte(beside if is_start else at), "eq", _NEWLINE), fail)
        self.enter(onward)
