"""LLVM's assembly, as text."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from itertools import count

_RARELY = '!prof !{!"branch_weights", i32 1, i32 2000}'


def float_literal(value: float) -> str:
    return "0x" + struct.pack(">d", value).hex()


def float_of(literal: str) -> float:
    return float(struct.unpack(">d", bytes.fromhex(literal[2:]))[0])


class Block:
    def __init__(self, label: str) -> None:
        self.label = label
        self.lines: list[object] = []  # some become text only at the end


class Routine:
    """One of LLVM's functions. Code is added to its current `block`."""

    def __init__(self) -> None:
        self._names = count()
        self._blocks: list[Block] = []
        self._first = self.new_block()  # for stack slots, which LLVM wants at the start
        self.block = self.new_block()
        self.heading = ""
        self.writes = False  # to any memory but its own stack

    def new_block(self) -> Block:
        self._blocks.append(block := Block(f"%b{len(self._blocks)}"))
        return block

    def new_name(self) -> str:
        return f"%v{next(self._names)}"

    def emit(self, expression: str) -> str:
        self.block.lines.append(f"{(name := self.new_name())} = {expression}")
        return name

    def do(self, statement: object) -> None:
        self.block.lines.append(statement)

    def write(self, statement: object) -> None:
        self.writes = True
        self.do(statement)

    def do_first(self, statement: object) -> None:
        self._first.lines.append(statement)

    def jump(self, target: Block) -> None:
        self.do(f"br label {target.label}")

    def fork(self, test: str, *, is_rare: bool = False) -> tuple[Block, Block]:
        """The blocks for true and for false."""
        then, otherwise = self.new_block(), self.new_block()
        self.do(
            f"br i1 {test}, label {then.label}, label {otherwise.label}" + f", {_RARELY}" * is_rare
        )
        return then, otherwise

    def phi(self, llvm: str, operands: Sequence[str], blocks: Sequence[Block]) -> str:
        if len(set(operands)) == 1:
            return operands[0]
        self.do(phi := Phi(self.new_name(), llvm))
        phi.sources += zip(operands, blocks, strict=True)
        return phi.name

    def offset(self, pointer: str, size: int) -> str:
        return (
            self.emit(f"getelementptr inbounds i8, ptr {pointer}, i64 {size}") if size else pointer
        )

    def __str__(self) -> str:
        lines = [self.heading + " {"]
        for block in self._blocks:
            lines += f"{block.label[1:]}:", *map(str, block.lines)
            if block is self._first:
                lines.append("br label %b1")
        return "\n".join([*lines, "}"])


class Phi:
    def __init__(self, name: str, llvm: str) -> None:
        self.name, self._llvm = name, llvm
        self.sources: list[tuple[str, Block]] = []

    def __str__(self) -> str:
        sources = ", ".join(f"[{operand}, {block.label}]" for operand, block in self.sources)
        return f"{self.name} = phi {self._llvm} {sources}"


class Module:
    """What routines share."""

    def __init__(self) -> None:
        self._data: dict[bytes, str] = {}
        self._regions: dict[object, int] = {}
        self._declarations: dict[str, str] = {}

    def data(self, content: bytes) -> str:
        return self._data.setdefault(content, f"@data{len(self._data)}")

    def region(self, name: object) -> str:
        """For a load or a store: no access to another region touches the same memory."""
        return f"!tbaa !{2 * self._regions.setdefault(name, len(self._regions)) + 2}"

    def declare(self, name: str, declaration: str) -> None:
        self._declarations[name] = declaration

    @property
    def externals(self) -> list[str]:
        return [name for name in self._declarations if "llvm." not in name]

    def text(self, routines: Iterable[Routine]) -> str:
        lines = [*map(str, routines), *self._declarations.values(), '!0 = !{!"memory"}']
        for content, name in self._data.items():
            escaped = ("\\" + content.hex("\\")) * bool(content)
            lines.append(f'{name} = private constant [{len(content)} x i8] c"{escaped}", align 8')
        for index in self._regions.values():
            kind = f"!{2 * index + 1}"
            lines.append(f'{kind} = !{{!"{index}", !0, i64 0}}')
            lines.append(f"!{2 * index + 2} = !{{{kind}, {kind}, i64 0}}")
        return "\n".join(lines)
