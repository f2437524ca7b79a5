"""Tuples end to end. To copy them would touch every record, and wait on memory for each."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any


class Joined(Sequence[Any]):
    """None of its parts is empty."""

    def __init__(self, parts: list[tuple[Any, ...]]) -> None:
        self.parts, self._length = parts, sum(map(len, parts))

    @cached_property
    def _whole(self) -> tuple[Any, ...]:
        return tuple(self)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.parts)

    def __getitem__(self, index: Any) -> Any:
        if index == 0:
            return self.parts[0][0]
        if isinstance(index, slice) and index == slice(None, None, index.step or 1):
            return tuple(self._every(index.step)) if index.step > 0 else self._whole[index]
        return self._whole[index]

    def _every(self, step: int) -> Iterator[Any]:
        start = 0
        for part in self.parts:
            yield from part[start::step]
            start = (start - len(part)) % step

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self._whole,)
