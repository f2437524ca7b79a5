"""Messages between ranks. Large arrays go straight from and to their own memory, at any size."""

import os
import pickle
import struct
import threading
import time
from collections import deque
from typing import Any

import numpy as np
from mpi4py import MPI

from dryas.system.allocator import keep_freed_memory

_LETTER, _ENCLOSURE = 1, 2  # tags
_LARGEST_SEND = 1 << 30  # bytes; before MPI 4, a count is a 32-bit int
_SPIN_SECONDS = 0.02  # the next round of a loop is heard at once; an idle rank lets its core go
_NAP_SECONDS = 0.001


class Post:
    """Two ranks may send to each other at once: each takes in its mail while it waits."""

    def __init__(self, world: MPI.Comm) -> None:
        self._world = world
        self._lock = threading.Lock()  # one thread at a time in MPI
        self._sending: list[MPI.Request] = []  # each keeps its buffer alive
        self._arrived: deque[tuple[int, Any]] = deque()
        self._status = MPI.Status()
        keep_freed_memory()

    def send(self, rank: int, message: object) -> None:
        """Start sending. Values in the message must be `Packed`, so that it always unpickles."""
        buffers: list[pickle.PickleBuffer] = []
        body = pickle.dumps(message, 5, buffer_callback=buffers.append)
        enclosures = [buffer.raw() for buffer in buffers]
        sizes = struct.pack(f"{len(buffers) + 1}q", len(buffers), *map(len, enclosures))
        with self._lock:
            self._sending.append(self._world.Isend(sizes + body, rank, _LETTER))
            for memory in enclosures:
                for chunk in _chunks(memory):
                    self._sending.append(self._world.Isend(chunk, rank, _ENCLOSURE))

    def flush(self) -> None:
        """Wait until everything has been sent: MPI may move nothing while this rank computes."""
        started = time.perf_counter()
        while self._sending:
            self._progress()
            if self._sending:
                _pause(started)

    def poll(self) -> tuple[int, Any] | None:
        """The next (sender, message), if one has come."""
        if not self._arrived:
            self._progress()
        return self._arrived.popleft() if self._arrived else None

    def receive(self) -> tuple[int, Any]:
        started = time.perf_counter()
        while (letter := self.poll()) is None:
            _pause(started)
        return letter

    def has_mail_from(self, rank: int) -> bool:
        with self._lock:
            arrived = any(sender == rank for sender, _ in list(self._arrived))
            return arrived or self._world.Iprobe(rank, _LETTER)

    def _progress(self) -> None:
        with self._lock:
            if self._sending and MPI.Request.Testall(self._sending):
                self._sending.clear()
            status = self._status
            if (probed := self._world.Improbe(MPI.ANY_SOURCE, _LETTER, status)) is None:
                return
            sender, letter = status.Get_source(), memoryview(bytearray(status.Get_count()))
            probed.Recv(letter)
            (count,) = struct.unpack_from("q", letter)
            buffers = [
                np.empty(n, np.uint8).data for n in struct.unpack_from(f"{count}q", letter, 8)
            ]
            for memory in buffers:
                for chunk in _chunks(memory):
                    self._world.Recv(chunk, sender, _ENCLOSURE)
            self._arrived.append((sender, pickle.loads(letter[8 * count + 8 :], buffers=buffers)))


def _chunks(memory: memoryview) -> list[memoryview]:
    return [memory[start : start + _LARGEST_SEND] for start in range(0, len(memory), _LARGEST_SEND)]


def _pause(started: float) -> None:
    if time.perf_counter() - started < _SPIN_SECONDS:
        os.sched_yield()
    else:
        time.sleep(_NAP_SECONDS)
