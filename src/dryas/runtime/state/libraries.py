"""Notices when a library that a function uses is set up otherwise in a worker than in the driver.

A library's state cannot simply be sent: its flags may stand for work that only one process has
done. So both sides take a census of the library, and the worker compares the two inventories.
"""

import gc
import operator
import pickle
import re
import sys
import zlib
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from enum import Enum
from functools import cache, lru_cache, partial
from itertools import chain
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from dryas.reflection.authorship import is_installed, is_own_function
from dryas.reflection.traits import traits_of
from dryas.runtime.program import current_program
from dryas.runtime.state.reach import Reach

# The machinery of a process is meant to differ, and the last few have settings that travel. Of
# these, only a function that the program has replaced is noticed.
_NOT_COMPARED = frozenset(
    """
    abc asyncio atexit builtins codecs collections concurrent contextlib copyreg ctypes dataclasses
    encodings enum functools gc importlib inspect io linecache logging multiprocessing os pathlib
    platform posix random re select signal site socket subprocess sys sysconfig tempfile threading
    time types typing uuid weakref dask distributed mpi4py psutil ray llvmlite numba pyarrow
    dryas decimal locale numpy warnings
    """.split()
)
_HARMLESS = re.compile(r"rcParams\w*\.backend|Gcf\.figs")  # Matplotlib's back end and open figures
_MOST_NAMED = 3
_SOUNDS_LIKE_SETTINGS = re.compile("(?i)conf|setting|option|param|default|env|state|global|regist")
_PATCHED = "the program's"
_INSTALLED = "a path"
_BOOKKEEPING = re.compile(
    r"(?i)^__|cache|initiali[sz]ed|DEFAULT_CALLBACK$|"  # in which fsspec counts its transfers
    r"(^|_)(memo|count|counter|index|locks?|pid|id|threads?|cpus?|cores|inited|loaded|imported|"
    r"warned|loggers?|next|latest|stack|refs|instances)($|_)"
)
_is_bookkeeping = lru_cache(maxsize=1 << 14)(_BOOKKEEPING.search)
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
_first_seen: dict[str, Inventory] = {}


def inventories_for(reach: Reach) -> dict[str, bytes]:
    """By package, compressed."""
    if compared := reach.packages - _NOT_COMPARED:
        # The user's package counts among them if it has an extension, but its variables travel.
        compared -= {name.partition(".")[0] for name in current_program().modules}
    loaded = filter(sys.modules.__contains__, compared)
    inventories = {name: _census_of(name).packed for name in loaded if not name.startswith("_")}
    for name in filter(sys.modules.__contains__, reach.packages & _NOT_COMPARED):
        members = vars(sys.modules[name])
        named = (key for key in reach.names & members.keys() if _is_a_patch(members[key]))
        if patches := {f"{name}.{key}": _PATCHED for key in named}:
            inventories[name] = zlib.compress(pickle.dumps(Inventory(Digest(), patches, {})))
    return inventories


class Comparison:
    """A worker's side. A function may make a setting itself, which is as good as the driver's."""

    def __init__(self, inventories: dict[str, bytes], reach: Reach) -> None:
        self._inventories, self._names = inventories, reach.names
        self._modules_seen = 0
        for package in inventories.keys() - _first_seen.keys():
            if package in sys.modules:
                _first_seen[package] = _census_of(package).inventory

    def complaints(self) -> list[str]:
        """After a call. They are made again only if it has imported something."""
        if len(sys.modules) == self._modules_seen:
            return []
        self._modules_seen, complaints = len(sys.modules), []
        for package in filter(sys.modules.__contains__, self._inventories):
            found = _differences(package, self._inventories[package], _census_of(package))
            if said := [_said(*each) for each in found if not self._is_left_over(*each)]:
                complaints.append(
                    f"{package} is set up differently in the driver and in a worker "
                    f"({'; '.join(said[:_MOST_NAMED])}), since a library's state does not travel; "
                    "make the setting inside the function, or at the top of a module of your own "
                    'that the function uses, or run on the "serial" engine'
                )
        return complaints

    def _is_left_over(self, name: str, theirs: Any, mine: Any) -> bool:
        """Text from a module's own top level, such as the variable of a loop over a set."""
        module, _, variable = name.rpartition(".")
        is_text = isinstance(theirs, Digest) or isinstance(mine, Digest)
        if theirs == _PATCHED or not (is_text and module in sys.modules and variable.islower()):
            return False
        private = {part for part in module.split(".") if part.startswith("_")}
        if {variable, *private} <= self._names or _SOUNDS_LIKE_SETTINGS.search(module):
            return False
        read, assigned = _globals_in_use(module)
        return variable not in assigned and ("._" in module or variable not in read)


