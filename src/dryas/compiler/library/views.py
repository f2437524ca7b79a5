"""A dict's keys, values and items."""

from __future__ import annotations

from typing import Any, ClassVar

from dryas.compiler.library.equality import same
from dryas.compiler.library.iteration import ABSENT
from dryas.compiler.library.sorting import in_any_order
from dryas.compiler.registry import Immutable, stands_for


class _View(Immutable):
    source: Any

    def __len__(self) -> int:
        return len(self.source)


class _SetLike(_View):
    """Its operators go through their operands as CPython's do, for the sake of the set's order."""

    __iter__: ClassVar[Any]
    __contains__: ClassVar[Any]

    def __and__(self, other: Any) -> Any:
        if type(other) is set and len(self) <= len(other):
            return other.intersection(self)
        if isinstance(other, _SetLike) and len(other) > len(self):
            return _those_in(other, self)
        return _those_in(self, other)

    __rand__ = __and__

    def __or__(self, other: Any) -> Any:
        (made := _as_set(self)).update(other)
        return made

    def __ror__(self, other: Any) -> Any:
        (made := _as_set(other)).update(self)
        return made

    def __sub__(self, other: Any) -> Any:
        (made := _as_set(self)).difference_update(other)
        return made

    def __rsub__(self, other: Any) -> Any:
        (made := _as_set(other)).difference_update(self)
        return made

    def isdisjoint(self, other: Any, /) -> bool:
        return not any(item in self for item in in_any_order(other))

    def __eq__(self, other: Any) -> Any:
        return len(self) == len(other) and self <= other if _is_set(other) else NotImplemented

    def __le__(self, other: Any) -> Any:
        return _is_within(self, other) if _is_set(other) else NotImplemented

    def __ge__(self, other: Any) -> Any:
        return _is_within(other, self) if _is_set(other) else NotImplemented


def _is_set(value: Any) -> bool:
    return isinstance(value, _SetLike) or type(value) is set or type(value) is frozenset


def _is_within(part: Any, whole: Any) -> bool:
    return len(part) <= len(whole) and all(item in whole for item in in_any_order(part))


def _those_in(view: Any, items: Any) -> Any:
    return {item for item in items if item in view}


def _as_set(items: Any) -> Any:
    return set(items.source if isinstance(items, Keys) else items)


@stands_for(type({}.keys()))
class Keys(_SetLike):
    def __iter__(self) -> Any:
        return self.source.each_key(1)

    def __reversed__(self) -> Any:
        return self.source.each_key(-1)

    def __contains__(self, key: Any) -> bool:
        return key in self.source

    def __xor__(self, other: Any) -> Any:
        (made := _as_set(self)).symmetric_difference_update(other)
        return made


@stands_for(type({}.values()))
class Values(_View):
    def __iter__(self) -> Any:
        return self.source.each_value(1)

    def __reversed__(self) -> Any:
        return self.source.each_value(-1)


@stands_for(type({}.items()))
class Items(_SetLike):
    def __iter__(self) -> Any:
        return self.source.each_item(1)

    def __reversed__(self) -> Any:
        return self.source.each_item(-1)

    def __contains__(self, pair: Any) -> bool:
        if not isinstance(pair, tuple) or len(pair) != 2:
            return False
        value = self.source.get(pair[0], ABSENT)
        return value is not ABSENT and same(value, pair[1])
