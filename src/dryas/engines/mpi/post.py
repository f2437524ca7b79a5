"""Messages between ranks. Large arrays go straight from and to their own memory, at any size."""

import os
import pickle
import signal
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import repeat
from typing import Any, TypeVar

import numpy as np
from mpi4py import MPI

from dryas.system.allocator import keep_freed_memory

T = TypeVar("T")

_LETTER, _COVER_LETTER, _ENCLOSURE = 1, 2, 3  # tags; enclosures follow their cover letter
_LARGEST_SEND = 1 << 30  # bytes; before MPI 4, a count is a 32-bit int
_MOST_UNSENT = 64 << 20  # bytes
_SPIN_SECONDS = 0.02  # the next round of a loop is heard at once; an idle rank lets its core go
_SHORTEST_NAP, _LONGEST_NAP, _LONGEST_NAP_IF_SENDING = 0.0002, 0.02, 0.001  # seconds


class Post:
    """Two ranks may send to each other at once: each takes in its mail while it waits.

    A rank that `is_crowded` shares its core, and so does not spin while it waits for mail.
    """

    def __init__(self, world: MPI.Comm, *, is_crowded: bool) -> None:
        self._world, self._is_crowded = world, is_crowded
        self._lock = threading.Lock()  # one thread at a time in MPI
        self._sending: list[MPI.Request] = []  # each keeps its buffer alive
        self._unsent = 0  # bytes
        self._arrived: deque[tuple[int, Any]] = deque()
        self._status = MPI.Status()
        keep_freed_memory()

    @property
    def is_sending(self) -> bool:
        return bool(self._sending)

    def send(self, rank: int, message: object) -> None:
        """Start sending. Values in the message must be `Packed`, so that it always unpickles."""
        if self._unsent > _MOST_UNSENT:
            self.flush()
        buffers: list[pickle.PickleBuffer] = []
        chunks: list[Any] = [pickle.dumps(message, 5, buffer_callback=buffers.append)]
        tags = [_LETTER]
        if buffers:
            enclosures = [buffer.raw() for buffer in buffers]
            sizes = struct.pack(f"{len(buffers) + 1}q", len(buffers), *map(len, enclosures))
            chunks = [sizes + chunks[0], *(each for whole in enclosures for each in _chunks(whole))]
            tags = [_COVER_LETTER] + [_ENCLOSURE] * (len(chunks) - 1)
        with self._lock:
            # In one call, so that Ctrl-C cannot come between them.
            self._sending.extend(map(self._world.Isend, chunks, repeat(rank), tags))
            self._unsent += sum(map(len, chunks))

    def flush(self) -> None:
        """Wait until everything has been sent: MPI may move nothing while this rank computes."""
        while self._sending:
            self.wait_for(lambda: self._progress() or not self._sending)

    def poll(self) -> tuple[int, Any] | None:
        """The next (sender, message), if one has come."""
        if not self._arrived:
            self._progress()
        return self._arrived.popleft() if self._arrived else None

    def take_in(self) -> None:
        while self._progress():
            pass

    def unread(self) -> list[Any]:
        """The messages that have been taken in, and that `poll` has yet to give."""
        return [message for _, message in self._arrived.copy()]

    def wait_for(self, attempt: Callable[[], T | None]) -> T:
        """Naps grow with the wait, so that they add little to it and an idle rank costs little."""
        started = time.perf_counter()
        while not (result := attempt()):
            waited = time.perf_counter() - started
            if waited < _SPIN_SECONDS and (self._sending or not self._is_crowded):
                os.sched_yield()
            else:
                longest = _LONGEST_NAP_IF_SENDING if self._sending else _LONGEST_NAP
                time.sleep(min(max(waited / 32, _SHORTEST_NAP), longest))
        return result

    def close(self) -> None:
        """Throw mail away until no rank has any left to send."""
        self.flush()
        everyone_has_flushed = self._world.Ibarrier()
        self.wait_for(lambda: self.poll() is None and everyone_has_flushed.Test())

    def abort(self) -> None:
        self._world.Abort(1)

    def _progress(self) -> bool:
        """Whether a message has come."""
        with self._lock:
            if self._sending and MPI.Request.Testall(self._sending):
                self._sending.clear()
                self._unsent = 0
            if not self._world.Iprobe(MPI.ANY_SOURCE, MPI.ANY_TAG, status := self._status):
                return False
            sender, letter = status.Get_source(), bytearray(status.Get_count())
            if status.Get_tag() == _LETTER:
                self._world.Recv(letter, sender, _LETTER)
                self._arrived.append((sender, pickle.loads(letter)))
            else:
                with _ctrl_c_held_back():  # or its enclosures would go with the next one
                    self._receive_with_enclosures(sender, memoryview(letter))
            return True

    def _receive_with_enclosures(self, sender: int, letter: memoryview) -> None:
        self._world.Recv(letter, sender, _COVER_LETTER)
        (count,) = struct.unpack_from("q", letter)
        buffers = [np.empty(n, np.uint8).data for n in struct.unpack_from(f"{count}q", letter, 8)]
        for memory in buffers:
            for chunk in _chunks(memory):
                self._world.Recv(chunk, sender, _ENCLOSURE)
        self._arrived.append((sender, pickle.loads(letter[8 * count + 8 :], buffers=buffers)))


def _chunks(memory: memoryview) -> list[memoryview]:
    return [memory[start : start + _LARGEST_SEND] for start in range(0, len(memory), _LARGEST_SEND)]


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    handler, heard = signal.getsignal(signal.SIGINT), []
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, lambda *arguments: heard.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if heard:
            handler(*heard[0])
