"""`math.gamma` and `math.lgamma`, for which CPython uses Lanczos's approximation and not C's."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dryas.compiler.library.maths.elementary import c_exp, c_log
from dryas.compiler.library.maths.errors import require_separate_roundings
from dryas.compiler.library.maths.powers import c_pow
from dryas.compiler.library.numbers import divided, floor, truncated
from dryas.compiler.lowering.primitives import give_up
from dryas.compiler.registry import bounded, implements, outlined

_G = 6.024680040776729583740234375
_TERMS = 13
# Of two polynomials, from the constant term up. The second is x (x + 1) … (x + 11).
_TOP: Any = np.array(
    [
        *(23531376880.41076, 42919803642.6491, 35711959237.35567, 17921034426.03721),
        *(6039542586.352028, 1439720407.3117216, 248874557.86205417, 31426415.585400194),
        *(2876370.6289353725, 186056.26539522348, 8071.672002365816, 210.82427775157936),
        2.5066282746310002,
    ]
).data
_BOTTOM: Any = np.poly(-np.arange(_TERMS - 1.0))[::-1].copy().data
_MOST_WHOLE = 23  # a float holds the factorials below this
_FACTORIALS: Any = np.array([float(math.factorial(n)) for n in range(_MOST_WHOLE)]).data
_OUT_OF_RANGE = "its argument is negative, tiny or huge"


@implements(math.gamma)
@outlined
def gamma(x: float, /) -> float:
    require_separate_roundings()
    if not 1e-20 <= x <= 171.0:
        give_up(_OUT_OF_RANGE)
    if x == floor(x) and x <= _MOST_WHOLE:
        return _FACTORIALS[truncated(x) - 1]
    base = x + (_G - 0.5)
    error = (base - x) - (_G - 0.5) if x > _G - 0.5 else (base - (_G - 0.5)) - x
    result = divided(_series(x), c_exp(base))
    result += divided(error * _G, base) * result
    if x < 140.0:
        return result * c_pow(base, x - 0.5)
    root = c_pow(base, x / 2.0 - 0.25)  # the whole power would overflow
    return result * root * root


@implements(math.lgamma)
@outlined
def lgamma(x: float, /) -> float:
    require_separate_roundings()
    if not 1e-20 <= x <= 1e300:
        give_up(_OUT_OF_RANGE)
    if (x == 1.0) | (x == 2.0):
        return 0.0
    return c_log(_series(x)) - _G + (x - 0.5) * (c_log(x + _G - 0.5) - 1.0)


@bounded
def _series(x: float) -> float:
    """For a large x, it is worked out in powers of 1 / x."""
    top, bottom, at = 0.0, 0.0, 0
    while at < _TERMS:
        if x < 5.0:
            top, bottom = top * x + _TOP[_TERMS - 1 - at], bottom * x + _BOTTOM[_TERMS - 1 - at]
        else:
            top, bottom = divided(top, x) + _TOP[at], divided(bottom, x) + _BOTTOM[at]
        at += 1
    return divided(top, bottom)
