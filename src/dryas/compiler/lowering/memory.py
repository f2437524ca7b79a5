"""Objects and buffers. They live on the stack, or in an arena that is emptied for each record."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from dryas.compiler import ir
from dryas.compiler.lowering import garbage
from dryas.compiler.lowering.builder import Builder, Reshaped, has_member
from dryas.compiler.lowering.traps import NEVER_SET, TOO_MUCH_MEMORY
from dryas.compiler.registry import intrinsic, is_library, python_class
from dryas.compiler.state import WORD, State
from dryas.compiler.types import (
    BOOL,
    INT,
    NEVER,
    Buffer,
    Object,
    Struct,
    Type,
    Union,
    Value,
    members_of,
    pointer_to,
    reachable,
    static,
)

CHANGES = "that changes"  # the start of a reason
_SHARED = (State.ROW, State.STOP)  # with Python, while a loop runs
_MOST_ON_THE_STACK = 6  # items of a buffer
_YIELDED = "yielded"  # among the origins of an object


class _Allocation:
    """Whether it is on the heap is known only once the whole function has been seen."""

    def __init__(self, b: Builder, kind: Object, count: int) -> None:
        self.kind = kind
        self._size = b.module.later(
            lambda: WORD * max(1, count * len(_layout(kind.root.fields.values())))
        )
        self._limit = b.code.offset("%state", WORD * State.LIMIT), b.module.region(State.LIMIT)
        self._region = b.module.region(State.TOP)
        self.pointer, self.is_full = b.code.new_name(), b.code.new_name()
        b.code.do_first(f"{self.pointer}.slot = alloca [{self._size} x i8], align 8")

    def __str__(self) -> str:
        pointer, region = self.pointer, self._region
        if not self.kind.root.is_on_heap:
            return f"{pointer} = bitcast ptr {pointer}.slot to ptr\n{self.is_full} = and i1 0, 0"
        return (
            f"{pointer} = load ptr, ptr %state, {region}\n"
            f"{pointer}.end = getelementptr i8, ptr {pointer}, i64 {self._size}\n"
            f"store ptr {pointer}.end, ptr %state, {region}\n"
            f"{pointer}.limit = load ptr, ptr {', '.join(self._limit)}\n"
            f"{self.is_full} = icmp ugt ptr {pointer}.end, {pointer}.limit"
        )


def new(b: Builder, cls: type, key: Hashable = None, count: int = 1) -> Value:
    """An object whose fields are not yet set, or a buffer with room for `count` items."""
    b.made.append(allocation := _Allocation(b, _made_here(b, cls, key), count))
    b.code.write(allocation)
    garbage.note_allocation(b, allocation.kind)
    b.give_up_if(allocation.is_full, TOO_MUCH_MEMORY)
    return Value(allocation.kind, (allocation.pointer,))


def settle(b: Builder) -> None:
    """Moves to the heap each object that may outlive the next one from the same place."""
    for made, types in b.compilation.lifetimes:
        if candidates := {each.kind.root for each in made}:
            for each in candidates & reachable(types):
                each.is_on_heap = True
    objects = [each.root for each in b.inference.objects.values()]
    for each in reachable(each for each in objects if each.is_on_heap):
        each.is_on_heap = True


def fields_of(owner: Value) -> dict[Hashable, Type]:
    assert isinstance(owner.type, Object)
    return owner.type.root.fields


def load(b: Builder, owner: Value, name: Hashable) -> Value:
    kind = _type_in(b, owner, name)
    return load_at(b, _field(b, owner, name), kind, b.module.region((owner.type.cls, name)))


def store(b: Builder, owner: Value, name: Hashable, value: Value) -> None:
    value = _prepared(b, owner, name, value)
    store_at(b, _field(b, owner, name), value, b.module.region((owner.type.cls, name)))


def load_at(b: Builder, address: str, kind: Type, metadata: str) -> Value:
    code = b.code
    parts = [
        code.emit(f"load {llvm}, ptr {code.offset(address, WORD * index)}, {metadata}")
        for index, llvm in enumerate(kind.layout)
    ]
    return Value(kind, tuple(parts))


def store_at(b: Builder, address: str, value: Value, metadata: str) -> None:
    for index, part in enumerate(value.typed()):
        b.code.write(f"store {part}, ptr {b.code.offset(address, WORD * index)}, {metadata}")


def bound(b: Builder, value: Value) -> Value:
    """That of a variable or a field which may have none."""
    if not has_member(value.type, ir.UNBOUND):
        return value
    unbound, keys = static(ir.UNBOUND).type, {each.key for each in members_of(value.type)}
    if not isinstance(value.type, Union):
        b.unsupported("a name has no value")
    b.give_up_if(
        b.code.emit(f"icmp eq i64 {value.operand}, {b.tag(unbound)}"), "a name has no value"
    )
    return b.narrowed(value, keys - {unbound.key})


def load_item(b: Builder, buffer: Value, index: Value) -> Value:
    kind = _type_in(b, buffer, "item")
    return load_at(b, _item(b, buffer, index), kind, b.module.region(kind.layout))


def store_item(b: Builder, buffer: Value, index: Value, value: Value) -> None:
    value = _prepared(b, buffer, "item", value)
    store_at(b, _item(b, buffer, index), value, b.module.region(value.type.layout))


def load_state(b: Builder, word: int, llvm: str = "i64") -> str:
    address = b.code.offset("%state", WORD * word)
    return b.code.emit(
        f"load {'volatile ' * (word in _SHARED)}{llvm}, ptr {address}, {b.module.region(word)}"
    )


@intrinsic()
def state(b: Builder, word: Value) -> Value:
    """The int in a word of the program's `State`."""
    return Value(INT, (load_state(b, b.known(word)),))


