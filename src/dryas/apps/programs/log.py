"""What is kept of the runs besides their results. It is hidden, so `DIR/*` is the results alone."""

import datetime as dt
import fcntl
from contextlib import suppress
from pathlib import Path

from dryas.formats.names import as_cell, as_plain_text

LOG = ".dryas-log.tsv"
FAILED = ".dryas-failed"
_HEADER = "name\tstarted\tseconds\tstatus\tcommand\n"


def stderr_path(output: Path, name: str) -> Path:
    return output / FAILED / f"{name}.stderr"


def add_to_log(output: Path, name: str, started: dt.datetime, status: str, command: str) -> None:
    """Each task adds its own line, so that a run which is killed has its log too."""
    seconds = (dt.datetime.now(dt.UTC) - started).total_seconds()
    cells = name, started.astimezone().isoformat(" ", "seconds"), f"{seconds:.3f}", status, command
    line = "\t".join(as_cell(as_plain_text(cell), "\t") for cell in cells)
    with (output / LOG).open("ab") as log:
        with suppress(OSError):  # where there are no locks, appending alone must do
            fcntl.flock(log, fcntl.LOCK_EX)
        log.write(f"{'' if log.seek(0, 2) else _HEADER}{line}\n".encode(errors="backslashreplace"))
