"""`np.finfo` and `np.iinfo`."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.arrays.ndarray import function
from dryas.compiler.library.arrays.scalars import Float32, Float64, Scalar, kind_named
from dryas.compiler.lowering.primitives import folded, unsupported
from dryas.compiler.registry import Immutable, stands_for

_float_limit = folded(lambda kind, name: float(getattr(np.finfo(kind.original), name)))
_integer_limit = folded(lambda kind, name: getattr(np.iinfo(kind.original), name))


@stands_for(np.finfo)
class FloatLimits(Immutable):
    __by_item__ = True
    __public__ = ("eps", "max", "min", "tiny", "smallest_normal")
    kind: Any


def _limit_named(name: str) -> property:
    def limit(limits: FloatLimits) -> Scalar:
        return limits.kind(_float_limit(limits.kind, name))

    return property(limit)


for _name in FloatLimits.__public__:
    setattr(FloatLimits, _name, _limit_named(_name))


@function(np.finfo)
def float_limits(dtype: Any) -> FloatLimits:
    kind = kind_named(dtype, None)
    return FloatLimits(kind) if kind is Float64 or kind is Float32 else unsupported("")


@stands_for(np.iinfo)
class IntegerLimits(Immutable):
    min: Any
    max: Any


@function(np.iinfo)
def integer_limits(dtype: Any, /) -> IntegerLimits:
    kind = kind_named(dtype)
    return IntegerLimits(_integer_limit(kind, "min"), _integer_limit(kind, "max"))
