"""One input's run: in a scratch folder, which becomes its output folder only on exit status 0."""

import os
import shutil
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dryas.apps.programs.command import Command
from dryas.apps.programs.receipts import Receipt, Seen, look_at
from dryas.system.children import Child, last_words
from dryas.system.scratch import Scratch

SCRATCH = ".dryas-scratch"  # in the output folder, so that a rename can commit

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class ProgramFailure:
    name: str
    reason: str
    stderr: str  # the end of it


class InputFile(NamedTuple):
    name: str  # of the output folder
    path: str
    companions: tuple[str, ...]  # files named after the input, such as its .qual


@dataclass
class Launcher:
    command: Command
    output: Path
    retries: int
    timeout: float | None
    stopped: bool = field(default=False, init=False)  # only threads of the driver see it change

    def run(self, file: InputFile) -> ProgramFailure | bool:
        """Whether it had to run, or how its last attempt failed."""
        try:
            beside = {os.path.basename(path): look_at(path) for path in file.companions}
            others, file_sets = self.command.files | beside, self.command.file_sets
            receipt = Receipt(self.command.typed, look_at(file.path), others, file_sets)
            if receipt.is_in(self.output / file.name):
                return False
            for _ in range(self.retries + 1):
                failure = self._attempt(file, receipt)
                if failure is None or self.stopped:
                    break
        except OSError as error:
            return ProgramFailure(file.name, f"could not be run ({error})", "")
        return failure or True

    def _attempt(self, file: InputFile, receipt: Receipt) -> ProgramFailure | None:
        scratch = Scratch(self.output / SCRATCH)
        try:
            logs = Path(scratch.path)
            work = logs / "work"
            own_name = os.path.basename(file.path)
            copies = _copy_inputs({**receipt.others, own_name: receipt.input}, work)
            if (reason := self._execute(own_name, work, logs)) is not None:
                with (logs / "stderr").open("rb") as log:
                    return ProgramFailure(file.name, reason, last_words(log))
            _remove_unchanged(copies, work)
            for name in ("stdout", "stderr"):
                taken = (work / name).exists()
                (logs / name).rename(work / (f"{name}.printed" if taken else name))
            receipt.write(work)
            (destination := self.output / file.name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                destination.rename(logs / "outdated")
            work.rename(destination)
            return None
        finally:
            scratch.remove()

    def _execute(self, name: str, work: Path, logs: Path) -> str | None:
        deadline = time.monotonic() + (self.timeout or float("inf"))
        with (
            (logs / "stdout").open("wb") as stdout,
            (logs / "stderr").open("wb") as stderr,
            Child(
                self.command.arguments(name),
                cwd=work,
                env={**os.environ, "PWD": str(work)},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            ) as child,
        ):
            while not self.stopped and (left := deadline - time.monotonic()) > 0:
                with suppress(subprocess.TimeoutExpired):
                    return child.end() if child.process.wait(min(left, _POLL_SECONDS)) else None
        return "was stopped" if self.stopped else f"timed out after {self.timeout:g} s"


def _copy_inputs(files: dict[str, Seen], work: Path) -> dict[Path, tuple[int, int] | None]:
    """Copies and not links, so that no program can change the originals."""
    sources = {work / name: each.path for name, each in files.items() if each.is_copied}
    for copy, source in sources.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, copy)
        copy.chmod(copy.stat().st_mode | 0o200)
    return {copy: _version(copy) for copy in sources}


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        return path.stat().st_size, path.stat().st_mtime_ns
    return None


def _remove_unchanged(copies: dict[Path, tuple[int, int] | None], work: Path) -> None:
    for copy, version in copies.items():
        if _version(copy) == version:
            copy.unlink()
            with suppress(OSError):  # a folder that holds something else
                for folder in copy.relative_to(work).parents[:-1]:
                    (work / folder).rmdir()
