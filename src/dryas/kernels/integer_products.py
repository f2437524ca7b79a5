"""Dot products of bytes and of shorts, which x86 does faster than those of float32."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from dryas.kernels.deferred import types
from dryas.kernels.jit import instruction
from dryas.kernels.simd import SHORT_LANES, Vector, call, joined, shuffle, split
from dryas.kernels.target import FEATURES, REGISTER_BYTES

_IS_FUSED = "+avx512vnni" in FEATURES and REGISTER_BYTES == 64
IS_AVAILABLE = _IS_FUSED or ("+avx2" in FEATURES and REGISTER_BYTES == 32)
UNSIGNED_LIMIT = 256 if _IS_FUSED else 128  # AVX2 adds two products in 16 bits

_OCTETS, _SHORTS = ir.VectorType(ir.IntType(8), 32), ir.VectorType(ir.IntType(16), 16)


@instruction
def add_byte_products(_: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """Each int32 lane of `sums`, plus its four `signed` bytes by those of the word `unsigned`."""
    return _by_registers(_add_bytes, sums, signed)


@instruction
def add_short_products(_: Any, sums: Any, word: Any, pairs: Any) -> Any:
    """Each int32 lane of `sums`, plus its two shorts in `pairs` by those of the `word`."""
    return _by_registers(_add_shorts, sums, pairs)


@instruction
def paired(_: Any, low: Any, high: Any) -> Any:
    """Two vectors of float32, each under 2¹⁵ in size, rounded to shorts that share a lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = context.get_value_type(signature.return_type)
        # Adding this leaves the nearest whole number in the lowest bits.
        rounder = arguments[0].type([1.5 * 2**23] * low.lanes)
        first, second = (builder.bitcast(builder.fadd(x, rounder), words) for x in arguments)
        first = builder.and_(first, words([0xFFFF] * low.lanes))
        return builder.or_(first, builder.shl(second, words([16] * low.lanes)))

    return Vector(types.int32, low.lanes)(low, high), emit


def _by_registers(add: Callable[..., Any], sums: Any, factors: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        register = ir.VectorType(ir.IntType(32), SHORT_LANES)
        first = builder.insert_element(register(None), arguments[1], ir.IntType(32)(0))
        word = shuffle(builder, first, first, [0] * SHORT_LANES)
        pairs = zip(*(split(builder, each, SHORT_LANES) for each in arguments[::2]), strict=True)
        return joined(builder, [add(builder, total, word, part) for total, part in pairs])

    return sums(sums, types.int32, factors), emit


def _add_bytes(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    if _IS_FUSED:
        return call(builder, "llvm.x86.avx512.vpdpbusd.512", sums.type, sums, unsigned, signed)
    factors = (builder.bitcast(each, _OCTETS) for each in (unsigned, signed))
    pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", _SHORTS, *factors)
    return _add_shorts(builder, sums, pairs, _SHORTS([1] * 16))


def _add_shorts(builder: Any, sums: Any, *factors: Any) -> Any:
    if _IS_FUSED:
        return call(builder, "llvm.x86.avx512.vpdpwssd.512", sums.type, sums, *factors)
    shorts = (builder.bitcast(each, _SHORTS) for each in factors)
    return builder.add(sums, call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, *shorts))
