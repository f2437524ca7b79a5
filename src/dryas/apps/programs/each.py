"""`each`: checks the request, and makes the runs that are due the partitions of a query."""

import os
import shlex
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress
from pathlib import Path
from typing import Any

import dryas
from dryas.apps.options import check_whole
from dryas.apps.programs.command import parse
from dryas.apps.programs.copies import share
from dryas.apps.programs.launcher import SCRATCH, Launcher, ProgramFailure
from dryas.apps.programs.log import Log
from dryas.apps.programs.receipts import RECEIPT, Seen, command_in, look_at
from dryas.apps.programs.references import Needs
from dryas.apps.programs.runs import Planner, Run
from dryas.apps.programs.sheet import read_sheet
from dryas.errors import InputError, warn
from dryas.formats.files import MOST_PARTITIONS, Paths
from dryas.formats.names import listed
from dryas.system.scratch import Scratch, sweep_abandoned

_STOP_SECONDS = 2


@dataclass(frozen=True)
class EachResult:
    """What `each` returns. A run has the name of its folder, and the lists are in input order.

    Attributes:
        done: The runs that succeeded in this call.
        skipped: The runs that an earlier call had done, with this command and these files.
        failures: The runs that failed.
        commands: The commands that were run, or in a dry run would be.
        references: The files that every run gets.
        log: The path of a table with each attempt's command, time and status.
    """

    done: list[str]
    skipped: list[str]
    failures: list[ProgramFailure]
    commands: Sequence[str] = ()
    references: Sequence[str] = ()
    log: str | None = None


def each(
    command: str | Sequence[str | os.PathLike[str]],
    files: Paths | None = None,
    *,
    output: str | os.PathLike[str],
    sheet: str | os.PathLike[str] | None = None,
    with_: Paths = (),
    retries: int = 0,
    timeout: float | None = None,
    dry_run: bool = False,
    delimiter: str | None = None,
    encoding: str = "utf-8",
) -> EachResult:
    """Run a program on each file, and keep what it prints and writes in `output/<file's name>/`.

    A run that fails for good is listed in the result, and raises nothing.

    Args:
        command: The program and its arguments, in which `{}` stands for the input file. Every run
            also gets the files that the command names, and their indexes.
        files: The input files, folders or globs.
        output: The folder that gets a folder of results for each run.
        sheet: In place of `files`, a table with a row for each run. `{column}` in the command
            stands for a row's value, and the first column names the run's folder.
        with_: Further files or folders that every run needs.
        retries: How many more attempts a run gets if it exits with a status other than 0.
        timeout: The seconds after which an attempt is stopped, and counts as failed.
        dry_run: Only list the commands that are due.
        delimiter: The character between the sheet's columns. By default dryas finds it.
        encoding: The sheet's encoding.
    """
    check_whole("retries", retries, 0)
    if timeout is not None and not timeout > 0:
        raise InputError(f"the timeout must be a number of seconds above 0, not {timeout!r}")
    if (files is None) == (sheet is None):
        raise InputError("give either the input files, or a sheet with a row for each run")
    folder = Path(output).expanduser().absolute()
    table = None if sheet is None else read_sheet(sheet, delimiter, encoding)
    planner = Planner(parsed := parse(command, table.columns if table else ()), table)
    common = planner.common
    planner.finder.add(common, [with_] if isinstance(with_, str | os.PathLike) else list(with_))
    runs = list(planner.for_rows(table) if table else planner.for_files(files or (), folder))
    log, seen = Log.of(folder), _look_once(common, runs)
    launcher = Launcher(parsed, common, seen, folder, log, retries, timeout)

    earlier = [run for run in runs if os.path.lexists(folder / run.name)]
    for place in (folder / run.name for run in earlier):
        if not (place / RECEIPT).exists():
            raise InputError(
                f"{place} is in the way of that input's results; choose another folder"
            )
    are_done = _in_tasks(partial(launcher.is_done, may_upgrade=not dry_run), earlier)
    skipped = dict.fromkeys(run.name for run in compress(earlier, are_done))
    due = [run for run in runs if run.name not in skipped]
    _warn_of_other_commands(
        parsed.typed, folder, [r.name for r in earlier if r.name not in skipped]
    )

    outcomes = _run_all(launcher, due) if due and not dry_run else []
    if failures := list(filter(None, outcomes)):
        _warn_of_what_was_passed_over([common, *(run.needs for run in due)], list(common.copied))
    done = [run.name for run, failure in zip(due, outcomes, strict=False) if failure is None]
    commands, table_path = [run.line for run in due], str(log.table) if outcomes else None
    return EachResult(done, [*skipped], failures, commands, [*common.copied], table_path)


def _in_tasks(f: Callable[[Run], Any], runs: list[Run]) -> list[Any]:
    query = dryas.from_iterable(runs, partitions=min(len(runs), MOST_PARTITIONS) or 1)
    mapped = query.map_partitions(partial(map, f), releases_gil=True, has_effects=True)
    return mapped.collect() if runs else []


def _repeated(files_of_runs: Iterable[dict[str, str]]) -> list[str]:
    uses = Counter(path for files in files_of_runs for path in {*files.values()})
    return [path for path, count in uses.items() if count > 1]


def _look_once(common: Needs, runs: list[Run]) -> dict[str, Seen]:
    """At the files that several runs need. A task looks at its own."""
    own = (run.needs.copied | run.needs.in_place for run in runs)
    paths = [*common.in_place.values(), *common.copied.values(), *_repeated(own)]
    try:
        return {path: look_at(path) for path in dict.fromkeys(paths)}
    except OSError as error:
        raise InputError(
            f"the command names {error.filename}, which cannot be read: {error.strerror}"
        ) from None


def _run_all(launcher: Launcher, runs: list[Run]) -> list[ProgramFailure | None]:
    try:
        (scratch := launcher.output / SCRATCH).mkdir(parents=True, exist_ok=True)
        launcher.log.folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot write in {launcher.output}: {error.strerror}; choose another folder"
        ) from None
    sweep_abandoned(scratch)
    for_all, repeated = Scratch(scratch), {*_repeated(run.needs.copied for run in runs)}
    if len(runs) > 1:
        repeated.update(launcher.common.copied.values())
    try:
        launcher = replace(launcher, shared=share(repeated, Path(for_all.path)))
        return _in_tasks(launcher.run, runs)
    except BaseException:
        launcher.stopped = True
        for_all.remove()
        _wait_until_empty(scratch)
        raise
    finally:
        for_all.remove()
        with suppress(OSError):  # another command is using it
            scratch.rmdir()


def _warn_of_other_commands(typed: Sequence[str], output: Path, names: list[str]) -> None:
    commands = {name: command_in(output / name) for name in names}
    if others := [name for name, command in commands.items() if command not in ([], list(typed))]:
        warn(
            f"this replaces the results of another command ({shlex.join(commands[others[0]])}) in "
            f"{output}: {listed(others, 3)}"
        )


def _warn_of_what_was_passed_over(needs: list[Needs], given: list[str]) -> None:
    for path in dict.fromkeys(chain.from_iterable(each.passed_over for each in needs)):
        if not any(Path(name).is_relative_to(path) for name in given):
            warn(f"the runs did not get {path}; if they need it, add --with {path}")
            return


def _wait_until_empty(scratch: Path) -> None:
    """The other threads need a moment to end their programs and clear up."""
    deadline = time.monotonic() + _STOP_SECONDS
    while any(scratch.glob("*")) and time.monotonic() < deadline:
        time.sleep(0.02)