@intrinsic()
def set_state(b: Builder, word: Value, value: Value) -> Value:
    at = b.known(word)
    address, region = b.code.offset("%state", WORD * at), b.module.region(at)
    b.code.write(
        f"store {'volatile ' * (at in _SHARED)}{value.typed()[0]}, ptr {address}, {region}"
    )
    garbage.note_state(b, at, value)
    return static(None)


@intrinsic()
def buffer(b: Builder, count: Value) -> Value:
    """A new `Buffer`, for whatever comes to be stored in it."""
    if b.known(count) in range(1, _MOST_ON_THE_STACK + 1):  # so `[x, y]` in a loop costs no memory
        return new(b, Buffer, count=b.known(count))
    kind = _made_here(b, Buffer)
    kind.root.is_on_heap = True
    garbage.note_allocation(b, kind)
    return Value(kind, (_allocate(b, count, _stride(b, kind)),))


@intrinsic()
def resized(b: Builder, old: Value, used: Value, count: Value) -> Value:
    """A new buffer of the same type, which starts with the `used` items of the old one."""
    pointer = _allocate(b, count, stride := _stride(b, old.type))
    move_bytes(b, pointer, old.operand, b.code.emit(f"mul i64 {used.operand}, {stride}"))
    return Value(old.type, (pointer,))


@intrinsic()
def move_items(b: Builder, items: Value, to: Value, start: Value, count: Value) -> Value:
    """Within one buffer."""
    _require_writable(b, items)
    size = b.code.emit(f"mul i64 {count.operand}, {_stride(b, items.type)}")
    move_bytes(b, _item(b, items, to), _item(b, items, start), size)
    return static(None)


@intrinsic()
def allocate(b: Builder, dtype: Value, count: Value) -> Value:
    """A pointer to room for numbers of a type such as "u1"."""
    name = b.known(dtype)
    garbage.note_allocation(b, None)
    return Value(pointer_to(name), (_allocate(b, count, name[1:]),))


def begin_an_epoch(b: Builder) -> None:
    later = b.emit(INT, f"add i64 {load_state(b, State.EPOCH)}, 1")
    b.apply(set_state, b.constant(State.EPOCH), later)
    for word in (State.NURSERY_SIZE, State.INDEXED):
        b.apply(set_state, b.constant(word), b.constant(0))


@intrinsic()
def empty_the_arena(b: Builder) -> Value:
    begin_an_epoch(b)
    b.code.write(garbage.FENCE)
    return b.apply(set_state, b.constant(0), b.apply(state, b.constant(int(State.BOTTOM))))


@intrinsic()
def is_input(b: Builder, value: Value) -> Value:
    """Whether the object may be a part of the record or of a captured value."""
    return b.constant(isinstance(value.type, Object) and value.type.root.origins != {"local"})


@intrinsic()
def is_captured(b: Builder, value: Value) -> Value:
    return b.constant(isinstance(value.type, Object) and "captured" in value.type.root.origins)


@intrinsic(splits=False)
def freeze(b: Builder, value: Value) -> Value:
    """Whether it leads to any object. Those may then be changed only above `State.WRITABLE`."""
    roots = reachable([value.type])
    for kind in (value.type, *roots, *(each for root in roots for each in root.fields.values())):
        _require_no_bare_memory(b, kind)
    for root in roots:
        b.inference.has_changed |= _YIELDED not in root.origins
        root.origins.add(_YIELDED)
        root.is_on_heap = True
    return b.constant(bool(roots))


