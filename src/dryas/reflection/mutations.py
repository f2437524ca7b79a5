"""Notices when a captured container changes between an operator and its run.

A function keeps the objects that its names had, but not their content: a sweep that updates one
dict of parameters would give every query the last values.
"""

from collections import deque
from collections.abc import Iterator
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from dryas.errors import warn
from dryas.reflection.authorship import is_imported, is_own_function, is_own_name
from dryas.reflection.closures import SCALARS, captured_values

_MOST_ITEMS = 1000  # in a small container, with all that it holds
_DEEPEST = 6


class Watch:
    """What the small containers of some functions held when an operator took them."""

    def __init__(self, *functions: object) -> None:
        seen: set[int] = set()
        held = (each for function in functions for each in _held(function, "the function", seen))
        self._before = {name: (value, _content(value)) for name, value in held}

    def __bool__(self) -> bool:
        return bool(self._before)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Watch, ()  # only the driver watches

    def forget_changed(self) -> list[str]:
        """Their names. Each is given once."""
        watched = list(self._before.items())
        changed = [name for name, (value, old) in watched if not _is_same(old, _content(value))]
        for name in changed:
            self._before.pop(name, None)
        return changed

    def warn_of_changes(self) -> None:
        for name in self.forget_changed():
            warn(
                f"{name!r} has changed since a function that captures it was given to an operator, "
                "and the query sees it as it is now; to keep the earlier content, capture a copy, "
                f"such as copy.deepcopy({name})"
            )


def _held(value: Any, name: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    if type(value) in SCALARS or id(value) in seen or isinstance(value, type | ModuleType):
        return
    seen.add(id(value))
    if isinstance(value, FunctionType):
        # An imported one is not pinned: it sees its module as that is when the query runs.
        if is_own_function(value) and not is_imported(value):
            for inner, each in captured_values(value):
                yield from _held(each, inner, seen)
    elif isinstance(value, partial):
        arguments = [(name, value.func), *(("args", each) for each in value.args)]
        for inner, each in (*arguments, *value.keywords.items()):
            yield from _held(each, inner, seen)
    elif isinstance(value, MethodType | BuiltinMethodType):
        yield from _held(value.__self__, "self", seen)
    elif _items(value) is not None:
        yield ("self" if name == "the function" else name), value


def _content(value: Any) -> Any:
    room = [2 * _MOST_ITEMS]  # a dict has a key for each value

    def copied(each: Any, depth: int) -> Any:
        items = None if type(each) in SCALARS or not depth else _items(each)
        if items is None or len(items) > room[0]:
            # A scalar compares by value. Anything else differs by its id before `==` can reach it.
            return type(each) if type(each) in SCALARS else id(each), each
        room[0] -= len(items)
        if isinstance(items, list) and SCALARS.issuperset(kinds := list(map(type, items))):
            return items, kinds  # which compare without a loop in Python, and tell 1 from 1.0
        if isinstance(items, dict):
            return {key: copied(item, depth - 1) for key, item in items.items()}
        return [copied(item, depth - 1) for item in items]

    return copied(value, _DEEPEST)


def _items(value: Any) -> list[Any] | dict[str, Any] | None:
    """A small container's items, or an object's attributes by name."""
    if isinstance(value, dict | list | tuple | set | deque | bytearray):
        if len(value) > _MOST_ITEMS:
            return None
        return [*value, *value.values()] if isinstance(value, dict) else list(value)
    if isinstance(value, np.ndarray):
        return [value.tobytes()] if value.size <= _MOST_ITEMS else None
    module = type(value).__module__
    if isinstance(value, type | ModuleType | FunctionType) or module.startswith("dryas."):
        return None
    if is_own_name(module):
        slots = (each for cls in type(value).__mro__ for each in vars(cls).get("__slots__", ()))
        stored = {slot: getattr(value, slot, None) for slot in slots if slot[:2] != "__"}
        return stored | getattr(value, "__dict__", {})
    # A library's private attributes hold its caches, which change with use.
    names = getattr(value, "__dict__", {})
    return {key: item for key, item in names.items() if str(key)[0] != "_"} or None


def _is_same(old: Any, new: Any) -> bool:
    if type(old) is not type(new):
        return False
    if isinstance(old, list):
        return len(old) == len(new) and all(map(_is_same, old, new))
    if isinstance(old, dict):  # a new attribute is more often a cache than a parameter
        return all(key in new and _is_same(item, new[key]) for key, item in old.items())
    return bool(old == new)
