"""Where the driver holds one value: live, wrapped for the workers, or both."""

import os
import threading
import weakref
from contextlib import suppress
from typing import Any

from dryas.engines.local.parcel import Parcel, wrap, write
from dryas.runtime.job import Broadcast, Edge, Handle
from dryas.runtime.shipping import pack
from dryas.system.scratch import Scratch
from dryas.system.sizeof import weigh

_ABSENT = object()


class Slot:
    __slots__ = ("__weakref__", "_file", "_parcel", "_value", "_wrapping", "spilled")

    def __init__(self, value: Any = _ABSENT, parcel: Parcel | None = None) -> None:
        self._value = value
        self._parcel: Parcel | None = None
        self._file: _ScratchFile | None = None
        self._wrapping = threading.Lock()
        self.spilled = False
        if parcel is not None:
            self._own(parcel)

    def value(self, *, reused: bool = False) -> Any:
        if self._value is not _ABSENT:
            return self._value
        assert self._parcel is not None
        value = self._parcel.open(mapped=reused)
        if reused and not self.spilled:
            self._value = value
        return value

    def parcel(self, scratch: Scratch) -> Parcel:
        with self._wrapping:
            return self._parcel or self._own(wrap(self._value, scratch.path))

    def weight(self) -> int:
        """Roughly the bytes that this takes, here or in the workers that keep it."""
        if self._parcel is None:
            return weigh(self._value)
        return sum(map(len, self._parcel.frames)) + sum(b - a for a, b in self._parcel.spans)

    @staticmethod
    def spill(slots: list["Slot"], scratch: Scratch) -> None:
        """Into one file, since an exchange has a great many slots."""
        if unwritten := [slot for slot in slots if slot._parcel is None or not slot._parcel.path]:
            frames = (
                slot._parcel.frames if slot._parcel else pack(slot._value) for slot in unwritten
            )
            parcels = write(frames, scratch.path)
            file = _ScratchFile(parcels[0].path)
            for slot, parcel in zip(unwritten, parcels, strict=True):
                slot._parcel, slot._file = parcel, file
        for slot in slots:
            slot._value, slot.spilled = _ABSENT, True

    def _own(self, parcel: Parcel) -> Parcel:
        self._parcel, self._file = parcel, _ScratchFile(parcel.path) if parcel.path else None
        return parcel


def is_reused(edge: Edge) -> bool:
    """Whether other tasks will read the same slots, so that what is opened is worth keeping."""
    return isinstance(edge, Broadcast) or isinstance(edge.source, Handle)


def partitions_that_fit(shares: list[dict[int, Slot]], bytes_read: int, memory: int) -> int:
    """In one task, which holds all that they send, if they are like those that gave these."""
    sent = sum(slot.weight() for each in shares for slot in each.values())
    return max(1, len(shares) * memory // max(sent, bytes_read, 1))


class _ScratchFile:
    """It is removed with the last slot that it serves."""

    def __init__(self, path: str) -> None:
        weakref.finalize(self, _remove, path, os.getpid())


class Budget:
    """Lets slots stay in memory up to a limit, and spills the rest."""

    def __init__(self, limit: int, scratch: Scratch) -> None:
        self._limit = limit
        self._scratch = scratch
        self._held = 0
        self._freed: list[int] = []  # a finalizer may run anywhere, so it only appends

    def admit(self, slots: list[Slot]) -> int:
        """One partition's output, which stays or goes as a whole. Returns the bytes that go."""
        while self._freed:
            self._held -= self._freed.pop()
        weight = sum(slot.weight() for slot in slots)
        if self._held + weight > self._limit:
            Slot.spill(slots, self._scratch)
            return weight
        if slots:
            self._held += weight
            weakref.finalize(slots[0], self._freed.append, weight).atexit = False
        return 0


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked child
        with suppress(FileNotFoundError):  # the whole folder may have gone first
            os.unlink(path)
