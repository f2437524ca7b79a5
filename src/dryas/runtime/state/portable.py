"""A function that brings the driver's state with it, to whichever thread or process calls it.

The state travels in the function's own pickle, so every engine carries it without knowing.
"""

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar, copy_context
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from dryas.errors import task_warnings, warn
from dryas.reflection.copies import copied
from dryas.runtime import shipping
from dryas.runtime.job import Job, Stage
from dryas.runtime.program import this_process
from dryas.runtime.shipping import CarriesState, Packed, met_in_data
from dryas.runtime.state.draws import Draws
from dryas.runtime.state.reach import Reach, reach_of
from dryas.runtime.state.settings import ThreadSettings, packed_settings, unpacked_settings
from dryas.system.workload import Workload, workload

if TYPE_CHECKING:
    from dryas.runtime.state.outset import Outset
    from dryas.runtime.state.variables import Variables

R = TypeVar("R")

# Tells one run of a stage from another, for what a task keeps between its partitions.
running_stage: ContextVar[bytes] = ContextVar("dryas stage", default=b"")
# The user's classes that tasks have had, so that the records of any later stage may be of them.
_classes_abroad: weakref.WeakSet[type] = weakref.WeakSet()


class UserCode(NamedTuple):
    """All the objects in a stage's function that may lead to the user's code."""

    pure: list[Any]  # functions that the compiler has read, and which so draw nothing
    others: list[Any]

    @staticmethod
    def of(function: Any) -> "UserCode":
        return function.user_code() if hasattr(function, "user_code") else UserCode([], [function])


class DriverState(NamedTuple):
    driver: tuple[str, int]  # host and process
    token: bytes  # of this run of the stage
    settings: bytes
    variables: "Variables"
    inventories: dict[str, bytes]  # of libraries' settings
    packages: set[str]
    hash_of_text: int | None  # if the function calls `hash`
    on_threads: bool
    its_packages: set[str] | None  # if they are all that a search of the function would find

    @property
    def is_home(self) -> bool:
        return self.driver == this_process()

    def __reduce__(self) -> tuple[Any, ...]:
        return _adopted, tuple(self)  # before the function, which may need it even to load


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
        shipping.check_shippable(function)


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
        self._code = UserCode.of(function)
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
        of_the_task = task_warnings.get(), workload.get()
        return self._context.copy().run(self._call_on_helper, *of_the_task, *arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._gathered is None or self._gathered[0] != met_in_data.count:
            self._gathered = met_in_data.count, self._context.copy().run(self._state)
        return Arrived, (self._gathered[1], self._at_outset)  # which are unpickled in this order

    def note_outset(self) -> None:
        """Workers get what is small as it is now, and never a table that a call has half filled."""
        reach = self._reach
        if reach.is_inert and reach.is_whole and not (reach.watches or self._code.pure):
            return  # it holds only dryas's own objects
        if frames := shipping.pack_if_small(self.function, shipping.Pickler):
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

    def _call_on_helper(self, collected: list[str] | None, task: Workload, *arguments: Any) -> R:
        task_warnings.set(collected)
        workload.set(task)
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
        own = self._reach
        needs_a_search = own.functions or own.generators or inventories or not own.is_whole
        return DriverState(
            this_process(),
            self._token,
            packed_settings(self._settings),
            variables,
            inventories,
            reach.packages,
            hash("dryas") if any(each.hashes for each in own.functions.values()) else None,
            self._on_threads,
            None if needs_a_search else own.packages,
        )


class _Process:
    """It has one stage's state at a time."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._token = b""
        self._settings: tuple[bytes, set[str]] = b"", set()
        self._of_settings: list[str] = []
        self._complaints: list[str] = []

    def adopt(self, state: DriverState, *, again: bool = False) -> list[str]:
        """Returns warnings, of what stays unlike the driver's."""
        with self._lock:
            if again or state.token != self._token:
                if (state.settings, state.packages) != self._settings:
                    self._adopt_settings(state)
                self._complaints = self._of_settings
                if state.variables:
                    from dryas.runtime.state.variables import mirror

                    self._complaints = self._of_settings + mirror.adopt(state.variables)
                    self._adopt_settings(state)  # which importing a module may have changed
                self._token = state.token
            return self._complaints

    def _adopt_settings(self, state: DriverState) -> None:
        self._of_settings = unpacked_settings(state.settings)[0].adopt(state.packages)
        self._settings = state.settings, state.packages


_process = _Process()


def _adopted(*fields: Any) -> DriverState:
    state = DriverState(*fields)
    if not state.is_home:
        _process.adopt(state, again=True)  # the stage may since have met other records
    return state


class Arrived(CarriesState):
    """A portable function that has been unpickled. It takes on the driver's state when called."""

    def __init__(self, state: DriverState, function: Callable[..., Any]) -> None:
        self._state, self._function, self._is_home = state, function, state.is_home
        self._of_process, self._of_thread = unpacked_settings(state.settings)
        self._of_thread.load_libraries(state.packages)
        if state.its_packages is None:
            code = UserCode.of(function)
            reach = reach_of([*code.pure, *code.others])
        else:
            reach = Reach(packages=state.its_packages)
        self._draws = Draws(reach, on_threads=state.on_threads)
        self._libraries = None
        if state.inventories and not self._is_home:
            from dryas.runtime.state.libraries import Comparison

            self._libraries = Comparison(state.inventories, reach)

    def __call__(self, *arguments: Any) -> Any:
        running_stage.set(self._state.token)
        with ExitStack() as stack:
            if not self._is_home:
                # After a failure too, which they may explain.
                stack.callback(self._complain, _process.adopt(self._state))
                self._of_process.apply(stack)
            self._of_thread.apply(stack)
            return self._draws.call(self._function, *arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return Arrived, (self._state, self._function)

    def _complain(self, complaints: list[str]) -> None:
        for each in complaints + (self._libraries.complaints() if self._libraries else []):
            warn(each)
        if self._state.hash_of_text not in (None, hash("dryas")):
            warn(
                "the function calls hash(), which for text and bytes differs from one process to "
                "the next; use zlib.crc32 or hashlib, or set PYTHONHASHSEED everywhere"
            )
