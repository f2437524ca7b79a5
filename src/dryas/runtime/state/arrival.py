"""A worker's side of `portable`: it takes on the driver's state, and then calls the function."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from dryas.errors import warn
from dryas.runtime.program import this_process
from dryas.runtime.shipping import CarriesState
from dryas.runtime.state.draws import Draws
from dryas.runtime.state.reach import NOTHING, reach_of
from dryas.runtime.state.settings import unpacked_settings

if TYPE_CHECKING:
    from dryas.runtime.state.variables import Variables

# Tells one run of a stage from another, for what a task keeps between its partitions.
running_stage: ContextVar[bytes] = ContextVar("dryas stage", default=b"")


class DriverState(NamedTuple):
    driver: tuple[str, int]  # host and process
    token: bytes  # of this run of the stage
    settings: bytes
    variables: "Variables"
    inventories: dict[str, bytes]  # of libraries' settings
    packages: set[str]
    hash_of_text: int | None  # if the function calls `hash`
    on_threads: bool
    is_inert: bool  # then the function need not be searched

    @property
    def is_home(self) -> bool:
        return self.driver == this_process()

    def __reduce__(self) -> tuple[Any, ...]:
        return _adopted, tuple(self)  # before the function, which may need it even to load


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
    """A portable function that has been unpickled."""

    def __init__(self, state: DriverState, function: Callable[..., Any]) -> None:
        self._state, self._function, self._is_home = state, function, state.is_home
        self._of_process, self._of_thread = unpacked_settings(state.settings)
        self._of_thread.load_libraries(state.packages)
        reach = NOTHING if state.is_inert else reach_of([function])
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
