"""Finds NumPy's C functions, and calls them.

Their addresses differ from one process to the next, so code that is kept on disk has only names.
"""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numpy._core import _multiarray_umath as core  # type: ignore[attr-defined]

from dryas.compiler.lowering.builder import Builder
from dryas.compiler.registry import SYMBOLS, intrinsic
from dryas.compiler.types import FLOAT, INT, Value

# Positions in the tables of NumPy's C API, which its ABI fixes.
_GET_FLOAT_ERRORS, _GET_ARRAY_FUNCTIONS = 28, 365
_ARRAY_FUNCTIONS = {"argmax": 26, "sort": 33, "stable_sort": 35, "argsort": 36}
_ARRAY_FUNCTIONS |= {"stable_argsort": 38, "argmin": 46, "dot": 27}

_in_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Symbol:
    def __init__(self, name: str, address: int | None) -> None:
        self.name, self.address = f"numpy.{name}", address
        if address:
            SYMBOLS[self.name] = address


class _CallInfo(ctypes.Structure):
    """As `numpy.ufunc._get_strided_loop` documents it."""

    _fields_ = (
        ("function", ctypes.c_void_p),
        ("context", ctypes.c_void_p),
        ("data", ctypes.c_void_p),
        ("needs_python", ctypes.c_bool),
        ("never_warns", ctypes.c_bool),
    )


class InnerLoop:
    """A ufunc's loop over one run of items. It is called with its `context` and its `data`."""

    def __init__(self, ufunc: Any, dtypes: tuple[np.dtype[Any], ...]) -> None:
        self.dtypes, self._capsule = ufunc._resolve_dtypes_and_context((*dtypes, None))
        ufunc._get_strided_loop(self._capsule)
        info = _CallInfo.from_address(_in_capsule(self._capsule, b"numpy_1.24_ufunc_call_info"))
        if info.needs_python:
            raise NotImplementedError("NumPy does that with Python's objects")
        name = ".".join([ufunc.__name__, *(each.char.replace("?", "_") for each in self.dtypes)])
        self.function = Symbol(name, info.function)
        self.context = Symbol(f"{name}.context", info.context)
        self.data = Symbol(f"{name}.data", info.data)
        self.may_warn = not info.never_warns


inner_loop = cache(InnerLoop)  # its capsule owns the context and the data


def _entry(table: int, position: int) -> Any:
    return ctypes.c_void_p.from_address(table + position * ctypes.sizeof(ctypes.c_void_p)).value


@cache
def array_function(name: str, dtype: np.dtype[Any]) -> Symbol:
    """One of those that each dtype has, for contiguous items."""
    getter = _entry(_in_capsule(core._ARRAY_API, None), _GET_ARRAY_FUNCTIONS)
    table = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)(getter)(dtype)
    if not (address := _entry(table, _ARRAY_FUNCTIONS[name])):
        raise NotImplementedError("this NumPy has no C function for it")
    return Symbol(f"{name}.{dtype.name}", address)


# It gives the floating-point flags that have been raised, and clears them.
FLOAT_ERRORS = Symbol("errors", _entry(_in_capsule(core._UFUNC_API, None), _GET_FLOAT_ERRORS))


@intrinsic()
def address_of(b: Builder, symbol: Value) -> Value:
    known = b.known(symbol)
    if not known.address:
        return b.constant(0)
    b.module.declare(known.name, f"@{known.name} = external global i8")
    return b.emit(INT, f"ptrtoint ptr @{known.name} to i64")


@intrinsic()
def call_at(b: Builder, result: Value, address: Value, *arguments: Value) -> Value:
    """Of the C function there. `result` is float, int, or None for a status in a C `int`."""
    llvm = {float: "double", int: "i64", None: "i32"}[b.known(result)]
    function = b.code.emit(f"inttoptr i64 {address.operand} to ptr")
    listed = ", ".join(each.typed()[0] for each in arguments)
    b.code.writes = True
    answer = b.code.emit(f"call {llvm} {function}({listed}) nounwind")
    if llvm == "i32":
        return b.emit(INT, f"sext i32 {answer} to i64")
    return Value(FLOAT if llvm == "double" else INT, (answer,))
