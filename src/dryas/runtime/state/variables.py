"""Gives a worker's copies of the user's modules the values and the code that the driver's have.

A worker imports a module from its source, so that locks, connections and what it registers are the
worker's own. Each variable that a function reaches is then compared with the driver's, and replaced
only if it differs. A class, a function, or an object that cannot be pickled is mended in place,
member by member, so whatever refers to it stays right.

A flag which says that the driver has set something up, as in `if not _ready:`, is not sent without
what it stands for, or the worker would never do the work for itself.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from importlib import import_module
from struct import Struct
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

from dryas.runtime.state.members import (
    DEEPEST,
    Place,
    file_of,
    is_container,
    is_defined_at,
    members_of,
    name_at,
    new_function,
    set_members,
)
from dryas.runtime.state.outset import Outset
from dryas.runtime.state.pickles import Pickles, Sent, digest_of
from dryas.runtime.state.reach import Reach, reach_of

_ABSENT = object()
_AS_THEY_ARE = type(None), bool, int, str, bytes, CodeType  # not float, since 0.0 == -0.0
_WITHOUT_CONTENT = "_thread", "threading", "multiprocessing", "concurrent", "asyncio", "queue"
_CANNOT_BE_FILLED = type(None), int, float, str, bytes, tuple, type, FunctionType, ModuleType


class _Holder(NamedTuple):
    """What is mended in place."""

    kind: str
    members: dict[Any, "_Entry"]
    present: frozenset[Any] | None  # all its members' keys, if any others are to be removed


class _Stuck(NamedTuple):
    """What cannot be sent, so the worker keeps its own."""

    kind: str
    name: str | None  # of its file or its definition, by which the worker's may be seen to be alike
    is_idle: bool
    is_assigned: bool  # by the function


_Entry: TypeAlias = Sent | _Holder | _Stuck | CodeType | bool | int | str | bytes | None
Variables: TypeAlias = dict[str, _Holder]  # by module


def variables_in(reach: Reach, outset: Outset | None) -> Variables:
    """In the order of import, so that a module comes after those that it needs."""
    # A variable that the function assigns is one that each process fills for itself.
    assigned = frozenset().union(*(traits.assigns for traits in reach.functions.values()))
    pickles = Pickles()

    def entry(now: Any, place: Place) -> _Entry:
        value: Any = outset.value_at(place, now) if outset else now
        if type(value) in _AS_THEY_ARE:
            return value  # type: ignore[no-any-return]
        if not is_defined_at(value, place):
            if sent := pickles.add(value):
                return sent
            if len(place) > DEEPEST or not is_container(value):
                return _Stuck(_kind(value), _name(value), _is_idle(value), place[1] in assigned)
        values = dict(members_of(value))
        is_closed = isinstance(value, type | dict | SimpleNamespace)
        present = frozenset(values) if is_closed else None
        return _Holder(_kind(value), entries(values, place), present)

    def entries(values: dict[Any, Any], place: Place) -> dict[Any, _Entry]:
        members = {key: entry(value, (*place, key)) for key, value in values.items()}
        if stuck := {key for key, each in members.items() if _lacks_something(each)}:
            for key in _flags_beside(stuck, reach) & members.keys():
                if members[key] is True:
                    del members[key]
        return members

    variables, left = {}, _flags_of_work_elsewhere(reach)
    for name in filter(reach.variables.__contains__, list(sys.modules)):
        values, names = dict(vars(sys.modules[name])), reach.variables[name]
        reached = {k: value for k, value in values.items() if k in names and (name, k) not in left}
        variables[name] = _Holder("module", entries(reached, (name,)), frozenset(values))
    pickles.join()
    return variables


def _flags_beside(unsendable: set[str], reach: Reach) -> set[str]:
    """Those that are raised by the code which makes one of these, such as a connection."""
    makers = (each for f, each in reach.functions.items() if f.__code__.co_name != "__init__")
    return set().union(*(each.raises for each in makers if each.stores & unsendable))


def _flags_of_work_elsewhere(reach: Reach) -> set[Place]:
    """Those that guard work which leaves no trace in the user's modules, as in a library."""
    found = set()
    for function, traits in reach.functions.items():
        guards, values = traits.assigns & traits.raises & traits.tests, function.__globals__
        flags = {name for name in guards if type(values.get(name)) is bool}
        if flags and not _may_leave_a_trace(reach_of([function]), flags):
            found |= {(values.get("__name__"), name) for name in flags}
    return found


def _may_leave_a_trace(reach: Reach, flags: set[str]) -> bool:
    if reach.classes or any(traits.assigns - flags for traits in reach.functions.values()):
        return True
    values = (each for module in reach.variables for each in reach.values_in(module).values())
    return not all(isinstance(each, _CANNOT_BE_FILLED) for each in values)


def _lacks_something(entry: _Entry) -> bool:
    if isinstance(entry, _Holder):
        return any(map(_lacks_something, entry.members.values()))
    return isinstance(entry, _Stuck) and not entry.is_idle


def _kind(value: Any) -> str:
    return "class" if isinstance(value, type) else type(value).__qualname__


def _name(value: Any) -> str | None:
    match value:
        case type() | FunctionType():
            return value.__qualname__
        case Struct():
            return value.format
        case ctypes.CDLL():
            return os.path.basename(str(value._name))
        case ctypes._CFuncPtr():  # type: ignore[attr-defined]
            return getattr(value, "__name__", None)
    return file_of(value)


def _is_idle(value: Any) -> bool:
    """Whether, like a lock, any one of its kind will do."""
    if any(value is stream for stream in (sys.stdin, sys.stdout, sys.stderr)):
        return True
    if isinstance(value, ContextVar):
        return value not in copy_context()
    package = type(value).__module__.partition(".")[0]
    return package in _WITHOUT_CONTENT and not isinstance(value, threading.local)


