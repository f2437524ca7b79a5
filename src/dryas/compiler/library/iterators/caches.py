"""`functools.lru_cache` and `cache`."""

from __future__ import annotations

import functools
from typing import Any

from dryas.compiler.library.dicts import Dict
from dryas.compiler.library.equality import hash_of, same, scrambled
from dryas.compiler.library.numbers import shifted_right
from dryas.compiler.lowering import memory
from dryas.compiler.lowering.attributes import read
from dryas.compiler.lowering.builder import Arrival, Builder
from dryas.compiler.lowering.primitives import select
from dryas.compiler.lowering.records import count_of
from dryas.compiler.registry import implements, intrinsic, methods_of, stands_for
from dryas.compiler.state import WORD, State
from dryas.compiler.types import INT, Object, Type, Value, is_static, static, struct

_UNLIMITED = 2**62
_LASTING_BITS = 12
_Wrapper = type(functools.cache(len))


def _key_of(arguments: Any) -> Any:
    """CPython tells `f(1)` from `f(1.0)`, but not `f(1, 2)` from `f(1.0, 2)`."""
    return (type(arguments[0]) is int, arguments) if count_of(arguments) == 1 else arguments


@stands_for(_Wrapper)
class Cached:
    """One that the function makes for itself."""

    def __init__(self, function: Any, limit: int) -> None:
        self.function, self.limit, self.results = function, limit, Dict()

    def __call__(self, /, *arguments: Any) -> Any:
        results, key = self.results, _key_of(arguments)
        if (entry := results.find(key)[0]) >= 0:
            result = results.entry_values[entry]
            if self.limit < _UNLIMITED:
                results.move_to_the_end(entry)
            return result
        result = self.function(*arguments)
        results.setdefault(key, result)
        if results.length > self.limit:
            results.remove_entry(results.first)
        return result

    def cache_clear(self) -> None:
        self.results.clear()


@implements(functools.cache)
def cache(function: Any, /) -> Cached:
    return Cached(function, _UNLIMITED)


@implements(functools.lru_cache)
def lru_cache(maxsize: Any = 128) -> Any:
    if maxsize is None:
        return cache
    if isinstance(maxsize, int):
        return lambda function: Cached(function, max(maxsize, 0))
    return Cached(maxsize, 128)


@methods_of(_Wrapper)
class _Captured:
    """Its function is taken to be pure. Only numbers are remembered from record to record."""

    def __call__(self, /, *arguments: Any) -> Any:
        key = _key_of(arguments)
        place = shifted_right(scrambled(hash_of(key)), 64 - _LASTING_BITS)
        if (found := _recalled(self, place)) is not None and same(found[0], key):
            return found[1]
        results = _for_this_record(self, Dict)
        if (entry := results.find(key)[0]) >= 0:
            return results.entry_values[entry]
        result = _wrapped(self)(*arguments)
        hash_of(result)  # which must be possible, since a later record would see a change to it
        results[key] = result
        _remember(self, place, (key, result))
        return result


@intrinsic()
def _wrapped(b: Builder, wrapper: Value) -> Value:
    if not is_static(read(b, b.known(wrapper), _if_typed, None), None):
        b.unsupported("its cache is typed")
    return read(b, b.known(wrapper), getattr, "__wrapped__")


def _if_typed(wrapper: Any, _: None) -> bool | None:
    return wrapper.cache_parameters()["typed"] or None


@intrinsic()
def _for_this_record(b: Builder, owner: Value, cls: Value) -> Value:
    """One object, which is made when it is first wanted."""
    code, key = b.code, (_for_this_record, owner.type.key)
    epoch, address = (b.slot((key, word), 1) for word in range(2))
    now = code.emit(f"add i64 {memory.load_state(b, State.EPOCH)}, 1")
    code.block, is_made = code.fork(code.emit(f"icmp ne i64 {memory.load_state(b, epoch)}, {now}"))
    made = b.call(cls)
    assert isinstance(made.type, Object)
    made.type.root.is_on_heap = True
    kind = b.inference.widen(b.inference.assumed, key, made.type)
    b.apply(memory.set_state, b.constant(epoch), Value(INT, (now,)))
    b.apply(memory.set_state, b.constant(address), made)
    first, code.block = Arrival(code.block, [made]), is_made
    found = Value(kind, (memory.load_state(b, address, "ptr"),))
    return b.merge([first, Arrival(code.block, [found])])[0]


@intrinsic(splits=False)
def _remember(b: Builder, owner: Value, place: Value, value: Value) -> Value:
    if "ptr" not in value.type.layout:
        entry = struct(tuple, [b.constant(True), value])
        kind = b.inference.widen(b.inference.assumed, (_remember, owner.type.key), entry.type)
        at = _lasting(b, owner, kind, place)
        memory.store_at(b, at, b.coerce(entry, kind), b.module.region(_remember))
    return static(None)


@intrinsic()
def _recalled(b: Builder, owner: Value, place: Value) -> Value:
    """What was last remembered at this place, or None."""
    b.dependencies += 1
    if (kind := b.inference.assumed.get((_remember, owner.type.key))) is None:
        return static(None)
    entry = memory.load_at(b, _lasting(b, owner, kind, place), kind, b.module.region(_remember))
    is_there, value = entry.items
    return b.apply(select, is_there, value, static(None))


def _lasting(b: Builder, owner: Value, kind: Type, place: Value) -> str:
    words = len(kind.layout)
    first = b.slot((_remember, owner.type.key), words << _LASTING_BITS)
    table = b.code.offset("%state", WORD * first)
    return b.code.emit(f"getelementptr [{words} x i64], ptr {table}, i64 {place.operand}")
