"""Where this thread's stack ends. Recursion takes none of it in Python, but does once compiled."""

import ctypes
import sys
import threading

_MARGIN = 96 << 10  # for the last call, and for Python when that is asked whether to go on
_ATTRIBUTES = 256  # bytes; more than any system's pthread_attr_t

_own = threading.local()


def stack_floor() -> int:
    """The address below which no more calls may start."""
    if not hasattr(_own, "floor"):
        _own.floor = _lowest_address() + _MARGIN
    floor: int = _own.floor
    return floor


def _lowest_address() -> int:
    libc, thread = ctypes.CDLL(None), ctypes.c_void_p(threading.get_ident())
    if sys.platform == "darwin":
        libc.pthread_get_stackaddr_np.restype = ctypes.c_size_t
        libc.pthread_get_stacksize_np.restype = ctypes.c_size_t
        return int(libc.pthread_get_stackaddr_np(thread) - libc.pthread_get_stacksize_np(thread))
    attributes = ctypes.create_string_buffer(_ATTRIBUTES)
    lowest, size = ctypes.c_size_t(), ctypes.c_size_t()
    if libc.pthread_getattr_np(thread, attributes) == 0:  # the main thread's needs /proc
        libc.pthread_attr_getstack(attributes, ctypes.byref(lowest), ctypes.byref(size))
        libc.pthread_attr_destroy(attributes)
    return lowest.value
