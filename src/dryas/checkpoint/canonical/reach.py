"""What a function reads outside itself, through variables, imports and modules' attributes.

Where its bytecode shows which attributes of the user's module it reads, only those count, so that
the rest of the module may change. Where it uses the module in any other way, all of it counts.
"""

import builtins
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dis import Instruction
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from dryas.checkpoint.canonical.forms import OpaqueError, is_flat
from dryas.reflection.authorship import is_own_function, is_own_module
from dryas.reflection.closures import SCALARS, captured_values
from dryas.reflection.traits import READ_ANY_GLOBAL, instructions, traits_of, without_padding

READ_ENVIRONMENT = os.environ, os.getenv, os.path.expandvars

_LOADS = "LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_NAME", "LOAD_CLASSDEREF", "LOAD_FROM_DICT"
_FIND_MODULES = sys.modules, import_module, builtins.__import__
# Where a module came from, and what Python keeps in it.
_INCIDENTAL = frozenset(
    """__builtins__ __cached__ __file__ __loader__ __path__ __spec__ __annotations__
    __annotate__ __conditional_annotations__ __warningregistry__""".split()
)


class _Use(NamedTuple):
    variable: str
    attributes: tuple[str, ...]  # as in `variable.first.second`
    then: Sequence[Instruction]


def within_reach(function: FunctionType) -> list[tuple[str, Any]]:
    """Each value with its name, as the function would write it."""
    steps = without_padding(instructions(function.__code__))
    read, captured = traits_of(function.__code__).reads, list(captured_values(function))
    found = [(name, value) for name, value in captured if not isinstance(value, ModuleType)]
    if READ_ANY_GLOBAL & (read - function.__globals__.keys()):
        found += [*captured, *variables_of(function.__globals__).items()]
    starts: list[tuple[str, Any, tuple[str, ...]]] = [(name, each, ()) for name, each in captured]
    starts += [(name, builtins, (name,)) for name in read - function.__globals__.keys()]
    starts += (imports := list(_imports(function, steps)))
    uses = list(_uses(steps))
    used = {use.variable for use in uses}
    uses += [_Use(name, (), ()) for name, *_ in imports if name not in used]  # as by `locals()`
    reached: dict[tuple[str, int], Any] = {}
    for use in uses:
        for position, (name, start, attributes) in enumerate(starts):
            if name != use.variable:
                continue
            for path, value in _followed(start, attributes + use.attributes):
                if any(value is each for each in _FIND_MODULES):
                    value = _module_looked_up(use.then, dict(captured))
                    path = (*path, getattr(value, "__name__", ""))
                elif value is start and not isinstance(start, ModuleType):
                    continue
                reached[".".join([name, *path[len(attributes) :]]), position] = value
    libraries = [
        (name, each)
        for name, each in captured
        if isinstance(each, ModuleType) and not is_written_by_user(each)
    ]
    found = [each for each in found if not any(each[1] is finder for finder in _FIND_MODULES)]
    return [*found, *libraries, *((name, value) for (name, _), value in reached.items())]


def is_written_by_user(module: ModuleType) -> bool:
    """With the script, and modules that have no file but are not built in."""
    names = vars(module)
    is_nowhere = not names.get("__file__") and not getattr(names.get("__spec__"), "origin", None)
    return is_nowhere or names.get("__name__") == "__main__" or is_own_module(module)


def variables_of(namespace: dict[str, Any]) -> dict[str, Any]:
    return {name: namespace[name] for name in sorted(namespace.keys() - _INCIDENTAL)}


def _uses(steps: list[Instruction]) -> Iterator[_Use]:
    for position, step in enumerate(steps):
        if any(load in step.opname for load in _LOADS):
            end = position + 1
            while steps[end].opname in ("LOAD_ATTR", "LOAD_METHOD"):
                end += 1
            *others, last = step.argval if isinstance(step.argval, tuple) else [step.argval]
            yield from (_Use(name, (), ()) for name in others if step.opname.startswith("LOAD"))
            attributes = tuple(each.argval for each in steps[position + 1 : end])
            yield _Use(last, attributes, steps[end : end + 2])


def _imports(
    function: FunctionType, steps: list[Instruction]
) -> Iterator[tuple[str, Any, tuple[str, ...]]]:
    """Each variable that an `import` sets, with the module and the attributes that lead to it."""
    for position, step in enumerate(steps):
        if step.opname != "IMPORT_NAME":
            continue
        level, names = (each.argval for each in steps[position - 2 : position])
        try:
            module = __import__(step.argval, function.__globals__, None, names, level)
        except Exception:  # then the function cannot use it either
            continue
        attributes: list[str] = []
        left = len(names or [step.argval])
        for each in steps[position + 1 :]:
            if each.opname == "IMPORT_FROM":
                attributes.append(each.argval)
            elif each.opname.startswith("STORE_"):
                name = each.argval[0] if isinstance(each.argval, tuple) else each.argval
                yield name, module, tuple(attributes)
                attributes, left = [], left - 1
                if not left:
                    break


def _followed(value: Any, attributes: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Where the attributes lead, as far as they are a module's; unless it is a library's code."""
    path: tuple[str, ...] = ()
    is_in_library = False
    for name in attributes:
        if not isinstance(value, ModuleType):
            break
        is_in_library = not is_written_by_user(value)
        if not is_in_library and name not in vars(value):
            break
        try:
            value, path = getattr(value, name), (*path, name)
        except Exception:
            return
    if not is_in_library or _is_setting(value):
        yield path, value


def _is_setting(value: Any) -> bool:
    """Whether a library's variable holds something that the program may have put there."""
    if any(value is each for each in (*READ_ENVIRONMENT, *_FIND_MODULES)):
        return True
    if isinstance(value, FunctionType):
        return is_own_function(value)
    if isinstance(value, ModuleType):
        return is_written_by_user(value)
    if type(value) in (list, tuple, set, frozenset, dict):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return is_flat(items) and value is not sys.path  # which has the working folder
    return type(value) in SCALARS


def _module_looked_up(then: Sequence[Instruction], captured: dict[str, Any]) -> Any:
    """As by `sys.modules[name]` or `import_module(name)`."""
    if then and then[0].opname == "CONTAINS_OP":
        return None
    if len(then) == 2 and (then[1].opname in ("CALL", "BINARY_SUBSCR") or then[1].argrepr == "[]"):
        argument = then[0].argval
        name = argument if then[0].opname == "LOAD_CONST" else captured.get(argument)
        if isinstance(name, str):
            with suppress(ImportError):
                return import_module(name)
            return None
    return OpaqueError("a module whose name is known only when the function runs")
