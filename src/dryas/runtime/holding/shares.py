"""All that one producer sends into an exchange, as one object however many consumers there are."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from typing import Any

from dryas.runtime.holding.parcel import Bale, bale_of
from dryas.runtime.holding.slot import ScratchFile, Slot
from dryas.system.scratch import Scratch
from dryas.system.sizeof import weigh

_LIVE_SHARE = 512  # bytes of the objects around a share's arrays


class Shares(Mapping[int, Slot]):
    """By consumer. A share has a slot only while someone reads it."""

    __slots__ = ("__weakref__", "_content", "_file")

    def __init__(self, content: dict[int, Any] | Bale) -> None:
        self._hold(content)

    def __len__(self) -> int:
        return len(self._content.consumers if isinstance(self._content, Bale) else self._content)

    def __iter__(self) -> Iterator[int]:
        return iter(self._content.consumers if isinstance(self._content, Bale) else self._content)

    def __getitem__(self, consumer: int) -> Slot:
        if not isinstance(bale := self._content, Bale):
            return Slot(bale[consumer])
        position = bisect_left(bale.consumers, consumer)
        if position == len(bale.consumers) or bale.consumers[position] != consumer:
            raise KeyError(consumer)
        return Slot(parcel=bale.parcel(position), file=self._file)

    def weight(self) -> int:
        if isinstance(self._content, Bale):
            return self._content.nbytes
        return sum(weigh(share) + _LIVE_SHARE for share in self._content.values())

    def spill(self, scratch: Scratch) -> None:
        if not isinstance(self._content, Bale):
            self._hold(bale_of(self._content, scratch.path, largest_message=-1))
        elif not self._content.path:
            self._hold(self._content.written(scratch.path))

    def _hold(self, content: dict[int, Any] | Bale) -> None:
        self._file = ScratchFile(path) if (path := getattr(content, "path", "")) else None
        self._content = content
