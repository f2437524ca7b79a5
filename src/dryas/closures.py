"""What a function reaches outside itself."""

import dis
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any


def captured_values(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Of its closure, its defaults, and the globals that it reads."""
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable has no value yet
            yield name, cell.cell_contents
    parameters = code.co_varnames[: code.co_argcount]
    yield from zip(parameters[::-1], (function.__defaults__ or ())[::-1], strict=False)
    yield from (function.__kwdefaults__ or {}).items()
    for name in sorted(globals_read(code) & function.__globals__.keys()):
        yield name, function.__globals__[name]


@lru_cache(maxsize=1024)
def globals_read(code: CodeType) -> frozenset[str]:
    loads = (each for each in instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    return frozenset(each.argval for each in loads)


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of the functions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions(constant)
