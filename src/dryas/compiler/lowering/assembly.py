"""LLVM's assembly, as text."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterable, Sequence
from itertools import count

RARELY = "!prof !1"  # of a branch's first arm
AS_IT_IS, WHOLLY_IF_AT_ALL = ", !llvm.loop !2", ", !llvm.loop !4"  # how a loop may be unrolled
_METADATA = """
!0 = !{!"memory"}
!1 = !{!"branch_weights", i32 1, i32 2000}
!2 = distinct !{!2, !3}
!3 = !{!"llvm.loop.unroll.disable"}
!4 = distinct !{!4, !5}
!5 = !{!"llvm.loop.unroll.runtime.disable"}"""
_FIRST_REGION = 6  # among the numbers of metadata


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
        self.new_name = map("%v{}".format, count()).__next__
        self._in_state: dict[int, str] = {0: "%state"}  # addresses, by offset
        self._blocks: list[Block] = []
        self._first = self.new_block()  # for stack slots, which LLVM wants at the start
        self.block = self.new_block()
        self.heading = ""
        self.writes = False  # to any memory but its own stack
        self.counters: set[str] | None = None  # operands, which are found once it is whole

    def new_block(self) -> Block:
        self._blocks.append(block := Block(f"%b{len(self._blocks)}"))
        return block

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

    def jump(self, target: Block, metadata: str = "") -> None:
        self.do(f"br label {target.label}{metadata}")

    def fork(self, test: str, *, is_rare: bool = False) -> tuple[Block, Block]:
        """The blocks for true and for false."""
        then, otherwise = self.new_block(), self.new_block()
        self.do(
            f"br i1 {test}, label {then.label}, label {otherwise.label}" + f", {RARELY}" * is_rare
        )
        return then, otherwise

    def phi(self, llvm: str, operands: Sequence[str], blocks: Sequence[Block]) -> str:
        if len(set(operands)) == 1:
            return operands[0]
        self.do(phi := Phi(self.new_name(), llvm))
        phi.sources += zip(operands, blocks, strict=True)
        return phi.name

    def offset(self, pointer: str, size: int) -> str:
        address = f"getelementptr inbounds i8, ptr {pointer}, i64 {size}"
        if pointer != "%state":
            return self.emit(address) if size else pointer
        if size not in self._in_state:
            self._in_state[size] = name = self.new_name()
            self.do_first(f"{name} = {address}")
        return self._in_state[size]

    def lines(self) -> Iterable[object]:
        return (line for block in self._blocks for line in block.lines)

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
        self._later: list[Callable[[], int]] = []

    def later(self, number: Callable[[], int]) -> str:
        """An operand for a number that is known only at the end."""
        self._later.append(number)
        return f"${len(self._later) - 1}"

    def data(self, content: bytes) -> str:
        return self._data.setdefault(content, f"@data{len(self._data)}")

    def region(self, name: object) -> str:
        """For a load or a store: no access to another region touches the same memory."""
        return f"!tbaa !{self._regions.setdefault(name, _FIRST_REGION + 2 * len(self._regions))}"

    def declare(self, name: str, declaration: str) -> None:
        self._declarations[name] = declaration

    @property
    def externals(self) -> list[str]:
        return [name for name in self._declarations if "llvm." not in name]

    def text(self, routines: Iterable[Routine]) -> str:
        code = "\n".join(map(str, routines))
        code = re.sub(r"\$(\d+)", lambda found: str(self._later[int(found[1])]()), code)
        lines, used = [code, *self._declarations.values(), _METADATA], re.findall(r"@data\d+", code)
        contents = {name: content for content, name in self._data.items()}
        for name in dict.fromkeys(used):
            content = contents[name]
            escaped = ("\\" + content.hex("\\")) * bool(content)
            lines.append(f'{name} = private constant [{len(content)} x i8] c"{escaped}", align 8')
        for index in self._regions.values():
            kind = f"!{index + 1}"
            lines.append(f'{kind} = !{{!"{index}", !0, i64 0}}')
            lines.append(f"!{index} = !{{{kind}, {kind}, i64 0}}")
        return "\n".join(lines)
