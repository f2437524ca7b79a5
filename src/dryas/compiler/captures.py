"""What a function reaches outside itself: globals, cells, defaults, and their attributes.

Numbers, text and containers are passed to the code, so it serves for any others of their types. The
rest is compiled in. Another function may use the same code if the same look-ups find the like.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from enum import Enum
from types import BuiltinMethodType, FunctionType, MethodWrapperType, ModuleType, UnionType
from typing import Any, NamedTuple

from dryas.columns.kinds import Objects
from dryas.compiler.inputs import WIDEST, Input, is_data
from dryas.compiler.ir import UNBOUND, Method, Op
from dryas.compiler.lowering import memory
from dryas.compiler.lowering.builder import Builder, DeadEnd
from dryas.compiler.lowering.classes import is_instance
from dryas.compiler.lowering.displays import noted
from dryas.compiler.readers import Fixed, type_of
from dryas.compiler.registry import IMPLEMENTATIONS, IMPLEMENTED_TYPES, intrinsic
from dryas.compiler.state import WORD
from dryas.compiler.types import BOOL, Type, Value, static, struct

_AS_THEY_ARE = (ModuleType, type, Enum, property, staticmethod, classmethod, re.Pattern, UnionType)


class LookUp(NamedTuple):
    owner: int | Fixed  # what an earlier one found, or always the same object
    getter: Callable[[Any, Any], Any]
    key: Any


class Captures:
    """The look-ups of one compilation. The first finds the function itself."""

    def __init__(self, function: Any) -> None:
        self.look_ups: list[LookUp] = [LookUp(0, _itself, None)]
        self.values = [function]
        self.pinned: set[int] = set()
        self.passed: dict[int, tuple[int, Hashable]] = {}  # each one's first word, and signature
        self._input = Input(is_captured=True)
        self._entries: dict[LookUp, int] = {}
        self._owners = {id(function): 0}

    def knows(self, owner: Any) -> bool:
        return id(owner) in self._owners

    def entry(self, owner: Any, getter: Callable[[Any, Any], Any], key: Any) -> int:
        look_up = LookUp(self._owners.get(id(owner), Fixed(owner)), getter, key)
        if look_up not in self._entries:
            self._entries[look_up] = len(self.values)
            self.look_ups.append(look_up)
            self.values.append(value := getter(owner, key))
            if _is_followed(value):
                self._owners.setdefault(id(value), len(self.values) - 1)
        return self._entries[look_up]

    def constant(self, value: Any) -> int:
        return self.entry(value, _itself, None)

    def pin(self, entry: int) -> Any:
        self.pinned.add(entry)
        return self.values[entry]

    def passing(self, entry: int) -> tuple[int, Hashable]:
        if entry not in self.passed:
            first = len(self._input.words)
            self.passed[entry] = first, self._input.add(Objects([self.values[entry]]))
        return self.passed[entry]

    def guards(self) -> Guards:
        signatures = {entry: signature for entry, (_, signature) in self.passed.items()}
        return Guards(
            self.look_ups, frozenset(self.pinned), _traits(self.values, self.pinned), signatures
        )


class Guards(NamedTuple):
    look_ups: Sequence[LookUp]
    pinned: frozenset[int]
    traits: list[Hashable]
    signatures: dict[int, Hashable]

    def found_from(self, function: Any) -> list[Any] | None:
        """What the look-ups find, if that is like what they found at first."""
        values, owners = [function], dict[int, int]()
        for entry, (owner, getter, key) in enumerate(self.look_ups):
            if entry:
                values.append(
                    getter(owner.value if isinstance(owner, Fixed) else values[owner], key)
                )
            if _trait(values[entry], entry, self.pinned, owners) != self.traits[entry]:
                return None
        return values

    def input_of(self, values: Sequence[Any]) -> Input | None:
        passed = Input(is_captured=True)
        fit = (passed.add(Objects([values[at]])) == each for at, each in self.signatures.items())
        return passed if all(fit) else None


def _itself(value: Any, _: None) -> Any:
    return value


def _is_taken_apart(value: Any) -> bool:
    """Each item of these is a capture of its own, so it may be a function, or be pinned."""
    if type(value) is dict and 0 < len(value) <= WIDEST and set(map(type, value)) == {str}:
        return len(value) <= 8 or max(map(len, value)) > 1
    return type(value) is tuple and len(value) <= WIDEST


def _is_followed(value: Any) -> bool:
    return _is_taken_apart(value) or not (is_data(value) or value is None or value is UNBOUND)


def _traits(values: Sequence[Any], pinned: set[int]) -> list[Hashable]:
    owners: dict[int, int] = {}
    return [_trait(each, entry, pinned, owners) for entry, each in enumerate(values)]


def _trait(value: Any, entry: int, pinned: Any, owners: dict[int, int]) -> Any:
    """All that the code depends on, other than a signature."""
    cls = type(value)
    if not _is_followed(value):
        return (
            (cls, value)
            if entry in pinned or value is UNBOUND
            else (cls, _is_huge(value) and value)
        )
    if (first := owners.setdefault(id(value), entry)) != entry:
        return first
    if cls in (tuple, dict):
        return cls, tuple(value) if cls is dict else len(value)
    if cls is FunctionType and value not in IMPLEMENTATIONS:
        return value.__code__
    if cls in (BuiltinMethodType, MethodWrapperType):
        return (value.__name__, cls) if is_instance(value.__self__) else value
    if cls in (operator.itemgetter, operator.attrgetter):
        return repr(value)
    is_builtin = (
        cls.__module__ in ("builtins", "numpy")
        and callable(value)
        and not hasattr(value, "__func__")
    )
    return (
        Fixed(value)
        if isinstance(value, _AS_THEY_ARE) or is_builtin or _is_implemented(value)
        else cls
    )


def _is_implemented(value: Any) -> bool:
    return type(value) in IMPLEMENTED_TYPES and value in IMPLEMENTATIONS


def _is_huge(value: Any) -> bool:
    return type(value) is int and not -(2**63) <= value < 2**63


@intrinsic(Op.CAPTURED)
def _captured(b: Builder, number: Value) -> Value:
    captures, entry = b.compilation.captures, b.known(number)
    value = captures.values[entry]
    if _is_taken_apart(value):
        keys = tuple(value if type(value) is dict else range(len(value)))
        items = [
            b.apply(Op.CAPTURED, static(captures.entry(value, operator.getitem, key)))
            for key in keys
        ]
        return struct(type(value), items, keys if type(value) is dict else ())
    if not is_data(value) or _is_huge(value):
        return static(value)
    b.dependencies += 1
    if (Op.CAPTURED, entry) not in b.memo:
        b.memo[Op.CAPTURED, entry] = _brought_in(b, entry)
    slot, kind = b.memo[Op.CAPTURED, entry] or b.unsupported("a captured value cannot be read")
    metadata = b.module.region(Op.CAPTURED) if b.scope is b.opening else "!invariant.load !{}"
    loaded = memory.load_at(b, b.code.offset("%state", WORD * slot), kind, metadata)
    return noted(loaded, entry) if type(value) in (str, bytes) else loaded


def _brought_in(b: Builder, entry: int) -> tuple[int, Type] | None:
    """Its slot and its type. Any capture that is needed to read it is brought in before it."""
    opening, code, found = b.opening, b.opening.code, None
    frame, interrupted, start = opening.frame, code.block, code.new_block()
    is_inner, b.opened = b.opened is not None, b.opened or interrupted
    opening.frame, code.block = None, start
    site = b.inference.number((Op.CAPTURED, entry))
    with b.changed(scope=opening, origin="captured", site=site, active=[]), suppress(DeadEnd):
        reader = parameter(b, *b.compilation.captures.passing(entry))
        made = b.apply(Method("read"), reader, b.constant(0))
        slot = b.slot((Op.CAPTURED, entry), len(made.parts))
        address = code.offset("%state", WORD * slot)
        memory.store_at(b, address, made, b.module.region(Op.CAPTURED))
        b.opened.lines.append(f"br label {start.label}")
        b.opened, found = code.block, (slot, made.type)
    opening.frame, code.block = frame, interrupted if is_inner else b.opened
    b.opened = b.opened if is_inner else None
    return found


def parameter(b: Builder, first: int, signature: Hashable) -> Value:
    """A reader, from the words of an `Input`."""
    kind, parts = type_of(signature), []
    for index, llvm in enumerate(kind.layout, first):
        word = f"ptr {b.code.offset('%words', WORD * index)}, !invariant.load !{{}}"
        is_flag = llvm == BOOL.layout[0]
        loaded = b.code.emit(f"load {'i64' if is_flag else llvm}, {word}")
        parts.append(b.code.emit(f"icmp ne i64 {loaded}, 0") if is_flag else loaded)
    return Value(kind, tuple(parts))
