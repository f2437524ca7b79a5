"""The operators of arrays and of scalars, and calls of ufuncs.

NumPy has separate code for two scalars. It warns when an integer overflows, and calls C's `pow`.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from dryas.compiler.library.arrays.making import as_array
from dryas.compiler.library.arrays.masking import add_at, applied_where
from dryas.compiler.library.arrays.ndarray import Array
from dryas.compiler.library.arrays.reductions import reduced, running
from dryas.compiler.library.arrays.roundings import require_separate_roundings
from dryas.compiler.library.arrays.scalars import (
    WARNS,
    Bool,
    Complex128,
    Float64,
    Scalar,
    converted,
    for_each_type,
    kind_of,
    number_in,
    promoted,
)
from dryas.compiler.library.arrays.ufuncs import (
    NEGATIVE_POWER,
    applied,
    put_in,
    raised,
    rounded,
    unary,
    update,
)
from dryas.compiler.library.maths.complexes import finite
from dryas.compiler.library.maths.powers import c_pow, power
from dryas.compiler.library.numbers import divided, is_finite, usually
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.primitives import give_up, unsupported
from dryas.compiler.lowering.records import count_of
from dryas.compiler.registry import extension, intrinsic, methods_of, rarely
from dryas.compiler.types import FLOAT, Value

_ARITHMETIC: dict[str, Any] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
}
_BITS = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
_SHIFTS = {"lshift": np.left_shift, "rshift": np.right_shift}
_COMPARISONS = {"lt": np.less, "le": np.less_equal, "eq": np.equal, "ne": np.not_equal}
_COMPARISONS |= {"gt": np.greater, "ge": np.greater_equal}


def _arithmetic(operation: Any, ufunc: Any, x: Any, y: Any) -> Any:
    kind = promoted(kind_of(x), kind_of(y))
    if kind is Bool:
        return applied(ufunc, x, y)
    if kind is Complex128:
        return _on_complexes(operation, ufunc, x, y)
    if not kind.is_float and operation is not operator.truediv:
        a, b = converted(number_in(x), kind), converted(number_in(y), kind)
        if (operation is operator.floordiv or operation is operator.mod) and b == 0:
            give_up(WARNS)
        if operation is operator.pow:
            return kind(converted(_whole_power(a, b), kind))
        return kind(converted(operation(a, b), kind))
    if operation is operator.pow and kind is not kind_of(x) and kind is not kind_of(y):
        return applied(ufunc, x, y)
    if kind is not Float64 and (operation is operator.floordiv or operation is operator.mod):
        return applied(ufunc, x, y)
    a, b = converted(number_in(x), kind), converted(number_in(y), kind)
    kind = kind if kind.is_float else Float64
    return kind(converted(_on_floats(operation, a, b, kind), kind))


def _on_complexes(operation: Any, ufunc: Any, x: Any, y: Any) -> Any:
    if operation is not operator.mul or not (
        isinstance(x, Complex128) or isinstance(y, Complex128)
    ):
        return applied(ufunc, x, y)
    require_separate_roundings()
    a, b = converted(number_in(x), Complex128), converted(number_in(y), Complex128)
    return Complex128(finite(a * b))


def _whole_power(base: int, exponent: int) -> int:
    if exponent < 0:
        give_up(NEGATIVE_POWER)
    return int(base**exponent)


def _on_floats(operation: Any, a: float, b: float, kind: Any) -> float:
    """A double is precise enough for rounding twice to give the right float32."""
    if operation is operator.truediv:
        result = divided(a, b)
    elif operation is operator.pow:
        result = power(a, b, c_pow) if kind is Float64 else _single_power(a, b)
    elif operation is operator.floordiv or operation is operator.mod:
        if b == 0.0 or not is_finite(a):
            give_up(WARNS)
        result = operation(a, b)
    else:
        result = operation(a, b)
    if not usually(is_finite(result)):
        _require_no_warning(result, a, b)
    return result


@rarely
def _require_no_warning(result: float, a: float, b: float) -> None:
    """NumPy passes on a NaN or an infinity in silence, but warns where one arises."""
    if is_finite(a) & is_finite(b) or (result != result) & (a == a) & (b == b):
        give_up(WARNS)


@intrinsic()
def _single_power(b: Builder, x: Value, y: Value) -> Value:
    b.module.declare("powf", "declare float @powf(float, float) nobuiltin nounwind memory(none)")
    base, exponent = (b.code.emit(f"fptrunc double {each.operand} to float") for each in (x, y))
    result = b.code.emit(f"call float @powf(float {base}, float {exponent})")
    return b.emit(FLOAT, f"fpext float {result} to double")


def _on_bits(operation: Any, ufunc: Any, x: Any, y: Any) -> Any:
    kind = promoted(kind_of(x), kind_of(y))
    if kind.is_float:
        unsupported("")
    return kind(operation(converted(number_in(x), kind), converted(number_in(y), kind)))


def _by_ufunc(operation: Any, ufunc: Any, x: Any, y: Any) -> Any:
    return applied(ufunc, x, y)


def _comparison(operation: Any, ufunc: Any, x: Any, y: Any) -> Any:
    kind, a, b = promoted(kind_of(x), kind_of(y)), number_in(x), number_in(y)
    if kind is Complex128:
        is_equality = operation is operator.eq or operation is operator.ne
        return applied(ufunc, x, y) if is_equality else unsupported("")
    if type(a) is float or type(b) is float:
        a, b = converted(a, kind), converted(b, kind)
    return Bool(operation(a, b))


def _with_other(on_scalars: Any, operation: Any, ufunc: Any, x: Any, y: Any) -> Any:
    """One of the two is a scalar."""
    if isinstance(x, Array) or isinstance(y, Array):
        return NotImplemented
    if kind_of(x) is complex and kind_of(y) is Float64:  # Python's complex takes it for a float
        return operation(x, y.value)
    if kind_of(x) is not None and kind_of(y) is not None:
        return on_scalars(operation, ufunc, x, y)
    if y is None and (operation is operator.eq or operation is operator.ne):
        return operation is operator.ne
    if operation is operator.mul:  # which repeats a sequence
        number, other = (y, x) if kind_of(x) is None else (x, y)
        is_count = isinstance(number, np.integer) and isinstance(other, (list, tuple, str))
        return other * number.value if is_count else unsupported("")
    return applied(ufunc, x, y)


def _define(name: str, ufunc: Any, on_scalars: Any) -> None:
    operation = getattr(operator, f"__{name}__")

    def of_scalar(x: Any, y: Any) -> Any:
        return _with_other(on_scalars, operation, ufunc, x, y)

    def reflected_of_scalar(y: Any, x: Any) -> Any:
        return _with_other(on_scalars, operation, ufunc, x, y)

    def of_array(x: Any, y: Any) -> Any:
        return raised(x, y) if ufunc is np.power else applied(ufunc, x, y)

    def reflected_of_array(y: Any, x: Any) -> Any:
        return applied(ufunc, x, y)

    def in_place(x: Any, y: Any) -> Any:
        return put_in(x, raised(x, y), ufunc, (x, y)) if ufunc is np.power else update(ufunc, x, y)

    setattr(Scalar, f"__{name}__", of_scalar)
    setattr(Array, f"__{name}__", of_array)
    if name not in _COMPARISONS:
        setattr(Scalar, f"__r{name}__", reflected_of_scalar)
        setattr(Array, f"__r{name}__", reflected_of_array)
        setattr(Array, f"__i{name}__", in_place)


for _ufuncs, _on_scalars in [
    (_ARITHMETIC, _arithmetic),
    (_BITS, _on_bits),
    (_SHIFTS, _by_ufunc),
    (_COMPARISONS, _comparison),
]:
    for _name, _ufunc in _ufuncs.items():
        _define(_name, _ufunc, _on_scalars)


@extension
class _OfScalar(Scalar):
    def __neg__(self) -> Any:
        kind = kind_of(self)
        return unsupported("") if kind is Bool else kind(converted(-self.value, kind))

    def __pos__(self) -> Any:
        return unsupported("") if kind_of(self) is Bool else self

    def __divmod__(self, other: Any) -> Any:
        return operator.floordiv(self, other), operator.mod(self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return operator.floordiv(other, self), operator.mod(other, self)

    def __abs__(self) -> Any:
        if kind_of(self) is Complex128:
            return Float64(abs(self.value))
        return kind_of(self)(converted(abs(self.value), kind_of(self)))

    def __invert__(self) -> Any:
        return Bool(not self.value) if kind_of(self) is Bool else applied(np.invert, self)

    def __round__(self, ndigits: Any = None) -> Any:
        if kind_of(self) is Bool or kind_of(self) is Complex128:
            unsupported("")
        return round(self.value) if ndigits is None else rounded(self, ndigits)


@extension
class _OfArray(Array):
    def __neg__(self) -> Any:
        return applied(np.negative, self)

    def __pos__(self) -> Any:
        return applied(np.positive, self)

    def __abs__(self) -> Any:
        return applied(np.absolute, self)

    def __invert__(self) -> Any:
        return applied(np.invert, self)

    def __contains__(self, wanted: Any) -> bool:
        return bool(as_array(applied(np.equal, self, wanted)).any())


@methods_of(np.ufunc)
class Ufunc:
    @for_each_type
    def __call__(self: Any, *operands: Any, out: Any = None, where: Any = True) -> Any:
        if where is not True:
            return applied_where(self, operands, out, where)
        if self is np.matmul:
            result = as_array(operands[0]) @ operands[1] if count_of(operands) == 2 else None
        else:
            result = unary(self, *operands) if count_of(operands) == 1 else applied(self, *operands)
        if result is None:
            unsupported("")
        return result if out is None else put_in(out, result, self, operands)

    def reduce(self: Any, array: Any, axis: Any = 0, *, keepdims: Any = False) -> Any:
        if self is np.fmin or self is np.fmax:
            unsupported("")
        return reduced(self, as_array(array), axis, None, keepdims)

    def at(self: Any, a: Any, indices: Any, b: Any, /) -> None:
        if self is not np.add:
            unsupported("")
        add_at(a, indices, b)

    def accumulate(self, array: Any, axis: Any = 0) -> Any:
        return running(self, as_array(array), axis)

    @for_each_type
    def outer(self, a: Any, b: Any, /) -> Any:
        a, b = as_array(a), as_array(b)
        if a.ndim != 1 or b.ndim != 1:
            unsupported("")
        return applied(self, a[:, None], b)
