"""Pins a function to the values that its names have now.

Queries run later than they are built. Without this, every lambda made in a loop would see the
loop variable's last value.
"""

import os
from contextlib import suppress
from functools import partial
from types import BuiltinMethodType, CellType, FunctionType, MethodType
from typing import Any, TypeVar

from dryas.errors import SEED_EACH_RECORD, RepeatedDrawsError
from dryas.reflection.authorship import is_imported
from dryas.reflection.closures import SCALARS, globals_used
from dryas.reflection.generators import is_generator
from dryas.system.imported import if_imported

F = TypeVar("F")

_MODULE_NAMES = ("__builtins__", "__name__", "__package__", "__file__")


def capture(function: F) -> F:
    """A copy of a lambda, a local function or a script's function. Others stay as they are."""
    if not callable(function):
        raise TypeError(f"expected a function, but got {function!r}")
    captured: F = _Snapshot().of(function, "the function")
    return captured


def describe(function: object) -> str:
    """A short name for messages, such as `<lambda> at job.py:12`."""
    while isinstance(function, partial):
        function = function.func
    if isinstance(function, FunctionType):
        code = function.__code__
        return f"{function.__name__} at {_short_name(code.co_filename)}:{code.co_firstlineno}"
    return getattr(function, "__qualname__", type(function).__qualname__)


def _short_name(file: str) -> str:
    """A notebook's cell is `In[3]`, as in its tracebacks; its file's name is only a hash."""
    if ipython := if_imported("IPython"):
        with suppress(AttributeError, TypeError):  # no shell is running, or this is not a cell
            return str(ipython.get_ipython().compile.format_code_name(file)[1])
    return os.path.basename(file)


class _Snapshot:
    """Functions that shared a variable before still share its copy."""

    def __init__(self) -> None:
        self._copies: dict[int, Any] = {}  # of functions, cells and modules' globals, by identity

    def of(self, value: Any, name: str) -> Any:
        if type(value) in SCALARS:
            return value
        if isinstance(value, FunctionType):
            return value if is_imported(value) else self._function(value)
        if type(value) is partial:
            arguments = [self.of(each, "an argument") for each in value.args]
            keywords = {key: self.of(each, key) for key, each in value.keywords.items()}
            return partial(self.of(value.func, name), *arguments, **keywords)
        # A generator that another object holds may only be carried along: its first draw decides.
        owner = value.__self__ if isinstance(value, MethodType | BuiltinMethodType) else value
        if is_generator(owner):
            raise RepeatedDrawsError(
                f"{name!r} is a random generator, whose copies would repeat the same draws in "
                f"every task; {SEED_EACH_RECORD}"
            )
        return value

    def _function(self, original: FunctionType) -> Any:
        if id(original) in self._copies:
            return self._copies[id(original)]
        code, module = original.__code__, original.__globals__
        if id(module) not in self._copies:
            self._copies[id(module)] = {key: module[key] for key in _MODULE_NAMES if key in module}
        names = self._copies[id(module)]
        cells = original.__closure__ or ()
        closure = tuple(self._copies.setdefault(id(cell), CellType()) for cell in cells)
        copy = FunctionType(code, names, original.__name__, None, closure)
        self._copies[id(original)] = copy
        copy.__qualname__, copy.__module__ = original.__qualname__, original.__module__
        copy.__dict__.update(original.__dict__)

        for name in globals_used(original):
            if name not in names:
                names[name] = self.of(module[name], name)
        for name, cell, new_cell in zip(code.co_freevars, cells, closure, strict=True):
            with suppress(ValueError):  # the variable has no value yet
                new_cell.cell_contents = self.of(cell.cell_contents, name)
        if defaults := original.__defaults__:
            parameters = code.co_varnames[code.co_argcount - len(defaults) : code.co_argcount]
            copy.__defaults__ = tuple(map(self.of, defaults, parameters))
        if keywords := original.__kwdefaults__:
            copy.__kwdefaults__ = {key: self.of(value, key) for key, value in keywords.items()}
        return copy
