"""A marker such as `MISSING = object()` travels by its name, since a copy would not match it."""

import sys
from functools import lru_cache
from importlib import import_module
from types import ModuleType

from dryas.reflection.authorship import own_modules


def home_of_marker(marker: object) -> tuple[str, str] | None:
    """The first of the user's modules that has it as a variable, and the variable."""
    for module in _own_modules(len(sys.modules), next(reversed(sys.modules))):
        for name, value in list(vars(module).items()):
            if value is marker and sys.modules.get(module.__name__) is module:
                return module.__name__, name
    return None


@lru_cache(maxsize=1)
def _own_modules(_count: int, _newest: str) -> list[ModuleType]:
    """The arguments change with any import, and spare a search for each of many markers."""
    return list(own_modules().values())


def marker_at(module: str, name: str) -> object:
    variables = vars(import_module(module))
    if type(variables.get(name)) is not object:  # the program has put it there since the import
        variables[name] = object()
    return variables[name]
