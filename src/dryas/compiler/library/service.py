"""What running code asks of Python: room for its output, and whether to go on."""

from __future__ import annotations

import time
from typing import Any

from dryas.compiler.lowering.memory import set_state, state
from dryas.compiler.lowering.primitives import (
    copy_bytes,
    external,
    folded,
    give_up,
    pointer,
    scratch,
)
from dryas.compiler.registry import bounded, rarely, unnoticed
from dryas.compiler.state import State

INTERRUPTED = "it was interrupted"
SLICE_NANOSECONDS = 50_000_000
_MONOTONIC = time.CLOCK_MONOTONIC

_clock_gettime = external("i32 clock_gettime(i32, ptr)", is_pure=False)
_take_the_gil = external("i32 PyGILState_Ensure()", is_pure=False)
_release_the_gil = external("void PyGILState_Release(i32)", is_pure=False)
_call = external("ptr PyObject_CallNoArgs(ptr)", is_pure=False)
_has_raised = external("i64 PyErr_Occurred()", is_pure=False)
_is_true = external("i32 Py_IsTrue(ptr)", is_pure=False)
_drop = external("void Py_DecRef(ptr)", is_pure=False)
_size_of = folded(lambda dtype: int(dtype[1]))


def clock() -> int:
    """It runs as Python, and agrees with `_now`."""
    return time.clock_gettime_ns(_MONOTONIC)


@unnoticed
@bounded
def should_go_on() -> None:
    if (now := _now()) > state(State.DEADLINE):
        set_state(State.DEADLINE, now + SLICE_NANOSECONDS)
        if not _ask_python():
            set_state(State.STOP, 0)
            give_up(INTERRUPTED)


@bounded
def put(stream: int, dtype: Any, number: Any) -> None:
    pointer(dtype, _room(stream, _size_of(dtype)))[0] = number


def put_bytes(stream: int, data: Any, size: int) -> None:
    copy_bytes(pointer("u1", _room(stream, size)), data, size)


@bounded
def _room(stream: int, size: int) -> int:
    if state(stream) + size > state(stream + 1):
        _grow(stream, size)
    cursor: int = state(stream)
    set_state(stream, cursor + size)
    return cursor


@rarely
def _grow(stream: int, size: int) -> None:
    set_state(State.FULL, stream)
    set_state(State.WANTED, size)
    if not _ask_python():
        give_up("its result is too large")


@bounded
def _now() -> int:
    parts = scratch("i8", 2)
    _clock_gettime(_MONOTONIC, parts)
    return int(parts[0] * 1_000_000_000 + parts[1])


@rarely
def _ask_python() -> bool:
    """If Python raises, the exception waits until the code returns, and it is asked no more."""
    held = _take_the_gil()
    answer = pointer("u1", 0) if _has_raised() else _call(pointer("u1", state(State.SERVICE)))
    is_true: bool = _is_true(answer) != 0
    _drop(answer)
    _release_the_gil(held)
    return is_true
