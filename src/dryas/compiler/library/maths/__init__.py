"""float, complex, `sum`, `math`, `cmath`, `random` and `statistics`, each to CPython's last bit."""

from dryas.compiler.library.maths import elementary, floats, integers, sums

__all__ = ["elementary", "floats", "integers", "sums"]
