"""What the compiler knows of a value, and the LLVM operands that hold the rest."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from functools import cache, lru_cache
from types import BuiltinFunctionType
from typing import Any, NamedTuple

UNKNOWN: Any = object()  # in place of a value that only the running code has


class Type:
    cls: type  # of the value; for a `str`, say, the library's class that stands for that
    key: Hashable  # types with one key have a common form; any others meet in a `Union`
    layout: tuple[str, ...]  # the LLVM type of each part


class Scalar(Type):
    def __init__(self, cls: type, llvm: str) -> None:
        self.cls = self.key = cls
        self.layout = (llvm,)


BOOL, INT, FLOAT = Scalar(bool, "i1"), Scalar(int, "i64"), Scalar(float, "double")
SCALARS = {each.cls: each for each in (BOOL, INT, FLOAT)}


class Pointer(Type):
    """To numbers of one of NumPy's types, such as "u1" or "f8"."""

    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self.cls, self.key, self.layout = Pointer, (Pointer, dtype), ("ptr",)


pointer_to = cache(Pointer)


class Static(Type):
    """One object, which needs no memory: None, a function, a class, a module, a pattern."""

    def __init__(self, value: Any) -> None:
        self.value, self.cls, self.layout = value, type(value), ()
        # A builtin class makes its class methods afresh at each look-up.
        self.key = Static, value if self.cls is BuiltinFunctionType else id(value)


class Struct(Type):
    """An immutable value, held as the parts of its items: a tuple, a record, a string.

    A string's `note` is its text, if that is constant, or else the capture that it came from.
    """

    def __init__(
        self, cls: type, names: tuple[Any, ...], items: Iterable[Type], note: Any = UNKNOWN
    ) -> None:
        self.cls, self.names, self.items, self.note = cls, names, tuple(items), note
        family, is_by_item = _marks(cls)
        self.key = family or (cls, names, len(self.items), is_by_item and self.items[0].key)
        self.layout = tuple([part for each in self.items for part in each.layout])


@lru_cache(maxsize=512)
def _marks(cls: type) -> tuple[type | None, bool]:
    """The family whose members meet without a union; and whether its first item tells it apart."""
    return getattr(cls, "__family__", None), hasattr(cls, "__by_item__")


class Object(Type):
    """A pointer to the mutable things that one place in the code makes.

    Two of these become one when their values meet in a variable, so only `root` is up to date.
    """

    def __init__(self, cls: type, key: Hashable = None) -> None:
        self.cls, self.key, self.layout = cls, (Object, cls, key), ("ptr",)
        self.fields: dict[Hashable, Type] = {}
        self.origins: set[str] = set()  # "local", "record" or "captured"; only the first may change
        self.merged_into: Object | None = None
        self.is_awaited = False  # some code has looked for a field that it did not yet have
        self.is_on_heap = False  # if not, each is dead by the time the next is made

    @property
    def root(self) -> Object:
        return self if self.merged_into is None else self.merged_into.root


class Buffer:
    """The class of an `Object` that is room for values of any type. Its indices are not checked."""


class Union(Type):
    """A tag that tells which member it is, and then the parts of every member."""

    def __init__(self, members: Iterable[Type]) -> None:
        self.members = tuple(members)
        self.cls = self.key = Union
        self.layout = ("i64", *(p for each in self.members for p in each.layout))
        if not self.members:
            self.layout = ()


NEVER = Union(())  # of what has not been seen to hold anything, as an empty list has not


class Value(NamedTuple):
    type: Type
    parts: tuple[str, ...] = ()

    @property
    def operand(self) -> str:
        return self.parts[0]

    @property
    def items(self) -> list[Value]:
        """Of a `Struct`; or of a `Union`, what it holds if it is each of its members."""
        kind = self.type
        at, types = (0, kind.items) if isinstance(kind, Struct) else (1, members_of(kind))
        items = []
        for each in types:
            items.append(Value(each, self.parts[at : (at := at + len(each.layout))]))
        return items

    def field(self, name: str) -> Value:
        kind, at = self.type, 0
        assert isinstance(kind, Struct)
        for each in kind.items[: (index := kind.names.index(name))]:
            at += len(each.layout)
        return Value(kind.items[index], self.parts[at : at + len(kind.items[index].layout)])

    def typed(self) -> list[str]:
        """Its parts as LLVM's arguments."""
        return [f"{llvm} {part}" for llvm, part in zip(self.type.layout, self.parts, strict=True)]


def static(value: Any) -> Value:
    return Value(Static(value))


def struct(cls: type, items: Iterable[Value], names: tuple[Any, ...] = ()) -> Value:
    types: list[Type] = []
    parts: list[str] = []
    for kind, own in items:
        types.append(kind)
        parts += own
    return Value(Struct(cls, names, types), tuple(parts))


def members_of(kind: Type) -> tuple[Type, ...]:
    return kind.members if isinstance(kind, Union) else (kind,)


def is_static(value: Value, expected: Any) -> bool:
    return isinstance(value.type, Static) and value.type.value is expected


def identity(kind: Type) -> Hashable:
    """Equal for types that one piece of code can take."""
    match kind:
        case Object():
            return kind.root
        case Struct():
            return kind.cls, kind.names, tuple(map(identity, kind.items))
        case Union():
            return tuple(map(identity, kind.members))
    return kind.key


def without_notes(kind: Type) -> Type:
    if isinstance(kind, Struct):
        return Struct(kind.cls, kind.names, map(without_notes, kind.items))
    return Union(map(without_notes, kind.members)) if isinstance(kind, Union) else kind


def objects_in(kind: Type) -> Iterator[Object]:
    """Those that a value of this type points to directly."""
    if isinstance(kind, Object):
        yield kind.root
    elif isinstance(kind, (Struct, Union)):
        for each in kind.items if isinstance(kind, Struct) else kind.members:
            yield from objects_in(each)


def reachable(types: Iterable[Type]) -> set[Object]:
    found: set[Object] = set()
    pending = list(types)
    while pending:
        for each in set(objects_in(pending.pop())) - found:
            found.add(each)
            pending += each.fields.values()
    return found
