"""Values put aside on disk, in a file with no name, so that not even a crash leaves it behind."""

import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import cloudpickle

from dryas.errors import EngineError


class _Spooled(threading.local):
    nbytes = 0  # that this thread has put aside


spooled = _Spooled()


class Spool:
    """It can be read any number of times."""

    def __init__(self, values: Iterable[Any] = ()) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._borders = [0]
        weakref.finalize(self, self._file.close)
        for value in values:
            self.add(value)

    def add(self, value: Any) -> int:
        """Returns its position."""
        rest = memoryview(cloudpickle.dumps(value, protocol=5))
        spooled.nbytes += len(rest)
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise no_room(tempfile.gettempdir(), error) from None
        self._borders.append(self._file.tell())
        return len(self._borders) - 2

    def __iter__(self) -> Iterator[Any]:
        for position in range(len(self._borders) - 1):
            yield self[position]

    def __getitem__(self, position: int) -> Any:
        start, stop = self._borders[position : position + 2]
        pieces = (
            os.pread(self._file.fileno(), min(stop - at, 1 << 30), at)  # a read's limit is 2 GB
            for at in range(start, stop, 1 << 30)
        )
        return pickle.loads(b"".join(pieces))


def no_room(folder: str, error: OSError) -> EngineError:
    return EngineError(
        f"cannot write to the scratch folder {folder} ({error.strerror}); "
        "free some space, or point TMPDIR at a larger disk"
    )
