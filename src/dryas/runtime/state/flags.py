"""Finds the flags which say that this process has set something up, as in `if not _ready:`.

A worker that got such a flag without what it stands for would never do the work for itself.
"""

from types import FunctionType, ModuleType

from dryas.runtime.state.members import Place
from dryas.runtime.state.reach import Reach, reach_of

_CANNOT_BE_FILLED = type(None), int, float, str, bytes, tuple, type, FunctionType, ModuleType


def flags_beside(unsendable: set[str], reach: Reach) -> set[str]:
    """Those that are raised by the code which makes one of these, such as a connection."""
    makers = (each for f, each in reach.functions.items() if f.__code__.co_name != "__init__")
    return set().union(*(each.raises for each in makers if each.stores & unsendable))


def flags_of_work_elsewhere(reach: Reach) -> set[Place]:
    """Those that guard work which leaves no trace in the user's modules, as in a library."""
    found = set()
    for function, traits in reach.functions.items():
        guards, values = traits.assigns & traits.raises & traits.tests, function.__globals__
        flags = {name for name in guards if type(values.get(name)) is bool}
        if flags and not _may_leave_a_trace(reach_of([function]), flags):
            found |= {(values.get("__name__"), name) for name in flags}
    return found


def _may_leave_a_trace(reach: Reach, flags: set[str]) -> bool:
    if reach.classes or any(traits.assigns - flags for traits in reach.functions.values()):
        return True
    values = (each for module in reach.variables for each in reach.values_in(module).values())
    return not all(isinstance(each, _CANNOT_BE_FILLED) for each in values)
