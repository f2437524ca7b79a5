"""One run: in a scratch folder, which becomes its output folder only on exit status 0."""

import datetime as dt
import math
import os
import shutil
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from dryas.apps.programs import copies
from dryas.apps.programs.command import Command
from dryas.apps.programs.log import Log
from dryas.apps.programs.receipts import Receipt, Seen, look_at
from dryas.apps.programs.references import Needs
from dryas.apps.programs.runs import Run
from dryas.system.children import Child, last_words
from dryas.system.scratch import Scratch

SCRATCH = ".dryas-scratch"  # in the output folder, so that a rename can commit

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class ProgramFailure:
    """A run of `each` that failed.

    Attributes:
        name: The run's name.
        reason: How it ended, in words.
        stderr: The end of its standard error.
        stderr_path: The path of a file with the whole of its standard error.
    """

    name: str
    reason: str
    stderr: str
    stderr_path: str | None = None


@dataclass
class Launcher:
    command: Command
    common: Needs  # of every run
    seen: Mapping[str, Seen]  # by path: the files that the driver has looked at once for all
    output: Path
    log: Log
    retries: int
    timeout: float | None
    shared: copies.Shared = field(default_factory=dict)
    stopped: bool = field(default=False, init=False)  # only threads of the driver see it change

    def is_done(self, run: Run, *, may_upgrade: bool) -> bool:
        with suppress(OSError):  # which running it will report
            return self._receipt(run).is_in(self.output / run.name, may_upgrade=may_upgrade)
        return False

    def run(self, run: Run) -> ProgramFailure | None:
        """How its last attempt failed, if it did."""
        try:
            receipt = self._receipt(run)
            if receipt.is_in(self.output / run.name):  # a task may run twice
                return None
            for _ in range(self.retries + 1):
                failure = self._attempt(run, receipt, copies.unspoilt(self.shared))
                if failure is None or self.stopped:
                    break
        except OSError as error:
            return ProgramFailure(run.name, f"could not be run ({error})", "")
        return failure

    def _receipt(self, run: Run) -> Receipt:
        copied = self.common.copied | run.needs.copied
        paths = self.common.in_place | run.needs.in_place | copied
        others = {name: self.seen.get(path) or look_at(path) for name, path in paths.items()}
        own = look_at(run.input, is_input=True) if run.input else None
        file_sets = self.common.file_sets | run.needs.file_sets
        return Receipt(self.command.typed, run.values, own, others, copied.keys(), file_sets)

    def _attempt(self, run: Run, receipt: Receipt, shared: copies.Shared) -> ProgramFailure | None:
        files = self.common.copied | run.needs.copied
        files |= {os.path.basename(run.input): run.input} if run.input else {}
        shared = {path: shared[path] for path in files.values() if path in shared}
        scratch = Scratch(self.output / SCRATCH)
        try:
            logs = Path(scratch.path)
            copied = copies.copy_in(files, work := logs / "work", shared)
            for folder in self.common.folders:
                (work / folder).mkdir(parents=True, exist_ok=True)
            reason = self._execute(run, work, logs)
            if copies.unspoilt(shared) == shared or self.stopped:
                if reason is not None:
                    return self._failure(run, reason, logs / "stderr")
                copies.remove_unchanged(copied, work)
                copies.unshare(work, shared)
                self._commit(run, receipt, work, logs)
                return None
        finally:
            scratch.remove()
        return self._attempt(run, receipt, copies.unspoilt(shared))  # it may have read the change

    def _execute(self, run: Run, work: Path, logs: Path) -> str | None:
        """Why it failed, if it did."""
        started, deadline = dt.datetime.now(dt.UTC), time.monotonic() + (self.timeout or math.inf)
        with (
            (logs / "stdout").open("wb") as stdout,
            (logs / "stderr").open("wb") as stderr,
            Child(
                [self.command.program, *run.words[1:]],
                cwd=work,
                env={**os.environ, "PWD": str(work)},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            ) as child,
        ):
            code = None
            while code is None and not self.stopped and (left := deadline - time.monotonic()) > 0:
                with suppress(subprocess.TimeoutExpired):
                    code = child.process.wait(min(left, _POLL_SECONDS))
            status = child.end()
        if code is None:
            status = "was stopped" if self.stopped else f"timed out after {self.timeout:g} s"
        self.log.add(run.name, started, status, run.line)
        return None if code == 0 else status

    def _failure(self, run: Run, reason: str, stderr: Path) -> ProgramFailure:
        (kept := self.log.stderr_of(run.name)).parent.mkdir(parents=True, exist_ok=True)
        with stderr.open("rb") as file:
            return ProgramFailure(
                run.name, reason, last_words(file), shutil.move(stderr, str(kept))
            )

    def _commit(self, run: Run, receipt: Receipt, work: Path, logs: Path) -> None:
        for name in ("stdout", "stderr"):
            taken = (work / name).exists()
            (logs / name).rename(work / (f"{name}.printed" if taken else name))
        receipt.write(work)
        (destination := self.output / run.name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            destination.rename(logs / "outdated")
        work.rename(destination)
        with suppress(OSError):
            self.log.stderr_of(run.name).unlink()
