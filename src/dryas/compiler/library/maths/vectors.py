"""`math.hypot`, `math.dist` and `math.sumprod`.

Each version of Python works out a length in its own way, but always to about 100 bits. So do we,
and the two round to the same float unless they lie right beside a tie.
"""

from __future__ import annotations

import math
import sys
from typing import Any

from dryas.compiler.library.maths.errors import product_and_error, shortfall, sum_and_error
from dryas.compiler.library.maths.powers import square_root
from dryas.compiler.library.maths.sums import reduced
from dryas.compiler.library.numbers import divided, is_finite, usually
from dryas.compiler.lowering.calls import spreads
from dryas.compiler.lowering.primitives import each, give_up, is_known
from dryas.compiler.lowering.records import count_of, is_struct, values_of
from dryas.compiler.registry import Immutable, implements

_DOUBT = 2.0**-98  # of a length, for each pair of coordinates


class _Squares(Immutable):
    high: float
    low: float
    terms: float
    is_zero: bool

    def plus(self, x: float) -> _Squares:
        square, error = product_and_error(x, x)
        if is_known(self.terms) and self.terms == 0.0:
            return _Squares(square, error, 1.0, x == 0.0)
        high, lost = sum_and_error(self.high, square)
        return _Squares(
            high, self.low + (lost + error), self.terms + 1.0, self.is_zero & (x == 0.0)
        )


@spreads(math.hypot)
def length_of(coordinates: Any) -> float:
    total = reduced(_Squares.plus, _Squares(0.0, 0.0, 0.0, True), coordinates)
    root = square_root(total.high)
    step = divided(shortfall(total.high, root, root) + total.low, root + root)
    doubt = root * (total.terms * total.terms * _DOUBT)
    length: float = root + (step - doubt)
    if usually((length == root + (step + doubt)) & (root > 2.0**-450) & (root < 2.0**450)):
        return length
    return 0.0 if total.is_zero else give_up("a length is tiny, huge or hard to round")


@implements(math.hypot)
def hypot(*coordinates: Any) -> float:
    return length_of(coordinates)


@implements(math.dist)
def dist(p: Any, q: Any, /) -> float:
    if not (is_struct(p) and is_struct(q) and isinstance(p, tuple) and isinstance(q, tuple)):
        if len(p) != len(q):
            raise ValueError
        return length_of(map(_gap, p, q))
    if count_of(p) != count_of(q):
        raise ValueError
    return length_of(each(_gap, values_of(p), values_of(q)))


def _gap(a: float, b: float) -> float:
    return a - b


if sys.version_info >= (3, 12):

    @implements(math.sumprod)
    def sumprod(p: Any, q: Any, /) -> Any:
        """Pairs of ints come first, exactly. Pairs with a float are then summed in three floats."""
        whole, high, low, lowest, has_floats = 0, 0.0, 0.0, 0.0, False
        for a, b in zip(p, q, strict=True):
            if type(a) is int and type(b) is int and not has_floats:
                whole += a * b
            elif (type(a) is float and _is_real(b)) or (type(b) is float and _is_real(a)):
                product, error = product_and_error(a, b)
                high, carried = sum_and_error(high, product)
                low, first = sum_and_error(low, error)
                low, second = sum_and_error(low, carried)
                lowest, has_floats = lowest + first + second, True
            else:
                give_up("its numbers are of mixed kinds")
        if not has_floats:
            return whole
        high, low = sum_and_error(low, high)
        if not is_finite(total := lowest + low + high):
            give_up("a sum is huge, or not finite")
        return whole + total

    def _is_real(x: Any) -> bool:
        return type(x) is float or type(x) is int or type(x) is bool
