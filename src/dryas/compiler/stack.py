"""Where this thread's stack ends. Recursion takes none of it in Python, but does once compiled."""

import ctypes
import sys
import threading

from dryas.compiler.ir import NotCompiledError
from dryas.compiler.registry import F

_MARGIN = 96 << 10  # for the last call, and for Python when that is asked whether to go on
_TO_COMPILE = 1 << 20  # LLVM recurses too, and so does lowering
_ATTRIBUTES = 256  # bytes; more than any system's pthread_attr_t

_own = threading.local()


def stack_floor() -> int:
    """The address below which no more calls may start."""
    return _own_stack()[0] + _MARGIN


def require_a_large_stack() -> None:
    if 0 < _own_stack()[1] < _TO_COMPILE:
        raise NotCompiledError("this thread's stack is too small for the compiler")


def with_room_for_frames(function: F) -> F:
    """For a function that recurses much, which this makes a third faster.

    CPython keeps frames in chunks of 16 kB, and maps and unmaps one whenever a call crosses an
    edge. A frame of half a megabyte gets a chunk of a whole one, and later frames use the rest.
    """
    function.__code__ = function.__code__.replace(co_stacksize=1 << 16)
    return function


def _own_stack() -> tuple[int, int]:
    """Its lowest address and its size; or zeros, if they are not known."""
    if not hasattr(_own, "stack"):
        _own.stack = _found()
    stack: tuple[int, int] = _own.stack
    return stack


def _found() -> tuple[int, int]:
    libc, thread = ctypes.CDLL(None), ctypes.c_void_p(threading.get_ident())
    if sys.platform == "darwin":
        libc.pthread_get_stackaddr_np.restype = ctypes.c_size_t
        libc.pthread_get_stacksize_np.restype = ctypes.c_size_t
        room = libc.pthread_get_stacksize_np(thread)
        return libc.pthread_get_stackaddr_np(thread) - room, room
    attributes = ctypes.create_string_buffer(_ATTRIBUTES)
    lowest, size = ctypes.c_size_t(), ctypes.c_size_t()
    if libc.pthread_getattr_np(thread, attributes) == 0:  # the main thread's needs /proc
        libc.pthread_attr_getstack(attributes, ctypes.byref(lowest), ctypes.byref(size))
        libc.pthread_attr_destroy(attributes)
    return lowest.value, size.value
