"""What the other threads are doing, read from their stacks, so that they pay nothing to say."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import CodeType, FrameType

from dryas.errors import PACKAGE_FOLDER

_LOADERS = "<frozen importlib._bootstrap>", os.path.join("numba", "core", "compiler_lock.py")
_KERNEL_LOADER = os.path.join(PACKAGE_FOLDER, "kernels", "code_cache.py")
_COMPILER = os.path.join(PACKAGE_FOLDER, "compiler", "lowering", "")  # its cached properties lock
_LOADING_SECONDS = 10


def is_in_dryas(thread: threading.Thread) -> bool:
    return any(map(_is_ours, _stacks().get(thread.ident or 0, ())))


def any_in(function: Callable[..., object]) -> bool:
    return any(code is function.__code__ for stack in _stacks().values() for code in stack)


def wait_while_loading() -> None:
    """Until no query is importing or compiling: a child forked then would wait for its lock.

    A kernel may take long to compile, but always ends. An import might be waiting for this thread.
    """
    while any(_is_loading_a_kernel(stack) for stack in _stacks().values()):
        time.sleep(0.01)
    deadline = time.monotonic() + _LOADING_SECONDS
    while time.monotonic() < deadline and any(map(_is_loading, _stacks().values())):
        time.sleep(0.01)


def _is_loading_a_kernel(stack: list[CodeType]) -> bool:
    return any((code.co_filename, code.co_name) == (_KERNEL_LOADER, "variant") for code in stack)


def _is_loading(stack: list[CodeType]) -> bool:
    return any(map(_is_ours, stack)) and any(map(_may_hold_a_lock, stack))


def _may_hold_a_lock(code: CodeType) -> bool:
    return code.co_filename.endswith(_LOADERS) or code.co_filename.startswith(_COMPILER)


def _is_ours(code: CodeType) -> bool:
    return code.co_filename.startswith(PACKAGE_FOLDER)


def _stacks() -> dict[int, list[CodeType]]:
    frames = sys._current_frames()
    del frames[threading.get_ident()]
    return {thread: list(_callers(frame)) for thread, frame in frames.items()}


def _callers(frame: FrameType | None) -> Iterator[CodeType]:
    while frame is not None:
        yield frame.f_code
        frame = frame.f_back