@lru_cache(maxsize=16)
def _differences(package: str, packed: bytes, census: "Census") -> list[tuple[str, Any, Any]]:
    """The name of each, the driver's value and the worker's; the most public first."""
    theirs: Inventory = pickle.loads(zlib.decompress(packed))
    mine, first = census.inventory, _first_seen.get(package, census.inventory)
    compared = [(theirs.values, mine.values, first.values)]
    if theirs.modules == mine.modules:
        compared.append((theirs.members, mine.members, first.members))
    found = [
        (name, value, own[name])
        for wanted, own, original in compared
        for name, value in wanted.items()
        if name in own and value not in (own[name], original.get(name, own[name]))
    ]
    # Only a package's top level lists its own functions, so a patch elsewhere has no counterpart.
    found += [
        (name, value, "the library's")
        for name, value in theirs.values.items()
        if value == _PATCHED and name not in mine.values
    ]
    found = [each for each in found if not _is_harmless(*each)]
    return sorted(found, key=lambda each: (each[0].count("._"), len(each[0])))


def _is_harmless(name: str, theirs: Any, mine: Any) -> bool:
    # A library may have looked up its own folder in only one of the processes so far.
    has_found_itself = "._" in name and {theirs, mine} == {None, _INSTALLED}
    return has_found_itself or bool(_HARMLESS.search(name))


@cache
def _globals_in_use(module: str) -> tuple[set[str], set[str]]:
    """Those that its functions read, and those that they assign."""
    members = list(vars(sys.modules[module]).values())
    members += [m for each in members if isinstance(each, type) for m in vars(each).values()]
    members += gc.get_referents(*members)  # the functions inside properties and decorators
    functions = (each for each in members if type(each) is FunctionType)
    codes = [each.__code__ for each in functions if each.__globals__.get("__name__") == module]
    traits = list(map(traits_of, codes))
    return set().union(*(t.reads for t in traits)), set().union(*(t.assigns for t in traits))


def _said(name: str, theirs: Any, mine: Any) -> str:
    if isinstance(theirs, Digest) or isinstance(mine, Digest):
        return f"{name} differs"
    return f"{name} is {theirs} and {mine}"


def _census_of(package: str) -> "Census":
    if package not in _latest or _latest[package].is_outdated():
        _latest[package] = Census(package)
    return _latest[package]


class Census:
    """Lists what looks like a setting in a library: small, plain values in its modules and objects.

    A loop must not pay for it in each round, so it keeps what it read, to compare at once.
    """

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
        elif _is_a_patch(value):
            self._values[name] = _PATCHED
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
            is_about_settings = _SOUNDS_LIKE_SETTINGS.search(name.rpartition(".")[2] + cls.__name__)
            self._read_all(name, attributes, depth - 1 if is_about_settings else min(depth - 1, 1))

    def _read_container(self, name: str, value: Any, depth: int) -> None:
        items = dict.keys(value) if isinstance(value, dict) else value
        if isinstance(value, dict):
            self._read_all(name, value, depth - 1)
        last = name.rpartition(".")[2]
        is_cell = isinstance(value, list) and 0 < len(value) <= _MOST_IN_A_CELL
        # A private container that grows is most often a cache.
        if is_cell or not last.startswith("_") or _SOUNDS_LIKE_SETTINGS.search(last):
            plain = [_plain(each) for each in list(items)]
            if not any(each is _NOT_PLAIN for each in plain):
                self._readers[id(value), "members"] = partial(iter, items)
                if is_cell and last.startswith("_"):
                    self._values[f"{name}[:{len(plain)}]"] = Digest.of(sorted(map(repr, plain)))
                else:
                    self._members[name] = Digest.of(sorted(map(repr, plain)))


def _is_a_patch(value: Any) -> bool:
    """Whether the program has put it in a library."""
    if type(value) is FunctionType:
        return is_own_function(value)
    return type(value).__module__ == "unittest.mock"


def _plain(value: Any) -> Any:
    """What is listed for a value that has no parts to look into. A `str` describes it."""
    cls = type(value)
    if value is None or cls is bool:
        return value
    if cls is int or cls is float:  # not an address, a time or a NaN
        return value if abs(value) < 1e9 else "a large number"
    if cls is str:  # nor where a machine has its libraries
        is_in_python = value.startswith((sys.prefix, sys.base_prefix))
        return _INSTALLED if is_in_python or is_installed(value) else Digest.of(value[:200])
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
