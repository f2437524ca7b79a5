"""The cosine and the sine of one angle, as CPython's C code has them.

A C compiler may turn the two calls into one of `sincos`, whose last bit is now and then another.
"""

from __future__ import annotations

import cmath
import ctypes
import math
from functools import cache

from dryas.compiler.library.maths.elementary import c_cos, c_sin
from dryas.compiler.lowering.primitives import external, folded, scratch

_c_sincos = external("void sincos(double, ptr, ptr)", is_pure=False)


@folded
@cache
def _python_joins_them() -> bool:
    """Where the two ways differ at all, they do for about one angle in a thousand."""
    if not hasattr(ctypes.CDLL(None), "sincos"):
        return False
    angles = (n / 4096 for n in range(1, 30_000))
    return any(cmath.rect(1.0, x) != complex(math.cos(x), math.sin(x)) for x in angles)


def cosine_and_sine(angle: float) -> tuple[float, float]:
    if not _python_joins_them():
        return c_cos(angle), c_sin(angle)
    both = scratch("f8", 2)
    _c_sincos(angle, both + 1, both)
    return both[0], both[1]
