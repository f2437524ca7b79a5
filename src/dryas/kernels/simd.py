"""Explicit SIMD for Numba kernels: one source for AVX-512, AVX2 and NEON.

A `Vector` is an LLVM vector value, which LLVM spreads over whatever registers the CPU has. Those of
floats take `+`, `-`, `*` and `/`, and those of integers `&` and `|`, with one another or with a
scalar. Arrays are read by flat position with no check of bounds, so a kernel must leave room.
These functions exist in compiled code only.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir

from dryas.kernels.deferred import Deferred, cgutils, extending, types
from dryas.kernels.jit import instruction, subroutine
from dryas.kernels.target import REGISTER_BYTES, REGISTER_COUNT

# Four vectors of running sums then fill half of the registers, which hides an FMA's latency.
VECTOR_BYTES = REGISTER_BYTES * REGISTER_COUNT // 8
SHORT_LANES = REGISTER_BYTES // 4
CACHE_LINE = 64


def _vector_type() -> Any:
    class Vector(types.Type):  # type: ignore[misc]
        def __init__(self, dtype: Any, lanes: int) -> None:
            self.dtype, self.lanes = dtype, lanes
            super().__init__(f"Vector({dtype} x {lanes})")

    @extending.register_model(Vector)
    class _VectorModel(extending.models.PrimitiveModel):  # type: ignore[misc]
        def __init__(self, manager: Any, vector: Vector) -> None:
            element = manager.lookup(vector.dtype).get_value_type()
            super().__init__(manager, vector, ir.VectorType(element, vector.lanes))

    return Vector


Vector: Any = Deferred(_vector_type)


def _full(dtype: Any) -> Vector:
    return Vector(dtype, 8 * VECTOR_BYTES // dtype.bitwidth)


def _line(dtype: Any) -> Vector:
    return Vector(dtype, 8 * CACHE_LINE // dtype.bitwidth)


def _block_rows(dtype: Any) -> int:
    return max(4, 8 * REGISTER_BYTES // int(dtype.bitwidth))


# Building blocks of the generated code.


def shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    )


def joined(builder: Any, parts: list[Any]) -> Any:
    """Vectors end to end. Their number is a power of two."""
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    left, right = joined(builder, parts[:half]), joined(builder, parts[half:])
    return shuffle(builder, left, right, list(range(2 * left.type.count)))


def split(builder: Any, vector: Any, lanes: int) -> list[Any]:
    starts = range(0, vector.type.count, lanes)
    return [shuffle(builder, vector, vector, list(range(at, at + lanes))) for at in starts]


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [each.type for each in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    """A scalar in every lane, or a vector's lanes converted to the wanted type."""
    target = context.get_value_type(wanted)
    if not isinstance(given, Vector):
        scalar = context.cast(builder, value, given, wanted.dtype)
        first = builder.insert_element(ir.Constant(target, None), scalar, ir.IntType(32)(0))
        return shuffle(builder, first, first, [0] * wanted.lanes)
    if given == wanted:
        return value
    if isinstance(wanted.dtype, types.Integer):
        return (builder.fptosi if wanted.dtype.signed else builder.fptoui)(value, target)
    if isinstance(given.dtype, types.Integer):
        return builder.sitofp(value, target)
    is_wider = wanted.dtype.bitwidth > given.dtype.bitwidth
    return (builder.fpext if is_wider else builder.fptrunc)(value, target)


def _pointer(context: Any, builder: Any, array_type: Any, operands: Any, to: Any) -> Any:
    """The address of an element. `operands` begin with the array and the position."""
    array, index = operands[:2]
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(to).as_pointer())


