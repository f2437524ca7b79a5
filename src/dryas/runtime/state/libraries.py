"""Notices when a library that a function uses is set up otherwise in a worker than in the driver.

A library's state cannot simply be sent: its flags may stand for work that only one process has
done. So both sides take a census of the library, and the worker compares the two inventories.
"""

import gc
import pickle
import re
import sys
import zlib
from functools import cache, lru_cache
from types import FunctionType
from typing import Any

from dryas.reflection.traits import traits_of
from dryas.runtime.program import current_program
from dryas.runtime.state.census import (
    INSTALLED,
    PATCHED,
    SOUNDS_LIKE_SETTINGS,
    Census,
    Digest,
    Inventory,
    census_of,
    is_a_patch,
)
from dryas.runtime.state.reach import Reach

# The machinery of a process is meant to differ, and the last few have settings that travel. Of
# these, only a function that the program has replaced is noticed.
_NOT_COMPARED = frozenset(
    """
    abc asyncio atexit builtins codecs collections concurrent contextlib copyreg ctypes dataclasses
    encodings enum functools gc importlib inspect io linecache logging multiprocessing os pathlib
    platform posix random re select signal site socket subprocess sys sysconfig tempfile threading
    time types typing uuid weakref dask distributed mpi4py psutil ray llvmlite numba pyarrow
    decimal locale numpy warnings
    """.split()
)
_HARMLESS = re.compile(r"rcParams\w*\.backend|Gcf\.figs")  # Matplotlib's back end and open figures
_MOST_NAMED = 3

_first_seen: dict[str, Inventory] = {}


def inventories_for(reach: Reach) -> dict[str, bytes]:
    """By package, compressed."""
    # The user's package counts among them if it has an extension, but its variables travel.
    own = {name.partition(".")[0] for name in current_program().modules}
    loaded = (name for name in reach.packages - _NOT_COMPARED - own if name in sys.modules)
    inventories = {name: census_of(name).packed for name in loaded if not name.startswith("_")}
    for name in reach.packages & _NOT_COMPARED & sys.modules.keys():
        members = vars(sys.modules[name])
        named = (key for key in reach.names & members.keys() if is_a_patch(members[key]))
        if patches := {f"{name}.{key}": PATCHED for key in named}:
            inventories[name] = zlib.compress(pickle.dumps(Inventory(Digest(), patches, {})))
    return inventories


class Comparison:
    """A worker's side. A function may make a setting itself, which is as good as the driver's."""

    def __init__(self, inventories: dict[str, bytes], reach: Reach) -> None:
        self._inventories, self._names = inventories, reach.names
        self._modules_seen = 0
        for package in inventories.keys() - _first_seen.keys():
            if package in sys.modules:
                _first_seen[package] = census_of(package).inventory

    def complaints(self) -> list[str]:
        """After a call. They are made again only if it has imported something."""
        if len(sys.modules) == self._modules_seen:
            return []
        self._modules_seen, complaints = len(sys.modules), []
        for package in filter(sys.modules.__contains__, self._inventories):
            found = _differences(package, self._inventories[package], census_of(package))
            if said := [_said(*each) for each in found if not self._is_left_over(*each)]:
                complaints.append(
                    f"{package} is set up differently in the driver and in a worker "
                    f"({'; '.join(said[:_MOST_NAMED])}), since a library's state does not travel; "
                    "make the setting inside the function, or at the top of a module of your own "
                    'that the function uses, or run on the "serial" engine'
                )
        return complaints

    def _is_left_over(self, name: str, theirs: Any, mine: Any) -> bool:
        """Text from a module's own top level, such as the variable of a loop over a set."""
        module, _, variable = name.rpartition(".")
        is_text = isinstance(theirs, Digest) or isinstance(mine, Digest)
        if theirs == PATCHED or not (is_text and module in sys.modules and variable.islower()):
            return False
        private = {part for part in module.split(".") if part.startswith("_")}
        if {variable, *private} <= self._names or SOUNDS_LIKE_SETTINGS.search(module):
            return False
        read, assigned = _globals_in_use(module)
        return variable not in assigned and ("._" in module or variable not in read)


@lru_cache(maxsize=16)
def _differences(package: str, packed: bytes, census: Census) -> list[tuple[str, Any, Any]]:
    """The name of each, the driver's value and the worker's; the most public first."""
    theirs: Inventory = pickle.loads(zlib.decompress(packed))
    mine, first = census.inventory, _first_seen.get(package, census.inventory)
    compared = [(theirs.values, mine.values, first.values)]
    if theirs.modules == mine.modules:
        compared.append((theirs.members, mine.members, first.members))
    found = [
        (name, value, own[name])
        for wanted, own, original in compared
        for name, value in wanted.items()
        if name in own and value not in (own[name], original.get(name, own[name]))
    ]
    # Only a package's top level lists its own functions, so a patch elsewhere has no counterpart.
    found += [
        (name, value, "the library's")
        for name, value in theirs.values.items()
        if value == PATCHED and name not in mine.values
    ]
    found = [each for each in found if not _is_harmless(*each)]
    return sorted(found, key=lambda each: (each[0].count("._"), len(each[0])))


def _is_harmless(name: str, theirs: Any, mine: Any) -> bool:
    has_found_itself = "._" in name and {theirs, mine} == {None, INSTALLED}  # in one process so far
    return has_found_itself or bool(_HARMLESS.search(name))


@cache
def _globals_in_use(module: str) -> tuple[set[str], set[str]]:
    """Those that its functions read, and those that they assign."""
    members = list(vars(sys.modules[module]).values())
    members += [m for each in members if isinstance(each, type) for m in vars(each).values()]
    members += gc.get_referents(*members)  # the functions inside properties and decorators
    functions = (each for each in members if type(each) is FunctionType)
    codes = [each.__code__ for each in functions if each.__globals__.get("__name__") == module]
    traits = list(map(traits_of, codes))
    return set().union(*(t.reads for t in traits)), set().union(*(t.assigns for t in traits))


def _said(name: str, theirs: Any, mine: Any) -> str:
    if isinstance(theirs, Digest) or isinstance(mine, Digest):
        return f"{name} differs"
    return f"{name} is {theirs} and {mine}"
