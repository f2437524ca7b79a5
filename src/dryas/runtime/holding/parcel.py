"""A value on its way between processes or to disk: bytes if small, and otherwise a scratch file.

Arrays in a file are mapped, so all the processes that read a parcel share one copy.
"""

import io
import mmap
import os
import pickle
import resource
import tempfile
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any, BinaryIO, NamedTuple

from dryas.runtime.shipping import LARGE_BUFFER, pack, unpack
from dryas.system.spool import no_room

_LARGEST_MESSAGE = 256 * 1024  # bytes
_ALIGNMENT = 64  # of each array in a file, for SIMD loads


class Parcel(NamedTuple):
    frames: tuple[bytes | bytearray, ...]  # empty if the value is in a file
    path: str = ""
    spans: tuple[tuple[int, int], ...] = ()  # each frame's start and stop in the file

    def open(self, *, mapped: bool) -> Any:
        """The value. A mapping holds a file descriptor, so it is only for values that are kept."""
        if len(self.spans) != 1:
            return unpack(self.read(mapped=mapped))
        with open(self.path, "rb") as file:
            file.seek(self.spans[0][0])
            return pickle.load(file)

    def read(self, *, mapped: bool) -> Sequence[Any]:
        """Its frames."""
        if not self.path:
            return self.frames
        with open(self.path, "rb") as file:
            first = file.seek(self.spans[0][0])
            first = file.seek(first - first % _ALIGNMENT)
            if mapped:
                _allow_many_open_files()
                memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))[first:]
            else:
                memory = memoryview(bytearray(self.spans[-1][1] - first))
                file.readinto(memory)
        return [memory[start - first : stop - first] for start, stop in self.spans]


class Bale(NamedTuple):
    """The shares of one producer, end to end in one buffer or one file."""

    consumers: Sequence[int]  # ascending
    firsts: Sequence[int]  # where each one's borders begin, and where the last one's end
    borders: Sequence[int]  # the start and the stop of each frame
    buffer: bytes  # empty if they are in a file
    path: str

    @property
    def nbytes(self) -> int:
        return self.borders[-1] if self.borders else 0

    def parcel(self, position: int) -> Parcel:
        borders = self.borders[self.firsts[position] : self.firsts[position + 1]]
        spans = tuple(zip(borders[::2], borders[1::2], strict=True))
        if self.path:
            return Parcel((), self.path, spans)
        return Parcel(tuple(bytearray(memoryview(self.buffer)[a:b]) for a, b in spans))

    def written(self, folder: str) -> "Bale":
        return self._replace(buffer=b"", path=write([self.buffer], folder).path)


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


def wrap(value: object, folder: str) -> Parcel:
    frames = pack(value)
    if sum(frame.nbytes for frame in frames) <= _LARGEST_MESSAGE:
        return Parcel((bytes(frames[0]), *map(bytearray, frames[1:])))
    return write(frames, folder)


def write(frames: Iterable[Any], folder: str) -> Parcel:
    with _new_file(folder) as (file, path):
        return Parcel((), path, tuple(_put(frame, file) for frame in frames))


def bale_of(shares: dict[int, Any], folder: str, largest_message: int = _LARGEST_MESSAGE) -> Bale:
    """It packs one share at a time, and moves to a file once they are too large for a message."""
    consumers, firsts, borders = array("i", sorted(shares)), array("i", [0]), array("q")
    with ExitStack() as stack:
        buffer, path = io.BytesIO(), ""
        file: BinaryIO = buffer
        for consumer in consumers:
            for frame in pack(shares[consumer]):
                if not path and file.tell() + frame.nbytes > largest_message:
                    file, path = stack.enter_context(_new_file(folder))
                    file.write(buffer.getvalue())
                borders.extend(_put(frame, file))
            firsts.append(len(borders))
        return Bale(consumers, firsts, borders, b"" if path else buffer.getvalue(), path)


def _put(frame: Any, file: BinaryIO) -> tuple[int, int]:
    start = file.tell()
    if memoryview(frame).nbytes >= LARGE_BUFFER:
        start += file.write(bytes(-start % _ALIGNMENT))
    return start, start + file.write(frame)


@contextmanager
def _new_file(folder: str) -> Iterator[tuple[BinaryIO, str]]:
    try:
        descriptor, path = tempfile.mkstemp(dir=folder)
        with os.fdopen(descriptor, "wb") as file:
            yield file, path
    except OSError as error:
        raise no_room(folder, error) from None


@cache
def _allow_many_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = 1 << 16 if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
