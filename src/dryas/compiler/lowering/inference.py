"""The types that are assumed from one pass to the next. They only ever widen."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from dryas.compiler.ir import NotCompiledError
from dryas.compiler.types import NEVER, UNKNOWN, Object, Struct, Type, Union, members_of

_WIDEST = 400  # parts of one value


class Inference:
    def __init__(self) -> None:
        self.has_changed = False
        self.assumed: dict[Hashable, Type] = {}
        self.objects: dict[int, Object] = {}  # by the site that makes them
        self.recursive_sites: set[int] = set()
        self._numbers: dict[Hashable, int] = {}

    def number(self, key: Hashable) -> int:
        """The same in every pass: for a site, or for the tag of a union's member."""
        return self._numbers.setdefault(key, len(self._numbers))

    def assume(self, key: Hashable, seen: Type) -> Type:
        """Widens an assumption that this pass has not yet used, and so need not run again for."""
        self.assumed[key] = self.join(self.assumed.get(key, NEVER), seen)
        return self.assumed[key]

    def widen(self, types: dict[Any, Type], key: Hashable, seen: Type) -> Type:
        """Makes `types[key]` hold values of the type `seen` too."""
        joined = self.join(old := types.get(key, NEVER), seen)
        if joined is not old:
            if len(joined.layout) > _WIDEST or _depth(joined) > 12:
                raise NotCompiledError("its values nest ever more deeply, or have too many types")
            # Joining may have merged objects, and so have widened this very entry.
            types[key] = joined if types.get(key, NEVER) is old else self.join(types[key], joined)
            self.has_changed = True
        return types.get(key, NEVER)

    def join(self, a: Type, b: Type) -> Type:
        """A type for the values of both. It is `a` itself, if that will do."""
        if a is b or a is NEVER:
            return b
        if isinstance(a, Union) or isinstance(b, Union) or a.key != b.key:
            members = {each.key: each for each in members_of(a)}
            for each in members_of(b):
                members[each.key] = self.join(members.get(each.key, NEVER), each)
            return a if tuple(members.values()) == members_of(a) else Union(members.values())
        if isinstance(a, Object) and isinstance(b, Object):
            self._merge(a.root, b.root)
        elif isinstance(a, Struct) and isinstance(b, Struct):
            return self._join_structs(a, b)
        return a

    def _join_structs(self, a: Struct, b: Struct) -> Type:
        if a.cls is not b.cls:  # one is a special case of the other, as a character is of a string
            wide = b if hasattr(a.cls, "__is_special_case__") else a
            return wide if wide.note is UNKNOWN else Struct(wide.cls, wide.names, wide.items)
        items = tuple(map(self.join, a.items, b.items))
        note = a.note if a.note == b.note else UNKNOWN
        return a if items == a.items and note is a.note else Struct(a.cls, a.names, items, note)

    def _merge(self, kept: Object, other: Object) -> None:
        if kept is not other:
            other.merged_into, kept.is_on_heap, self.has_changed = kept, True, True
            kept.origins |= other.origins
            for name, kind in list(other.fields.items()):
                self.widen(kept.root.fields, name, kind)


def _depth(kind: Type) -> int:
    if isinstance(kind, Struct):
        return 1 + max(map(_depth, kind.items), default=0)
    return max(map(_depth, kind.members), default=0) if isinstance(kind, Union) else 0
