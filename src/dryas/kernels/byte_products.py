"""Dot products of bytes, which x86 does two to four times as fast as those of float32."""

from typing import Any

from llvmlite import ir

from dryas.kernels.deferred import types
from dryas.kernels.jit import instruction
from dryas.kernels.simd import SHORT_LANES, call, joined, shuffle, split
from dryas.kernels.target import FEATURES, REGISTER_BYTES

_IS_FUSED = "+avx512vnni" in FEATURES and REGISTER_BYTES == 64
IS_AVAILABLE = _IS_FUSED or ("+avx2" in FEATURES and REGISTER_BYTES == 32)
UNSIGNED_LIMIT = 256 if _IS_FUSED else 128  # AVX2 adds two products in 16 bits


@instruction
def add_products(_: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """Each int32 lane of `sums`, plus its four `signed` bytes by those of the word `unsigned`."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        register = ir.VectorType(ir.IntType(32), SHORT_LANES)
        first = builder.insert_element(register(None), arguments[1], ir.IntType(32)(0))
        word = shuffle(builder, first, first, [0] * SHORT_LANES)
        pairs = zip(*(split(builder, each, SHORT_LANES) for each in arguments[::2]), strict=True)
        add = _with_vnni if _IS_FUSED else _with_avx2
        return joined(builder, [add(builder, total, word, weights) for total, weights in pairs])

    return sums(sums, types.int32, signed), emit


def _with_vnni(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    return call(builder, "llvm.x86.avx512.vpdpbusd.512", sums.type, sums, unsigned, signed)


def _with_avx2(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    octets, shorts = ir.VectorType(ir.IntType(8), 32), ir.VectorType(ir.IntType(16), 16)
    factors = (builder.bitcast(each, octets) for each in (unsigned, signed))
    pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, *factors)
    quads = call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, pairs, shorts([1] * 16))
    return builder.add(sums, quads)