def _loader(array: Any, stored: Any, result: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        value = builder.load(_pointer(context, builder, array, arguments, stored), align=1)
        return value if stored == result else _as_vector(context, builder, value, stored, result)

    return result(array, types.intp), emit


def _lanewise(operands: tuple[Any, ...], build: Callable[..., Any]) -> Any:
    """An operation on vectors of one type; scalars among the operands are spread over the lanes."""
    vector = next(each for each in operands if isinstance(each, Vector))

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pairs = zip(arguments, operands, strict=True)
        return build(builder, *(_as_vector(context, builder, *pair, vector) for pair in pairs))

    return vector(*operands), emit


# Memory.


@subroutine
def round_up(number: int, step: int) -> int:
    return -(-number // step) * step


@subroutine
def aligned(spare: Any) -> Any:
    """Of a flat array with `CACHE_LINE` elements to spare, the part that starts on a line."""
    return spare[-np.int64(spare.ctypes.data) % CACHE_LINE // spare.itemsize :]


@instruction
def lanes(_: Any, array: Any) -> Any:
    """How many of this array's elements make a vector."""
    count = _full(array.dtype).lanes
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@instruction
def item(_: Any, array: Any, index: Any) -> Any:
    """One element, without Numba's check for a negative index."""
    return _loader(array, array.dtype, array.dtype)


@instruction
def load(_: Any, array: Any, index: Any) -> Any:
    return _loader(array, _full(array.dtype), _full(array.dtype))


@instruction
def load_quad(_: Any, array: Any, index: Any) -> Any:
    """Four floats, widened to float64."""
    return _loader(array, Vector(array.dtype, 4), Vector(types.float64, 4))


@instruction
def load_short(_: Any, array: Any, index: Any) -> Any:
    """As many elements as one register holds of float32."""
    vector = Vector(array.dtype, SHORT_LANES)
    return _loader(array, vector, vector)


@instruction
def load_line(_: Any, array: Any, index: Any) -> Any:
    """`CACHE_LINE` bytes of elements: as many on every CPU, for sums that are split among lanes."""
    return _loader(array, _line(array.dtype), _line(array.dtype))


@instruction
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write all of a vector's lanes, converted to the array's type."""
    stored = Vector(array.dtype, vector.lanes)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        value = _as_vector(context, builder, arguments[2], vector, stored)
        builder.store(value, _pointer(context, builder, array, arguments, stored), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, vector), emit


@instruction
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching a cache line. Past the array's end it does no harm."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address = _pointer(context, builder, array, arguments, types.uint8)
        manner = map(ir.IntType(32), (0, 2, 1))  # to read, into L2, as data
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *manner)
        return context.get_dummy_value()

    return types.none(array, types.intp), emit


@instruction
def block_rows(_: Any, array: Any) -> Any:
    """How many rows `load_columns` reads. It divides `lanes`."""
    count = _block_rows(array.dtype)
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@instruction
def load_columns(_: Any, array: Any, index: Any, stride: Any) -> Any:
    """Four neighbouring columns of a row-major matrix, `block_rows` long, as four vectors."""
    rows = _block_rows(array.dtype)
    result = types.UniTuple(Vector(array.dtype, rows), 4)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        matrix, start, step = arguments

        def quad(row: int) -> Any:
            position = builder.add(start, builder.mul(step, step.type(row)))
            where = _pointer(context, builder, array, (matrix, position), Vector(array.dtype, 4))
            return builder.load(where, align=1)

        def mixed(first: Any, second: Any, pattern: tuple[int, ...]) -> Any:
            """The same pick from each quad: 0 to 3 are lanes of `first`, 4 to 7 of `second`."""
            picks = [
                q + pick % 4 + rows * (pick // 4) for q in range(0, rows, 4) for pick in pattern
            ]
            return shuffle(builder, first, second, picks)

        # A 4 × 4 transpose, done side by side in every quad of a register.
        a, b, c, d = (joined(builder, [quad(row) for row in range(i, rows, 4)]) for i in range(4))
        halves = [(mixed(a, b, p), mixed(c, d, p)) for p in ((0, 4, 1, 5), (2, 6, 3, 7))]
        columns = [mixed(*half, p) for half in halves for p in ((0, 1, 4, 5), (2, 3, 6, 7))]
        return context.make_tuple(builder, result, columns)

    return result(array, types.intp, types.intp), emit


# Arithmetic.


def _converted(wanted: Vector, *operands: Any) -> Any:
    """An instruction that makes the wanted vector of its last operand."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[-1], operands[-1], wanted)

    return wanted(*operands), emit


@instruction
def fill(_: Any, array: Any, value: Any) -> Any:
    """A vector of this array's type, with `value` in every lane."""
    return _converted(_full(array.dtype), array, value)


@instruction
def fill_line(_: Any, array: Any, value: Any) -> Any:
    """The same, as wide as what `load_line` gives."""
    return _converted(_line(array.dtype), array, value)


@instruction
def lane(_: Any, vector: Any, index: Any) -> Any:
    return vector.dtype(vector, types.intp), lambda _, builder, __, a: builder.extract_element(*a)


@instruction
def single(_: Any, vector: Any) -> Any:
    return _converted(Vector(types.float32, vector.lanes), vector)


@instruction
def double(_: Any, vector: Any) -> Any:
    return _converted(Vector(types.float64, vector.lanes), vector)


@instruction
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c. It is fused where the CPU can, so its last bit may differ between CPUs."""
    return _lanewise((a, b, c), partial(_intrinsic, "fmuladd"))


@instruction
def sqrt(_: Any, a: Any) -> Any:
    return _lanewise((a,), partial(_intrinsic, "sqrt"))


def _intrinsic(name: str, builder: Any, *values: Any) -> Any:
    kind = values[0].type
    bits = 32 if kind.element == ir.FloatType() else 64
    return call(builder, f"llvm.{name}.v{kind.count}f{bits}", kind, *values)


def _choose(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    compare = builder.icmp_signed if type(a.type.element) is ir.IntType else builder.fcmp_ordered
    return builder.select(compare("<", a, b), then, otherwise)


@instruction
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a < b else otherwise`, lane by lane."""
    return _lanewise((a, b, then, otherwise), _choose)


@instruction
def minimum(_: Any, a: Any, b: Any) -> Any:
    """`b` where either is NaN."""
    return _lanewise((a, b), lambda builder, x, y: _choose(builder, x, y, x, y))


@instruction
def maximum(_: Any, a: Any, b: Any) -> Any:
    """`b` where either is NaN."""
    return _lanewise((a, b), lambda builder, x, y: _choose(builder, y, x, x, y))


@instruction
def lanes_less(_: Any, vector: Any, limit: Any) -> Any:
    """A number in which bit i says whether lane i is less than the limit."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        limits = _as_vector(context, builder, arguments[1], limit, vector)
        mask = builder.fcmp_ordered("<", arguments[0], limits)
        return builder.zext(builder.bitcast(mask, ir.IntType(vector.lanes)), ir.IntType(64))

    return types.uint64(vector, limit), emit


@instruction
def lowest_bit(_: Any, bits: Any) -> Any:
    return types.int64(bits), lambda _, builder, __, a: builder.cttz(*a, cgutils.false_bit)


@instruction
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(bits), lambda _, builder, __, a: builder.ctpop(*a)


def _across_lanes(vector: Vector, build: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        (value,) = arguments
        while value.type.count > 1:
            value = build(builder, *split(builder, value, value.type.count // 2))
        return builder.extract_element(value, ir.IntType(32)(0))

    return vector.dtype(vector), emit


@instruction
def total(_: Any, vector: Any) -> Any:
    return _across_lanes(vector, ir.IRBuilder.fadd)


@instruction
def least(_: Any, vector: Any) -> Any:
    return _across_lanes(vector, lambda builder, x, y: _choose(builder, x, y, x, y))


def define_operator(kind: Any, python_operator: Any, typer: Callable[[Any, Any], Any]) -> None:
    """Where an operand is of this kind, the operator is the instruction that `typer` gives."""
    operation = instruction(lambda _, a, b: typer(a, b))

    def for_kind(a, b):  # type: ignore[no-untyped-def]  # Numba wants the lambda's signature
        is_ours = isinstance(a, kind) or isinstance(b, kind)
        return (lambda a, b: operation(a, b)) if is_ours else None

    options = {"no_cfunc_wrapper": True}
    Deferred(lambda: extending.overload(python_operator, jit_options=options)(for_kind))


define_operator(Vector, operator.add, lambda a, b: _lanewise((a, b), ir.IRBuilder.fadd))
define_operator(Vector, operator.sub, lambda a, b: _lanewise((a, b), ir.IRBuilder.fsub))
define_operator(Vector, operator.mul, lambda a, b: _lanewise((a, b), ir.IRBuilder.fmul))
define_operator(Vector, operator.truediv, lambda a, b: _lanewise((a, b), ir.IRBuilder.fdiv))
define_operator(Vector, operator.and_, lambda a, b: _lanewise((a, b), ir.IRBuilder.and_))
define_operator(Vector, operator.or_, lambda a, b: _lanewise((a, b), ir.IRBuilder.or_))