def _require_no_bare_memory(b: Builder, kind: Type) -> None:
    if python_class(kind.cls) in (np.ndarray, bytearray):
        b.unsupported_result("it yields an array, which it may yet change")
    for each in kind.items if isinstance(kind, Struct) else getattr(kind, "members", ()):
        _require_no_bare_memory(b, each)


def move_bytes(b: Builder, to: str, source: str, size: str, metadata: str = "") -> None:
    name = "@llvm.memmove.p0.p0.i64"
    b.module.declare(name, f"declare void {name}(ptr, ptr, i64, i1)")
    b.code.write(f"call void {name}(ptr {to}, ptr {source}, i64 {size}, i1 false){metadata}")


def _made_here(b: Builder, cls: type, key: Hashable = None) -> Object:
    kind = b.inference.objects.setdefault(b.subsite((cls, key)), Object(cls, key))
    b.inference.has_changed |= bool(kind.root.origins) and b.origin not in kind.root.origins
    kind.root.origins.add(b.origin)
    kind.root.is_on_heap |= b.origin == "captured"
    return kind


def _allocate(b: Builder, count: Value, stride: str) -> str:
    code = b.code
    top, limit = load_state(b, State.TOP), load_state(b, State.LIMIT)
    most = code.emit(f"udiv i64 {code.emit(f'sub i64 {limit}, {top}')}, {stride}")
    b.give_up_if(code.emit(f"icmp ugt i64 {count.operand}, {most}"), TOO_MUCH_MEMORY)
    end = code.emit(f"add i64 {top}, {code.emit(f'mul i64 {count.operand}, {stride}')}")
    if not stride.isdecimal() or int(stride) % WORD:
        end = code.emit(f"and i64 {code.emit(f'add i64 {end}, {WORD - 1}')}, {-WORD}")
    code.write(f"store i64 {end}, ptr %state, {b.module.region(State.TOP)}")
    return code.emit(f"inttoptr i64 {top} to ptr")


def _type_in(b: Builder, owner: Value, name: Hashable) -> Type:
    assert isinstance(owner.type, Object)
    if (kind := owner.type.root.fields.get(name, NEVER)) is NEVER:
        owner.type.root.is_awaited = True
        b.give_up(NEVER_SET)
    return kind


def _prepared(b: Builder, owner: Value, name: Hashable, value: Value) -> Value:
    assert isinstance(owner.type, Object)
    _require_writable(b, owner)
    root, had_changed = owner.type.root, b.inference.has_changed
    is_unnoticed = name not in root.fields and not root.is_awaited and is_library(root.cls)
    kind = b.inference.widen(root.fields, name, value.type)
    if is_unnoticed:  # a new field moves no other
        b.inference.has_changed = had_changed
    value = b.coerce(value, fields_of(owner).get(name, kind))
    garbage.note_store(b, owner, value)
    return value


def unshare(b: Builder, kind: Object) -> None:
    """If this may be a part of a display that records share, each is to have its own."""
    for key, whole in b.compilation.literals.items():
        if kind.root in reachable([whole]):
            b.compilation.findings.add(key)
            raise Reshaped


def _require_writable(b: Builder, owner: Value) -> None:
    assert isinstance(owner.type, Object)
    origins = owner.type.root.origins
    if b.origin != "local" or origins == {"local"}:
        return
    unshare(b, owner.type)
    reason = f"{CHANGES} {'a captured value' if 'captured' in origins else 'the record'}"
    if "local" not in origins:
        b.refuse(reason)
        return
    if origins == {"local", _YIELDED}:
        reason = "it has yielded that already"
    # What the record itself is made of lies outside the part of the arena that is in use now.
    address = b.code.emit(f"ptrtoint ptr {owner.operand} to i64")
    for test, word in [("ult", State.WRITABLE), ("ugt", State.LIMIT)]:
        b.give_up_if(b.code.emit(f"icmp {test} i64 {address}, {load_state(b, word)}"), reason)


def _layout(types: Any) -> list[str]:
    return [part for each in types for part in each.layout]


def _field(b: Builder, owner: Value, name: Hashable) -> str:
    words = 0
    for each, kind in fields_of(owner).items():
        if each == name:
            break
        words += len(kind.layout)
    return b.code.offset(owner.operand, WORD * words)


def _stride(b: Builder, kind: Type) -> str:
    assert isinstance(kind, Object)

    def size() -> int:
        item = kind.root.fields.get("item", NEVER)
        return 1 if item is BOOL else max(1, WORD * len(item.layout))

    return str(size()) if "item" in kind.root.fields else b.module.later(size)


def _item(b: Builder, items: Value, index: Value) -> str:
    element = f"[{_stride(b, items.type)} x i8]"
    return b.code.emit(f"getelementptr {element}, ptr {items.operand}, i64 {index.operand}")
