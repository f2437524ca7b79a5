"""A value on its way between local processes: bytes if small, and otherwise a scratch file.

Arrays in a file are mapped, so all the processes that read a parcel share one copy.
"""

import mmap
import os
import pickle
import resource
import tempfile
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from dryas.errors import EngineError
from dryas.runtime.shipping import pack, unpack

_LARGEST_MESSAGE = 256 * 1024  # bytes
_ALIGNMENT = 64  # of each array in a file, for SIMD loads


class Parcel(NamedTuple):
    frames: tuple[bytes | bytearray, ...]  # empty if the value is in a file
    path: str = ""
    spans: tuple[tuple[int, int], ...] = ()  # each frame's start and stop in the file

    def open(self, *, mapped: bool) -> Any:
        """The value. A mapping holds a file descriptor, so it is only for values that are kept."""
        if not self.path:
            return unpack(self.frames)
        with open(self.path, "rb") as file:
            if len(self.spans) == 1:
                return pickle.load(file)
            if mapped:
                _allow_many_open_files()
                memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
            else:
                memory = memoryview(bytearray(self.spans[-1][1]))
                file.readinto(memory)
        return unpack([memory[start:stop] for start, stop in self.spans])


def wrap(value: object, folder: str) -> Parcel:
    frames = pack(value)
    if sum(frame.nbytes for frame in frames) <= _LARGEST_MESSAGE:
        return Parcel((bytes(frames[0]), *map(bytearray, frames[1:])))
    return write(frames, folder)


def write(frames: Any, folder: str) -> Parcel:
    spans = []
    try:
        descriptor, path = tempfile.mkstemp(dir=folder)
        with os.fdopen(descriptor, "wb") as file:
            for frame in frames:
                start = file.seek(-file.tell() % _ALIGNMENT, os.SEEK_CUR)
                spans.append((start, start + file.write(frame)))
    except OSError as error:
        raise EngineError(
            f"cannot write to the scratch folder {folder} ({error.strerror}); "
            "free some space, or point TMPDIR at a larger disk"
        ) from None
    return Parcel((), path, tuple(spans))


@cache
def _allow_many_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = 1 << 16 if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
