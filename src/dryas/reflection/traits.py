"""What a function's bytecode shows. It is read once, with that of the functions inside it."""

import dis
import random
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise, takewhile
from types import CodeType
from typing import NamedTuple

READ_ANY_GLOBAL = frozenset({"globals", "eval", "exec"})
WORD = re.compile(r"\w+")
MARKED = re.compile(r"@(\w+)")  # a data frame takes any other word for a column

_DRAWS = frozenset(name for name in random.__all__ if name.islower())
_PADDING = "EXTENDED_ARG", "PUSH_NULL", "PRECALL", "NOP"
_EVALUATORS = "eval", "exec", "evaluate", "query"
_SEE_THEIR_CALLER = "pd", "pandas", "ne", "numexpr"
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


class Traits(NamedTuple):
    names: frozenset[str]  # of globals and attributes, and the words in its strings
    imports: tuple[str, ...]  # relative ones start with dots
    reads: frozenset[str]  # globals
    assigns: frozenset[str]  # globals
    stores: frozenset[str]  # globals and attributes
    raises: frozenset[str]  # those of them that it sets to True
    tests: frozenset[str]  # globals, as in `if not _ready:`
    lookups: Lookups
    seeds: bool  # a global random generator
    draws: bool  # from one, as in `random.gauss`
    hashes: bool


@lru_cache(maxsize=4096)
def traits_of(code: CodeType) -> Traits:
    steps = [each for each in instructions(code) if each.opname not in ("EXTENDED_ARG", "TO_BOOL")]
    names = {each.argval for each in steps if each.opcode in dis.hasname}
    imports: list[str] = []
    stores, raises, tests = set(), set(), set()
    for at, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            module, members = "." * steps[at - 2].argval + step.argval, steps[at - 1].argval or ()
            imports += module, *(f"{module.removesuffix('.')}.{each}" for each in members)
        elif step.opname in ("STORE_GLOBAL", "STORE_ATTR"):
            stores.add(step.argval)
            # Its value, an attribute's owner, and the other half of `a, b = ..., True` come first.
            if any(each.argval is True for each in steps[max(at - 4, 0) : at]):
                raises.add(step.argval)
        elif step.opname == "LOAD_GLOBAL" and "JUMP" in steps[at + 1].opname:
            tests.add(step.argval)
        elif _is_text(step):
            names.update(WORD.findall(step.argval[:200]))  # as in "{config.SCALE}"
    reads = frozenset(each.argval for each in steps if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    words = [each.argval if isinstance(each.argval, str) else "" for each in steps]
    of_random = {word for owner, word in pairwise(words) if owner == "random"}
    return Traits(
        names=frozenset(names),
        imports=tuple(imports),
        reads=reads,
        assigns=frozenset(each.argval for each in steps if each.opname == "STORE_GLOBAL"),
        stores=frozenset(stores),
        raises=frozenset(raises),
        tests=frozenset(tests),
        lookups=_lookups(without_padding(steps)),
        seeds="seed" in of_random,
        draws=not of_random.isdisjoint(_DRAWS),
        hashes="hash" in reads and code.co_name != "__hash__",
    )


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of the functions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions(constant)


def without_padding(steps: Iterable[dis.Instruction]) -> list[dis.Instruction]:
    return [each for each in steps if each.opname not in _PADDING]


def _lookups(steps: list[dis.Instruction]) -> Lookups:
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
    names = {word for each in operands if _is_text(each) for word in WORD.findall(each.argval)}
    names.update(word for text in texts if evaluates for word in MARKED.findall(text))
    return Lookups(
        frozenset(keys),
        frozenset(names),
        frozenset(word for text in texts if "~" in text for word in _CALLED.findall(text)),
        frozenset(each.argval for each in operands if each.opname in ("LOAD_GLOBAL", "LOAD_DEREF")),
        evaluates,
        computes_names,
        frozenset(modules),
    )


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
