"""Runs compiled code on a batch: its memory, its output, and the records left to Python."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.columns.kinds import Column, Rows
from dryas.compiler.inputs import Input, is_data
from dryas.compiler.ir import NotCompiledError
from dryas.compiler.library.service import INTERRUPTED, SLICE_NANOSECONDS, clock
from dryas.compiler.lowering.traps import Obstacle
from dryas.compiler.passes import Lowered
from dryas.compiler.stack import stack_floor
from dryas.compiler.state import State

_LARGEST_ARENA = 256 << 20  # of address space; only what a record touches is memory
_LARGEST_BATCH = 8 << 20  # bytes of results, after which a run ends
_DEEPEST = 1000
_PYTHONS_OWN_FRAMES = 150  # that may lie beneath the user's function
_LONG_SECONDS = 1.0  # for one record to hold up those that are done


class Outcome(NamedTuple):
    stop: int  # the row before which the run ended
    results: Column  # of the rows that did not fall
    fallen: Rows
    traps: list[int]  # the code of each


class Program:
    def __init__(self, lowered: Lowered) -> None:
        self.lowered = lowered

    @cached_property
    def code(self) -> Any:
        from dryas.compiler.machine import MachineCode

        return MachineCode(self.lowered.assembly, self.lowered.externals)

    def obstacle(self, trap: int) -> Obstacle:
        return self.lowered.traps.obstacle(trap)


class Opened:
    """A program, with one function's captured values in a memory that threads may share."""

    def __init__(self, program: Program, values: list[Any], captured: Input) -> None:
        self.program, self.captured, self._marks = program, captured, _marks_of(values)
        self._values = values  # so that no other object gets the `id` of one
        self.seconds = 0.0  # that it took to open
        self._arena = np.empty((1 << 20) + 64 * captured.nbytes, np.uint8)
        self.state = np.zeros(program.lowered.state_size, np.int64)
        _set_arena(self.state, self._arena)
        self.state[State.DEADLINE] = np.iinfo(np.int64).max
        words = np.array(captured.words, np.int64)
        if trap := program.code.open(self.state.ctypes.data, words.ctypes.data):
            raise NotCompiledError(f"of what it captures, {program.obstacle(trap)}")
        self._idle: list[_Workspace] = []

    @staticmethod
    def of(program: Program, function: Any) -> Opened | None:
        """If what the function captures fits the program."""
        guards, _ = program.lowered.guards, program.code
        started = time.perf_counter()
        values = guards.found_from(function)
        if values is None or (captured := guards.input_of(values)) is None:
            return None
        opened = Opened(program, values, captured)
        opened.seconds = time.perf_counter() - started
        return opened

    def is_stale(self, function: Any) -> bool:
        """Whether Python has since set a captured variable, or added to a captured container."""
        values = self.program.lowered.guards.found_from(function)
        return values is None or _marks_of(values) != self._marks

    def run(
        self, records: Input, start: int, stop: int, memory: int, check: Callable[[], None]
    ) -> Outcome:
        """It may end early, but not before one row. It calls `check`, which may raise, at times."""
        workspace = self._take(memory)
        trap, stop = workspace.run(records, start, stop, check)
        lowered = self.program.lowered
        falls = workspace.written(lowered.streams[0], "i8").reshape(-1, 2)
        if len(falls) and self.program.obstacle(falls[-1, 1]).reason == INTERRUPTED:
            stop, falls = int(falls[-1, 0]), falls[:-1]
        elif trap and self.program.obstacle(trap).reason != INTERRUPTED:  # while writing a result
            stop, falls = stop + 1, np.append(falls, [[stop, trap]], axis=0)
        results = lowered.results.column(workspace, stop - start - len(falls))
        self._put_back(workspace)
        return Outcome(stop, results, falls[:, 0], falls[:, 1].tolist())

    def fold(
        self, inputs: Input, start: int, stop: int, memory: int, check: Callable[[], None]
    ) -> Outcome:
        """Its result is the total before `stop`, or before the one row that fell."""
        workspace, fallen, traps = self._take(memory), [], []
        trap, reached = workspace.run(inputs, start, stop, check, may_abandon=False)
        if trap and reached < workspace.stop:
            fallen, traps = [reached], [trap]
            trap, again = workspace.run(inputs, start, reached, check, may_abandon=False)
            fallen, traps, reached = (
                (fallen, traps, reached) if again == reached else ([], [], again)
            )
        if trap:
            raise NotCompiledError(str(self.program.obstacle(trap)))
        total = self.program.lowered.results.column(workspace, 1)
        self._put_back(workspace)
        return Outcome(reached, total, np.array(fallen, np.intp), traps)

    def _take(self, memory: int) -> _Workspace:
        try:
            return self._idle.pop()
        except IndexError:
            return _Workspace(self, memory)

    def _put_back(self, workspace: _Workspace) -> None:
        workspace.forget()
        self._idle.append(workspace)


