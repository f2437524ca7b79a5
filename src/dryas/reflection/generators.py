"""Recognises random generators, and the global ones, of which each process has its own."""

import random
import sys
from importlib import import_module
from typing import Any

PYTHONS_OWN: Any = random.random.__self__  # type: ignore[attr-defined]


def generator_types(*others: str) -> tuple[type, ...]:
    """Those that are loaded, with these `others` of NumPy's."""
    if (loaded := sys.modules.get("numpy.random")) is None:  # then nothing came from it
        return (random.Random,)
    kinds = "Generator", "RandomState", "BitGenerator", *others
    return random.Random, *(getattr(loaded, kind) for kind in kinds if hasattr(loaded, kind))


def is_generator(value: object) -> bool:
    """Whether a copy of it would repeat its draws."""
    return isinstance(value, generator_types()) and not isinstance(value, random.SystemRandom)


def global_generators() -> dict[str, Any]:
    """Those that are loaded, by the module that draws from each."""
    numpys_own = getattr(sys.modules.get("numpy.random.mtrand"), "_rand", None)
    return {"random": PYTHONS_OWN} | ({"numpy.random": numpys_own} if numpys_own else {})


def global_generator(module: str) -> Any:
    import_module(module)
    return global_generators()[module]
