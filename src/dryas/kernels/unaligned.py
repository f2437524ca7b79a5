"""Reads, copies and adds words of any width, at any place in an array. Nothing is checked."""

from typing import Any

from llvmlite import ir

from dryas.kernels.deferred import types
from dryas.kernels.jit import instruction


def _at(context: Any, builder: Any, kind: Any, operands: Any, bits: int) -> Any:
    array, place = operands
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [place]), ir.IntType(bits).as_pointer())


@instruction
def word_at(_: Any, data: Any, place: Any) -> Any:
    """Eight bytes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_at(context, builder, data, values, 64), align=1)

    return types.int64(data, types.int64), emit


@instruction
def breaks_at(_: Any, data: Any, place: Any) -> Any:
    """A bit for each line feed among 64 bytes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        loaded = builder.load(_at(context, builder, data, values, 512), align=1)
        found = builder.icmp_unsigned("==", builder.bitcast(loaded, vector), vector([10] * 64))
        return builder.bitcast(found, ir.IntType(64))

    return types.int64(data, types.int64), emit


@instruction
def add_with_square(_: Any, words: Any, place: Any, value: Any) -> Any:
    """Adds the value to the integer in two words, and its square to that in the next three."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        array, first, number = values
        wide = builder.sext(number, ir.IntType(128))
        square = builder.zext(builder.mul(wide, wide), ir.IntType(192))
        for at, term in (first, wide), (builder.add(first, first.type(2)), square):
            total = _at(context, builder, words, (array, at), term.type.width)
            builder.store(builder.add(builder.load(total, align=8), term), total, align=8)

    return types.none(words, types.int64, types.int64), emit


def _copier(bits: int) -> Any:
    @instruction
    def copy(_: Any, target: Any, to: Any, source: Any, start: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            word = builder.load(_at(context, builder, source, values[2:], bits), align=1)
            builder.store(word, _at(context, builder, target, values[:2], bits), align=1)

        return types.none(target, types.int64, source, types.int64), emit

    return copy


copy_1, copy_8, copy_16 = map(_copier, (8, 64, 128))
