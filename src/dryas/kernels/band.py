"""`Band`: a few SIMD registers side by side, for recurrences that sweep a table's antidiagonals.

Lanes hold independent problems, and a band's registers hold neighbouring columns of each. No cell
of an antidiagonal waits for another, so the CPU works on all the registers at once. `+`, `-` and
`maximum` act on every register; a band one register deep stands for all of them.

Elements are integers, float64, or complex128. The last is a pair of whole numbers below 2⁵³,
ordered by the real part first. As in `simd`, nothing checks bounds, and only kernels call these.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from dryas.kernels.deferred import Deferred, extending, types
from dryas.kernels.jit import instruction
from dryas.kernels.simd import CACHE_LINE, define_operator, shuffle
from dryas.kernels.target import REGISTER_BYTES, REGISTER_COUNT

DEPTH = REGISTER_COUNT // 5  # four bands and a few constants then fill the registers
DEEPEST = 32 // 5  # on any CPU


def aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """An empty array that starts on a cache line. Python calls this one."""
    size = prod(shape) * dtype.itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def _band_type() -> Any:
    class Band(types.Type):  # type: ignore[misc]
        def __init__(self, dtype: Any, depth: int) -> None:
            self.dtype, self.depth = dtype, depth
            super().__init__(f"Band({dtype} x {depth})")

    @extending.register_model(Band)
    class _BandModel(extending.models.PrimitiveModel):  # type: ignore[misc]
        def __init__(self, manager: Any, band: Band) -> None:
            super().__init__(manager, band, ir.ArrayType(_vector(band.dtype), band.depth))

    return Band


Band: Any = Deferred(_band_type)


def _vector(dtype: Any, nbytes: int = REGISTER_BYTES) -> Any:
    if isinstance(dtype, types.Integer):
        return ir.VectorType(ir.IntType(dtype.bitwidth), 8 * nbytes // dtype.bitwidth)
    return ir.VectorType(ir.DoubleType(), nbytes // 8)


def _split(builder: Any, band: Any) -> list[Any]:
    return [builder.extract_value(band, position) for position in range(band.type.count)]


def _joined(builder: Any, registers: list[Any]) -> Any:
    band = ir.Constant(ir.ArrayType(registers[0].type, len(registers)), None)
    for position, register in enumerate(registers):
        band = builder.insert_value(band, register, position)
    return band


def _address(context: Any, builder: Any, kind: Any, operands: Any, unit: Any) -> Any:
    """`operands` begin with an array, taken to hold items of the type `unit`, and an index."""
    array, index = operands[:2]
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, unit.as_pointer()), [index])


def _greater(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
    if isinstance(dtype, types.Integer):
        return builder.select(builder.icmp_signed(">", a, b), a, b)
    if isinstance(dtype, types.Float):
        return builder.select(builder.fcmp_ordered(">", a, b), a, b)
    lead, lanes = builder.fsub(a, b), range(a.type.count)
    real = shuffle(builder, lead, lead, [i // 2 * 2 for i in lanes])
    imaginary = shuffle(builder, lead, lead, [i // 2 * 2 + 1 for i in lanes])
    weighed = builder.fadd(builder.fmul(real, a.type([2.0**60] * len(lanes))), imaginary)
    return builder.select(builder.fcmp_ordered(">", weighed, a.type(None)), a, b)


def _registerwise(a: Band, b: Band, build: Callable[..., Any]) -> Any:
    depth = max(a.depth, b.depth)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        left, right = (_split(builder, each) * (depth // each.type.count) for each in arguments)
        return _joined(builder, [build(builder, *pair) for pair in zip(left, right, strict=True)])

    return Band(a.dtype, depth)(a, b), emit


@instruction
def load(_: Any, array: Any, index: Any) -> Any:
    """Register `index` of an array of registers."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        where = _address(context, builder, array, arguments, _vector(array.dtype))
        return _joined(builder, [builder.load(where, align=1)])

    return Band(array.dtype, 1)(array, types.intp), emit


