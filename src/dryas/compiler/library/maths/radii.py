"""`abs(z) < limit`, without the call of `hypot` that would take most of a loop's time."""

from __future__ import annotations

import operator
from typing import Any

from dryas.compiler.ir import Op
from dryas.compiler.library.maths.complexes import Complex
from dryas.compiler.library.numbers import magnitude, usually
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.registry import Immutable, intrinsic
from dryas.compiler.types import Value


class _Radius(Immutable):
    """`abs(z)`, on the left of a comparison. Their squares nearly always settle that."""

    z: Complex

    def compared(self, comparison: Any, limit: Any) -> Any:
        if type(limit) is float or type(limit) is int:
            square, bound = self.z.real * self.z.real + self.z.imag * self.z.imag, float(limit)
            is_moderate = (bound > 2.0**-400) & (bound < 2.0**400)
            bound *= bound
            if usually(is_moderate & (magnitude(square - bound) > bound * 2.0**-40)):
                return comparison(square, bound)
        return comparison(abs(self.z), limit)

    def __lt__(self, limit: Any) -> Any:
        return self.compared(operator.lt, limit)

    def __le__(self, limit: Any) -> Any:
        return self.compared(operator.le, limit)

    def __gt__(self, limit: Any) -> Any:
        return self.compared(operator.gt, limit)

    def __ge__(self, limit: Any) -> Any:
        return self.compared(operator.ge, limit)


@intrinsic(Op.COMPARED_ABS)
def _compared_abs(b: Builder, number: Value) -> Value:
    return b.apply(_radius if number.type.cls is Complex else abs, number)


def _radius(z: Complex) -> _Radius:
    z.require_a_finite_radius()
    return _Radius(z)
