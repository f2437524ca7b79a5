"""A function that brings the driver's state with it, to whichever thread or process calls it.

The state travels in the function's own pickle, so every engine carries it without knowing.
"""

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from dryas.errors import task_warnings, warn
from dryas.reflection.copies import copied
from dryas.runtime.job import Job, Stage
from dryas.runtime.program import this_process
from dryas.runtime.shipping import (
    CarriesState,
    Packed,
    Pickler,
    check_shippable,
    met_in_data,
    pack_if_small,
)
from dryas.runtime.state.arrival import Arrived, DriverState, running_stage
from dryas.runtime.state.draws import Draws
from dryas.runtime.state.reach import reach_of
from dryas.runtime.state.settings import ThreadSettings, packed_settings

if TYPE_CHECKING:
    from dryas.runtime.state.outset import Outset

R = TypeVar("R")

# The user's classes that tasks have had, so that the records of any later stage may be of them.
_classes_abroad: weakref.WeakSet[type] = weakref.WeakSet()


class UserCode(NamedTuple):
    """All the objects in a stage's function that may lead to the user's code."""

    pure: list[Any]  # functions that the compiler has read, and which so draw nothing
    others: list[Any]


def with_state(job: Job) -> Job:
    """The same job, with a portable function for each stage."""
    new: dict[object, Stage] = {}
    for stage in job.stages():
        edges = (replace(e, source=new[e.source]) if e.source in new else e for e in stage.edges)
        function = Portable(stage.function, on_threads=stage.releases_gil)
        new[stage] = copied(stage, function=function, edges=tuple(edges))
    return Job(new[job.result], job.lazy)


def prepare_to_move(function: Callable[..., Any]) -> None:
    """For a function that may be packed after it has begun to run. Raises what packing would."""
    if isinstance(function, Portable):
        function.note_outset()
    else:
        check_shippable(function)


class _Prepacked(NamedTuple):
    """It is unpickled as the value that it holds."""

    packed: Packed

    def __reduce__(self) -> tuple[Any, ...]:
        return Packed.open, (self.packed,)


class Portable(CarriesState, Generic[R]):
    """Make it on the thread that asks for the result, when it asks."""

    def __init__(self, function: Callable[..., R], *, on_threads: bool = False) -> None:
        self.function = function
        self._on_threads, self._token = on_threads, os.urandom(8)
        self._thread, self._context = threading.get_ident(), copy_context()
        self._settings = ThreadSettings.here()
        self._code: UserCode = getattr(function, "user_code", lambda: UserCode([], [function]))()
        self._reach = reach_of(self._code.others, quick=True)
        self._draws = Draws(self._reach, on_threads=on_threads)
        self._at_outset: Any = function
        self._outset: Outset | None = None
        self._gathered: tuple[int, DriverState] | None = None  # after so many classes of records
        self._watches = self._reach.watches
        for watch in self._watches:
            watch.warn_of_changes()
        for each in self._reach.blind:
            warn(
                f"{each.__name__} looks variables up through globals() or the script's module, but "
                "a task has only those that its code names; keep them in a dict that it captures, "
                "or define the function in a module that the script imports"
            )

    def __call__(self, *arguments: Any) -> R:
        if threading.get_ident() == self._thread:
            return self._call(*arguments)
        return self._context.copy().run(self._call_on_helper, task_warnings.get(), *arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._gathered is None or self._gathered[0] != met_in_data.count:
            self._gathered = met_in_data.count, self._context.copy().run(self._state)
        return Arrived, (self._gathered[1], self._at_outset)  # which are unpickled in this order

    def note_outset(self) -> None:
        """Workers get what is small as it is now, and never a table that a call has half filled."""
        reach = self._reach
        if reach.is_inert and reach.is_whole and not (reach.watches or self._code.pure):
            return  # it holds only dryas's own objects
        if frames := pack_if_small(self.function, Pickler):
            self._at_outset = _Prepacked(Packed(frames))
        if self._reach.variables:
            from dryas.runtime.state.outset import Outset

            self._outset = Outset(self._reach)

    def _call(self, *arguments: Any) -> R:
        running_stage.set(self._token)
        result: R = self._draws.call(self.function, *arguments)
        watches, self._watches = self._watches, []
        for watch in watches:
            watch.forget_changed()  # which the function did itself, as to a memo
        return result

    def _call_on_helper(self, collected: list[str] | None, *arguments: Any) -> R:
        task_warnings.set(collected)
        with ExitStack() as stack:
            self._settings.apply(stack)
            return self._call(*arguments)

    def _state(self) -> DriverState:
        reach, more = self._reach, [*self._code.pure, *(_classes_abroad or ()), *met_in_data.all()]
        if more or not reach.is_whole:
            reach = reach_of([*self._code.others, *more])
        _classes_abroad.update(reach.classes)
        variables, inventories = {}, {}
        if reach.variables:
            from dryas.runtime.state.variables import variables_in

            variables = variables_in(reach, self._outset)
        if reach.packages:
            from dryas.runtime.state.libraries import inventories_for

            inventories = inventories_for(reach)
        return DriverState(
            this_process(),
            self._token,
            packed_settings(self._settings),
            variables,
            inventories,
            reach.packages,
            hash("dryas") if any(each.hashes for each in self._reach.functions.values()) else None,
            self._on_threads,
            self._reach.is_inert and self._reach.is_whole and not inventories,
        )
