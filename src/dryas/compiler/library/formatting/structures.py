"""`repr` of tuples, lists, dicts and records. A set is left out, since its order would show."""

from __future__ import annotations

import dataclasses
from typing import Any

from dryas.columns.records import is_generated
from dryas.columns.row import Row
from dryas.compiler.library.equality import Bottomless
from dryas.compiler.lowering.primitives import each, folded, unsupported
from dryas.compiler.lowering.records import count_of, is_struct, names_of, values_of


def shown_container(value: Any) -> Any:
    if isinstance(value, Bottomless):
        unsupported("it is a list or a dict from JSON")
    if is_struct(value):
        names = names_of(value) if type(value) is dict else None
        return _template_of_display(count_of(value), names).format(*each(repr, values_of(value)))
    if type(value) is dict:
        return "{" + ", ".join(f"{key!r}: {item!r}" for key, item in value.items()) + "}"
    items = ", ".join(repr(item) for item in value)
    if type(value) is list:
        return "[" + items + "]"
    return "(" + items + (",)" if len(value) == 1 else ")")


@folded
def _template_of_display(count: int, keys: tuple[str, ...] | None) -> str:
    if keys is None:
        return "({},)" if count == 1 else f"({', '.join(['{}'] * count)})"
    return "{{" + ", ".join(verbatim(repr(key)) + ": {}" for key in keys) + "}}"


@folded
def template_of_record(cls: Any) -> str | None:
    """For a row, or for a class whose `__repr__` was written by `dataclass` or `namedtuple`."""
    method = getattr(cls.__repr__, "__wrapped__", cls.__repr__)
    owner = next(each for each in cls.__mro__ if "__repr__" in vars(each))
    if owner is Row or (issubclass(cls, tuple) and _is_of_namedtuple(method)):
        title, names = ("Row", cls._names) if owner is Row else (cls.__name__, owner._fields)
        steps = [f"[{at}]" for at in range(len(names))]
    elif is_generated(method) and dataclasses.is_dataclass(owner):
        title, names = cls.__qualname__, [one.name for one in dataclasses.fields(owner) if one.repr]
        steps = [f".{name}" for name in names]
    else:
        return None
    fields = (f"{verbatim(name)}={{0{step}!r}}" for name, step in zip(names, steps, strict=True))
    return f"{verbatim(title)}({', '.join(fields)})"


def _is_of_namedtuple(method: Any) -> bool:
    return hasattr(method, "__code__") and method.__code__.co_qualname.startswith("namedtuple.")


def verbatim(text: str) -> str:
    """As a part of a template for `str.format`."""
    return text.replace("{", "{{").replace("}", "}}")
