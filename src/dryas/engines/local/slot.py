"""Where the driver holds one value: live, wrapped for the workers, or both."""

import os
import threading
import weakref
from contextlib import suppress
from typing import Any

from dryas.engines.local.parcel import Parcel, wrap, write
from dryas.runtime.shipping import pack
from dryas.scratch import Scratch
from dryas.weighing import weigh

_ABSENT = object()


class Slot:
    __slots__ = ("__weakref__", "_parcel", "_value", "_wrapping", "spilled")

    def __init__(self, value: Any = _ABSENT, parcel: Parcel | None = None) -> None:
        self._value = value
        self._parcel: Parcel | None = None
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
        """Roughly the bytes that this takes in the driver."""
        return weigh(self._value) if self._parcel is None else sum(map(len, self._parcel.frames))

    def spill(self, scratch: Scratch) -> None:
        if self._parcel is None or not self._parcel.path:
            frames = pack(self._value) if self._parcel is None else self._parcel.frames
            self._own(write(frames, scratch.path))
        self._value, self.spilled = _ABSENT, True

    def _own(self, parcel: Parcel) -> Parcel:
        self._parcel = parcel
        if parcel.path:
            weakref.finalize(self, _remove, parcel.path)
        return parcel


class Budget:
    """Lets slots stay in memory up to a limit, and spills the rest."""

    def __init__(self, limit: int, scratch: Scratch) -> None:
        self._limit = limit
        self._scratch = scratch
        self._held = 0
        self._freed: list[int] = []  # a finalizer may run anywhere, so it only appends

    def admit(self, slot: Slot) -> None:
        while self._freed:
            self._held -= self._freed.pop()
        weight = slot.weight()
        if weight == 0 or self._held + weight > self._limit:  # 0: it is in a file already
            slot.spill(self._scratch)
        else:
            self._held += weight
            weakref.finalize(slot, self._freed.append, weight)


def _remove(path: str) -> None:
    with suppress(FileNotFoundError):  # the whole folder may have gone first
        os.unlink(path)
