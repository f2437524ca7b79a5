"""Large routines that become machine code of their own, once, for every function to call."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import chain
from typing import Any, NamedTuple, cast

import numpy as np

from dryas.compiler.captures import Captures
from dryas.compiler.lowering import garbage, memory, routines
from dryas.compiler.lowering.builder import Builder, Compilation, DeadEnd
from dryas.compiler.lowering.primitives import load_number
from dryas.compiler.lowering.traps import Obstacle
from dryas.compiler.registry import UNITS, F, Intrinsic
from dryas.compiler.state import State
from dryas.compiler.types import (
    INT,
    Type,
    Union,
    Value,
    identity,
    objects_in,
    pointer_to,
    without_notes,
)


class _Unit(NamedTuple):
    name: str
    result: Type  # in place of a union's tag, it gives the member's position
    reasons: list[str]  # of its traps, whose codes count from 1
    effects: garbage.Effects
    writes: bool


def linked(function: F) -> F:
    """It is compiled apart, and costs a caller no time to compile.

    No object may pass in or out. If it raises an exception, the record is left to Python.
    """
    units: dict[Hashable, _Unit] = {}

    def lower(b: Builder, *arguments: Value) -> Value:
        types = [without_notes(each.type) for each in arguments]
        if (key := tuple(map(identity, types))) not in units:
            units[key] = _lowered(function, types)
        return _call(b, units[key], arguments)

    return cast(F, Intrinsic(lower))


def _lowered(function: Callable[..., Any], types: Sequence[Type]) -> _Unit:
    parameters = routines.parameters_for(types)
    compilation = Compilation(Captures(function), set())
    for _ in range(routines.MOST_PASSES):
        compilation.inference.has_changed, b = False, Builder(compilation)
        with suppress(DeadEnd):
            result = b.apply(function, *parameters)
            routines.leave(b.code, "0", _with_position(b, result))
        if not compilation.inference.has_changed:
            break
    kind = without_notes(result.type)
    assert not any(chain(*map(objects_in, [*types, kind]))), function
    assert compilation.state_size == len(State), function
    assert not compilation.inference.has_changed, function
    memory.settle(b)
    signature = f"{routines.returned(kind)} @unit({routines.listed(parameters)})"
    routines.define(b.scope, f"define fastcc {signature} nounwind", kind)
    parts = routines.routines_under(b.scope)
    assembly = b.module.text(parts)
    name = f"{function.__name__}.{sha256(assembly.encode()).hexdigest()[:16]}"
    UNITS[name] = assembly, b.module.externals
    reasons = compilation.traps.reasons if b.scope.traps else []
    return _Unit(name, kind, reasons, b.scope.effects, any(each.writes for each in parts))


def _with_position(b: Builder, result: Value) -> Value:
    """Each compilation has tags of its own."""
    if not isinstance(result.type, Union):
        return result
    keys = [each.key for each in result.type.members]
    position = b.split(result, lambda member: b.constant(keys.index(member.type.key)))
    return Value(result.type, (position.operand, *result.parts[1:]))


def _call(b: Builder, unit: _Unit, arguments: Sequence[Value]) -> Value:
    code, llvm = b.code, routines.returned(unit.result)
    signature = f"fastcc {llvm} @{unit.name}"
    layout = ", ".join(["ptr", "i64", *chain(*(each.type.layout for each in arguments))])
    effects = "" if unit.writes else routines.ONLY_READS
    b.module.declare(unit.name, f"declare {signature}({layout}) nounwind{effects}")
    code.writes |= unit.writes
    whole = code.emit(f"call {signature}({routines.listed(arguments)})")
    garbage.note_call(b, unit.effects)
    if unit.reasons:
        status = code.emit(f"extractvalue {llvm} {whole}, 0")
        code.block, onward = code.fork(code.emit(f"icmp ne i64 {status}, 0"), is_rare=True)
        codes = [b.compilation.traps.code(Obstacle(b.place(), each)) for each in unit.reasons]
        code.jump(b.trap(_looked_up(b, [0, *codes], status)))
        code.block = onward
    parts = [
        code.emit(f"extractvalue {llvm} {whole}, {at + 1}") for at in range(len(unit.result.layout))
    ]
    if isinstance(unit.result, Union):
        parts[0] = _looked_up(b, [int(b.tag(each)) for each in unit.result.members], parts[0])
    return Value(unit.result, tuple(parts))


def _looked_up(b: Builder, numbers: list[int], index: str) -> str:
    table = Value(pointer_to("i8"), (b.module.data(np.array(numbers, np.int64).tobytes()),))
    return load_number(b, table, Value(INT, (index,))).operand
