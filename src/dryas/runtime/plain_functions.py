"""Pickles a lambda that captures only numbers and text, as a loop sends one in every round.

It takes a fraction of the time that cloudpickle's general way does.
"""

import builtins
import marshal
from functools import lru_cache
from types import CellType, CodeType, FunctionType
from typing import Any

from dryas.reflection.closures import SCALARS, globals_used

_OF_THE_MODULE = "__name__", "__package__", "__file__"


def is_plain(function: object) -> bool:
    """Whether it is a lambda that leads to nothing but its own code."""
    if type(function) is not FunctionType or function.__name__ != "<lambda>":
        return False
    if function.__defaults__ or function.__kwdefaults__ or vars(function) or globals_used(function):
        return False
    try:
        return all(type(cell.cell_contents) in SCALARS for cell in function.__closure__ or ())
    except ValueError:  # a variable has no value yet
        return False


def reduced(function: FunctionType) -> tuple[Any, ...]:
    code, names = function.__code__, function.__globals__
    module = {key: names[key] for key in _OF_THE_MODULE if key in names}
    values = [cell.cell_contents for cell in function.__closure__ or ()]
    return _rebuilt, (_dumped(code, code.co_filename), module, values)


@lru_cache(maxsize=256)
def _dumped(code: CodeType, _file: str) -> bytes:
    """Code from two files can be equal."""
    return marshal.dumps(code)


_loaded = lru_cache(maxsize=256)(marshal.loads)


def _rebuilt(code: bytes, module: dict[str, Any], values: list[Any]) -> FunctionType:
    names = {"__builtins__": builtins, **module}
    return FunctionType(_loaded(code), names, closure=tuple(map(CellType, values)))
