"""float, complex, `sum`, `math`, `cmath`, `random` and `statistics`, each to CPython's last bit."""

from dryas.compiler.library.maths import (
    averages,
    complex_functions,
    draws,
    elementary,
    floats,
    gamma,
    radii,
    reductions,
    vectors,
)

__all__ = [
    "averages",
    "complex_functions",
    "draws",
    "elementary",
    "floats",
    "gamma",
    "radii",
    "reductions",
    "vectors",
]
