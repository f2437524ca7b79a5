"""Whether NumPy's C code rounds a product before it adds that, as the code here does.

On Arm that depends on the compiler which built NumPy, and CPython may have had another.
"""

from __future__ import annotations

import numpy as np

from dryas.compiler.lowering.primitives import folded, unsupported


def require_separate_roundings() -> None:
    if _numpy_fuses():
        unsupported("this build of NumPy rounds it in a way of its own")


@folded
def _numpy_fuses() -> bool:
    x = 1.0 + 2.0**-30  # whose square loses its last bit
    z, steps = np.complex128(complex(x, x)), np.arange(0.1, 9.0, 0.3).tolist()
    return bool(
        (z * z).real != 0.0
        or np.interp(x, [0.0, 2.0], [-1.0, 2.0 * x - 1.0]) != x * x - 1.0
        or np.correlate([-1.0, x], [1.0, x])[0] != x * x - 1.0
        or steps != [0.1 + at * (steps[1] - 0.1) for at in range(len(steps))]
    )
