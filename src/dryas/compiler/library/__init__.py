"""Python's builtins and a part of its standard library, written in the Python that compiles.

A function here never runs as Python. It must give CPython's value, raise CPython's class of
exception, or leave the record to Python with `give_up` or `unsupported`.
"""

from functools import cache
from importlib import import_module
from pkgutil import walk_packages

from dryas.compiler.library import arrays


@cache
def load() -> None:
    for module in walk_packages(__path__, f"{__name__}."):
        if arrays.IS_KNOWN or not module.name.startswith(arrays.__name__):
            import_module(module.name)
    for name in ("calls", "displays", "operators"):
        import_module(f"dryas.compiler.lowering.{name}")
