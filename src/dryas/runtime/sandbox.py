"""Calls a function in a child process, so that a crash or a hang costs only that call.

Children are kept between tasks, with what they have imported and loaded, until a session ends.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from dryas.errors import CaptureError, EngineError, RepeatedDrawsError, TaskError, warn
from dryas.reflection.mutations import Watch
from dryas.runtime.job import Output
from dryas.runtime.per_worker import while_making
from dryas.runtime.program import running_program
from dryas.runtime.shipping import Packed, met_in_data
from dryas.runtime.state.portable import Portable, running_stage
from dryas.runtime.task import run_task
from dryas.system.environment import Surroundings
from dryas.system.python_child import PythonChild
from dryas.system.workload import workload

_POLL_SECONDS = 0.1
_RACING_TIMEOUT = 5  # a call could miss a shorter one because the compiler ran beside it

_everyone: "set[_Sandbox]" = set()
_idle: "list[_Sandbox]" = []


class Sandboxed:
    """The child calls `run`, which does what `function` does."""

    def __init__(
        self, function: Callable[[Any], Any], timeout: float | None, run: Callable[[Any], Any]
    ) -> None:
        self.function, self.timeout, self._run = function, timeout, run
        self._token, self.watch = os.urandom(16), Watch(function)

    @contextmanager
    def open(self) -> Iterator[Callable[[Any], Any]]:
        held: list[_Sandbox] = []

        def call(record: Any) -> Any:
            if not held or held[0].ended:
                held[:] = [_borrow()]
            packed = Packed.of(record)  # first, since the function brings its class's state
            token = self._token, running_stage.get(), met_in_data.count
            held[0].load(token, self._run, self.timeout)
            return held[0].ask("call", packed, self.timeout)

        try:
            yield call
        finally:
            _idle.extend(sandbox for sandbox in held if not sandbox.ended)


def dismiss(is_wanted: Callable[[], bool]) -> None:
    """End them all, but for those at work if another session may be waiting for them."""
    unwanted = list(_everyone)
    if is_wanted():
        unwanted.clear()
        with suppress(IndexError):
            while True:
                unwanted.append(_idle.pop())
    for sandbox in unwanted:
        sandbox.dismissed = True
        sandbox.end()


def _disown() -> None:
    _everyone.clear()
    _idle.clear()


os.register_at_fork(after_in_child=_disown)


def _borrow() -> "_Sandbox":
    with suppress(IndexError):
        while (sandbox := _idle.pop()).has_died:
            sandbox.end()
        return sandbox
    return _Sandbox()


class _Sandbox(PythonChild):
    def __init__(self) -> None:
        super().__init__(serve)
        self._loaded: object = None
        self.dismissed = False
        _everyone.add(self)

    def load(self, token: object, function: Callable[[Any], Any], timeout: float | None) -> None:
        if token != self._loaded:
            self._loaded, packed = None, Packed.of(Portable(function))
            request = Surroundings.here(), running_program(), packed, timeout
            if isinstance(outcome := self.ask("load", request, None), TaskError):
                raise outcome.error
            self._loaded = token

    def end(self) -> str:
        _everyone.discard(self)
        return super().end()

    def ask(self, verb: str, subject: Any, timeout: float | None) -> Any:
        try:
            self.connection.send((verb, subject))
            kind, content = self._reply(timeout)
        except TimeoutError:
            self.end()
            return TaskError(TimeoutError(f"the function did not return within {timeout:g} s"))
        except (EOFError, OSError):
            if self.dismissed:
                raise EngineError("the engine was closed while a query was running") from None
            return TaskError(ChildProcessError(f"the function's process {self.end()}"))
        except BaseException:
            self.end()
            raise
        if kind == "refused":
            raise CaptureError(content)
        return content.open(writable=True)

    def _reply(self, timeout: float | None) -> tuple[str, Any]:
        deadline = time.monotonic() + (timeout or float("inf"))
        while True:
            if self.has_replied(min(_POLL_SECONDS, max(0, deadline - time.monotonic()))):
                paused = time.monotonic()
                kind, content = self.connection.recv()
                if kind == "warning":
                    warn(content)
                elif kind == "counts":
                    for count in content:
                        workload.get().note(*count)
                elif kind == "pause":
                    self._reply(None)
                    deadline += time.monotonic() - paused
                else:
                    return kind, content
            elif time.monotonic() >= deadline:
                raise TimeoutError


def serve(parent: Connection) -> None:
    """The child's program."""
    loaded: list[Any] = []

    @contextmanager
    def clock_stopped() -> Iterator[None]:
        parent.send(("pause", None))
        try:
            yield
        finally:
            parent.send(("resume", None))

    def obey(_: int, request: Sequence[Any]) -> Output:
        verb, subject = request
        if verb == "call":
            function, may_race = loaded
            workload.set(workload.get()._replace(while_compiling=clock_stopped, may_race=may_race))
            return Output(function(subject.open()), 1, 0)
        surroundings, program, function, timeout = subject
        program.adopt()
        surroundings.adopt()
        loaded[:] = function.open(), timeout is None or timeout >= _RACING_TIMEOUT
        return Output(None, 0, 0)

    while_making.set(clock_stopped)
    with suppress(EOFError, ConnectionError):
        while parent.poll(None):
            result = run_task(obey, [0], lambda _: parent.recv())
            for message in result.warnings:
                parent.send(("warning", message))
            if result.functions:
                parent.send(("counts", result.functions))
            sys.stdout.flush()
            try:
                if result.failure and isinstance(result.failure.error, RepeatedDrawsError):
                    raise result.failure.error  # the program's fault, and not this record's
                parent.send(("done", Packed.of(result.failure or result.values[0])))
            except CaptureError as error:
                parent.send(("refused", str(error)))
