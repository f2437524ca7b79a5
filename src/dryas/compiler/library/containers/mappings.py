"""`collections.defaultdict` and `OrderedDict`."""

from __future__ import annotations

import collections
from functools import partial
from typing import Any

from dryas.columns.kinds import Built, Column, Objects
from dryas.columns.records import Records
from dryas.compiler.library.dicts import Dict, as_pairs, have_equal_items
from dryas.compiler.library.equality import same
from dryas.compiler.library.iteration import ABSENT
from dryas.compiler.library.lists import Listed
from dryas.compiler.lowering.findings import declare, is_declared
from dryas.compiler.lowering.memory import is_captured, is_input
from dryas.compiler.lowering.operators import has_method
from dryas.compiler.lowering.primitives import folded, give_up, is_known, unsupported
from dryas.compiler.lowering.records import joined
from dryas.compiler.registry import implements, stands_for, travels

_KEYS_SHOW = "it can tell which keys a captured defaultdict has"
_is_callable = folded(callable)
_is_a_function = folded(lambda cls: cls.__name__ in ("function", "method"))


def _with_factories(mappings: Column) -> Column:
    listed = Objects(list(mappings))
    return Records.of_tuples(Objects([each.default_factory for each in listed]), as_pairs(listed))


def _defaultdict_of(parts: Any) -> Any:
    return collections.defaultdict(*parts)


def _showing_keys(method: Any) -> Any:
    def shows_keys(self: Any, /, *arguments: Any) -> Any:
        if is_captured(self):
            declare(_KEYS_SHOW)
        return method(*joined((self,), arguments))

    return shows_keys


@travels(_with_factories, partial(Built, collections.defaultdict, _defaultdict_of))
@stands_for(collections.defaultdict)
class DefaultDict(Dict):
    """Python adds the keys that a captured one lacks. That will do, unless their absence shows."""

    def __init__(self, factory: Any) -> None:
        Dict.__init__(self)
        self.default_factory = factory

    def __getitem__(self, key: Any) -> Any:
        entry, slot, hashed = self.find(key)
        if entry >= 0:
            return self.entry_values[entry]
        if (factory := self.default_factory) is None:
            raise KeyError
        if is_input(self) and not is_declared(_KEYS_SHOW):
            give_up("it adds a key to a defaultdict that it did not make")
        version, value = self.version, factory()
        if self.version != version:
            give_up("a defaultdict's factory changes it")
        self.add_entry(key, value, slot, hashed)
        return value

    get, __contains__, __len__ = map(_showing_keys, (Dict.get, Dict.__contains__, Dict.__len__))
    each_key, each_value = map(_showing_keys, (Dict.each_key, Dict.each_value))
    each_item = _showing_keys(Dict.each_item)

    def copy(self) -> Any:
        return new_defaultdict(self.default_factory, self)

    def __or__(self, other: Any) -> Any:
        return self.copy().__ior__(other) if isinstance(other, dict) else NotImplemented

    def plain(self) -> Any:
        return self.default_factory, Listed(self.items())

    @staticmethod
    def of_plain(parts: Any) -> Any:
        return new_defaultdict(*parts)


@implements(collections.defaultdict)
def new_defaultdict(factory: Any = None, pairs: Any = ABSENT, /, **named: Any) -> DefaultDict:
    if factory is not None and not _can_be_called(factory):
        unsupported("its first argument cannot be called")
    (made := DefaultDict(factory)).set_all(pairs, **named)
    return made


def _can_be_called(value: Any) -> bool:
    if is_known(value):
        return _is_callable(value)
    return _is_a_function(type(value)) or has_method(value, "__call__")


@travels(as_pairs, partial(Built, collections.OrderedDict, collections.OrderedDict))
@stands_for(collections.OrderedDict)
class OrderedDict(Dict):
    def popitem(self, last: int = 1) -> Any:
        return self.pop_entry(self.used - 1 if last else self.first)

    def move_to_end(self, key: Any, last: int = 1) -> None:
        if (entry := self.find(key)[0]) < 0:
            raise KeyError
        if not last:
            give_up("it moves a key to the front")
        self.move_to_the_end(entry)

    def copy(self) -> Any:
        return new_ordered_dict(self)

    def __or__(self, other: Any) -> Any:
        return self.copy().__ior__(other) if isinstance(other, dict) else NotImplemented

    def __eq__(self, other: Any) -> Any:
        if not isinstance(other, dict):
            return NotImplemented
        is_equal = have_equal_items(self, other)
        return is_equal and (not isinstance(other, OrderedDict) or all(map(same, self, other)))

    @staticmethod
    def of_plain(pairs: Any) -> Any:
        return new_ordered_dict(pairs)


@implements(collections.OrderedDict.fromkeys)
def _from_keys(iterable: Any, value: Any = None) -> OrderedDict:
    return new_ordered_dict((key, value) for key in iterable)


@implements(collections.OrderedDict)
def new_ordered_dict(pairs: Any = ABSENT, /, **named: Any) -> OrderedDict:
    (made := OrderedDict()).set_all(pairs, **named)
    return made