@instruction
def store_last(_: Any, array: Any, index: Any, band: Any) -> Any:
    """Write the band's last register as register `index` of an array."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        where = _address(context, builder, array, arguments, _vector(array.dtype))
        builder.store(_split(builder, arguments[2])[-1], where, align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, band), emit


@instruction
def fill(_: Any, array: Any, index: Any) -> Any:
    """One register, with an element of the array in every lane."""
    element = _vector(array.dtype, array.dtype.bitwidth // 8)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        value = builder.load(_address(context, builder, array, arguments, element), align=1)
        picks = [lane % element.count for lane in range(_vector(array.dtype).count)]
        return _joined(builder, [shuffle(builder, value, value, picks)])

    return Band(array.dtype, 1)(array, types.intp), emit


@instruction
def look_up(_: Any, table: Any, offsets: Any, position: Any) -> Any:
    """Register d is that of the band which lies `offsets[position − d]` bytes into the table."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        word, byte, vector = arguments[2].type, ir.IntType(8), _vector(table.dtype)
        registers = []
        for d in range(DEPTH):
            index = builder.sub(arguments[2], word(d))
            offset = builder.load(_address(context, builder, offsets, (arguments[1], index), word))
            band = _address(context, builder, table, (arguments[0], offset), byte)
            where = builder.gep(builder.bitcast(band, vector.as_pointer()), [word(d)])
            registers.append(builder.load(where, align=1))
        return _joined(builder, registers)

    return Band(table.dtype, DEPTH)(table, offsets, types.intp), emit


@instruction
def spread(_: Any, register: Any) -> Any:
    """A full band of copies of one register."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _joined(builder, _split(builder, arguments[0]) * DEPTH)

    return Band(register.dtype, DEPTH)(register), emit


@instruction
def shift_in(_: Any, register: Any, band: Any) -> Any:
    """The band with a new first register, and without its last. It only renames registers."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _joined(builder, _split(builder, arguments[0]) + _split(builder, arguments[1])[:-1])

    return band(register, band), emit


@instruction
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _registerwise(a, b, lambda builder, x, y: _greater(builder, a.dtype, x, y))


@instruction
def highest(_: Any, band: Any) -> Any:
    """One register with each lane's greatest value in the band."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        top = reduce(partial(_greater, builder, band.dtype), _split(builder, arguments[0]))
        return _joined(builder, [top])

    return Band(band.dtype, 1)(band), emit


# Across the lanes of one register.


def _picked(builder: Any, dtype: Any, first: Any, second: Any, lane: Callable[..., int]) -> Any:
    """Of two registers end to end, `lane(i, lanes)` goes to lane i."""
    width = 2 if isinstance(dtype, types.Complex) else 1
    lanes = first.type.count // width
    picks = [lane(i, lanes) * width + half for i in range(lanes) for half in range(width)]
    return shuffle(builder, first, second, picks)


@instruction
def shift_lanes(_: Any, before: Any, register: Any) -> Any:
    """Each lane takes the value of the one before it, and the first that of `before`'s last."""
    shifted = partial(_picked, lane=lambda i, lanes: lanes + i - 1)
    return _registerwise(
        before, register, lambda builder, x, y: shifted(builder, before.dtype, x, y)
    )


@instruction
def last_lane(_: Any, register: Any) -> Any:
    """Its value in every lane."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        (own,) = _split(builder, arguments[0])
        return _joined(builder, [_picked(builder, register.dtype, own, own, lambda _, n: n - 1)])

    return register(register), emit


@instruction
def running_maximum(_: Any, register: Any) -> Any:
    """Each lane has the greatest value up to its own."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        (own,), dtype, span = _split(builder, arguments[0]), register.dtype, 1
        while span * dtype.bitwidth < 8 * REGISTER_BYTES:
            # The upper half of each 2 × span lanes takes the last of the lower half.
            lower = _picked(builder, dtype, own, own, partial(_last_below, span))
            own, span = _greater(builder, dtype, own, lower), 2 * span
        return _joined(builder, [own])

    return register(register), emit


def _last_below(span: int, lane: int, _: int) -> int:
    return lane - lane % span - 1 if lane & span else lane


@instruction
def equal_lanes(_: Any, a: Any, b: Any) -> Any:
    """A number in which bit i says whether lane i is equal."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        is_whole = isinstance(a.dtype, types.Integer)
        compare = builder.icmp_signed if is_whole else builder.fcmp_ordered
        same = compare("==", *(_split(builder, each)[0] for each in arguments))
        if isinstance(a.dtype, types.Complex):
            halves = (list(range(half, same.type.count, 2)) for half in (0, 1))
            same = builder.and_(*(shuffle(builder, same, same, half) for half in halves))
        return builder.zext(builder.bitcast(same, ir.IntType(same.type.count)), ir.IntType(64))

    return types.int64(a, b), emit


def _arithmetic(on_integers: Any, on_floats: Any, a: Band, b: Band) -> Any:
    return _registerwise(a, b, on_integers if isinstance(a.dtype, types.Integer) else on_floats)


define_operator(Band, operator.add, partial(_arithmetic, ir.IRBuilder.add, ir.IRBuilder.fadd))
define_operator(Band, operator.sub, partial(_arithmetic, ir.IRBuilder.sub, ir.IRBuilder.fsub))
