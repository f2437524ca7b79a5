"""The members of modules, classes, functions and objects: how to list and set them."""

import abc
import enum
import io
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from dryas.reflection.authorship import is_own_function, is_own_name
from dryas.reflection.closures import SCALARS, dispatches

Place = tuple[Any, ...]  # a module's name, and then a key for each step inwards
DEEPEST = 6  # steps into what cannot be pickled whole

_BUILT_IN = *SCALARS, list, tuple, dict, set, frozenset
_ACCESSORS: dict[type, tuple[str, ...]] = {  # with the functions that each is made from
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    cached_property: ("func",),
}
_INSIDE_A_DEFINITION = {"__wrapped__"}.union(*_ACCESSORS.values())


def members_of(holder: Any) -> Iterator[tuple[Any, Any]]:
    """By key. The cells of a closure go by their positions."""
    if isinstance(holder, dict | list):
        yield from list(holder.items() if isinstance(holder, dict) else enumerate(holder))
    elif isinstance(holder, type):
        yield from ((k, v) for k, v in list(vars(holder).items()) if _is_settable(holder, k, v))
    elif type(holder) in _ACCESSORS:
        yield from ((name, getattr(holder, name)) for name in _ACCESSORS[type(holder)])
    elif isinstance(holder, FunctionType) and is_own_function(holder):
        for name in ("__code__", "__defaults__", "__kwdefaults__"):
            yield name, getattr(holder, name)
        for position, cell in enumerate(holder.__closure__ or ()):
            with suppress(ValueError):  # the variable has no value yet
                yield position, cell.cell_contents
        yield from vars(holder).items()
    elif isinstance(holder, ModuleType) or is_container(holder):
        yield from _attributes(holder).items()
    elif "__wrapped__" in (attributes := _attributes(holder)):  # the rest is a library's
        yield "__wrapped__", attributes["__wrapped__"]
        if dispatches(holder):
            yield "registry", {cls: f for cls, f in holder.registry.items() if cls is not object}


def set_members(holder: Any, members: dict[Any, Any]) -> None:
    for key, value in members.items():
        if isinstance(holder, dict | list):
            holder[key] = value
        elif isinstance(key, int):
            holder.__closure__[key].cell_contents = value
        elif key == "registry" and dispatches(holder):
            for cls, function in value.items():
                holder.register(cls, function)
        elif isinstance(holder, type | FunctionType):
            setattr(holder, key, value)
        elif type(holder) in (staticmethod, classmethod, property):  # whose members are read-only
            holder.__init__(*(dict(members_of(holder)) | {key: value}).values())
        else:
            vars(holder)[key] = value  # it may be frozen


def is_container(value: Any) -> bool:
    """Whether its members are all that there is to it."""
    return isinstance(value, dict | list | SimpleNamespace) or is_own_name(type(value).__module__)


def is_defined_at(value: Any, place: Place) -> bool:
    """Whether it is the class or the function, decorated or not, that the source has there."""
    if type(value) in _ACCESSORS:
        return is_defined_at(_unwrapped(value), place)
    if not isinstance(value, type | FunctionType) and "__wrapped__" not in _attributes(value):
        return False
    names = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    return names == name_at(place)


def name_at(place: Place) -> tuple[str, str]:
    """The module and the qualified name that a definition there would have."""
    return place[0], ".".join(str(key) for key in place[1:] if key not in _INSIDE_A_DEFINITION)


def file_of(value: Any) -> str | None:
    with suppress(Exception):
        name = getattr(value, "name" if isinstance(value, io.IOBase) else "filename")
        return None if name is None else str(name)
    return None


def new_function(home: ModuleType, code: CodeType, module: str, name: str) -> FunctionType:
    """With empty cells, and the variables of `home` as its globals."""
    cells = tuple(CellType() for _ in code.co_freevars)
    function = FunctionType(code, vars(home), name.rpartition(".")[2], closure=cells)
    function.__module__, function.__qualname__ = module, name
    return function


def _is_settable(cls: type, name: str, value: Any) -> bool:
    """Not what Python, or a library's metaclass, keeps in a class for its own use."""
    if isinstance(value, FunctionType) or type(value) in _ACCESSORS:
        return is_own_name(getattr(_unwrapped(value), "__module__", ""))
    if name[:2] == name[-2:] == "__" or name == "_abc_impl" or issubclass(cls, enum.Enum):
        return False
    if type(cls) not in (type, abc.ABCMeta) and not is_own_name(type(cls).__module__):
        return type(value) in _BUILT_IN and name[0] != "_"
    return not hasattr(type(value), "__get__") or "__wrapped__" in _attributes(value)


def _unwrapped(member: Any) -> Any:
    return getattr(member, _ACCESSORS[type(member)][0]) if type(member) in _ACCESSORS else member


def _attributes(value: Any) -> dict[str, Any]:
    """Without `getattr`, which a proxy would answer."""
    with suppress(AttributeError):
        return dict(object.__getattribute__(value, "__dict__"))
    return {}
