"""Loops and recursion burn fuel. When it runs out, the code asks whether it should stop."""

from contextlib import suppress

from dryas.compiler.library.service import should_go_on
from dryas.compiler.lowering.builder import Builder, DeadEnd

_TANK = 1024


def burn_own_fuel(b: Builder) -> None:
    """A routine's loops share a tank, which LLVM can keep in a register."""
    if not b.scope.has_tank:
        b.scope.has_tank = True
        b.code.do_first(f"%fuel = alloca i64\nstore i64 {_TANK}, ptr %fuel")
    burn_fuel(b, "%fuel")


def burn_fuel(b: Builder, tank: str) -> None:
    code, region = b.code, b.module.region("fuel")
    left = code.emit(f"add i64 {code.emit(f'load i64, ptr {tank}, {region}')}, -1")
    code.do(f"store i64 {left}, ptr {tank}, {region}")
    code.block, onward = code.fork(code.emit(f"icmp sle i64 {left}, 0"), is_rare=True)
    code.do(f"store i64 {_TANK}, ptr {tank}, {region}")
    with suppress(DeadEnd):
        # It touches nothing that the loop uses, so LLVM may keep all that in registers.
        with b.changed(call_attributes="cold noinline memory(inaccessiblemem: readwrite)"):
            b.apply(should_go_on)
        code.jump(onward)
    code.block = onward
