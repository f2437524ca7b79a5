"""Python's ints, floats and bools. An int has no limit, so int64 serves only within bounds."""

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from dryas.columns.arrow import pc, to_arrow, to_numpy
from dryas.columns.concat import select, spread
from dryas.columns.kinds import Column, Numbers, Repeated
from dryas.columns.records import Records
from dryas.lambdas.operations.by_row import Operation, patched, require

_INT64 = 2**63
_EXACT = 2**53  # a float holds every int up to here
COMPARISONS = (operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge)
# Arrow calls the C library that `math` calls. NumPy has its own, which differs in the last bit.
_LIBM = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp expm1 log2 log10 log1p"


def values_of(column: Column) -> Any:
    """An array, or one NumPy scalar for all the rows. None unless these are Python's numbers."""
    if isinstance(column, Numbers):
        return column.array
    if not isinstance(column, Repeated) or column.kind not in (bool, int, float):
        return None
    fits = column.kind is not int or abs(column.value) < _INT64
    return np.array(column.value)[()] if fits else None


def magnitude(integers: Any) -> int:
    return max(int(integers.max(initial=0)), -int(integers.min(initial=0)))


def _is_float(*operands: Any) -> bool:
    return any(each.dtype.kind == "f" for each in operands)


def _as_number(values: Any) -> Any:
    return values.astype(np.int64) if values.dtype == bool else values


def _on_numbers(arity: int, compute: Any, *, keeps_bools: bool = False) -> Operation:
    """Makes an operation of a function on arrays."""

    def operation(*columns: Column) -> Column | None:
        operands = list(map(values_of, columns))
        if len(operands) != arity or any(each is None for each in operands):
            return None
        result = compute(*(operands if keeps_bools else map(_as_number, operands)))
        return Numbers(result) if isinstance(result, np.ndarray) else result

    return operation


def _ring(function: Any, bound: Any, *operands: Any) -> Any:
    if not _is_float(*operands):
        require(bound(*map(magnitude, operands)) < _INT64, "an integer may overflow 64 bits")
    return function(*operands)


def _require_exact_floats(*operands: Any) -> None:
    exact = all(_is_float(each) or magnitude(each) <= _EXACT for each in operands)
    require(exact, "an integer is too large for a float")


def _true_divide(a: Any, b: Any) -> Any:
    require(b.all(), "it divides by zero")
    if not _is_float(a, b):
        _require_exact_floats(a, b)
    return a / b


def _floor_divide(a: Any, b: Any) -> Any:
    require(b.all(), "it divides by zero")
    return _ring(operator.floordiv, max, a, b)


def _remainder(a: Any, b: Any) -> Any:
    require(b.all(), "it divides by zero")
    if _is_float(a, b) or b.ndim:
        return a % b
    return a - a // b * b  # NumPy divides by one integer with SIMD, but has no such remainder


def _divmod(a: Any, b: Any) -> Column:
    return Records.of_tuples(Numbers(_floor_divide(a, b)), Numbers(_remainder(a, b)))


def _power(base: Any, exponent: Any) -> Any:
    if _is_float(base, exponent) or (exponent < 0).all():
        return _libm("power", operator.pow, base, exponent)
    require((exponent >= 0).all(), "the exponents differ in sign")
    largest = magnitude(exponent)
    require(largest < 64 and magnitude(base) ** largest < _INT64, "an integer may overflow 64 bits")
    return base**exponent


def _compare(function: Any, a: Any, b: Any) -> Any:
    if _is_float(a, b):
        _require_exact_floats(a, b)
    return function(a, b)


def _bitwise(function: Any, a: Any, b: Any) -> Any:
    return None if _is_float(a, b) else function(a, b)


def _shift(function: Any, a: Any, b: Any) -> Any:
    if _is_float(a, b):
        return None
    require((b >= 0).all() and magnitude(b) < 64, "it shifts by a negative or a large count")
    return _ring(function, function, a, b) if function is operator.lshift else a >> b


def _to_integer(rounding: Any, x: Any) -> Any:
    if not _is_float(x):
        return x
    require((np.abs(x) < _INT64).all(), "a float does not fit a 64-bit integer")
    return rounding(x).astype(np.int64)


def _round_to_digits(x: Any, digits: Any) -> Column | None:
    if digits.ndim or _is_float(digits) or not 0 <= digits <= 22:  # 10**22 is an exact float
        return None
    if not _is_float(x):
        return Numbers(x)
    scale = float(10 ** int(digits))
    nearest = np.rint(scaled := x * scale)
    # The product is off by half a unit in its last place, which matters only next to a tie.
    sure = 0.5 - np.abs(scaled - nearest) > np.abs(scaled) * 2.0**-50
    return patched(Numbers(nearest / scale), ~sure, round, _columns(x, digits))


