"""What a function, a class or a module consists of. A library's is known by its full name."""

import dataclasses
import sys
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from dryas.checkpoint.canonical.forms import Form, Named, variable
from dryas.checkpoint.canonical.reach import is_written_by_user, variables_of, within_reach
from dryas.columns.row import Row
from dryas.reflection.authorship import is_found_at, is_installed, is_own_function, is_own_name
from dryas.reflection.closures import captured_values, dispatches

# All of a code object but its file and its lines.
_OF_CODE = """co_code co_consts co_names co_varnames co_freevars co_cellvars co_exceptiontable
    co_argcount co_posonlyargcount co_kwonlyargcount co_flags""".split()

# Where a class was written; caches that fill with use; and what is made from its other members.
_INCIDENTAL_MEMBERS = frozenset(
    """__firstlineno__ __static_attributes__ __dict__ __weakref__ __slotnames__ _abc_impl
    _value2member_map_ __pydantic_core_schema__ __pydantic_validator__ __pydantic_serializer__
    __pydantic_parent_namespace__ __pydantic_setattr_handlers__ __signature__
    __annotate_func__ __annotations_cache__ __classdictcell__""".split()
)
_HEAP_TYPE = 1 << 9  # the flag of a class that was made at run time


def form_of(definition: type | FunctionType | ModuleType | CodeType) -> Form:
    match definition:
        case CodeType():
            return Form("code", [getattr(definition, name) for name in _OF_CODE])
        case ModuleType() if is_written_by_user(definition):
            prefix = f"{definition.__name__}."
            members = variables_of(vars(definition)).items()
            return Form("module", [prefix, *(variable(prefix + k, v) for k, v in members)], True)
        case ModuleType():
            return Form("library", [definition.__name__, _own_build(definition.__name__)])
        case type() if issubclass(definition, Row) and "_names" in vars(definition):
            return Form("class of rows", [vars(definition)["_names"]])
    found = by_name(definition, definition.__module__, definition.__qualname__)
    if isinstance(definition, type):
        return found or _of_class(definition)
    return found if found and not is_own_function(definition) else _of_function(definition)


def by_name(value: Any, module: str | None, name: str) -> Form | None:
    """If a library has this very object under that name."""
    if module is None or is_own_name(module):
        return None
    is_static = isinstance(value, type) and not value.__flags__ & _HEAP_TYPE
    if not (is_found_at(value, module, name) or is_static):
        return None
    if module.partition(".")[0] == "dryas":  # whose modules may move
        return Form("dryas", [name])
    return Form("library", [module, name, _own_build(module)])


def _own_build(module: str) -> bytes | None:
    """Of an extension that is not installed, such as the user's own Cython."""
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    if not file.endswith(".so") or is_installed(file):
        return None
    return sha256(Path(file).read_bytes()).digest()


def _of_function(function: FunctionType) -> Form:
    attributes = vars(function)
    if dispatches(function):  # the rest is a cache
        return Form("singledispatch", [attributes["registry"]], True)
    code = function.__code__
    if is_own_function(function):
        reached = within_reach(function)
    else:  # a library made it, and its globals are the library's
        own = {*code.co_freevars, *code.co_varnames}
        reached = [(name, value) for name, value in captured_values(function) if name in own]
    parts = [
        Named(f"in {function.__name__}, the code", code),
        *(variable(name, value) for name, value in (*reached, *attributes.items())),
        *(function.__globals__.get("__name__"), function.__name__, function.__qualname__),
    ]
    return Form("function", parts, True)


def _of_class(cls: type) -> Form:
    members = {name: each for name, each in vars(cls).items() if name not in _INCIDENTAL_MEMBERS}
    if dataclasses.is_dataclass(cls):  # unless it is given, it shows its defaults' addresses
        members.pop("__doc__", None)
    if sys.version_info >= (3, 14):  # where a function makes them, once they are asked for
        import annotationlib

        found = annotationlib.get_annotations(cls, format=annotationlib.Format.FORWARDREF)
        members["__annotations__"] = {
            name: getattr(each, "__forward_arg__", each) for name, each in found.items()
        }
    if not members.get("__annotations__"):  # to ask for them makes an empty dict
        members.pop("__annotations__", None)
    named = (variable(f"{cls.__name__}.{name}", each) for name, each in members.items())
    return Form("class", [cls.__qualname__, type(cls), cls.__bases__, *named], True)
