"""NumPy's scalars, which follow the rules of its arrays, but warn where an array is silent."""

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from dryas.columns.kinds import Column, Numbers, NumPyRows, Repeated
from dryas.compiler.ir import NotCompiledError
from dryas.lambdas.operations import arithmetic
from dryas.lambdas.operations.by_row import Operation, require

_MAY_WRAP = (operator.add, operator.sub, operator.mul, operator.neg, abs)
_OTHERS = (operator.truediv, operator.floordiv, operator.mod, operator.and_, operator.or_)


def _numpy_values(column: Column) -> Any:
    values: Any = None
    if isinstance(column, NumPyRows) and column.array.ndim == 1:
        values = column.array
    elif isinstance(column, Repeated) and isinstance(column.value, np.generic):
        values = column.value
    return values if values is not None and values.dtype.char in "?bhilqBHILQfd" else None


def _operate(function: Any, *columns: Column) -> Column | None:
    own = [values for values in map(_numpy_values, columns) if values is not None]
    if not own:
        return None
    operands = []
    for column in columns:
        if (values := _numpy_values(column)) is not None:
            operands.append(values)
        elif isinstance(column, Repeated) and column.kind in (bool, int, float):
            operands.append(column.value)
        elif isinstance(column, Numbers) and own[0].dtype in (np.float64, np.int64):
            operands.append(column.array)  # beside a narrower type, a Python number would yield
        else:
            return None
    try:
        with np.errstate(all="raise", under="ignore"):
            result = function(*operands)
    except (ArithmeticError, TypeError) as error:
        raise NotCompiledError(f"NumPy reports: {error}") from None
    if result.dtype.kind in "iu" and function in _MAY_WRAP:
        unwrapped = function(*(np.asarray(each, np.float64) for each in operands))
        require(np.allclose(unwrapped, result, atol=0.5), "an integer overflows")
    return NumPyRows(result)


def _through_python(function: Any, column: Column) -> Column | None:
    """These functions first make a Python number of their argument."""
    if (values := _numpy_values(column)) is None or values.dtype == np.uint64:
        return None
    wide = values.astype(np.float64 if values.dtype.kind == "f" else np.int64, copy=False)
    return arithmetic.OPERATIONS[function](Numbers(values if values.dtype == bool else wide))


def _coordinate(points: Column, index: Column) -> Column | None:
    if not (isinstance(points, NumPyRows) and isinstance(index, Repeated)):
        return None
    array, key = points.array, index.value
    if array.ndim == 1 and type(key) is str and key in (array.dtype.names or ()):
        return NumPyRows(array[key])
    if array.ndim > 1 and type(key) in (int, slice):
        width = array.shape[1]
        require(type(key) is slice or -width <= key < width, "it has no such item")
        return NumPyRows(array[:, key])
    return None


_CONVERTING = (bool, int, float, math.sqrt, math.exp, math.log, math.sin, math.cos, math.isnan)

OPERATIONS: dict[Any, Operation] = {
    **{each: partial(_operate, each) for each in (*_MAY_WRAP, *_OTHERS, *arithmetic.COMPARISONS)},
    **{each: partial(_through_python, each) for each in _CONVERTING},
    operator.getitem: _coordinate,
}