class _Target(NamedTuple):
    """Where a worker is to put a pickled value."""

    holder: Any
    place: Place
    mine: Any
    sent: Sent


class _Mirror:
    """A worker's side.

    While the driver's variables stay as they are, so do the worker's, with any cache that a
    function has filled. Once one has changed, such caches may be stale, so all is compared anew.
    """

    def __init__(self) -> None:
        self._adopted: dict[Place, Any] = {}  # a digest, or else the entry
        self._specs: dict[str, Any] = {}  # a module has a new one after a reload
        self._unopened: dict[int, list[_Target]] = {}  # by pickle
        self._complaints: dict[Place, str] = {}

    def adopt(self, variables: Variables) -> list[str]:
        """Returns a warning for each variable that stays unlike the driver's."""
        modules = {}
        for name in variables:
            with suppress(Exception):  # a function that does need it will meet that again
                modules[name] = import_module(name)
        specs = {name: module.__spec__ for name, module in modules.items()}
        wanted = dict(each for name in modules for each in _leaves(variables[name], (name,)))
        if any(self._specs.get(name, spec) is not spec for name, spec in specs.items()) or any(
            not _is_same(self._adopted.get(place, leaf), leaf) for place, leaf in wanted.items()
        ):
            self._adopted.clear()
            self._complaints.clear()
        self._specs |= specs
        if not wanted.keys() <= self._adopted.keys():
            for name, module in modules.items():
                self._mend(module, variables[name], (name,))
            # After the definitions, to which pickles refer by name.
            unopened, self._unopened = self._unopened, {}
            for targets in unopened.values():
                with self._complaining(targets[0].place):
                    _open(targets)
            self._adopted |= wanted
        return [message for place, message in self._complaints.items() if place in wanted]

    def _mend(self, holder: Any, wanted: _Holder, place: Place) -> None:
        own = dict(members_of(holder))
        if place not in self._adopted:
            _clear(holder, own, wanted)
        for key, entry in wanted.members.items():
            mine, inner = own.get(key, _ABSENT), (*place, key)
            with self._complaining(inner):
                if isinstance(entry, _Holder):
                    self._mend(_counterpart(holder, mine, entry, inner), entry, inner)
                elif inner not in self._adopted:
                    self._replace(holder, mine, entry, inner)

    @contextmanager
    def _complaining(self, place: Place) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._complaints[place] = (
                f"a worker cannot take {_dotted(place)} as it is in the driver ({error}), and "
                "keeps its own; if the module's file was edited, reload it or start again"
            )

    def _replace(self, holder: Any, mine: Any, entry: _Entry, place: Place) -> None:
        if isinstance(entry, Sent):
            target = _Target(holder, place, mine, entry)
            self._unopened.setdefault(id(entry.pickle), []).append(target)
        elif not isinstance(entry, _Stuck):
            if not _is_same(mine, entry):
                set_members(holder, {place[-1]: entry})
        elif not (entry.is_idle or entry.is_assigned or (entry.name and _name(mine) == entry.name)):
            self._complaints[place] = (
                f"{_dotted(place)} is a {entry.kind}, which cannot be sent to another process, so "
                f"a worker has whatever importing {place[0]} gives, and nothing that the program "
                "did to it since; make it with dryas.per_worker, or inside the function"
            )


mirror = _Mirror()


def _open(targets: list[_Target]) -> None:
    """Those of one pickle. The worker keeps its own values if they would pickle alike."""
    theirs = targets[0].sent.pickle
    mine = {each.sent.position: each.mine for each in reversed(targets)}
    values = [mine.get(position, _ABSENT) for position in range(max(mine) + 1)]
    if any(each is _ABSENT for each in values) or digest_of(values) != theirs.digest:
        values = theirs.packed.open(writable=True)
    for holder, place, old, sent in targets:
        if values[sent.position] is not old:
            set_members(holder, {place[-1]: values[sent.position]})


def _clear(holder: Any, own: dict[Any, Any], wanted: _Holder) -> None:
    """Of cached results, and of members that the driver's lacks."""
    if hasattr(type(holder), "cache_clear"):
        holder.cache_clear()
    for key in () if wanted.present is None else own.keys() - wanted.present:
        if isinstance(holder, dict):
            del holder[key]
        elif not (isinstance(own[key], ModuleType) or key.startswith("__")):
            delattr(holder, key)


def _counterpart(holder: Any, mine: Any, wanted: _Holder, place: Place) -> Any:
    """The worker's own. An edit to the file since the driver's import may have removed it."""
    if isinstance(code := wanted.members.get("__code__"), CodeType):
        fits = isinstance(mine, FunctionType) and mine.__code__.co_freevars == code.co_freevars
        if not (fits and is_defined_at(mine, place)):
            mine = new_function(sys.modules[place[0]], code, *name_at(place))
            set_members(holder, {place[-1]: mine})
    if _kind(mine) != wanted.kind:
        raise TypeError(f"it is a {wanted.kind}, which cannot be sent")
    return mine


def _leaves(entry: _Entry, place: Place) -> Iterator[tuple[Place, Any]]:
    if isinstance(entry, _Holder):
        yield place, entry.present
        for key, member in entry.members.items():
            yield from _leaves(member, (*place, key))
    else:
        yield place, (entry.pickle.digest, entry.position) if isinstance(entry, Sent) else entry


def _is_same(one: Any, other: Any) -> bool:
    return type(one) is type(other) and bool(one == other)


def _dotted(place: Place) -> str:
    return ".".join(map(str, place))
