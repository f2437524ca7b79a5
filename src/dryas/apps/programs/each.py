"""`each`: checks the request, and makes its inputs the partitions of a query."""

import os
import time
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import dryas
from dryas.apps.options import check_whole
from dryas.apps.programs.command import parse
from dryas.apps.programs.launcher import SCRATCH, InputFile, Launcher, ProgramFailure
from dryas.apps.programs.receipts import RECEIPT
from dryas.errors import InputError
from dryas.formats.files import Paths, find_files, is_url
from dryas.system.scratch import sweep_abandoned

_MOST_PARTITIONS = 65_536
_STOP_SECONDS = 2


@dataclass(frozen=True)
class EachResult:
    """Names are those of the folders in the output, in input order."""

    done: list[str]
    skipped: list[str]  # an earlier run had done them, with this command and these files
    failures: list[ProgramFailure]


def each(
    command: str | Sequence[str | os.PathLike[str]],
    files: Paths,
    *,
    output: str | os.PathLike[str],
    retries: int = 0,
    timeout: float | None = None,
) -> EachResult:
    """Run a program on each file, and keep what it prints and writes in `output/<file's name>/`.

    `{}` in the command stands for the file. A run that exits with another status than 0, or lasts
    over `timeout` seconds, is tried `retries` more times; then it is listed in the result.
    """
    check_whole("retries", retries, 0)
    if timeout is not None and not timeout > 0:
        raise InputError(f"the timeout must be a number of seconds above 0, not {timeout!r}")
    folder = Path(output).expanduser().absolute()
    launcher = Launcher(parse(command), folder, retries, timeout)
    if url := next(filter(is_url, paths := find_files(files, as_data=False)), None):
        raise InputError(f"{url} is a URL, but a program needs a file; download it first")
    inputs = _plan(paths, folder)
    for file in inputs:
        launcher.command.check_name(os.path.basename(file.path))
        if os.path.lexists(place := folder / file.name) and not (place / RECEIPT).exists():
            raise InputError(
                f"{place} is in the way of that input's results; choose another folder"
            )
    try:
        (folder / SCRATCH).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot write in {folder}: {error.strerror}; choose another folder"
        ) from None

    sweep_abandoned(folder / SCRATCH)
    query = dryas.from_iterable(inputs, partitions=min(len(inputs), _MOST_PARTITIONS))
    try:
        run = partial(map, launcher.run)
        outcomes = query.map_partitions(run, releases_gil=True, has_effects=True).collect()
    except BaseException:
        launcher.stopped = True
        _wait_until_empty(folder / SCRATCH)
        raise
    finally:
        with suppress(OSError):  # another run is using it
            (folder / SCRATCH).rmdir()
    return EachResult(
        [file.name for file, outcome in zip(inputs, outcomes, strict=True) if outcome is True],
        [file.name for file, outcome in zip(inputs, outcomes, strict=True) if outcome is False],
        [outcome for outcome in outcomes if isinstance(outcome, ProgramFailure)],
    )


def _plan(files: list[str], output: Path) -> list[InputFile]:
    @cache
    def holds_results(folder: Path) -> bool:
        return output in folder.parents and (
            (folder / RECEIPT).exists() or holds_results(folder.parent)
        )

    @cache
    def listing(folder: str) -> list[str]:
        return sorted(os.listdir(folder))

    def companions(path: str) -> tuple[str, ...]:
        folder, name = os.path.split(path)
        first, last = (bisect_left(listing(folder), name + mark) for mark in "./")
        found = (os.path.join(folder, each) for each in listing(folder)[first:last])
        return tuple(filter(os.path.isfile, found))

    paths = [path for path in dict.fromkeys(files) if not holds_results(Path(path).parent)]
    if not paths:
        raise InputError(f"every input is an earlier result in {output}; choose another folder")
    names = [os.path.basename(path) for path in paths]
    if len(set(names)) < len(names):  # as in samples/*/reads.fa
        common = os.path.commonpath(paths)
        names = [os.path.relpath(path, common) for path in paths]
    return list(map(InputFile, names, paths, map(companions, paths)))


def _wait_until_empty(scratch: Path) -> None:
    """The other threads need a moment to end their programs and clear up."""
    deadline = time.monotonic() + _STOP_SECONDS
    while any(scratch.glob("*")) and time.monotonic() < deadline:
        time.sleep(0.02)
