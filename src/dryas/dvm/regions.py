"""`Region`: some rows of a shared array, by name."""

import operator
from dataclasses import dataclass
from typing import Any

from dryas.errors import InputError


@dataclass(frozen=True)
class Region:
    """Some rows of a shared array.

    `Space.array` gives one for all of an array. Index it for a row, or slice it for several.

    Attributes:
        name: The array's name.
        start: The first row.
        stop: The row after the last.
    """

    name: str
    start: int
    stop: int
    _is_row: bool = False  # it came from an index, so it reads as the row itself

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, rows: Any) -> "Region":
        if self._is_row or isinstance(rows, tuple) or getattr(rows, "step", None) not in (None, 1):
            raise InputError(
                "a region is a run of whole rows; declare one, and index what it reads"
            )
        own = range(self.start, self.stop)
        if isinstance(rows, slice):
            return Region(self.name, own[rows].start, own[rows].start + len(own[rows]))
        if not -len(own) <= operator.index(rows) < len(own):
            raise IndexError(f"{self} has no row {rows}")
        return Region(self.name, own[rows], own[rows] + 1, _is_row=True)

    def __repr__(self) -> str:
        return f"{self.name}[{self.start}{'' if self._is_row else f':{self.stop}'}]"

    def _holds(self, other: "Region") -> bool:
        return self.name == other.name and self.start <= other.start and other.stop <= self.stop

    def _overlaps(self, other: "Region") -> bool:
        return self.name == other.name and max(self.start, other.start) < min(self.stop, other.stop)

    def _index(self, origin: int = 0) -> int | slice:
        """Into an array whose first row is row `origin`."""
        start = self.start - origin
        return start if self._is_row else slice(start, start + len(self))
