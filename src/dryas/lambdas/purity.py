"""Which calls depend on their arguments alone, and so may be made in any order, or only once."""

import datetime as dt
import math
import operator
from collections import Counter
from types import BuiltinFunctionType, FunctionType, WrapperDescriptorType
from typing import Any

from dryas.columns.frozen import IMMUTABLE
from dryas.columns.records import Shape
from dryas.columns.row import Row
from dryas.compiler.ir import Method, unpack
from dryas.lambdas.tree import immutable

CONTAINERS = frozenset({list, dict, set, Counter})
SEE_THE_FRAME = (locals, vars, eval, exec, breakpoint)

_OPERATORS = """
    add sub mul truediv floordiv mod pow neg pos abs invert and_ or_ xor lshift rshift not_ truth
    lt le eq ne gt ge is_ is_not contains getitem itemgetter attrgetter
"""
_FUNCTIONS = frozenset(
    [getattr(operator, name) for name in _OPERATORS.split()]
    + [each for name, each in vars(math).items() if callable(each) and name[0] != "_"]
    + [abs, all, any, ascii, bool, chr, divmod, float, format, getattr, int, isinstance, len]
    + [list, max, min, ord, pow, repr, round, slice, sorted, str, str.__str__, sum, tuple]
    + [bin, hex, oct, range, immutable, unpack]
    + [dt.date, dt.datetime, dt.timedelta, dt.date.fromisoformat, dt.datetime.fromisoformat]
)
_METHODS = frozenset(name for name in dir(str) if name[0] != "_") | {
    *("get", "_replace", "is_integer", "bit_length", "bit_count", "decode"),
    *("date", "isoformat", "isoweekday", "strftime", "toordinal", "total_seconds", "weekday"),
    *("isocalendar", "time", "timestamp"),
    *("count", "sum", "mean", "min", "max", "first"),  # of a group
    *("median", "quantile", "var", "std", "count_distinct", "top"),
}


def name_of(function: Any) -> str:
    """Stored partitionings use these names."""
    module = getattr(function, "__module__", None) or ""
    return f"{'' if module.startswith('dryas') else module.lstrip('_')}.{function.__qualname__}"


def function_named(name: str) -> Any:
    return next((each for each in _FUNCTIONS if name_of(each) == name), None)


def is_pure(function: Any) -> bool:
    """That is, on values of plain types."""
    if isinstance(function, Method):
        return function.name in _METHODS
    return isinstance(function, Shape) or (
        isinstance(function, BuiltinFunctionType | FunctionType | WrapperDescriptorType | type)
        and function in _FUNCTIONS
    )


def is_plain(cls: type) -> bool:
    return cls in IMMUTABLE or cls in CONTAINERS or issubclass(cls, Row)


def may_be_shared(function: Any, result: Any) -> bool:
    """Whether one result can stand for those of many calls. A new list for each record cannot."""
    if function in (operator.getitem, operator.itemgetter, operator.attrgetter, Method("get")):
        return True
    if type(result) is tuple:
        return all(type(item) not in CONTAINERS for item in result) or isinstance(function, Shape)
    return type(result) in IMMUTABLE
