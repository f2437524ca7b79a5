"""Where a process holds one value: live, wrapped for other processes, or both."""

import os
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from dryas.runtime.holding.parcel import Parcel, wrap, write
from dryas.runtime.job import Broadcast, Edge, Handle
from dryas.runtime.shipping import pack
from dryas.system.scratch import Scratch
from dryas.system.sizeof import weigh

_ABSENT = object()


class ScratchFile:
    """It is removed with the last slot that it serves."""

    def __init__(self, path: str) -> None:
        weakref.finalize(self, _remove, path, os.getpid())


class Slot:
    """It owns the file of its parcel, unless it is given a `file` that others use too."""

    __slots__ = ("__weakref__", "_file", "_parcel", "_value", "_wrapping", "spilled")

    def __init__(
        self, value: Any = _ABSENT, parcel: Parcel | None = None, file: ScratchFile | None = None
    ) -> None:
        self._value, self._parcel, self._file = value, parcel, file
        self._wrapping = threading.Lock()
        self.spilled = False
        if parcel is not None and file is None:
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

    def frames(self) -> Sequence[Any]:
        """For `unpack` on another machine."""
        return pack(self._value) if self._parcel is None else self._parcel.read(mapped=False)

    @property
    def is_live(self) -> bool:
        return self._value is not _ABSENT

    def weight(self) -> int:
        """Roughly the bytes that this takes, here or in the workers that keep it."""
        if self._parcel is None:
            return weigh(self._value)
        return sum(map(len, self._parcel.frames)) + sum(b - a for a, b in self._parcel.spans)

    def spill(self, scratch: Scratch) -> None:
        if self._parcel is None or not self._parcel.path:
            frames = self._parcel.frames if self._parcel else pack(self._value)
            self._own(write(frames, scratch.path))
        self._value, self.spilled = _ABSENT, True

    def _own(self, parcel: Parcel) -> Parcel:
        self._parcel, self._file = parcel, ScratchFile(parcel.path) if parcel.path else None
        return parcel


def is_reused(edge: Edge) -> bool:
    """Whether other tasks will read the same slots, so that what is opened is worth keeping."""
    return isinstance(edge, Broadcast) or isinstance(edge.source, Handle)


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked child
        with suppress(FileNotFoundError):  # the whole folder may have gone first
            os.unlink(path)
