"""Where tasks leave the files that may become a folder's parts.

Each attempt at a task makes a file of its own, and the driver picks those that were reported to it.
A shelf has a random name, and only the driver makes one. So a worker that finds it sees the
driver's own disk, and one that comes too late finds nothing.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

from dryas.system.atomic import writing
from dryas.system.drafts import ATTEMPTS


class Shelf(Protocol):
    def put(self, write: Callable[[BinaryIO], object], *, is_part: bool) -> str:
        """The name of a new file. Only a part must outlast a power cut."""

    def open(self, name: str) -> BinaryIO: ...


@dataclass(frozen=True)
class DiskShelf:
    folder: Path
    output: Path | None  # None if the parts are only to be uploaded

    @staticmethod
    def in_draft(draft: Path, output: Path | None) -> "DiskShelf":
        (folder := draft.absolute() / ATTEMPTS).mkdir()
        return DiskShelf(folder, output)

    def put(self, write: Callable[[BinaryIO], object], *, is_part: bool) -> str:
        path = self.folder / os.urandom(12).hex()
        try:
            with path.open("xb") as file:
                with suppress(OSError):  # the driver's umask, on a file system that has modes
                    os.fchmod(file.fileno(), self.folder.stat().st_mode & 0o666)
                write(file)
                if is_part and self.output is not None:
                    file.flush()
                    with writing(self.output):
                        os.fsync(file.fileno())
        except BaseException:
            with suppress(OSError):
                path.unlink()
            raise
        return path.name

    def open(self, name: str) -> BinaryIO:
        return (self.folder / name).open("rb")
