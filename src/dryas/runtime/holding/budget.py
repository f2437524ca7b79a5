"""Lets held partitions stay in memory up to a limit, and spills the rest."""

import weakref

from dryas.runtime.holding.shares import Shares
from dryas.runtime.holding.slot import Slot
from dryas.system.scratch import Scratch


class Budget:
    def __init__(self, limit: int, scratch: Scratch) -> None:
        self._limit = limit
        self._scratch = scratch
        self._held = 0
        self._freed: list[int] = []  # a finalizer may run anywhere, so it only appends

    def admit(self, part: Slot | Shares) -> int:
        """One partition's output, which stays or goes as a whole. Returns the bytes that go."""
        while self._freed:
            self._held -= self._freed.pop()
        if not (weight := part.weight()):
            return 0
        if self._held + weight > self._limit:
            part.spill(self._scratch)
            return weight
        self._held += weight
        weakref.finalize(part, self._freed.append, weight).atexit = False
        return 0
