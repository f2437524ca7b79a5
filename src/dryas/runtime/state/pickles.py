"""Pickles the values of modules' variables; together if they share an object, such as a sentinel.

Apart, each would get its own copy, and `is` or a look-up would no longer find it. The rest are
pickled apart, so that a worker replaces only those that differ.
"""

import io
import sys
from dataclasses import dataclass
from enum import Enum
from functools import partial
from hashlib import sha1
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from dryas.errors import CaptureError
from dryas.reflection.authorship import is_found_at, is_own_module, is_own_name
from dryas.runtime.shipping import Packed, Pickler, pack
from dryas.runtime.state.members import file_of, members_of, new_function, set_members
from dryas.runtime.state.tables import table_digest

_TABLES_KEPT = 4
_tables: dict[bytes, Packed] = {}  # by digest, the latest last: a loop sends them in every round


class Pickled(NamedTuple):
    """Of a list of values."""

    digest: bytes
    packed: Packed


@dataclass
class Sent:
    """Where a worker finds a value: in a pickle of its own, until that is joined with others."""

    pickle: Pickled
    position: int = 0


class _Alone(NamedTuple):
    value: Any
    sent: Sent | None
    individuals: dict[int, Any]


class Pickles:
    def __init__(self) -> None:
        self._added: dict[int, _Alone] = {}  # by identity: several modules may have one value

    def add(self, value: Any) -> Sent | None:
        """None if it cannot be pickled."""
        if id(value) not in self._added:
            individuals: dict[int, Any] = {}
            alone = _pickled([value], individuals)
            self._added[id(value)] = _Alone(value, alone and Sent(alone), individuals)
        return self._added[id(value)].sent

    def join(self) -> None:
        """Once all have been added, and so all sharing is known."""
        for group in self._groups():
            if len(group) > 1 and (together := _pickled([each.value for each in group])):
                for position, (_, sent, _) in enumerate(group):
                    assert sent is not None
                    sent.pickle, sent.position = together, position

    def _groups(self) -> list[list[_Alone]]:
        """The connected components, by union-find. Each keeps the order of addition."""
        sendable = [each for each in self._added.values() if each.sent]
        parents = list(range(len(sendable)))

        def root(at: int) -> int:
            while parents[at] != at:
                parents[at] = parents[parents[at]]
                at = parents[at]
            return at

        first_holders: dict[int, int] = {}
        for at, each in enumerate(sendable):
            for other in {first_holders.setdefault(key, at) for key in each.individuals}:
                parents[root(other)] = root(at)
        groups: dict[int, list[_Alone]] = {}
        for at, each in enumerate(sendable):
            groups.setdefault(root(at), []).append(each)
        return list(groups.values())


def _pickled(values: list[Any], individuals: dict[int, Any] | None = None) -> Pickled | None:
    """`individuals` gets the objects inside that equal only themselves, and so no copy."""
    if len(values) == 1 and (of_table := table_digest(values[0])):
        if (packed := _tables.pop(of_table, None)) is None:
            packed = Packed(pack(values, MemberPickler))
        _tables[of_table] = packed
        for old in list(_tables)[:-_TABLES_KEPT]:
            _tables.pop(old, None)
        return Pickled(of_table, packed)
    try:
        frames = pack(values, partial(MemberPickler, individuals=individuals))
    except CaptureError:
        return None
    digest = sha1(usedforsecurity=False)
    for frame in frames:
        digest.update(frame)
    return Pickled(digest.digest(), Packed(frames))


def digest_of(values: list[Any]) -> bytes | None:
    """That of their pickle, which is not kept."""
    if len(values) == 1 and (of_table := table_digest(values[0])):
        return of_table
    whole = _pickled(values)
    return whole and whole.digest


class MemberPickler(Pickler):
    def __init__(self, *arguments: Any, individuals: dict[int, Any] | None = None) -> None:
        super().__init__(*arguments)
        self._individuals = individuals

    def reducer_override(self, value: Any) -> Any:
        if self._individuals is not None and _is_individual(value):
            self._individuals[id(value)] = value
        if isinstance(value, np.memmap | io.IOBase) and file_of(value):
            raise TypeError("a worker opens the file for itself")
        if isinstance(value, FunctionType) and not _is_importable(value):
            home = sys.modules.get(value.__globals__.get("__name__", ""))
            if is_own_module(home) and vars(home) is value.__globals__:
                # cloudpickle would give it a copy of the module's variables.
                made = home, value.__code__, value.__module__, value.__qualname__
                return new_function, made, dict(members_of(value)), None, None, set_members
        return super().reducer_override(value)


def _is_individual(value: Any) -> bool:
    cls: Any = type(value)
    if cls is FunctionType:
        return not _is_importable(value)
    if cls.__eq__ is not object.__eq__ or issubclass(cls, type | Enum):
        return False
    return cls is object or is_own_name(cls.__module__)


def _is_importable(function: FunctionType) -> bool:
    return is_found_at(function, function.__module__, function.__qualname__)
