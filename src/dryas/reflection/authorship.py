"""Tells the user's own code from the libraries that are installed."""

import os
import sys
from functools import cache, reduce
from glob import escape, glob
from types import FunctionType, ModuleType
from typing import Any

_INSTALLED = tuple(os.path.join(prefix, "lib") for prefix in (sys.prefix, sys.base_prefix))


def is_own_module(module: object) -> bool:
    """Whether the user wrote it, in a file that is imported. The script is not such a module."""
    names = vars(module) if isinstance(module, ModuleType) else {}
    file, name = names.get("__file__"), names.get("__name__")
    return isinstance(file, str) and isinstance(name, str) and _is_own_file(name, file)


def own_modules() -> dict[str, ModuleType]:
    """Those that are loaded, in the order of import."""
    return {name: each for name, each in list(sys.modules.items()) if is_own_module(each)}


def is_own_name(module: str | None) -> bool:
    """Of a definition's module: the script, a notebook, or one of the user's own."""
    return module in ("__main__", None) or is_own_module(sys.modules.get(str(module)))


def is_own_function(function: FunctionType) -> bool:
    """By its globals, since a library's decorator gives its wrapper the user's names."""
    return is_own_code(function.__globals__)


def is_own_code(its_globals: dict[str, Any]) -> bool:
    name, file = its_globals.get("__name__"), its_globals.get("__file__")
    if name in sys.modules:
        return is_own_name(name)
    return not isinstance(file, str) or _is_own_file(str(name), file)


def is_imported(function: FunctionType) -> bool:
    """Whether a worker gets it from its module, unlike a lambda, a local function or a script's."""
    return function.__module__ not in ("__main__", None) and "<" not in function.__qualname__


def is_found_at(value: object, module: str, name: str) -> bool:
    """Whether the dotted name leads to this very object, in a module that is loaded."""
    steps, start = name.split("."), sys.modules.get(module)
    return reduce(lambda at, step: getattr(at, step, None), steps, start) is value


def is_installed(file: str) -> bool:
    return file.startswith(_INSTALLED) or "-packages/" in file


@cache
def _is_own_file(name: str, file: str) -> bool:
    package = name.partition(".")[0]
    if not file.endswith(".py") or package in ("dryas", "__main__", "__mp_main__"):
        return False
    if is_installed(file):
        return False
    # `pip install --target` leaves a record beside each package.
    root = file.rpartition(os.sep + package)[0]
    return not glob(os.path.join(escape(root), f"{escape(package)}-*.dist-info"))
