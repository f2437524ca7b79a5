"""`dict`. One whose keys are constant strings, and which never changes, lives in registers."""

from __future__ import annotations

from functools import partial
from itertools import chain
from typing import Any

from dryas.columns.kinds import Built, Column, Lists, Objects
from dryas.columns.records import Records
from dryas.columns.row import Row
from dryas.compiler.library.equality import hash_of, same
from dryas.compiler.library.iteration import ABSENT
from dryas.compiler.library.lists import Listed, as_lists
from dryas.compiler.library.tables import Entries, Table, item_at, key_at, value_at
from dryas.compiler.library.tuples import picked
from dryas.compiler.library.views import Items, Keys, Values
from dryas.compiler.lowering.operators import has_method
from dryas.compiler.lowering.primitives import accumulated, select, unsupported
from dryas.compiler.lowering.records import (
    as_keyed,
    count_of,
    field_of,
    is_struct,
    make_mutable,
    names_of,
    values_of,
)
from dryas.compiler.registry import implements, methods_of, stands_for, travels


def as_pairs(mappings: Column) -> Column:
    """Each as a list of its items, with no tuple made for any."""
    listed = list(mappings)
    keys = as_lists(Objects(listed))
    values = Objects(list(chain.from_iterable(each.values() for each in listed)))
    return Lists(keys.offsets, Records.of_tuples(keys.items, values))


def is_mapping(value: Any) -> bool:
    if not isinstance(value, (dict, Row)) and has_method(value, "keys"):
        unsupported("a mapping is not a dict")
    return isinstance(value, dict)


class Mapping:
    """What all kinds of dict share. `each_key(step)` and the like go forward or backward."""

    each_key: Any
    __len__: Any

    def keys(self) -> Keys:
        return Keys(self)

    def values(self) -> Values:
        return Values(self)

    def items(self) -> Items:
        return Items(self)

    def __iter__(self) -> Any:
        return self.each_key(1)

    def __reversed__(self) -> Any:
        return self.each_key(-1)

    def copy(self) -> Any:
        return {**self}  # type: ignore[dict-item]

    def __or__(self, other: Any) -> Any:
        return {**self, **other} if type(other) is dict else NotImplemented  # type: ignore[dict-item]

    def __eq__(self, other: Any) -> Any:
        return have_equal_items(self, other) if isinstance(other, dict) else NotImplemented


def have_equal_items(a: Any, b: Any) -> bool:
    if len(a) != len(b):
        return False
    for key, value in a.items():
        if (other := b.get(key, ABSENT)) is ABSENT or not same(value, other):
            return False
    return True


@travels(as_pairs, partial(Built, dict, dict))
@stands_for(dict)
class Dict(Table, Mapping):
    def __getitem__(self, key: Any) -> Any:
        entry = self.find(key)[0]
        if entry < 0:
            raise KeyError
        return self.entry_values[entry]

    def get(self, key: Any, default: Any = None, /) -> Any:
        entry = self.find(key)[0]
        return default if entry < 0 else self.entry_values[entry]

    def __setitem__(self, key: Any, value: Any) -> None:
        entry, slot, hashed = self.find(key)
        if entry < 0:
            self.add_entry(key, value, slot, hashed)
        else:
            self.entry_values[entry] = value

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        entry, slot, hashed = self.find(key)
        if entry >= 0:
            return self.entry_values[entry]
        self.add_entry(key, default, slot, hashed)
        return default

    def __delitem__(self, key: Any) -> None:
        self.pop(key)

    def pop(self, key: Any, default: Any = ABSENT, /) -> Any:
        if (entry := self.find(key)[0]) >= 0:
            self.remove_entry(entry)
            return self.entry_values[entry]
        if default is ABSENT:
            raise KeyError
        return default

    def popitem(self) -> Any:
        return self.pop_entry(self.used - 1)

    def pop_entry(self, entry: int) -> Any:
        if not self.length:
            raise KeyError
        self.remove_entry(entry)
        return item_at(self, entry)

    def set_all(self, pairs: Any = ABSENT, /, **named: Any) -> None:
        if pairs is not ABSENT:
            keyed = as_keyed(pairs)
            for key, value in keyed.items() if is_mapping(keyed) else keyed:
                self[key] = value
        if named:
            self.set_all(named)

    update = set_all

    def __ior__(self, other: Any) -> Any:
        self.set_all(other)
        return self

    def copy(self) -> Any:
        return new_dict(self)

    def each_key(self, step: int) -> Entries:
        return Entries(self, key_at, step)

    def each_value(self, step: int) -> Entries:
        return Entries(self, value_at, step)

    def each_item(self, step: int) -> Entries:
        return Entries(self, item_at, step)

    def plain(self) -> Any:
        return Listed(self.items())

    @staticmethod
    def of_plain(pairs: Any) -> Any:
        return dict(pairs)


@methods_of(dict)
class Fields(Mapping):
    def position_of(self, key: Any) -> Any:
        """From 1, or 0. It has no branch to mispredict."""
        hash_of(key)  # which must be possible
        return accumulated(_matched, (0, 1, key), names_of(self))[0]

    def __getitem__(self, key: Any) -> Any:
        if (found := field_of(self, key)) is not NotImplemented:
            return found
        if not (at := self.position_of(key)):
            raise KeyError
        return picked(values_of(self), at - 1)

    def get(self, key: Any, default: Any = None, /) -> Any:
        if (found := field_of(self, key)) is not NotImplemented:
            return found
        return picked(values_of(self), at - 1) if (at := self.position_of(key)) else default

    def __contains__(self, key: Any) -> Any:
        return field_of(self, key) is not NotImplemented or self.position_of(key) > 0

    def __len__(self) -> Any:
        return count_of(self)

    def each_key(self, step: int) -> Any:
        return iter(names_of(self)[::step])

    def each_value(self, step: int) -> Any:
        return iter(values_of(self)[::step])

    def each_item(self, step: int) -> Any:
        return zip(self.each_key(step), self.each_value(step))

    def change(self, *arguments: Any, **keywords: Any) -> None:
        make_mutable(self)

    __setitem__ = __delitem__ = __ior__ = change
    update = setdefault = pop = popitem = clear = change


def _matched(so_far: Any, name: Any) -> Any:
    found, at, key = so_far
    return select(key == name, at, found), at + 1, key


@implements(dict)
def new_dict(pairs: Any = ABSENT, /, **named: Any) -> Any:
    if pairs is ABSENT and named:
        return {**named}
    if (type(pairs) is dict and is_struct(pairs)) or isinstance(pairs, Row):
        return {**pairs, **named}
    made = Dict()
    if type(pairs) is dict and isinstance(pairs, Dict):
        made.copy_entries(pairs)
        made.set_all(**named)
    else:
        made.set_all(pairs, **named)
    return made


@implements(dict.fromkeys)
def from_keys(keys: Any, value: Any = None, /) -> Dict:
    made = Dict()
    for key in keys:
        made[key] = value
    return made
