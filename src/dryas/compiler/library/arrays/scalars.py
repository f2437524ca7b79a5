"""NumPy's scalars. The class of one also serves as the `kind` of an array's items."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np

from dryas.columns.kinds import Column, Numbers, NumPyRows
from dryas.columns.records import Records, Shape
from dryas.compiler.library.equality import hash_of
from dryas.compiler.library.maths.complexes import Complex
from dryas.compiler.library.numbers import as_real, is_finite, magnitude, to_index, truncated
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.primitives import folded, give_up, instruction, pointer, unsupported
from dryas.compiler.registry import Immutable, Intrinsic, intrinsic, stands_for, travels
from dryas.compiler.types import BOOL, FLOAT, INT, Struct, Value, static

WARNS = "NumPy would warn"
_DOES_NOT_FIT = "a number does not fit its dtype"

KINDS: dict[type, Any] = {}  # by NumPy's class

_to_single = instruction(float, "fptrunc double {0} to float", "fpext float {_} to double")


def for_each_type(function: Callable[..., Any]) -> Any:
    """It is compiled for each type that an argument may have, so tests of types are constant."""

    def lower(b: Builder, keywords: tuple[str, ...], *arguments: Value) -> Value:
        return b.apply(function, *arguments, keywords=keywords)

    made = Intrinsic(lower, keywords=True)
    vars(made)["__name__"] = function.__name__
    return made


class Scalar(Immutable):
    value: Any  # a number of Python's that the dtype holds exactly

    original: ClassVar[type]
    code: ClassVar[str]  # such as "f8"
    width: ClassVar[int]  # in bytes
    is_float: ClassVar[bool]  # or complex
    is_complex: ClassVar[bool] = False
    lowest: ClassVar[int]
    highest: ClassVar[int]  # a uint64 from 2⁶³ up is left to Python

    shape, ndim, size = (), 0, 1

    @property
    def dtype(self) -> DType:
        return DType(kind_of(self))

    def item(self) -> Any:
        return self.value

    plain = tolist = item

    def __bool__(self) -> bool:
        return bool(self.value)

    def __int__(self) -> int:
        return int(self.value)

    def __float__(self) -> float:
        return as_real(self.value)

    def __hash__(self) -> int:
        return hash_of(self.value)


class _Shown:
    """Those whose text is that of Python's number."""

    value: Any

    def __str__(self) -> str:
        return str(self.value)

    def __format__(self, spec: Any, /) -> str:
        return format(self.value, spec)


class _Integer(_Shown):
    def __index__(self) -> int:
        return self.value


class _Double(_Shown):
    def __floor__(self) -> int:
        return self.value.__floor__()

    def __ceil__(self) -> int:
        return self.value.__ceil__()

    def __trunc__(self) -> int:
        return int(self.value)

    def is_integer(self) -> bool:
        return self.value.is_integer()


def _to_numbers(original: type, column: Column) -> Column | None:
    array = column.array if isinstance(column, NumPyRows) else np.array(list(column), original)
    if original is np.uint64 and array.max(initial=0) >= 2**63:
        return None
    plain = {"b": np.bool_, "f": np.float64}.get(array.dtype.kind, np.int64)
    return Numbers(array.astype(plain, copy=False))


def _from_numbers(original: type, column: Any) -> Column:
    return NumPyRows(column.array.astype(original, copy=False))


def _kind(original: Any, *bases: type) -> Any:
    dtype = np.dtype(original)
    traits = {"original": original, "code": dtype.str[1:], "width": dtype.itemsize}
    traits |= {"is_float": dtype.kind == "f", "__module__": __name__}
    if dtype.kind in "iu":
        limits = np.iinfo(original)
        traits |= {"lowest": limits.min, "highest": min(limits.max, 2**63 - 1)}
    cls: Any = stands_for(original)(type(dtype.name, (*bases, Scalar), traits))
    KINDS[original] = cls.of_plain = cls
    return travels(partial(_to_numbers, original), partial(_from_numbers, original))(cls)


Bool, Float32, Float64 = _kind(np.bool_, _Shown), _kind(np.float32), _kind(np.float64, _Double)
Int32, Int64, UInt64 = (_kind(each, _Integer) for each in (np.int32, np.int64, np.uint64))
for _original in (np.int8, np.int16, np.uint8, np.uint16, np.uint32):
    _kind(_original, _Integer)


def _to_pairs(column: Column) -> Column:
    array = np.array(column.array if isinstance(column, NumPyRows) else list(column), complex)
    return Records(Shape(tuple), [Numbers(array.real), Numbers(array.imag)], len(array))


