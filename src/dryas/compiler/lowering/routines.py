"""Calls that are not inlined: recursive ones, and those of the library's larger functions.

A routine returns a status before its result. That is 0, a trap's code, or, if it is negative,
the tag of an exception.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from itertools import chain, count
from typing import Any, NamedTuple

from dryas.compiler.ir import NotCompiledError
from dryas.compiler.lowering import garbage, memory
from dryas.compiler.lowering.assembly import Routine
from dryas.compiler.lowering.builder import Arrival, Builder, DeadEnd, Scope
from dryas.compiler.lowering.fuel import burn_fuel
from dryas.compiler.lowering.traps import PLACES
from dryas.compiler.registry import intrinsic
from dryas.compiler.state import WORD, State
from dryas.compiler.types import (
    INT,
    NEVER,
    Type,
    Value,
    identity,
    members_of,
    objects_in,
    struct,
    without_notes,
)

Body = Callable[[Sequence[Value]], Value]

MOST_PASSES = 40
ONLY_READS = " memory(read, inaccessiblemem: readwrite)"
_USUAL_CONVENTION = "fastcc"
_DEEPEST = 100  # calls that are inlined in one another


class Callee(NamedTuple):
    site: int
    scope: Scope
    name: str
    convention: str


def inlined(
    b: Builder, key: Hashable, arguments: Sequence[Value], body: Body, name: Hashable
) -> Value:
    """Unless a call with this key is already under way."""
    for depth, (other, site, callee) in enumerate(reversed(b.active), 1):
        if other == key:
            b.dependencies += any(each[1] == b.owner for each in b.active[-depth:])
            if callee:
                return _call(b, callee, _passed(b, site, arguments), depth)
            b.inference.recursive_sites.add(site)
            b.inference.has_changed = True
            raise DeadEnd
    if len(b.active) > _DEEPEST:
        raise NotCompiledError("its calls nest too deeply")
    site, outer = b.subsite(name), b.site
    if site in b.inference.recursive_sites:
        for index, each in enumerate(arguments):
            b.inference.assume((site, index), each.type)
        types = [b.inference.assumed[site, index] for index in range(len(arguments))]
        callee = _lowered(b, site, key, types, body, _USUAL_CONVENTION)
        return _call(b, callee, _passed(b, site, arguments), 0)
    b.active.append((key, site, None))
    b.site = site
    try:
        return body(arguments)
    finally:
        b.site = outer
        b.active.pop()


def outlined(b: Builder, function: Any, arguments: Sequence[Value], body: Body) -> Value:
    """One routine serves all the calls that have these types."""
    key = function, b.origin, tuple(identity(each.type) for each in arguments)
    if (callee := b.compilation.routines.get(key) or b.routines.get(key)) is None:
        types = [without_notes(each.type) for each in arguments]
        convention = getattr(function, "convention", _USUAL_CONVENTION)
        callee, is_final = _settled(b, key, types, body, convention)
        callee.scope.code.heading += f" {function.outlined_as}{_effects(callee.scope)}"
        (b.compilation.routines if is_final else b.routines)[key] = callee
    return _call(b, callee, arguments, 0)


def _settled(
    b: Builder, key: Hashable, types: Sequence[Type], body: Body, convention: str
) -> tuple[Callee, bool]:
    """And whether it serves for later passes.

    One that shares no object with its callers has passes of its own, and costs them none.
    """
    inference, site = b.inference, b.inference.number((key, b.owner))
    if not all(map(_is_closed, types)):
        return _lowered(b, site, key, types, body, convention), False
    had_changed, dependencies = inference.has_changed, b.dependencies
    obstacles = len(b.unsupported_so_far)
    for _ in range(MOST_PASSES):
        inference.has_changed = False
        with b.changed(owner=site, routines={}, visits={}, statements=0):
            callee = _lowered(b, site, key, types, body, convention)
        result = inference.assumed.get((site, "result"), NEVER)
        is_alone = _is_closed(result) and dependencies == b.dependencies
        if not (is_alone and inference.has_changed):
            inference.has_changed |= had_changed
            return callee, is_alone and obstacles == len(b.unsupported_so_far)
        del b.unsupported_so_far[obstacles:]
    raise NotCompiledError("its types never settle")


def _is_closed(kind: Type) -> bool:
    return not any(objects_in(kind))


def routines_under(scope: Scope) -> list[Routine]:
    found, pending = {scope: None}, [scope]
    while pending:
        for callee in pending.pop().callees.values():
            if callee.scope not in found:
                found[callee.scope] = None
                pending.append(callee.scope)
    return [each.code for each in found]


def define(scope: Scope, heading: str, result: Type) -> None:
    """Ends a routine whose paths have all returned or trapped."""
    scope.code.heading = heading
    if scope.traps:
        leave(scope.code, scope.gather_traps(), Value(result, ("undef",) * len(result.layout)))


def leave(code: Routine, status: str, result: Value) -> None:
    whole, llvm = "undef", returned(result.type)
    for index, part in enumerate([f"i64 {status}", *result.typed()]):
        if not part.endswith(" undef"):
            whole = code.emit(f"insertvalue {llvm} {whole}, {part}, {index}")
    code.do(f"ret {llvm} {whole}")


@intrinsic(splits=False)
def attempt(b: Builder, function: Value, *arguments: Value) -> Value:
    """`(0, function(*arguments))`; or if that traps, its code and nothing of use."""
    scope, arrivals = b.scope, []
    outer, scope.traps = scope.traps, {}
    kind: Type = NEVER
    with suppress(DeadEnd):
        result = b.call(function, *arguments)
        kind = result.type
        arrivals.append(Arrival(b.code.block, [b.constant(0), result]))
    nothing = Value(kind, ("undef",) * len(kind.layout))
    if scope.traps:
        code = Value(INT, (scope.gather_traps(),))
        arrivals.append(Arrival(b.code.block, [code, nothing]))
    scope.traps = outer
    return struct(tuple, b.merge(arrivals))


def _lowered(
    b: Builder, site: int, key: Hashable, types: Sequence[Type], body: Body, convention: str
) -> Callee:
    callee = Callee(site, Scope(may_raise=True), next(b.compilation.routine_names), convention)
    parameters = parameters_for(types)
    code, first, inference = callee.scope.code, len(b.made), b.inference
    widen = inference.widen if site in inference.recursive_sites else _assume(b)
    b.active.append((key, site, callee))
    try:
        with b.changed(scope=callee.scope, site=site, call_attributes=""):
            with suppress(DeadEnd):
                result = body(parameters)
                kind = widen(inference.assumed, (site, "result"), result.type)
                leave(code, "0", b.coerce(result, kind))
            for code.block, (exception,) in callee.scope.raised:
                widen(inference.assumed, (site, "raised"), exception.type)
                code.jump(b.trap(f"-{int(b.tag(exception.type)) + 1}"))
    finally:
        b.active.pop()
    kind = inference.assumed.get((site, "result"), NEVER)
    b.compilation.lifetimes.append((b.made[first:], [*types, kind]))
    signature = f"{returned(kind)} {callee.name}({listed(parameters)})"
    define(callee.scope, f"define internal {convention} {signature} nounwind", kind)
    return callee


def _effects(scope: Scope) -> str:
    """So that a call in a loop need not make LLVM load everything again."""
    return "" if any(each.writes for each in routines_under(scope)) else ONLY_READS


def _assume(b: Builder) -> Callable[[object, Hashable, Type], Type]:
    return lambda _, key, seen: b.inference.assume(key, seen)


def _passed(b: Builder, site: int, arguments: Sequence[Value]) -> list[Value]:
    widen, assumed = b.inference.widen, b.inference.assumed
    return [b.coerce(v, widen(assumed, (site, i), v.type)) for i, v in enumerate(arguments)]


def _call(b: Builder, callee: Callee, arguments: Sequence[Value], frames: int) -> Value:
    """`frames` is at least how many of Python's lie between a recursive call and the last."""
    code, assumed, depth = b.code, b.inference.assumed, "%depth"
    if frames:
        depth = code.emit(f"add i64 %depth, {frames}")
        _require_room(b, depth)
        burn_fuel(b, code.offset("%state", WORD * State.FUEL))
    b.scope.callees[callee.name] = callee
    kind = assumed.get((callee.site, "result"), NEVER)
    llvm = returned(kind)
    call = f"call {callee.convention} {llvm} {callee.name}({listed(arguments, depth)})"
    whole = code.emit(f"{call} {b.call_attributes}")
    garbage.note_call(b, callee.scope.effects)
    if frames or callee.scope.traps or kind is NEVER:
        status = code.emit(f"extractvalue {llvm} {whole}, 0")
        code.block, onward = code.fork(code.emit(f"icmp ne i64 {status}, 0"), is_rare=True)
        _fail(b, status, assumed.get((callee.site, "raised"), NEVER))
        code.block = onward
    if kind is NEVER:
        b.give_up("it never returns")
    parts = (code.emit(f"extractvalue {llvm} {whole}, {i + 1}") for i in range(len(kind.layout)))
    return Value(kind, tuple(parts))