def _libm(name: str, function: Any, *operands: Any) -> Column:
    """Python raises where C returns NaN or an infinity, so it gets those rows."""
    floats = np.broadcast_arrays(*(each.astype(np.float64, copy=False) for each in operands))
    result = to_numpy(pc.call_function(name, list(map(to_arrow, floats))))
    sure = np.logical_and.reduce([np.isfinite(each) for each in (result, *floats)])
    return patched(Numbers(result), ~sure, function, _columns(*operands))


def _sqrt(x: Any) -> Any:
    require(not (x < 0).any(), "it takes the root of a negative number")
    return np.sqrt(x)


def _columns(*operands: Any) -> list[Column]:
    length = next(len(each) for each in operands if each.ndim)
    return [Numbers(each) if each.ndim else Repeated(each.item(), length) for each in operands]


def _extreme(better: Any, earlier: Column, later: Column) -> Column | None:
    """As in Python, a later value wins only if it compares as better, and it keeps its type."""
    if not isinstance(wins := OPERATIONS[better](later, earlier), Numbers):
        return None
    return select(wins.array, spread(later), spread(earlier))


def _by_arity(*operations: Operation) -> Operation:
    return lambda *columns: operations[min(len(columns), len(operations)) - 1](*columns)


def _log_to_base(x: Any, base: Any) -> Any:
    require(np.all(x > 0) and np.all((base > 0) & (base != 1)), "a logarithm is undefined")
    logs = [_libm("ln", math.log, each) for each in np.broadcast_arrays(x, base)]
    return values_of(logs[0]) / values_of(logs[1])


def _unary(compute: Any, *first: Any) -> Operation:
    return _on_numbers(1, partial(compute, *first))


def _binary(compute: Any, *first: Any) -> Operation:
    return _on_numbers(2, partial(compute, *first))


OPERATIONS: dict[Any, Operation] = {
    operator.add: _binary(_ring, operator.add, operator.add),
    operator.sub: _binary(_ring, operator.sub, operator.add),
    operator.mul: _binary(_ring, operator.mul, operator.mul),
    operator.truediv: _binary(_true_divide),
    operator.floordiv: _binary(_floor_divide),
    operator.mod: _binary(_remainder),
    divmod: _binary(_divmod),
    **dict.fromkeys((operator.pow, pow), _binary(_power)),
    operator.neg: _unary(_ring, operator.neg, abs),
    operator.pos: _unary(np.asarray),
    **dict.fromkeys((operator.abs, abs), _unary(_ring, np.abs, abs)),
    operator.invert: _unary(lambda x: None if _is_float(x) else ~x),
    **{each: _binary(_compare, each) for each in COMPARISONS},
    **{each: _binary(_shift, each) for each in (operator.lshift, operator.rshift)},
    **{
        each: _on_numbers(2, partial(_bitwise, each), keeps_bools=True)
        for each in (operator.and_, operator.or_, operator.xor)
    },
    bool: _on_numbers(1, lambda x: x.astype(bool, copy=False), keeps_bools=True),
    float: _unary(lambda x: x.astype(np.float64, copy=False)),
    **dict.fromkeys((int, math.trunc), _unary(_to_integer, np.trunc)),
    math.floor: _unary(_to_integer, np.floor),
    math.ceil: _unary(_to_integer, np.ceil),
    round: _by_arity(_unary(_to_integer, np.rint), _binary(_round_to_digits)),
    min: partial(_extreme, operator.lt),
    max: partial(_extreme, operator.gt),
    math.sqrt: _unary(_sqrt),
    math.log: _by_arity(_unary(_libm, "ln", math.log), _binary(_log_to_base)),
    **{getattr(math, name): _unary(_libm, name, getattr(math, name)) for name in _LIBM.split()},
    math.atan2: _binary(_libm, "atan2", math.atan2),
    math.pow: _binary(_libm, "power", math.pow),
    math.fabs: _unary(np.fabs),
    math.copysign: _binary(np.copysign),
    math.degrees: _unary(lambda x: x * (180 / math.pi)),
    math.radians: _unary(lambda x: x * (math.pi / 180)),
    math.isnan: _unary(np.isnan),
    math.isinf: _unary(np.isinf),
    math.isfinite: _unary(np.isfinite),
}