def _from_pairs(pairs: Any) -> Column:
    array = np.empty(len(pairs), complex)
    array.real, array.imag = pairs.field(0).array, pairs.field(1).array
    return NumPyRows(array)


@travels(_to_pairs, _from_pairs)
@stands_for(np.complex128)
class Complex128(Scalar):
    original: ClassVar[Any] = np.complex128
    width, is_float, is_complex = 16, True, True

    def plain(self) -> Any:
        return self.value.plain()

    @staticmethod
    def of_plain(parts: Any) -> Complex128:
        return Complex128(Complex(*parts))

    def __complex__(self) -> Any:
        return self.value


KINDS[np.complex128] = Complex128
WEAK_KINDS = int, float, complex  # those of Python's numbers, which yield to NumPy's


@stands_for(np.dtype)
class DType(Immutable):
    __by_item__ = True
    of: Any

    @property
    def type(self) -> Any:
        return self.of.original

    def __eq__(self, other: Any) -> Any:
        return self.of is kind_named(other)


def kind_for(dtype: Any) -> Any:
    """It runs as Python, on anything that `np.dtype` takes."""
    dtype = np.dtype(dtype)
    if dtype.type not in KINDS or not dtype.isnative:
        raise NotImplementedError(f"the dtype is {dtype}")
    return KINDS[dtype.type]


def common_kind(*kinds: Any) -> Any:
    """It runs as Python."""
    return kind_for(np.result_type(*(k() if k in WEAK_KINDS else k.original for k in kinds)))


promoted = folded(common_kind)
_kind_for = folded(kind_for)


@for_each_type
def kind_named(dtype: Any, default: Any = Float64) -> Any:
    """By a `dtype` argument."""
    if dtype is None:
        return default
    return dtype.of if isinstance(dtype, DType) else _kind_for(dtype)


@intrinsic()
def kind_of(b: Builder, value: Value) -> Value:
    """Of a scalar or an array; the class of a number of Python's; and None for anything else."""
    kind = value.type
    if isinstance(kind, Struct) and kind.names[:2] == ("form", "kind"):
        return value.field("kind")
    if kind.cls is Complex:
        return static(complex)
    others = {BOOL: Bool, INT: int, FLOAT: float}
    return static(kind.cls if issubclass(kind.cls, Scalar) else others.get(kind))  # type: ignore[call-overload]


def require_quiet_underflow(b: Builder) -> None:
    """It is too common to leave to Python, as the other floating-point errors are."""
    captures = b.compilation.captures
    if not captures.pin(captures.entry(np, _ignores, "under")):
        b.unsupported("np.seterr has asked to hear of underflow")


def _ignores(_: Any, error: Any) -> bool:
    return dict(np.geterr())[error] == "ignore"


@intrinsic()
def number_in(b: Builder, value: Value) -> Value:
    """Python's number, from that or from a scalar."""
    require_quiet_underflow(b)
    if issubclass(value.type.cls, Scalar):
        return value.field("value")
    return (
        value if value.type in (BOOL, INT, FLOAT) or value.type.cls is Complex else b.unsupported()
    )


@for_each_type
def converted(number: Any, kind: Any) -> Any:
    """Python's number, as this kind would hold it."""
    if kind is Float64:
        return as_real(number)
    if kind is Float32:
        return _single(number)
    if kind is Bool:
        return bool(number)
    if kind is Complex128:
        return number if isinstance(number, Complex) else Complex(as_real(number), 0.0)
    if type(number) is float:
        if not magnitude(number) < 2.0**63:
            give_up(_DOES_NOT_FIT)
        number = truncated(number)
    whole = to_index(number)
    if kind is not Int64 and (whole < kind.lowest) | (whole > kind.highest):
        give_up(_DOES_NOT_FIT)
    return whole


def load(kind: Any, address: int) -> Any:
    if kind is Complex128:
        return Complex(pointer("f8", address)[0], pointer("f8", address)[1])
    number = pointer(kind.code, address)[0]
    if kind is UInt64 and number < 0:
        give_up(_DOES_NOT_FIT)
    return number


def store(kind: Any, address: int, number: Any) -> None:
    if kind is Complex128:
        pointer("f8", address)[0], pointer("f8", address)[1] = number.real, number.imag
    else:
        pointer(kind.code, address)[0] = number


def require_real(kind: Any) -> None:
    if kind.is_complex:
        unsupported("its numbers are complex")


def _single(number: Any) -> float:
    if type(number) is int and not -(2**53) <= number <= 2**53:  # it would be rounded twice
        give_up(_DOES_NOT_FIT)
    single = _to_single(as_real(number))
    if not is_finite(single) and is_finite(number):
        give_up(WARNS)
    return single
