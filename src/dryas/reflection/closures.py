"""What a function reaches outside itself.

Its bytecode loads most of that. The rest it names in text, as `eval("K + 1")`, `globals()["K"]` and
`frame.query("a > @K")` do.
"""

import dis
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

READ_ANY_GLOBAL = frozenset({"globals", "eval", "exec"})

_PADDING = "EXTENDED_ARG", "PUSH_NULL", "PRECALL", "NOP"
_EVALUATORS = "eval", "exec", "evaluate", "query"
_SEE_THEIR_CALLER = "pd", "pandas", "ne", "numexpr"
_WORD = re.compile(r"\w+")
_MARKED = re.compile(r"@(\w+)")  # a data frame takes any other word for a column
_CALLED = re.compile(r"(\w+)[.(]")  # as in the formula "y ~ np.log(x)"


class Lookups(NamedTuple):
    """How code finds variables by text."""

    keys: frozenset[str]  # of `globals()`
    names: frozenset[str]  # in the text that it runs
    in_formulas: frozenset[str]
    evaluated: frozenset[str]  # the variables whose text it runs
    evaluates: bool
    computes_names: bool  # to look up in `globals()`
    modules: frozenset[str]  # "__name__" or "__main__", which it takes from `sys.modules`


def captured_values(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Of its closure, its defaults, and the globals that it reads."""
    yield from bound_values(function)
    for name in sorted(globals_used(function)):
        yield name, function.__globals__[name]


def bound_values(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Of its closure and its defaults."""
    yield from closure_values(function)
    code = function.__code__
    parameters = code.co_varnames[: code.co_argcount]
    yield from zip(parameters[::-1], (function.__defaults__ or ())[::-1], strict=False)
    yield from (function.__kwdefaults__ or {}).items()


def globals_used(function: FunctionType) -> set[str]:
    """Of those that have a value."""
    code, present = function.__code__, function.__globals__
    lookups, loaded = lookups_of(code), present.keys() & globals_read(code)
    names = set(lookups.names)
    if lookups.evaluates:
        for name, text in (*closure_values(function), *((key, present[key]) for key in loaded)):
            if isinstance(text, str):
                names.update((_WORD if name in lookups.evaluated else _MARKED).findall(text))
    for name in lookups.in_formulas:
        if isinstance(present.get(name), FunctionType | ModuleType):
            names.add(name)
    if names:  # text sees a local variable first
        names.difference_update(code.co_varnames, code.co_cellvars, code.co_freevars)
    return loaded | present.keys() & (names | lookups.keys)


@lru_cache(maxsize=1024)
def globals_read(code: CodeType) -> frozenset[str]:
    loads = (each for each in instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    return frozenset(each.argval for each in loads)


@lru_cache(maxsize=1024)
def lookups_of(code: CodeType) -> Lookups:
    steps = without_padding(code)
    operands: list[dis.Instruction] = []
    keys, modules, evaluates, computes_names = set(), set(), False, False
    for at, step in enumerate(steps):
        name = step.argval if step.opcode in dis.hasname else None
        if name in _EVALUATORS:
            evaluates = True
            is_function = step.opname == "LOAD_GLOBAL" and name != "query"
            if is_function or steps[at - 1].argval in _SEE_THEIR_CALLER:
                operands += takewhile(lambda each: "CALL" not in each.opname, steps[at + 1 :])
        elif name == "globals" and step.opname == "LOAD_GLOBAL":
            if key := _constant_key(steps, at):
                keys.add(key.argval)
            else:
                computes_names = True
        elif name == "modules" and steps[at + 1].argval in ("__name__", "__main__"):
            modules.add(steps[at + 1].argval)
        elif name == "__main__":
            modules.add(name)
    texts = [each.argval for each in steps if _is_text(each)]
    names = {word for each in operands if _is_text(each) for word in _WORD.findall(each.argval)}
    names.update(word for text in texts if evaluates for word in _MARKED.findall(text))
    return Lookups(
        frozenset(keys),
        frozenset(names),
        frozenset(word for text in texts if "~" in text for word in _CALLED.findall(text)),
        frozenset(each.argval for each in operands if each.opname in ("LOAD_GLOBAL", "LOAD_DEREF")),
        evaluates,
        computes_names,
        frozenset(modules),
    )


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of the functions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions(constant)


def without_padding(code: CodeType) -> list[dis.Instruction]:
    return [each for each in instructions(code) if each.opname not in _PADDING]


def closure_values(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable has no value yet
            yield name, cell.cell_contents


def _constant_key(steps: list[dis.Instruction], at: int) -> dis.Instruction | None:
    """Of `"K" in globals()`, `globals().get("K", 0)` or `globals()["K"]`."""
    before, first, second, third, fourth = (steps[(at + n) % len(steps)] for n in (-1, 2, 3, 4, 5))
    if first.opname == "CONTAINS_OP":
        key, is_whole = before, True
    elif first.opcode in dis.hasname and first.argval in ("get", "setdefault"):
        has_default = "CALL" in fourth.opname and third.opname not in ("LOAD_ATTR", "LOAD_METHOD")
        key, is_whole = second, "CALL" in third.opname or has_default
    else:
        key, is_whole = first, "SUBSCR" in second.opname or second.argrepr == "[]"
    return key if is_whole and _is_text(key) else None


def _is_text(step: dis.Instruction) -> bool:
    return step.opname == "LOAD_CONST" and isinstance(step.argval, str)
