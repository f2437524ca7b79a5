"""What one rank holds. It stays in memory up to a limit, and the rest is spilled."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NoReturn

from dryas.engines.mpi.messages import Part
from dryas.runtime.holding.budget import Budget
from dryas.runtime.holding.parcel import Opened
from dryas.runtime.holding.shares import Shares
from dryas.runtime.holding.slot import Slot
from dryas.runtime.shipping import Packed
from dryas.system.memory import for_held_data
from dryas.system.scratch import Scratch


class Table:
    """A rank's part of one holding."""

    def __init__(self) -> None:
        self.own: dict[int, Any] = {}  # by partition: its `Slot`, or its `Shares`
        self.copies: dict[int, Slot] = {}
        # By consumer: a producer, the piece in which its share came, and the place in that.
        self._received: dict[int, list[tuple[int, Shares, int]]] = defaultdict(list)

    def slot(self, partition: int) -> Slot:
        return self.own.get(partition) or self.copies[partition]

    def receive(self, parts: list[Part]) -> Shares:
        """Shares that came together stay together, so that they spill to one file."""
        piece = Shares({place: share for place, (_, _, share) in enumerate(parts)})
        for place, (consumer, producer, _) in enumerate(parts):
            self._received[consumer].append((producer, piece, place))
        return piece

    def sent_to(self, consumer: int) -> Sequence[Any]:
        return Opened(sorted(self._received.get(consumer, ()), key=itemgetter(0)), _open_share)


class Shelf:
    def __init__(self) -> None:
        self._tables: dict[int, Table] = {}
        self._scratch = Scratch()
        self._budgets: dict[int, Budget] = {}  # engines may differ in their limits
        self._admitting = threading.Lock()

    def table(self, holding: int) -> Table:
        return self._tables.get(holding) or self._tables.setdefault(holding, Table())

    def admit(self, part: Slot | Shares, memory: int) -> int:
        """Returns the bytes that go to disk."""
        with self._admitting:
            if memory not in self._budgets:
                self._budgets[memory] = Budget(for_held_data(memory), self._scratch)
            return self._budgets[memory].admit(part)

    def forget(self, holding: int) -> None:
        self._tables.pop(holding, None)

    def tidy(self) -> None:
        if not self._tables:
            self.clear()

    def clear(self) -> None:
        self._tables.clear()
        self._scratch.remove()


def packed(slot: Slot) -> Packed:
    """A failure is raised where the value is opened, and so in the order of the input."""
    try:
        return Packed(slot.frames())
    except Exception as error:
        return Packed.of(_Unsendable(error))


class _Unsendable:
    def __init__(self, error: Exception) -> None:
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        return _fail, (self._error,)


def _fail(error: Exception) -> NoReturn:
    raise error


def _open_share(whereabouts: tuple[int, Shares, int]) -> Any:
    _, piece, place = whereabouts
    share = piece[place].value()
    return share.open() if type(share) is Packed else share  # a rank's own may never be packed
