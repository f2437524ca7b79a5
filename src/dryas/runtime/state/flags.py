"""Finds the flags which say that this process has set something up, as in `if not _ready:`.

A worker that got such a flag without what it stands for would never do the work for itself.
"""

import sys
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType
from typing import NamedTuple

from dryas.reflection.traits import instructions, traits_of
from dryas.runtime.state.members import Place
from dryas.runtime.state.reach import Reach, reach_of

_CANNOT_BE_FILLED = type(None), int, float, str, bytes, tuple, type, FunctionType, ModuleType


class _Uses(NamedTuple):
    """Names of globals and of attributes."""

    stored: set[str]
    raised: set[str]  # set to True
    tested: set[str]


def flags_beside(unsendable: set[str], reach: Reach) -> set[str]:
    """Those that are raised by the code which makes one of these, such as a connection."""
    makers = (_uses(code) for code in reach.codes if code.co_name != "__init__")
    return set().union(*(each.raised for each in makers if each.stored & unsendable))


def flags_of_work_elsewhere(reach: Reach) -> set[Place]:
    """Those that guard work which leaves no trace in the user's modules, as in a library."""
    found = set()
    for function in reach.setters:
        uses, module = _uses(function.__code__), function.__globals__.get("__name__")
        names = uses.raised & uses.tested & traits_of(function.__code__).assigns
        names = {name for name in names if type(function.__globals__.get(name)) is bool}
        if names and not _may_leave_a_trace(function, names):
            found |= {(module, name) for name in names}
    return found


def _may_leave_a_trace(function: FunctionType, flags: set[str]) -> bool:
    reach = reach_of([function])
    if reach.classes or any(traits_of(code).assigns - flags for code in reach.codes):
        return True
    return any(
        not isinstance(vars(sys.modules[module]).get(name), _CANNOT_BE_FILLED)
        for module, names in reach.variables.items()
        for name in names
    )


@lru_cache(maxsize=4096)
def _uses(code: CodeType) -> _Uses:
    steps = [each for each in instructions(code) if each.opname not in ("EXTENDED_ARG", "TO_BOOL")]
    uses = _Uses(set(), set(), set())
    for at, step in enumerate(steps):
        if step.opname in ("STORE_GLOBAL", "STORE_ATTR"):
            uses.stored.add(step.argval)
            # Its value, an attribute's owner, and the other half of `a, b = ..., True` come first.
            if any(each.argval is True for each in steps[max(at - 4, 0) : at]):
                uses.raised.add(step.argval)
    for step, following in pairwise(steps):
        if step.opname == "LOAD_GLOBAL" and "JUMP" in following.opname:
            uses.tested.add(step.argval)
    return uses
