"""Where the product's blocks go. A task in the driver's own process puts its block there itself."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from dryas.apps.matrices.products import Terms
from dryas.formats import npy

Span = tuple[range, range]  # a block's rows and columns


class InMemory:
    def __init__(self, matrix: NDArray[Any]) -> None:
        self._matrix = matrix

    def add_up(self, span: Span, terms: Terms) -> None:
        terms.total(into=self._part(*span))

    def put(self, span: Span, block: NDArray[Any]) -> None:
        self._part(*span)[:] = block

    def _part(self, rows: range, columns: range) -> NDArray[Any]:
        return self._matrix[rows.start : rows.stop, columns.start : columns.stop]


class InFile:
    def __init__(self, path: Path, header: npy.Header) -> None:
        self._path, self._header = path, header

    def add_up(self, span: Span, terms: Terms) -> None:
        self.put(span, terms.total())

    def put(self, span: Span, block: NDArray[Any]) -> None:
        """It opens the file anew, as a task may outlast a run that has failed and closed it."""
        (rows, columns), stride = span, self._header.shape[1] * block.itemsize
        first = self._header.offset + rows.start * stride + columns.start * block.itemsize
        with self._path.open("r+b") as file:
            if len(columns) < self._header.shape[1]:
                for top, row in enumerate(block):
                    file.seek(first + top * stride)
                    file.write(row)
            elif block.size:
                file.seek(first)
                file.write(block.data)
                if hasattr(os, "posix_fadvise"):  # so that the disk works while others compute
                    os.posix_fadvise(file.fileno(), first, block.nbytes, os.POSIX_FADV_DONTNEED)


class Delivery:
    """Fills each block once, though a task may run twice, even at the same time."""

    def __init__(self, result: InMemory | InFile, spans: list[Span]) -> None:
        self._result, self._missing = result, dict(enumerate(spans))
        self._locks = [threading.Lock() for _ in spans]

    def __call__(self, terms: Terms) -> None:
        self._once(terms.place, self._result.add_up, terms)

    def __reduce__(self) -> tuple[Any, ...]:
        """In any other process, a task returns its block."""
        return getattr, (Terms, "total")

    def put(self, place: int, block: NDArray[Any]) -> None:
        self._once(place, self._result.put, block)

    def _once(self, place: int, fill: Callable[[Span, Any], None], source: Any) -> None:
        with self._locks[place]:
            if place in self._missing:
                fill(self._missing[place], source)
                del self._missing[place]
