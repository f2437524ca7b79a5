"""Values as text: `str`, `repr` and `format`, and so f-strings."""

from dryas.compiler.library.formatting import values

__all__ = ["values"]
