"""A value on its way between local processes: bytes if small, and otherwise a scratch file.

Arrays in a file are mapped, so all the processes that read a parcel share one copy.
"""

import mmap
import os
import pickle
import resource
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from dryas.runtime.shipping import pack, unpack
from dryas.system.spool import no_room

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
            first = file.seek(self.spans[0][0])
            if len(self.spans) == 1:
                return pickle.load(file)
            if mapped:
                _allow_many_open_files()
                memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))[first:]
            else:
                memory = memoryview(bytearray(self.spans[-1][1] - first))
                file.readinto(memory)
        return unpack([memory[start - first : stop - first] for start, stop in self.spans])


class Opened(Sequence[Any]):
    """Opens each value as it is read, so that a task can stream more than fits in memory."""

    def __init__(self, closed: Sequence[Any], open_one: Callable[[Any], Any]) -> None:
        self._closed, self._open = closed, open_one

    def __len__(self) -> int:
        return len(self._closed)

    def __getitem__(self, position: Any) -> Any:
        return self._open(self._closed[position])

    def __iter__(self) -> Iterator[Any]:
        return map(self._open, self._closed)


def each_share(convert: Callable[[Any], Any], value: Any, splits: int) -> Any:
    """Convert a partition's value; or if its stage splits, each consumer's share by itself."""
    return {to: convert(share) for to, share in value.items()} if splits else convert(value)


def wrap(value: object, folder: str) -> Parcel:
    frames = pack(value)
    if sum(frame.nbytes for frame in frames) <= _LARGEST_MESSAGE:
        return Parcel((bytes(frames[0]), *map(bytearray, frames[1:])))
    return write([frames], folder)[0]


def write(values: Iterable[Any], folder: str) -> list[Parcel]:
    """Several values' frames, into one file."""
    parcels = []
    try:
        descriptor, path = tempfile.mkstemp(dir=folder)
        with os.fdopen(descriptor, "wb") as file:
            for frames in values:
                spans = []
                for frame in frames:
                    start = file.seek(-file.tell() % _ALIGNMENT, os.SEEK_CUR)
                    spans.append((start, start + file.write(frame)))
                parcels.append(Parcel((), path, tuple(spans)))
    except OSError as error:
        raise no_room(folder, error) from None
    return parcels


@cache
def _allow_many_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = 1 << 16 if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