def _require_room(b: Builder, depth: str) -> None:
    code, name = b.code, "@llvm.stacksave.p0"
    b.module.declare(name, f"declare ptr {name}()")
    deepest, floor = memory.load_state(b, State.DEEPEST), memory.load_state(b, State.FLOOR, "ptr")
    is_deep = code.emit(f"icmp sgt i64 {depth}, {deepest}")
    is_low = code.emit(f"icmp ult ptr {code.emit(f'call ptr {name}()')}, {floor}")
    b.give_up_if(code.emit(f"or i1 {is_deep}, {is_low}"), "its recursion is too deep")


def _fail(b: Builder, status: str, raised: Type) -> None:
    code = b.code
    for exception in members_of(raised):
        code.block, others = code.fork(
            code.emit(f"icmp eq i64 {status}, -{int(b.tag(exception)) + 1}")
        )
        with suppress(DeadEnd):
            b.throw(Value(exception))
        code.block = others
    if place := b.compilation.traps.place(b.place()):
        has_none = code.emit(f"icmp slt i64 {status}, {PLACES}")
        added = code.emit(f"select i1 {has_none}, i64 {place}, i64 0")
        status = code.emit(f"add i64 {status}, {added}")
    code.jump(b.trap(status))


def parameters_for(types: Sequence[Type]) -> list[Value]:
    names = map("%a{}".format, count())
    return [Value(each, tuple(next(names) for _ in each.layout)) for each in types]


def listed(arguments: Sequence[Value], depth: str = "%depth") -> str:
    return ", ".join(["ptr %state", f"i64 {depth}", *chain(*map(Value.typed, arguments))])


def returned(result: Type) -> str:
    return "{" + ", ".join(["i64", *result.layout]) + "}"
