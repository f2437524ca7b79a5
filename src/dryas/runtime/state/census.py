"""Lists what looks like a setting in a library: small, plain values in its modules and objects."""

import operator
import pickle
import re
import sys
import zlib
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from enum import Enum
from functools import lru_cache, partial
from itertools import chain
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from dryas.reflection.authorship import is_installed, is_own_function

SOUNDS_LIKE_SETTINGS = re.compile("(?i)conf|setting|option|param|default|env|state|global|regist")
PATCHED = "the program's"
INSTALLED = "a path"
_BOOKKEEPING = re.compile(
    r"(?i)^__|cache|initiali[sz]ed|"
    r"(^|_)(memo|count|counter|index|locks?|pid|id|threads?|cpus?|cores|inited|loaded|imported|"
    r"warned|loggers?|next|stack|refs|instances)($|_)"
)
_MOST_ITEMS = 400  # in a container of settings; a larger one is data
_MOST_IN_A_CELL = 4  # a list this short holds settings by position
_DEEPEST = 4
_NOT_PLAIN = object()


class Digest(bytes):
    """In place of text, which may be a secret, and of collections."""

    @staticmethod
    def of(value: object) -> "Digest":
        return Digest(zlib.crc32(ascii(value).encode()).to_bytes(4))


class Inventory(NamedTuple):
    modules: Digest  # of the names of those that are loaded
    values: dict[str, Any]  # by dotted name
    members: dict[str, Digest]  # of containers, to which importing a module may add


_latest: dict[str, "Census"] = {}


def census_of(package: str) -> "Census":
    if package not in _latest or _latest[package].is_outdated():
        _latest[package] = Census(package)
    return _latest[package]


class Census:
    """A loop must not pay for it in each round, so it keeps what it read, to compare at once."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._modules_in_all, self._modules = len(sys.modules), self._loaded()
        self._readers: dict[object, Callable[[], Iterable[Any]]] = {}  # of all that was looked at
        self._values: dict[str, Any] = {}
        self._members: dict[str, Digest] = {}
        for name in self._modules:
            if isinstance(module := sys.modules.get(name), ModuleType):
                self._read_all(name, vars(module), _DEEPEST)
        self._items = list(self._now())
        self.inventory = Inventory(Digest.of(self._modules), self._values, self._members)
        self.packed = zlib.compress(pickle.dumps(self.inventory), 1)

    def is_outdated(self) -> bool:
        if len(sys.modules) != self._modules_in_all:
            self._modules_in_all = len(sys.modules)
            if self._loaded() != self._modules:
                return True
        try:
            now = list(self._now())
        except (KeyError, RuntimeError):  # an item has gone, or is going
            return True
        return len(now) != len(self._items) or not all(map(operator.is_, now, self._items))

    def _loaded(self) -> list[str]:
        return sorted(name for name in list(sys.modules) if name.partition(".")[0] == self._package)

    def _now(self) -> Iterable[Any]:
        return chain.from_iterable(map(operator.call, self._readers.values()))

    def _read_all(self, owner: str, namespace: Any, depth: int) -> None:
        kind = dict if isinstance(namespace, dict) else type(namespace)  # not a subclass's methods
        keys, found = [], len(self._values)
        for key, value in list(kind.items(namespace)):
            if isinstance(key, int) or (isinstance(key, str) and not _is_bookkeeping(key)):
                self._read(f"{owner}.{key}", value, depth)
                keys.append(key)
        if len(self._values) > found:
            self._readers[id(namespace)] = partial(map, kind.__getitem__.__get__(namespace), keys)

    def _read(self, name: str, value: Any, depth: int) -> None:
        cls = type(value)
        if (plain := _plain(value)) is not _NOT_PLAIN:
            self._values[name] = plain
        elif is_a_patch(value):
            self._values[name] = PATCHED
        elif cls is FunctionType or cls is BuiltinFunctionType:
            if name.count(".") == 1:
                self._values[name] = Digest.of(value.__name__)
        elif depth and not issubclass(cls, ModuleType):
            if depth == _DEEPEST and name.count(".") == 1 and "._" not in name:  # it may be None
                self._values[name] = Digest.of(value.__name__ if cls is type else cls.__name__)
            self._read_inside(name, value, depth)

    def _read_inside(self, name: str, value: Any, depth: int) -> None:
        cls = type(value)
        if cls is ContextVar:
            self._readers[value] = lambda: [value.get(None)]
            self._read(name, value.get(None), depth)
        elif issubclass(cls, dict | list | set):
            if len(value) <= _MOST_ITEMS:
                self._read_container(name, value, depth)
        elif issubclass(cls, type):
            if f"{value.__module__}.{value.__qualname__}" == name:
                self._read_all(name, vars(value), 1)
        elif str(cls.__module__).partition(".")[0] in (self._package, "types", "argparse"):
            try:
                attributes = object.__getattribute__(value, "__dict__")
            except AttributeError:
                return
            is_about_settings = SOUNDS_LIKE_SETTINGS.search(name.rpartition(".")[2] + cls.__name__)
            self._read_all(name, attributes, depth - 1 if is_about_settings else min(depth - 1, 1))

    def _read_container(self, name: str, value: Any, depth: int) -> None:
        items = dict.keys(value) if isinstance(value, dict) else value
        if isinstance(value, dict):
            self._read_all(name, value, depth - 1)
        last = name.rpartition(".")[2]
        is_cell = isinstance(value, list) and 0 < len(value) <= _MOST_IN_A_CELL
        # A private container that grows is most often a cache.
        if is_cell or not last.startswith("_") or SOUNDS_LIKE_SETTINGS.search(last):
            plain = [_plain(each) for each in list(items)]
            if not any(each is _NOT_PLAIN for each in plain):
                self._readers[id(value), "members"] = partial(iter, items)
                if is_cell and last.startswith("_"):
                    self._values[f"{name}[:{len(plain)}]"] = Digest.of(sorted(map(repr, plain)))
                else:
                    self._members[name] = Digest.of(sorted(map(repr, plain)))


def is_a_patch(value: Any) -> bool:
    """Whether the program has put it in a library."""
    if type(value) is FunctionType:
        return is_own_function(value)
    return type(value).__module__ == "unittest.mock"


@lru_cache(maxsize=1 << 14)
def _is_bookkeeping(name: str) -> bool:
    return bool(_BOOKKEEPING.search(name))


def _plain(value: Any) -> Any:
    """What is listed for a value that has no parts to look into. A `str` describes it."""
    cls = type(value)
    if value is None or cls is bool:
        return value
    if cls is int or cls is float:  # not an address, a time or a NaN
        return value if abs(value) < 1e9 else "a large number"
    if cls is str:  # nor where a machine has its libraries
        is_in_python = value.startswith((sys.prefix, sys.base_prefix))
        return INSTALLED if is_in_python or is_installed(value) else Digest.of(value[:200])
    if issubclass(cls, Enum):
        return Digest.of(value.name)
    if cls.__name__ in ("Decimal", "Fraction", "complex") or issubclass(cls, np.number | np.dtype):
        return Digest.of(str(value))
    if cls is tuple and len(value) <= 8:
        items = list(map(_plain, value))
        if not any(each is _NOT_PLAIN for each in items):
            is_text = all(isinstance(each, Digest) for each in items)  # and may have a set's order
            return Digest.of(sorted(items) if is_text else items)
    return _NOT_PLAIN
