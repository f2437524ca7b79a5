"""What a Ray that dryas started would leave: agents, workers that hold the GIL, and its folder."""

import os
from contextlib import suppress

import psutil

from dryas.system.scratch import remove_folder


def clear_up(session: str) -> None:
    family = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if _belongs_to(session, process):
                family += [process, *process.children(recursive=True)]
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    remove_folder(session)
    latest = os.path.join(os.path.dirname(session), "session_latest")
    with suppress(OSError):
        if os.readlink(latest) == session:
            os.unlink(latest)


def _belongs_to(session: str, process: psutil.Process) -> bool:
    """A service's options name the folder. Agents and workers take titles, and log there."""
    title, *words = process.cmdline() or [""]
    if title.startswith("ray::"):
        logs = os.path.join(os.path.realpath(session), "logs", "")
        return any(file.path.startswith(logs) for file in process.open_files())
    return any(word.startswith("--") and f"={session}/" in f"{word}/" for word in words)