class _Workspace:
    """One thread's state, arena and streams."""

    def __init__(self, opened: Opened, memory: int) -> None:
        self._run, self._captured = opened.program.code.run, opened.captured.opaque
        self._state = opened.state.copy()
        self._address = self._state.ctypes.data
        self._arena = np.empty(max(1 << 20, min(memory // 2, _LARGEST_ARENA)) & -8, np.uint8)
        _set_arena(self._state, self._arena)
        self._budget = min(len(self._arena) // 4, _LARGEST_BATCH)
        self._buffers = dict.fromkeys(opened.program.lowered.streams, np.empty(0, np.uint8))
        self._starts = dict.fromkeys(self._buffers, 0)
        self._state[State.DEEPEST] = min(sys.getrecursionlimit() - _PYTHONS_OWN_FRAMES, _DEEPEST)
        self.opaque: dict[int, Column] = {}

    @property
    def stop(self) -> int:
        return int(self._state[State.STOP])

    def run(
        self,
        records: Input,
        start: int,
        stop: int,
        check: Callable[[], None],
        *,
        may_abandon: bool = True,
    ) -> tuple[int, int]:
        """The trap that ended it, if any, and the row that it reached."""
        state = self._state
        seen = [start, time.monotonic()]  # a row, and when it was first seen

        def service() -> bool:
            """Whether the code may go on with its record. It has taken the GIL to ask."""
            if stream := int(state[State.FULL]):
                state[State.FULL] = 0
                return self._grow(stream, int(state[State.WANTED]))
            check()
            row = int(state[State.ROW])
            if row != seen[0]:
                seen[:] = row, time.monotonic()
            if not may_abandon:
                return True
            # Its reader may want only the first few results, and this record may never end.
            is_long = row > start and time.monotonic() - seen[1] > _LONG_SECONDS
            state[State.STOP] = min(self.stop, row + 1)
            return not is_long

        for stream, first in self._starts.items():
            state[stream] = first
        state[State.TOP], state[State.ROW], state[State.STOP] = state[State.BOTTOM], start, stop
        state[State.SERVICE], state[State.DEADLINE] = id(service), clock() + SLICE_NANOSECONDS
        state[State.FLOOR] = stack_floor()
        self.opaque = self._captured | records.opaque
        words = np.array(records.words, np.int64)
        return self._run(self._address, words.ctypes.data), int(state[State.ROW])

    def written(self, stream: int, dtype: str) -> NDArray[Any]:
        return self.numbers(
            stream, dtype, (self._state[stream] - self._starts[stream]) // int(dtype[1])
        )

    def numbers(self, stream: int, dtype: str, count: int) -> NDArray[Any]:
        return self._buffers[stream][: count * int(dtype[1])].view(dtype).copy()

    def forget(self) -> None:
        self.opaque = {}
        if self._held() > self._budget:
            for stream in self._buffers:
                self._set_buffer(stream, np.empty(0, np.uint8), 0)

    def _held(self) -> int:
        return sum(map(len, self._buffers.values()))

    def _grow(self, stream: int, wanted: int) -> bool:
        old, used = self._buffers[stream], int(self._state[stream]) - self._starts[stream]
        if self._held() + wanted > 2 * len(self._arena):
            return False
        buffer = np.empty(max(1 << 16, 2 * len(old), used + wanted), np.uint8)
        buffer[:used] = old[:used]
        self._set_buffer(stream, buffer, used)
        if self._held() > self._budget:
            self._state[State.STOP] = min(self.stop, self._state[State.ROW] + 1)
        return True

    def _set_buffer(self, stream: int, buffer: NDArray[np.uint8], used: int) -> None:
        self._buffers[stream], self._starts[stream] = buffer, (first := buffer.ctypes.data)
        self._state[stream : stream + 2] = first + used, first + len(buffer)


def _marks_of(values: list[Any]) -> list[tuple[int, int]]:
    data = filter(is_data, values)
    return [(id(each), len(each) if isinstance(each, list | dict | set) else 0) for each in data]


def _set_arena(state: NDArray[np.int64], arena: NDArray[np.uint8]) -> None:
    state[State.TOP] = state[State.BOTTOM] = state[State.WRITABLE] = arena.ctypes.data
    state[State.LIMIT] = arena.ctypes.data + len(arena)
