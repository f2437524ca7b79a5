"""A block of text as a batch of its lines, in whichever form its reader needs."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import Arrow, text_of
from dryas.columns.large import kernels


class Lines:
    """Only an interpreted function has the lines made into Python's strings."""

    def __init__(self, block: str) -> None:
        self._text = block if block.endswith("\n") else block + "\n"
        self.data = np.frombuffer(self._text.encode(), np.uint8)
        self.nbytes, self.is_ascii = len(self.data), block.isascii()
        if compiled := kernels.for_values(self.nbytes // 32):
            self.offsets = compiled.line_offsets(self.data)
            self._count = len(self.offsets) - 1
        else:
            self._count = int(np.count_nonzero(self.data == ord("\n")))

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        """Of each line's start, and of the end."""
        return np.concatenate([[0], np.flatnonzero(self.data == ord("\n")) + 1])

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        return iter(self._text.split("\n", self._count)[:-1])

    def __getitem__(self, span: slice) -> "Lines | list[str]":
        start, stop, _ = span.indices(self._count)
        own = self.data[self.offsets[start] : self.offsets[max(start, stop)]]
        return Lines(own.tobytes().decode()) if len(own) else []

    def __reduce__(self) -> tuple[Any, ...]:
        return Lines, (self._text,)


class LinesInPlace(Arrow):
    """Machine code reads them where they lie. Anything else has them copied without the breaks."""

    kind = str

    def __init__(self, lines: Lines) -> None:
        self.lines = lines

    @cached_property
    def array(self) -> Any:
        offsets = self.lines.offsets
        borders = np.repeat(offsets, 2)[1:]  # of lines and line breaks, by turns
        borders[1::2] -= 1
        return Arrow(text_of(borders, self.lines.data)).take(np.arange(len(self)) * 2).array  # type: ignore[attr-defined]

    def __len__(self) -> int:
        return len(self.lines)

    def __reduce__(self) -> tuple[Any, ...]:
        return Arrow, (self.array,)
