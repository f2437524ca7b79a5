"""Marks the functions that Numba compiles, once per machine."""

import inspect
from collections.abc import Callable, Hashable
from functools import update_wrapper
from typing import Any, TypeVar, cast

import numpy as np

from dryas.errors import EngineError
from dryas.kernels import code_cache
from dryas.kernels.deferred import Deferred, extending, numba
from dryas.kernels.linker import ObjectCode
from dryas.system.stopwatches import compiling

F = TypeVar("F", bound=Callable[..., Any])

_NUMBERS: dict[type, type] = {bool: np.bool_, int: np.int64, float: np.float64}


def kernel(function: F) -> F:
    """For a function that Python calls, with arrays, numbers, None and tuples of those.

    It runs without the GIL, and its machine code is kept on disk.
    """
    return cast(F, update_wrapper(_Kernel(function), function))


def subroutine(function: F) -> F:
    """For a function that only kernels call."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return cast(F, Deferred(lambda: numba.njit(**options)(function)))


def instruction(typer: Callable[..., Any]) -> Any:
    """`typer(_, *argument types)` gives the signature, and a function that emits the code."""
    return Deferred(lambda: extending.intrinsic(typer))


class _Kernel(Deferred):
    def __init__(self, function: Callable[..., Any]) -> None:
        options = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
        super().__init__(lambda: numba.njit(**options)(function))
        self._function = function
        self._variants: dict[Hashable, Callable[..., Any]] = {}

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if keywords:
            arguments = inspect.signature(self._function).bind(*arguments, **keywords).args
        kinds = tuple(map(_kind, arguments))
        if (variant := self._variants.get(kinds)) is None:
            name = f"{self._function.__module__}.{self._function.__name__}"
            with compiling:
                variant = code_cache.variant(name, kinds, lambda: self._compiled(arguments))
            self._variants[kinds] = variant
        return variant(*arguments)

    def _compiled(self, arguments: tuple[Any, ...]) -> ObjectCode:
        if numba.config.DISABLE_JIT:
            raise EngineError("dryas must compile its kernels once; unset NUMBA_DISABLE_JIT")
        dispatcher = self._made()
        signature = tuple(map(dispatcher.typeof_pyval, arguments))
        dispatcher.compile(signature)
        result = dispatcher.overloads[signature]
        _, _, (object_file, _) = result.library.serialize_using_object_code()
        symbols = result.fndesc.llvm_cpython_wrapper_name, result.fndesc.env_name
        return ObjectCode(object_file, *symbols, result.environment.consts)

    def __reduce__(self) -> str:
        return self._function.__name__


def _kind(value: Any) -> Hashable:
    """All that Numba's type of an argument depends on."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.fnc, flags.writeable
    if isinstance(value, tuple):
        return type(value), *map(_kind, value)
    if isinstance(value, int) and value >= 1 << 63:
        return np.uint64
    return _NUMBERS.get(type(value), type(value))
