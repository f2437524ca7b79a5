"""Lowers a function until its types settle, and gives the assembly of the last pass."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from types import CodeType
from typing import Any, NamedTuple

from dryas.compiler import library
from dryas.compiler.captures import Captures, Guards, parameter
from dryas.compiler.ir import NotCompiledError, Op
from dryas.compiler.lowering import memory, routines
from dryas.compiler.lowering.builder import Builder, Compilation, DeadEnd, Reshaped
from dryas.compiler.lowering.traps import Obstacle, Traps, name_of
from dryas.compiler.readers import type_of
from dryas.compiler.stack import require_a_large_stack, with_room_for_frames
from dryas.compiler.state import WORD
from dryas.compiler.types import static
from dryas.compiler.writers import Outlet, new_stream

_ENTRY = """
define i64 @{name}(ptr %state, ptr %words) {{
%thread = call ptr @PyEval_SaveThread()
%result = call fastcc {{i64}} @{name}.body(ptr %state, i64 0, ptr %words)
call void @PyEval_RestoreThread(ptr %thread)
%status = extractvalue {{i64}} %result, 0
ret i64 %status
}}"""


class Lowered(NamedTuple):
    assembly: str  # `open` brings in the captured values, and `run` goes over the records
    externals: list[str]
    guards: Guards
    state_size: int
    streams: list[int]  # the first has the rows that fell, each with its trap
    results: Outlet
    traps: Traps
    obstacles: list[Obstacle]  # on paths that only some records take
    catches_everything: bool
    lines: set[tuple[CodeType, int]]  # of the user's code, that a record might reach

    @property
    def is_pure(self) -> bool:
        """Whether Python, given the same records, would change nothing either."""
        return not self.obstacles and not self.traps.has_reason(memory.CHANGES)

    def may_replace_a_call(self, lines: set[tuple[CodeType, int]]) -> bool:
        """One that Python has begun, and that has been seen at these lines."""
        known = self.lines | {(code, code.co_firstlineno) for code, _ in self.lines}
        return self.is_pure and not self.catches_everything and lines <= known


@with_room_for_frames
def lower(function: Any, driver: Callable[..., None], signatures: Sequence[Hashable]) -> Lowered:
    """Raises `NotCompiledError` unless some record could get through."""
    require_a_large_stack()
    library.load()
    findings: set[Hashable] = set()
    while True:
        try:
            return _settled(Compilation(Captures(function), findings), driver, signatures)
        except RecursionError:
            raise NotCompiledError("it is too deeply nested") from None
        except Reshaped:
            continue


def _settled(
    compilation: Compilation, driver: Callable[..., None], signatures: Sequence[Hashable]
) -> Lowered:
    for _ in range(routines.MOST_PASSES):
        compilation.inference.has_changed = False
        b, results = Builder(compilation), Outlet()
        readers, first = [], 0
        for signature in signatures:
            readers.append(parameter(b, first, signature))
            first += len(type_of(signature).layout)
        with suppress(DeadEnd):
            function, fallen = b.apply(Op.CAPTURED, static(0)), b.constant(new_stream(b))
            memory.begin_an_epoch(b)
            b.apply(driver, function, static(results), fallen, *readers)
            routines.leave(b.code, "0", static(None))
        if not compilation.inference.has_changed:
            return _finished(b, results)
    raise NotCompiledError("its types never settle")


def _finished(b: Builder, results: Outlet) -> Lowered:
    obstacles = list(dict.fromkeys([*b.obstacles, *b.unsupported_so_far[: results.decode is None]]))
    if b.refusal or results.decode is None:
        obstacle = b.refusal or next(iter(obstacles), "every record raises, or outgrows 64 bits")
        raise NotCompiledError(
            str(obstacle) or f"it calls {name_of(b.compilation.captures.values[0])}"
        )
    memory.settle(b)
    routines.leave(b.opening.code, "0", static(None))
    b.module.declare("PyEval_SaveThread", "declare ptr @PyEval_SaveThread()")
    b.module.declare("PyEval_RestoreThread", "declare void @PyEval_RestoreThread(ptr)")
    compilation, entries = b.compilation, {"run": b.scope, "open": b.opening}
    state = f"ptr align 8 dereferenceable({WORD * compilation.state_size}) %state"
    for name, scope in entries.items():
        signature = f"{{i64}} @{name}.body({state}, i64 %depth, ptr %words)"
        heading = f"define internal fastcc {signature} nounwind noinline"
        routines.define(scope, heading, static(None).type)
    parts = dict.fromkeys(
        each for scope in entries.values() for each in routines.routines_under(scope)
    )
    assembly = b.module.text(parts) + "".join(_ENTRY.format(name=name) for name in entries)
    return Lowered(
        assembly,
        b.module.externals,
        compilation.captures.guards(),
        compilation.state_size,
        b.streams,
        results,
        compilation.traps,
        obstacles,
        b.catches_everything,
        b.lines,
    )
