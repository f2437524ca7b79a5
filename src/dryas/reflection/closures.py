"""What a function reaches outside itself.

Its bytecode loads most of that. The rest it names in text, as `eval("K + 1")`, `globals()["K"]` and
`frame.query("a > @K")` do.
"""

from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

from dryas.reflection.traits import MARKED, WORD, traits_of

# They lead to nothing else. The digests of checkpoints depend on which types these are.
SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})


def captured_values(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Of its closure, its defaults, and the globals that it reads."""
    yield from bound_values(function)
    for name in sorted(globals_used(function)):
        yield name, function.__globals__[name]


def bound_values(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Of its closure and its defaults."""
    yield from closure_values(function)
    if defaults := function.__defaults__:
        parameters = function.__code__.co_varnames[: function.__code__.co_argcount]
        yield from zip(parameters[::-1], defaults[::-1], strict=False)
    yield from (function.__kwdefaults__ or {}).items()


def globals_used(function: FunctionType) -> set[str]:
    """Of those that have a value."""
    code, present = function.__code__, function.__globals__
    traits = traits_of(code)
    lookups, loaded = traits.lookups, present.keys() & traits.reads
    names = set(lookups.names)
    if lookups.evaluates:
        for name, text in (*closure_values(function), *((key, present[key]) for key in loaded)):
            if isinstance(text, str):
                names.update((WORD if name in lookups.evaluated else MARKED).findall(text))
    for name in lookups.in_formulas:
        if isinstance(present.get(name), FunctionType | ModuleType):
            names.add(name)
    if names:  # text sees a local variable first
        names.difference_update(code.co_varnames, code.co_cellvars, code.co_freevars)
    return loaded | present.keys() & (names | lookups.keys)


def closure_values(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable has no value yet
            yield name, cell.cell_contents


def dispatches(value: Any) -> bool:
    """Whether `functools.singledispatch` made it."""
    return isinstance(value, FunctionType) and {"registry", "dispatch"} <= vars(value).keys()
