"""Notices when a function draws from a random generator that its tasks do not share.

Only a draw shows whether a generator is used or just carried along, as in a fitted model. So its
state is compared before and after each call.
"""

import _random
import ctypes
import random
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from dryas.errors import SEED_EACH_RECORD, RepeatedDrawsError, warn
from dryas.reflection.generators import PYTHONS_OWN, global_generators
from dryas.runtime.state.reach import Reach
from dryas.system.imported import if_imported

_MERSENNE_BYTES = 625 * 4  # its words, and its position among them
# Those of Python's global generator, which are all that its base class adds to an object.
_HEADER, _WHOLE = object.__basicsize__, _random.Random.__basicsize__
_PYTHONS_WORDS = (ctypes.c_char * (_WHOLE - _HEADER)).from_address(id(PYTHONS_OWN) + _HEADER)


class Draws:
    """With `on_threads`, a function cannot make a global generator its own by seeding it."""

    def __init__(self, reach: Reach, *, on_threads: bool) -> None:
        if "numpy" in reach.packages and "random" in reach.names:
            import_module("numpy.random")  # which NumPy would load only after the first look
        shared = set(map(id, global_generators().values())) if reach.generators else ()
        self._watches_globals = not reach.is_inert and (on_threads or not _seeds(reach))
        # A SciPy distribution holds NumPy's generator, and `rvs` draws from it.
        draws_through_holder = self._watches_globals and "rvs" in reach.names
        self._captured = [
            (variable, each)
            for variable, each in reach.generators
            if id(each) not in shared or (draws_through_holder and each is not PYTHONS_OWN)
        ]
        # Dask's own threads draw from Python's generator, so beside them the code must show it.
        self._may_use_pythons = self._watches_globals and (
            "distributed" not in sys.modules
            or any(traits.draws for traits in reach.functions.values())
            or any(each is PYTHONS_OWN for _, each in reach.generators)
        )

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if not (self._watches_globals or self._captured):
            return function(*arguments)
        shared = list(global_generators().values()) if self._watches_globals else []
        if not self._may_use_pythons:
            del shared[:1]
        before = [_state(each) for _, each in self._captured], list(map(_global_state, shared))
        result = function(*arguments)
        for (variable, each), old in zip(self._captured, before[0], strict=True):
            if _state(each) != old:
                holder = repr(variable) if variable else "its own object"
                raise RepeatedDrawsError(
                    f"the function draws from a random generator in {holder}, whose copies "
                    f"would repeat the same draws in every task; {SEED_EACH_RECORD}"
                )
        if list(map(_global_state, shared)) != before[1]:
            self._watches_globals = False
            warn(
                "the function draws from the global random or np.random, which each process has "
                "its own of, so no seed that the program sets makes the result repeatable; "
                + SEED_EACH_RECORD
            )
        return result


def _seeds(reach: Reach) -> bool:
    """A captured object's constructor has already run, and in the driver alone."""
    paths = (f.__code__.co_qualname.split(".") for f, each in reach.functions.items() if each.seeds)
    named = reach.names.union(*(f.__code__.co_freevars for f in reach.functions))
    return any(
        name not in ("__init__", "__post_init__") or not named.isdisjoint(owners[-1:])
        for *owners, name in paths
    )


def _global_state(generator: Any) -> Any:
    """It is read twice for each partition, and so in place: to have it copied out takes 30 µs."""
    if generator is PYTHONS_OWN:
        return _PYTHONS_WORDS.raw, generator.gauss_next
    bits = if_imported("numpy.random").get_bit_generator()
    if type(bits).__name__ == "MT19937":
        return ctypes.string_at(bits.ctypes.state_address, _MERSENNE_BYTES)
    return _state(generator)


def _state(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if hasattr(generator, "n_children_spawned"):
        return generator.n_children_spawned
    if hasattr(generator, "get_state"):
        return _comparable(generator.get_state(legacy=False))
    bits = getattr(generator, "bit_generator", generator)
    return _comparable(bits.state), getattr(bits.seed_seq, "n_children_spawned", None)


def _comparable(state: Any) -> Any:
    if isinstance(state, dict):
        return [_comparable(each) for each in state.values()]
    return state.tobytes() if hasattr(state, "tobytes") else state
