"""A value as the text of a cell or a line: whole, where `str` would shorten or round it."""

import dataclasses
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sized
from types import NoneType
from typing import Any

import numpy as np

from dryas.errors import InputError

SCALARS = {NoneType, bool, int, float, str, bytes}
_LITERALS = list, tuple, dict
_MOST_MASKED = 100  # values; NumPy's options do not keep it from dropping others
_DEEPEST = 3  # in the attributes of objects, which may lead through the whole program


def whole_text(value: Any, shown: Callable[[Any], str] = str) -> str:
    text = shown(value)
    # These marks spare most values a search. In a list, an array is shown with its class's name.
    if isinstance(value, _LITERALS):
        may_show_an_array = "([" in text or "array(" in text
    else:
        may_show_an_array = "[" in text
    if not (may_show_an_array or "\n" in text or "..." in text or "…" in text):
        return text
    if not (objects := list(_objects_in(value, set(), _DEEPEST))):
        return text
    for each in filter(_may_shorten_itself, objects):
        own = text if each is value else repr(each)
        if own in text and (hasattr(each, "shape") or "..." in own or "…" in own):
            raise InputError(
                f"the text of a {type(each).__name__} leaves out values or digits, so it is not "
                "written; convert such an array or table with map first, to lists or to text"
            )
    with np.printoptions(threshold=sys.maxsize, linewidth=sys.maxsize, floatmode="unique"):
        return shown(value)


def _may_shorten_itself(value: Any) -> bool:
    """Whatever NumPy's options are."""
    if isinstance(value, np.ma.MaskedArray):
        return value.size > _MOST_MASKED
    is_whole = isinstance(value, str | bytes | bytearray | np.ndarray | np.generic)
    return isinstance(value, Sized) and not is_whole and getattr(value, "shape", None) != ()


def _objects_in(value: Any, seen: set[int], depth: int) -> Iterator[Any]:
    """All that its text may show, apart from Python's scalars and containers."""
    if type(value) in SCALARS or id(value) in seen or depth < 0:
        return
    seen.add(id(value))
    members: Collection[Any]
    if isinstance(value, list | tuple | set | frozenset | deque | Mapping):
        members = value.values() if isinstance(value, Mapping) else value
    elif dataclasses.is_dataclass(value):
        members = [getattr(value, each.name, None) for each in dataclasses.fields(value)]
    else:
        yield value
        if isinstance(value, np.ndarray):
            members = value.ravel().tolist() if value.dtype.hasobject else ()
        else:
            members, depth = list(getattr(value, "__dict__", {}).values()), depth - 1
    if not SCALARS.issuperset(map(type, members)):
        for each in members:
            yield from _objects_in(each, seen, depth)
