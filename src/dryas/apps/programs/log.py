"""What is kept of the runs besides their results: a line for each attempt, and failures' stderr."""

import datetime as dt
import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dryas.formats.names import as_cell

_SUFFIX = ".dryas-log"
_HEADER = "name\tstarted\tseconds\tstatus\tcommand\n"


class Log(NamedTuple):
    folder: Path

    @classmethod
    def of(cls, output: Path) -> "Log":
        """Beside the output folder if it can be, since programs take all in that for results."""
        output = Path(os.path.normpath(output))
        is_outermost = Path.cwd().is_relative_to(output) or os.path.ismount(output)
        if is_outermost or (output.exists() and not os.access(output.parent, os.W_OK)):
            return cls(output / _SUFFIX)
        return cls(output.with_name(output.name + _SUFFIX))

    @property
    def table(self) -> Path:
        return self.folder / "runs.tsv"

    def stderr_of(self, name: str) -> Path:
        return self.folder / f"{name}.stderr"

    def add(self, name: str, started: dt.datetime, status: str, command: str) -> None:
        """Each task adds its own line, so that a command which is killed has its log too."""
        seconds = f"{(dt.datetime.now(dt.UTC) - started).total_seconds():.3f}"
        cells = name, started.astimezone().isoformat(" ", "seconds"), seconds, status, command
        line = "\t".join(as_cell(cell, "\t") for cell in cells)
        with self.table.open("ab") as file:
            with suppress(OSError):  # where there are no locks, appending alone must do
                fcntl.flock(file, fcntl.LOCK_EX)
            header = "" if file.seek(0, os.SEEK_END) else _HEADER
            file.write(f"{header}{line}\n".encode(errors="backslashreplace"))


def is_in_a_log(path: str) -> bool:
    return f"{_SUFFIX}/" in path
